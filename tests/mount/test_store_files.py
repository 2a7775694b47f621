"""What a mount leaves in its index folder, and when."""
import os

from harness import wait_until
from inputs import gz


def test_nothing_is_added_to_the_folder_after_mounting(plainfs):
    plainfs.write({"a.gz": gz(b"a")})
    mount, folder = plainfs.mount(), plainfs.cache / "plainfs"
    os.utime(folder, (0, 0))
    assert mount.snapshot() == {"a": b"a"}
    mount.unmount()
    assert folder.stat().st_mtime == 0
    assert (folder / "indexes-1.sqlite").stat().st_size > 0


def test_a_store_deleted_under_a_mount_is_made_again(plainfs):
    plainfs.write({"a.gz": gz(b"a")})
    mount, store = plainfs.mount(), plainfs.cache / "plainfs" / "indexes-1.sqlite"
    store.unlink()
    assert mount.snapshot() == {"a": b"a"}
    wait_until(lambda: store.exists() and store.stat().st_size > 0, "the store is back")
