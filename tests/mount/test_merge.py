"""The options merge, header and hide_empty."""
import csv
import io
import os
import random

import pytest

from harness import Bad, error_of, wait_until
from inputs import Link, gz, rows, tgz

BOM = b"\xef\xbb\xbf"
CUT = gz(rows(50_000))[:-2000]


def test_parts_are_joined_by_extension_in_name_order(plainfs):
    kept = {"_SUCCESS": b"", ".hidden": b"h", "q.parquet": b"PAR1", "a.csv": b"1\n", "app.log.1": b"old"}
    source = {"b.json.gz": gz(b"2"), "a.json": b"1\r\n", "c.JSON": BOM + b"3\n", "d.json.gz": gz(b""),
              "e.json": BOM, "part-0.gz": gz(BOM + b"x"), "part-1": b"y\n", "d/one.log": b"z"}
    assert plainfs.view(source | kept, "merge") == kept | {
        "merged.json": b"1\r\n2\n3\n", "merged": BOM + b"x\ny\n", "d/merged.log": b"z\n"}


def test_what_is_not_text_stays_apart(plainfs):
    apart = {"b.txt": rows(100_000) + b"\0", "c.txt": "数据".encode("utf-16"), "merged.txt": b"\0"}
    shown = plainfs.view({"a.txt": b"a\n", "d.txt.gz": gz(b"d\0")} | apart, "merge")
    assert shown == apart | {"d.txt": b"d\0", "merged~parts.txt": b"a\n"}


def test_a_part_may_be_named_merged(plainfs):
    assert plainfs.view({"a.log": b"a\n", "merged.log.gz": gz(b"m\n")}, "merge") == {"merged.log": b"a\nm\n"}


def test_one_header_is_kept(plainfs):
    header = b'id,"two\nlines ""quoted""",size"'
    source = {"0.csv": b"", "a.csv": header, "b.csv.gz": gz(BOM + header + b"\r\n1\r\n2"), "c.csv": header + b"\n",
              "d.csv": b"other\n3\n", "e.csv": header + b"\r4\r", "f.csv": b'"never closed\n5\n'}
    assert plainfs.view(source, "merge,header=yes") == {
        "merged.csv": header + b"\n1\r\n2\n4\r\n", "d.csv": source["d.csv"], "f.csv": source["f.csv"]}


def test_tables_without_headers_lose_no_row(plainfs):
    assert plainfs.view({"a.tsv": b"1\n", "b.tsv": b"1\n"}, "merge,header=no") == {"merged.tsv": b"1\n1\n"}


@pytest.mark.parametrize("length", [4094, 4095, 4096, 70_000])
def test_a_long_header(plainfs, length):
    header = b"h" * length + b"\r\n"
    shown = plainfs.view({"a.csv": header + b"1\r\n", "b.csv": header + b"2\r\n"}, "merge,header=yes")
    assert shown == {"merged.csv": header + b"1\r\n2\r\n"}


def test_the_error_names_the_corrupt_part(plainfs):
    plainfs.write({"a.gz": gz(b"a\n"), "b.gz": CUT, "c.gz": gz(b"c\n"), "t.tgz": b""})
    mount = plainfs.mount("merge")
    assert mount.snapshot() == {"merged": Bad("truncated", b"a\nc\n"), "t": Bad("truncated")}
    assert error_of(mount / "merged").endswith("in the part b.gz")
    salvaged = (plainfs.mount("merge,on_error=salvage") / "merged").read_bytes()
    assert len(salvaged) > 20_000 and salvaged == b"a\n" + rows(50_000)[:len(salvaged) - 4] + b"c\n"
    with pytest.raises(OSError, match="Input/output"):
        (plainfs.mount("merge,on_error=eio") / "merged").read_bytes()


def test_archives_are_merged_inside(plainfs):
    archive = tgz({"d/b.log": b"b", "d/a.log.gz": gz(b"a\n"), "e": b""})
    assert plainfs.view({"t.tgz": archive}, "merge,hide_empty") == {"t/d/merged.log": b"a\nb\n"}


def test_suffixes_may_be_kept(plainfs):
    assert plainfs.view({"a.log.gz": gz(b"a\n"), "b.log": b"b\n"}, "merge,keep_suffix") == {"merged.log": b"a\nb\n"}


def test_links_do_not_dangle(plainfs):
    source = {"d/a.log.gz": gz(b"a\n"), "d/b.bin": b"b", "latest.log": Link("d/a.log.gz"), "b": Link("d/b.bin"),
              "d/e.bin": b"", "none": Link("d/e.bin"), "out": Link("/nowhere")}
    assert plainfs.view(source, "merge,hide_empty") == {
        "d/merged.log": b"a\n", "d/b.bin": b"b", "latest.log": b"a\n", "b": Link("d/b.bin"), "out": Link("/nowhere")}


def test_hidden_names_cannot_be_looked_up(plainfs):
    plainfs.write({"a.log": b"a\n", "e.bin.gz": gz(b""), "bad.bin.gz": CUT, "_SUCCESS": b"", "t.tgz": CUT})
    mount = plainfs.mount("merge,hide_empty")
    assert not any(os.path.lexists(mount / name) for name in ("a.log", "e.bin", "bad.bin", "t"))
    assert mount.snapshot() == {"merged.log": b"a\n", "_SUCCESS": b""}


def test_changes_show_and_an_open_file_never_mixes(plainfs):
    first, second = rows(300_000, 1), rows(300_000, 2)
    plainfs.write({"a.log": first, "b.log": second})
    mount = plainfs.mount("merge")
    with open(mount / "merged.log", "rb", buffering=0) as old:
        with open(plainfs.source / "a.log", "ab") as log:
            log.write(b"more\n")
        plainfs.write({"b.log": first, "c.log.gz": gz(b"c\n")})
        assert os.pread(old.fileno(), 4096, 0) == first[:4096]
        with pytest.raises(OSError):
            os.pread(old.fileno(), 4096, 500_000)
    wait_until(lambda: os.path.getsize(mount / "merged.log") == 2 * len(first) + 7, "the change shows")
    assert mount.snapshot() == {"merged.log": first + b"more\n" + first + b"c\n"}


@pytest.mark.parametrize("seed", range(3))
def test_random_tables_keep_every_row(plainfs, seed):
    rng, source, wanted = random.Random(seed), {}, [["id", "a\nnote"]]
    for part in range(150):
        table = [[str(rng.random()), rng.choice(["x", 'q"', "a,b", "l\r\nl"])] for _ in range(rng.choice([0, 3, 900]))]
        text, ending = io.StringIO(), rng.choice(["\n", "\r\n"])
        csv.writer(text, lineterminator=ending).writerows(wanted[:1] + table)
        data = rng.choice([b"", BOM]) + text.getvalue().removesuffix(rng.choice(["", ending])).encode()
        source |= rng.choice([{f"p{part:03}.csv": data}, {f"p{part:03}.csv.gz": gz(data)}])
        wanted += table
    plainfs.write(source)
    merged = (plainfs.mount("merge,header=yes,memory=256K") / "merged.csv").read_bytes()
    assert list(csv.reader(io.StringIO(merged.decode("utf-8-sig"), newline=""))) == wanted
    with open(plainfs.mount("merge,header=yes") / "merged.csv", "rb") as file:
        for offset in rng.sample(range(len(merged)), 50):
            assert os.pread(file.fileno(), 3000, offset) == merged[offset:offset + 3000]


@pytest.mark.parametrize("modes, wanted", [((0o644, 0o640, 0o664), 0o640), ((0o600, 0o644), 0o600),
                                           ((0o640, 0o604), 0o600)])
def test_a_merged_file_is_as_private_as_its_parts(plainfs, modes, wanted):
    for number, mode in enumerate(modes):
        plainfs.write({f"{number}.gz": gz(b"x\n")})
        (plainfs.source / f"{number}.gz").chmod(mode)
    options = "merge,allow_other" if os.geteuid() == 0 else "merge"
    assert (plainfs.mount(options) / "merged").stat().st_mode & 0o777 == wanted
