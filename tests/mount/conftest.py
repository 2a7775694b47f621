"""Fixtures for tests on real mounts. A mount that cannot be made is a failure, never a skip."""
import fcntl
import subprocess
import threading
from pathlib import Path

import pytest

from harness import LONG, Plainfs, shell

# After this many seconds a test counts as hung.
TIME_LIMIT = 3600 if LONG else 90
# The last commit that wrote version 1 of the index and of compact's journal.
FIRST_FORMATS = "763754c"


@pytest.fixture
def plainfs(tmp_path):
    """The program with a source folder and a cache of its own. Whatever it mounted is unmounted afterwards."""
    instance = Plainfs(tmp_path)
    watchdog = threading.Timer(TIME_LIMIT, instance.kill)
    watchdog.start()
    yield instance
    watchdog.cancel()
    instance.close()


@pytest.fixture(scope="session")
def old_release():
    """The program as it was when its stored formats had version 1. It is built once, from the git history."""
    top = Path(__file__).parents[2]
    folder = top / f"build-{FIRST_FORMATS}"
    folder.mkdir(exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "build/plainfs").exists():
            if subprocess.run(["git", "cat-file", "-e", FIRST_FORMATS], cwd=top, check=False).returncode != 0:
                pytest.skip("needs the git history")
            shell(f"""git -C .. archive {FIRST_FORMATS} | tar -x
                      meson setup build --buildtype=plain -Dtests=disabled && ninja -C build plainfs""", folder)
    return folder / "build/plainfs"
