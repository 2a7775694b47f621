"""by_content and also= decode files whose names do not say how."""
import bz2
import lzma
import random
import zlib

from harness import Bad, shell, wait_until
from inputs import HardLink, gz, rows, tar, tgz, zipped

TEXT = rows(9000)
# Each begins with a short magic number by chance.
IMPOSTORS = {"square": b"x^2 + y^2\n", "shout": b"BZh9 is no block\n",
             "noise": b"x\x9c" + random.Random(1).randbytes(999),
             "zeros": b"]\0\0" + bytes(99), "half": b"\x1f\x8b\0\0" + bytes(99)}


def test_the_leading_bytes_decide_and_the_name_stays(plainfs):
    packed = {"gzip": gz(TEXT), "x.gz.1": gz(TEXT), "bzip2": bz2.compress(TEXT), "xz": lzma.compress(TEXT),
              "zlib": zlib.compress(TEXT), "twice": gz(gz(TEXT)), "zstd": shell("zstd -c", "/", input=TEXT)}
    left = {"notes": TEXT, "empty": b"", "a.docx": zipped({"m": TEXT}), "raw.bam": gz(TEXT)} | IMPOSTORS
    others = {"layer": tgz({"m": TEXT}), "bare": tar({"m": TEXT}), "cut": gz(TEXT)[:-9], "short": gz(b"hi"),
              "doc": gz(left["a.docx"]), ".gzip.crc": b"crc\0"}
    assert plainfs.view(packed | left | others, "by_content,raw=bam") == dict.fromkeys(packed, TEXT) | left | {
        "layer/m": TEXT, "bare/m": TEXT, "cut": Bad("truncated"), "short": b"hi", "doc": left["a.docx"]}
    assert plainfs.mount().snapshot() == packed | left | others


def test_members_are_decoded_by_content_too(plainfs):
    members = {"blobs/1": tgz({"etc/a": TEXT}), "blobs/2": gz(TEXT), "index": b"{}"} | IMPOSTORS
    shown = {"blobs/1/etc/a": TEXT, "blobs/2": TEXT, "index": b"{}"} | IMPOSTORS
    entries = {"t.tar": tar(members | {"same": HardLink("blobs/2")}), "z.zip": zipped(members)}
    assert plainfs.view(entries)["t/blobs/2"] == members["blobs/2"]
    assert plainfs.view({}, "by_content") == {f"{top}/{name}": shown[name] for top in "tz" for name in shown} | {
        "t/same": TEXT}
    assert plainfs.view({}, "by_content,max_depth=1")["t/blobs/2"] == members["blobs/2"]


def test_a_file_that_becomes_compressed_is_looked_at_again(plainfs):
    plainfs.write({"x": b"plain"})
    mount = plainfs.mount("by_content")
    assert mount.snapshot() == {"x": b"plain"}
    plainfs.write({"x": gz(b"packed")})
    wait_until(lambda: (mount / "x").read_bytes() == b"packed", "it is decoded")


def test_merge_joins_what_was_found_by_content(plainfs):
    entries = {"a": gz(b"1\n"), "b": b"2\n", "c.foo": gz(b"3\n"), "t.zip": zipped({"d": b"4\n", "e": b"\0"})}
    assert plainfs.view(entries, "by_content,also=foo,flat,merge") == {"merged": b"1\n2\n3\n4\n", "t__e": b"\0"}


def test_also_takes_any_format(plainfs):
    entries = {"a.svgz": gz(b"<svg/>"), "b.svgz": gz(b"<svg/>")[:-3], "c.pack": tgz({"m": TEXT}),
               "d.pack": zipped({"m": TEXT}), "e.pack": lzma.compress(zipped({"m": TEXT})), "f.pack": gz(gz(TEXT)),
               "g.brotli": shell("brotli -c", "/", input=TEXT)}
    assert plainfs.view(entries, "also=svgz:pack:brotli") == {
        "a": b"<svg/>", "b": Bad("truncated"), "c/m": TEXT, "d/m": TEXT, "e/m": TEXT, "f": TEXT, "g": TEXT}
