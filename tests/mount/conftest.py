"""Fixtures for tests on real mounts. A mount that cannot be made is a failure, never a skip."""
import pytest

from harness import Plainfs


@pytest.fixture
def plainfs(tmp_path):
    """The program with a source folder and a cache of its own. Whatever it mounted is unmounted afterwards."""
    instance = Plainfs(tmp_path)
    yield instance
    instance.close()
