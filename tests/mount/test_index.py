"""`index`, `cache` and the option `prescan`: scanning ahead of need, and what is kept of it."""
import os
import random

import pytest

from commands import paths, report
from harness import wait_until
from inputs import gz, rows, tgz

TEXT = rows(200_000)
TREE = {"a.gz": gz(TEXT), "d/e/cut.gz": gz(TEXT)[:900], "d/t.tgz": tgz({"in/u.tgz": tgz({"m.gz": gz(TEXT)})})}
SIZES = {"a": len(TEXT), "d/e/cut": 0, "d/t/in/u/m": len(TEXT)}


def decoded_by_stat(mount):
    before = mount.decoded_bytes()
    assert {name: (mount / name).stat().st_size for name in SIZES} == SIZES
    return mount.decoded_bytes() - before


def prescan_of(plainfs, mount):
    return report(plainfs, "status", mount.point, status=None)["prescan"]


@pytest.mark.threads
def test_after_index_neither_a_mount_nor_index_scans(plainfs):
    plainfs.write(TREE)
    first = report(plainfs, "index", plainfs.source, status=1)
    assert first["sources"] == 3 and paths(first["corrupt"]) == ["d/e/cut.gz"] and first["decoded_bytes"] > 0
    assert report(plainfs, "index", plainfs.source, status=1)["decoded_bytes"] == 0
    assert decoded_by_stat(plainfs.mount()) == 0


def test_mounts_that_share_an_index_decode_only_what_they_read(plainfs):
    text, shared = rows(1 << 20) * 48, plainfs.home / "shared"
    plainfs.write({"big.gz": gz(text, 1)})
    report(plainfs, "index", plainfs.source, "-o", f"index={shared}")
    half = len(text) // 2
    for start in (0, half):
        mount = plainfs.mount(f"shared_index={shared},index={plainfs.home}/own{start},threads=2")
        with open(mount / "big", "rb") as file:
            file.seek(start)
            assert file.read(half) == text[start:start + half]
        assert half <= mount.decoded_bytes() < half + (20 << 20 if start == 0 else 8 << 20)  # read-ahead runs past


def test_index_says_when_it_cannot_keep_its_work(plainfs):
    plainfs.write({f"{number}.tgz": tgz({random.Random(number).randbytes(40).hex(): b""}) for number in range(400)})
    (plainfs.home / "file").touch()
    for option, words in [("index=none", b"nowhere"), (f"index={plainfs.home}/file/x", b"index folder"),
                          ("index_size=64K", b"index_size")]:
        done = plainfs.run("index", plainfs.source, "-o", option)
        assert done.returncode == 2 and words in done.stderr


def test_cache_counts_and_clears(plainfs):
    assert report(plainfs, "cache")["indexes"] == 0 and not plainfs.cache.exists()
    plainfs.write({"a.gz": gz(TEXT), "b.gz": gz(b"b")})
    report(plainfs, "index", plainfs.source)
    assert not report(plainfs, "cache", "--clear", "--dry-run")["cleared"]
    store = report(plainfs, "cache")
    assert (store["indexes"], store["folder"]) == (2, str(plainfs.cache / "plainfs")) and store["bytes"] > 0
    (plainfs.cache / "plainfs/mine").touch()
    assert report(plainfs, "cache", "--clear")["cleared"] and os.listdir(plainfs.cache / "plainfs") == ["mine"]
    assert report(plainfs, "index", plainfs.source)["decoded_bytes"] == len(TEXT) + 1


def test_a_damaged_store_can_be_cleared(plainfs):
    plainfs.write({"a.gz": gz(TEXT)})
    report(plainfs, "index", plainfs.source)
    for path in (plainfs.cache / "plainfs").iterdir():
        path.write_bytes(b"junk" * 2000)
    assert plainfs.run("cache").returncode == 2
    assert report(plainfs, "cache", "--clear")["cleared"] and report(plainfs, "cache")["indexes"] == 0


@pytest.mark.threads
def test_prescan_settles_the_whole_tree_unasked(plainfs):
    plainfs.write(TREE)
    mount = plainfs.mount("prescan")
    wait_until(lambda: prescan_of(plainfs, mount) == {"finished": True, "sources": 3}, "the prescan ends")
    assert paths(report(plainfs, "status", mount.point, status=1)["corrupt"]) == ["d/e/cut.gz"]
    wait_until(lambda: report(plainfs, "cache")["indexes"] == 5, "the indexes are stored")
    assert decoded_by_stat(mount) == 0


def test_prescan_is_idle_goes_shallow_first_and_holds_nobody_up(plainfs):
    plainfs.write({"a/b/deep.gz": gz(TEXT), "a/middle.gz": gz(TEXT), "b/middle.gz": gz(TEXT), "z.gz": gz(TEXT)})
    plainfs.play_faults()
    with plainfs.fault("stall 0", "b/middle.gz"):
        mount = plainfs.mount("prescan,threads=1")
        wait_until(lambda: "stalled" in mount.log(), "the prescan stalls")
        assert prescan_of(plainfs, mount) == {"finished": False, "sources": 2}
        assert mount.decoded_bytes() == 2 * len(TEXT)
        policies = [os.sched_getscheduler(int(task.name)) for task in mount.process("task").iterdir()]
        assert policies.count(os.SCHED_IDLE) == 1
        assert (mount / "a/b/deep").read_bytes() == TEXT
