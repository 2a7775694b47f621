"""Sources, and the index store that an earlier release wrote for them.

They are kept in earlier_releases/VERSION/NAME.tar.xz. To write those files anew, run the tests that use them with
PLAINFS_RELEASE_0_1_0 (commit 763754c) or PLAINFS_RELEASE_0_2_0 (commit bedca8a) set to that program.
"""
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

import remotes
from inputs import write_tree

FOLDER = Path(__file__).parent / "earlier_releases"


def shown_as_source(plainfs):
    """An index's key holds the file's ctime, which only a FUSE server can make the same in every run."""
    for path in (plainfs.home / "kept").rglob("*"):
        os.utime(path, (1e9, 1e9))
    return remotes.bindfs(plainfs.home / "kept", plainfs.source, "--ctime-from-mtime")


@contextmanager
def indexed_by_release(plainfs, version, name, entries):
    """Makes the entries the source, with their store in the cache."""
    archive = FOLDER / version / f"{name}.tar.xz"
    if writer := os.environ.get("PLAINFS_RELEASE_" + version.replace(".", "_")):
        write_tree(plainfs.home / "kept", entries)
        with shown_as_source(plainfs):
            assert plainfs.run("index", plainfs.source, program=writer).returncode in (0, 1)
        subprocess.run(["tar", "-cJf", archive, "--owner=0", "--group=0", "kept", "cache"], cwd=plainfs.home,
                       check=True)
    subprocess.run(["tar", "-xf", archive, "--no-same-owner"], cwd=plainfs.home, check=True)
    with shown_as_source(plainfs):
        yield
        plainfs.close()
