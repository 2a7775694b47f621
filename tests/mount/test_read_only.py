"""The commands that change files say so when a read-only file system stops them."""
import pytest

from commands import bound, everything, paths, put_to_rest, report, visible_rows
from inputs import gz

PARTS = {"dt=1/p1.gz": gz(b"1\n"), "dt=1/p2.gz": gz(b"2\n"), "dt=2/p1.gz": gz(b"3\n")}


@pytest.fixture
def read_only(plainfs):
    plainfs.write(PARTS)
    put_to_rest(plainfs.source)
    return bound(plainfs.source, plainfs.home / "ro", "-r")


@pytest.mark.parametrize("flags", [[], ["--dry-run"], ["--undo"], ["--undo", "--dry-run"]])
def test_compact_skips_each_folder_that_it_would_change(plainfs, read_only, flags):
    if "--undo" in flags:
        report(plainfs, "compact", plainfs.source)
    before = everything(plainfs.source)
    with read_only as point:
        skipped, = report(plainfs, "compact", "--assume-closed", *flags, point, status=1)["skipped"]
    assert skipped == {"path": "dt=1", "reason": "its file system is read-only; --output takes it"}
    assert everything(plainfs.source) == before


@pytest.mark.parametrize("flags", [[], ["--undo"]])
def test_without_flags_it_skips_them_too_and_output_takes_them(plainfs, read_only, flags):
    if flags:
        report(plainfs, "compact", plainfs.source)
    with read_only as point:
        assert paths(report(plainfs, "compact", *flags, point, status=1)["skipped"]) == ["dt=1"]
        report(plainfs, "compact", *flags, "--output", plainfs.home / "out", point)
    assert len(list((plainfs.home / "out/dt=1").iterdir())) == (2 if flags else 1)
    assert visible_rows(plainfs.home / "out") == visible_rows(plainfs.source)


def test_a_plainfs_mount_within_the_source_is_not_entered(plainfs):
    plainfs.write(PARTS | {"dt=3/part-1": b"1\n", "dt=3/part-2": b"2\n"})
    mount = plainfs.mount(point=plainfs.source / "view")
    assert sorted(paths(report(plainfs, "compact", "-n", plainfs.source)["compacted"])) == ["dt=1", "dt=3"]
    assert mount.decoded_bytes() == 0


@pytest.mark.parametrize("flags", [[], ["--dry-run"], ["--assume-closed"]])
def test_check_fails_for_each_file_that_it_would_remove(plainfs, read_only, flags):
    plainfs.write({"dt=1/cut.gz": gz(b"4\n")[:-4], "dt=2/empty.gz": gz(b"")})
    quarantine = plainfs.home / "bad"
    with read_only as point:
        failed = report(plainfs, "check", "--quarantine", quarantine, "--delete-empty", "--min-age", "0", *flags, point,
                        status=2)["failed"]
    assert paths(failed) == ["dt=1/cut.gz", "dt=2/empty.gz"] and not quarantine.exists()
    assert all("Read-only file system" in item["reason"] for item in failed)
