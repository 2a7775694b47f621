"""Which entries are decoded, and the names that they get. The same rules hold in a folder and in an archive."""
import os

import pytest

from inputs import FOLDER, gz, tar, tgz

ONE, TWO = gz(b"1"), gz(b"2")
UNTOUCHED = {".gz": ONE, "..gz": ONE, "...gz": ONE, ".tgz": ONE, "._x.gz": b"note", "d.gz/f": b"1", "x.gz.txt": ONE,
             "gz": ONE, "e.tar.gz": FOLDER}
CASES = {
    "suffixes": ({"a.log.gz": ONE, "b.GZ": ONE, "c.Tar.Gz": tgz({"f": b"1"}), "d.tgz": tgz({"f": b"2"}),
                  "e.tar": tar({"f": b"3"}), "f.gz.gz": gz(TWO), ".hidden.gz": ONE},
                 {"a.log": b"1", "b": b"1", "c/f": b"1", "d/f": b"2", "e/f": b"3", "f": b"2", ".hidden": b"1"}),
    "not decoded": (UNTOUCHED, UNTOUCHED),
    "plain keeps its name": ({"x.log.gz": ONE, "x.log": b"live"}, {"x.log": b"live", "x~gz.log": b"1"}),
    "folder keeps its name": ({"a.b.tar.gz": tgz({"f": b"1"}), "a.b/f": b"2"}, {"a.b/f": b"2", "a.b~tar-gz/f": b"1"}),
    "byte order": ({"x.gz": ONE, "x.GZ": TWO, "x.gz.gz": gz(gz(b"3"))}, {"x": b"2", "x~gz": b"1", "x~gz-gz": b"3"}),
    "tag taken": ({"x.a.gz": ONE, "x.a": b"", "x~gz.a": b"", "x~gz-2.a.gz": TWO},
                  {"x.a": b"", "x~gz.a": b"", "x~gz-2.a": b"2", "x~gz-3.a": b"1"}),
    "sidecars": ({"p.gz": ONE, ".p.gz.crc": b"c", "q": b"q", ".q.crc": b"c", ".gone.gz.crc": b"c"},
                 {"p": b"1", "q": b"q", ".q.crc": b"c", ".gone.gz.crc": b"c"}),
    "odd bytes": ({os.fsdecode(b"\xff \n*.gz"): ONE, "n" * 252 + ".gz": TWO},
                  {os.fsdecode(b"\xff \n*"): b"1", "n" * 252: b"2"}),
}
SOURCE = {f"{case}/{name}": body for case, (source, _) in CASES.items() for name, body in source.items()}
SHOWN = {f"{case}/{name}": body for case, (_, shown) in CASES.items() for name, body in shown.items()}


@pytest.mark.parametrize("source, prefix", [(SOURCE, ""), ({"t.tgz": tgz(SOURCE)}, "t/")], ids=["folder", "archive"])
def test_names(plainfs, source, prefix):
    assert plainfs.view(source) == {prefix + name: body for name, body in SHOWN.items()}


def test_names_need_no_listing_first(plainfs):
    plainfs.write(SOURCE)
    mount = plainfs.mount()
    for name in ("suffixes/absent.log.gz", "sidecars/.p.gz.crc", "suffixes/a~gz.log", "suffixes/A.log"):
        assert not os.path.lexists(mount / name)
    for name, body in reversed(SHOWN.items()):
        assert (mount / name).is_dir() if body == FOLDER else (mount / name).read_bytes() == body


def test_a_tag_that_would_not_fit_still_shadows_nothing(plainfs):
    name = "n" * 252
    view = plainfs.view({name: b"plain", f"{name}.gz": ONE, f"{name}.GZ": TWO, f"{name[:-6]}.gz.gz.gz": gz(gz(ONE))})
    assert view[name] == b"plain" and sorted(view.values()) == [b"1", b"1", b"2", b"plain"]


def test_keep_suffix(plainfs):
    source = {"x": b"plain", "x.gz": ONE, "t.tar.gz": tgz({"m.gz": TWO})}
    assert plainfs.view(source, "keep_suffix") == {"x": b"plain", "x.gz": b"1", "t.tar.gz/m.gz": b"2"}
