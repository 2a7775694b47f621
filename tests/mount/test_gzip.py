"""Gzip files, sound and corrupt."""
import struct
import zlib

import pytest

from harness import Bad, Odd, error_of, shell
from inputs import flipped, gz, rows, tar, tgz

pytestmark = pytest.mark.inflate
TEXT = rows(3 << 20)
LINE = b"one line\n"
PACKED = gz(TEXT)


def with_every_header_field(data):
    header = b"\x1f\x8b\x08\x1e" + bytes(6) + struct.pack("<H", 60_000) + bytes(60_000) + b"ignored.txt\0comment\0"
    return header + struct.pack("<H", zlib.crc32(header) & 0xffff) + gz(data)[10:]


def check(plainfs, cases):
    """Maps the stem of each file to its packed bytes and what they show as."""
    view = plainfs.view({f"{name}.gz": packed for name, (packed, _) in cases.items()})
    assert view == {name: shown for name, (_, shown) in cases.items()}


def test_sound_files(plainfs):
    check(plainfs, {
        "ordinary": (PACKED, TEXT),
        "stored": (gz(TEXT, 0), TEXT),
        "of nothing": (gz(b""), b""),
        "concatenated": (gz(LINE) + gz(b"") + PACKED + gz(LINE), LINE + TEXT + LINE),
        "a member a line": (gz(LINE) * 9000, LINE * 9000),
        "named in its header": (with_every_header_field(LINE), LINE),
        "padded": (gz(LINE) + bytes(300_000), LINE),
        "stray newline": (gz(LINE) + b"\n", Odd("trailer", LINE)),
        "nineteen stray bytes": (gz(LINE) + b"x" * 19, Odd("trailer", LINE)),
        "holds a tar": (tgz({"a": LINE}), tar({"a": LINE})),
        "holds a gzip": (gz(gz(LINE)), gz(LINE)),
    })


@pytest.mark.parametrize("packer", ["gzip -1", "pigz -i", "igzip -0", "igzip -3", "bgzip"])
def test_what_real_packers_write(plainfs, packer):
    check(plainfs, {"x": (shell(f"{packer} -c", plainfs.home, input=TEXT), TEXT)})


def test_bgzf_without_its_end_marker_is_odd(plainfs):
    packed = shell("bgzip -c", plainfs.home, input=TEXT)
    check(plainfs, {"x": (packed[:-28], Odd("no-end-marker", TEXT))})


@pytest.mark.threads
def test_corrupt_files_are_empty_and_leave_their_neighbours_alone(plainfs):
    check(plainfs, {
        "a sound one": (PACKED, TEXT),
        "no bytes": (b"", Bad("truncated")),
        "cut": (PACKED[:len(PACKED) // 2], Bad("truncated")),
        "cut in the trailer": (PACKED[:-1], Bad("truncated")),
        "second member cut": (gz(LINE) + PACKED[:2], Bad("truncated")),
        "crc": (flipped(PACKED, -8), Bad("checksum")),
        "length": (flipped(PACKED, -1), Bad("checksum")),
        "payload": (flipped(gz(TEXT, 0), 2_000_000), Bad("checksum")),
        "html": (b"<html>Access denied</html>", Bad("format")),
        "zeros": (bytes(70_000), Bad("format")),
        "second member unmarked": (gz(LINE) + flipped(gz(LINE), 1), Bad("trailing-data")),
        "much that is not gzip": (gz(LINE) + TEXT[:70_000], Bad("trailing-data")),
        "rows after padding": (gz(LINE) + bytes(200_000) + TEXT[:99], Bad("trailing-data")),
        "z sound one": (gz(LINE), LINE),
    })


def test_a_cut_at_any_length_is_truncated(plainfs):
    packed = gz(TEXT[:200])
    check(plainfs, {str(size): (packed[:size], Bad("truncated")) for size in range(len(packed))})


def test_the_error_says_what_and_where_and_is_logged_once(plainfs):
    plainfs.write({"d/cut.gz": PACKED[:4096], "d/sound.gz": gz(LINE)})
    mount = plainfs.mount()
    assert mount.snapshot() == mount.snapshot()
    error = error_of(mount / "d/cut")
    assert error.startswith("truncated: ") and "4096" in error
    assert mount.log() == f"plainfs: d/cut.gz: {error}\n"
