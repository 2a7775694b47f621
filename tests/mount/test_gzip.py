"""Gzip files."""
import pytest

from harness import Bad
from inputs import gz, rows

pytestmark = [pytest.mark.inflate, pytest.mark.threads]
TEXT = rows(3 << 20)


def test_a_corrupt_source_leaves_its_neighbours_alone(plainfs):
    view = plainfs.view({"a.gz": gz(TEXT), "b.gz": gz(TEXT)[:9000], "c.gz": gz(b"")})
    assert view == {"a": TEXT, "b": Bad("truncated"), "c": b""}
