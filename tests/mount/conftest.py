"""Fixtures for tests on real mounts. A mount that cannot be made is a failure, never a skip."""
import threading

import pytest

from harness import LONG, Plainfs

# After this many seconds a test counts as hung.
TIME_LIMIT = 3600 if LONG else 90


@pytest.fixture
def plainfs(tmp_path):
    """The program with a source folder and a cache of its own. Whatever it mounted is unmounted afterwards."""
    instance = Plainfs(tmp_path)
    watchdog = threading.Timer(TIME_LIMIT, instance.kill)
    watchdog.start()
    yield instance
    watchdog.cancel()
    instance.close()
