"""What is decoded when, where indexes are kept, and the budgets for disk."""
import os
import stat

import pytest

from harness import shell, uncached
from inputs import gz, rows, tar, tgz

TEXT = rows(1 << 20) * 24
PACKED = gz(TEXT, 1)


def unlinked_bytes(mount):
    files = [file.stat() for file in mount.process("fd").iterdir() if os.readlink(file).endswith("(deleted)")]
    return sum(file.st_blocks * 512 for file in files)


@pytest.mark.inflate
def test_a_source_is_decoded_once_and_after_a_remount_only_where_it_is_read(plainfs):
    plainfs.write({"a.gz": PACKED})
    mount = plainfs.mount()
    assert (mount / "a").stat().st_size == len(TEXT) and (mount / "a").read_bytes() == TEXT
    assert mount.decoded_bytes() == len(TEXT)
    mount.unmount()
    mount = plainfs.mount()
    assert uncached(mount / "a", 20 << 20, 99) == TEXT[20 << 20:][:99]
    assert 0 < mount.decoded_bytes() < len(TEXT) / 4


def test_indexes_are_private_and_hold_for_a_moved_tree(plainfs):
    plainfs.view({"d/t.tgz": tgz({"m": b"m"})})
    assert {stat.S_IMODE(path.stat().st_mode) for path in plainfs.cache.rglob("*")} == {0o700, 0o600}
    mount = plainfs.mount(source=plainfs.source.rename(plainfs.home / "moved"))
    assert os.listdir(mount / "d/t") == ["m"] and mount.decoded_bytes() == 0


def test_a_shared_index_is_used_and_never_written(plainfs):
    shared, inventory = plainfs.home / "shared", "find shared -printf '%p %s %C@\\n'"
    plainfs.view({"old.gz": gz(b"old")}, f"index={shared}")
    plainfs.write({"new.gz": gz(b"newer")})
    before, mount = shell(inventory, plainfs.home), plainfs.mount(f"shared_index={shared},index=none")
    assert (mount / "old").stat().st_size == 3 and mount.decoded_bytes() == 0
    assert mount.snapshot() == {"old": b"old", "new": b"newer"}
    mount.unmount()
    assert shell(inventory, plainfs.home) == before and not plainfs.cache.exists()


def test_the_store_keeps_within_index_size(plainfs):
    members = {TEXT[at + 8:at + 20].decode(): b"" for at in range(0, 24 * 400, 24)}
    plainfs.write(dict.fromkeys((f"{number}.tgz" for number in range(30)), gz(tar(members), 1)))
    for _ in range(2):
        mount = plainfs.mount("index_size=100K")
        assert all(os.listdir(mount / str(number)) == list(members) for number in range(30))
        mount.unmount()
    assert 20_000 < sum(path.stat().st_size for path in plainfs.cache.rglob("*.sqlite*")) <= 100 << 10


def test_the_spill_file_keeps_within_its_budget_in_its_folder_and_has_no_name(plainfs):
    plainfs.write(dict.fromkeys(["a.zst", "b.zst"], shell("zstd -c", plainfs.home, input=TEXT)))
    mount = plainfs.mount(f"memory=1M,spill=8M,spill_dir={plainfs.home}/spill")
    assert (mount / "a").read_bytes() == (mount / "b").read_bytes() == TEXT
    assert 0 < unlinked_bytes(mount) <= 8.1 * (1 << 20)
    assert os.listdir(plainfs.home / "spill") == []
    assert any(os.readlink(file).startswith(f"{plainfs.home}/spill/") for file in mount.process("fd").iterdir())
