"""The options on_error, charset and name_charset."""
import errno
import os
import zlib

from harness import Bad, Unreadable, errno_of, error_of
from inputs import Link, flipped, gz, rows, tar, tgz

TEXT = rows(400_000)
CUT = gz(TEXT)[:90_000]
CHINESE = "第一行 𠀀 data\n" * 30_000


def whole_lines(data):
    return data[:data.rfind(b"\n") + 1]


def test_salvage_shows_the_whole_lines_before_the_damage(plainfs):
    source = {"cut.gz": CUT, "crc.gz": flipped(gz(TEXT), -8), "no line.gz": gz(b"x" * 999)[:-1], "html.gz": b"<p>\n",
              "sound.gz": gz(b"no newline")}
    assert plainfs.view(source, "on_error=salvage") == {
        "cut": Bad("truncated", whole_lines(zlib.decompressobj(31).decompress(CUT))), "crc": Bad("checksum", TEXT),
        "no line": Bad("truncated"), "html": Bad("format"), "sound": b"no newline"}


def test_a_salvaged_archive_stays_a_folder(plainfs):
    plainfs.write({"t.tgz": gz(tar({"a": b"whole", "b": TEXT, "c": b"lost"})[:1536 + 200_000])})
    mount = plainfs.mount("on_error=salvage")
    assert error_of(mount / "t").startswith("truncated: ")
    assert mount.snapshot() == {"t/a": b"whole", "t/b": Bad("truncated", whole_lines(TEXT[:200_000]))}


def test_eio_fails_the_read_of_corrupt_sources_alone(plainfs):
    plainfs.write({"cut.gz": CUT, "none.gz": b"", "t.tgz": tgz({"cut.gz": CUT, "m": b"m"}), "u.tgz": CUT})
    mount = plainfs.mount("on_error=eio")
    for name in ("cut", "none", "t/cut", "u"):
        assert errno_of((mount / name).read_bytes) == errno.EIO and error_of(mount / name)
    assert (mount / "t/m").read_bytes() == b"m"
    assert len(mount.log().splitlines()) == 4


def test_stored_indexes_never_carry_one_mounts_options_into_another(plainfs):
    latin = "caf\xe9".encode("latin-1")
    plainfs.write({"cut.gz": CUT, "t.tgz": tgz({os.fsdecode(latin) + ".gz": gz(latin)})})
    for options in ("max_size=1K,max_ratio=1", "max_depth=1", "", "on_error=salvage", "keep_suffix", "charset=LATIN1",
                    "charset=KOI8-R", "name_charset=LATIN1", "name_charset=KOI8-R", "raw=gz"):
        stored, afresh = plainfs.mount(options), plainfs.mount(f"index=none,{options}")
        assert stored.snapshot() == afresh.snapshot(), options
        stored.unmount()
        afresh.unmount()


def test_charset_converts_every_kind_of_file(plainfs):
    stored = CHINESE.encode("gb18030")
    source = {"a.gz": gz(stored), "plain": stored, "t.tgz": tgz({"m": stored, "none": b""}), "none": b"",
              "wrong": b"ok\n\xff\xff\n", "half.gz": gz(stored[:1])}
    assert plainfs.view(source, "charset=GB18030,memory=256K") == dict.fromkeys(
        ["a", "plain", "t/m"], CHINESE.encode()) | {
        "t/none": b"", "none": b"", "wrong": Unreadable("charset"), "half": Unreadable("charset")}


def test_name_charset_converts_member_names_and_link_targets_alone(plainfs):
    name, invalid = os.fsdecode("表".encode("shift_jis")), os.fsdecode(b"\xff\xff")
    source = {"t.tgz": tgz({f"{name}/{name}.gz": gz(b"\x95"), "l": Link(f"{name}/{name}.gz"), invalid: b""}), name: b""}
    assert plainfs.view(source, "name_charset=CP932") == {"t/表/表": b"\x95", "t/l": Link("表/表"), f"t/{invalid}": b"",
                                                          name: b""}
