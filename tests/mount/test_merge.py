"""The options merge, header and hide_empty."""
import contextlib
import csv
import io
import itertools
import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Bad, Odd, error_of, wait_until
from inputs import Link, gz, rows, tgz

BOM = b"\xef\xbb\xbf"
CUT = gz(rows(50_000))[:-2000]


def test_parts_are_joined_by_extension_in_name_order(plainfs):
    kept = {"_SUCCESS": b"", ".hidden": b"h", "q.parquet": b"PAR1", "a.csv": b"1\n", "app.log.1": b"old"}
    source = {"b.json.gz": gz(b"2"), "a.json": b"1\n", "c.JSON": BOM + b"3\n", "d.json.gz": gz(b""),
              "e.json": BOM, "part-0.gz": gz(BOM + b"x"), "part-1": b"y\n", "d/one.log": b"y\nz"}
    assert plainfs.view(source | kept, "merge") == kept | {
        "merged.json": b"1\n2\n3\n", "merged": BOM + b"x\ny\n", "d/merged.log": b"y\nz\n"}


def test_what_is_not_text_stays_apart(plainfs):
    apart = {"b.txt": rows(100_000) + b"\0", "c.txt": "数据".encode("utf-16"), "merged.txt": b"\0"}
    shown = plainfs.view({"a.txt": b"a\n", "d.txt.gz": gz(b"d\0")} | apart, "merge")
    assert shown == apart | {"d.txt": b"d\0", "merged~parts.txt": b"a\n"}


def test_a_part_may_be_named_merged(plainfs):
    assert plainfs.view({"a.log": b"a\n", "merged.log.gz": gz(b"m\n")}, "merge") == {"merged.log": b"a\nm\n"}


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_one_header_is_kept_and_a_missing_line_end_is_supplied_in_kind(plainfs, end):
    header = b'id,"two\nlines ""quoted""",size"'
    apart = {"d.csv": b"other" + end + b"3" + end, "f.csv": b'"never closed\n5\n',
             "g.csv": header + (b"\n6\n" if end != b"\n" else b"\r\n6\r\n")}
    source = {"0.csv": b"", "a.csv": header, "b.csv.gz": gz(BOM + end.join([header, b"1", b"2"])),
              "c.csv": header + end, "e.csv": end.join([header, b"4", b""])}
    assert plainfs.view(source | apart, "merge,header=yes") == apart | {
        "merged.csv": end.join([header, b"1", b"2", b"4", b""])}


def shown_apart(plainfs, folders, options):
    """The folders in which merge leaves every file as it is."""
    source = {f"{folder}/{name}": text for folder, files in folders.items() for name, text in files.items()}
    view = plainfs.view({f"{name}.gz": gz(text) for name, text in source.items()}, options)
    return {folder for folder in folders} - {name.split("/")[0] for name in view if view[name] != source.get(name)}


def pair(extension, text):
    return {f"p{number}{extension}": text.replace(b"@", b"%d" % number) for number in (1, 2)}


def test_json_is_joined_only_as_lines(plainfs):
    apart = {"pretty": pair(".json", b'{\n  "id": @\n}\n'), "array": pair(".json", b'[{"id":@}]\n'),
             "open array": pair(".jsonl", b'[\n{"id":@}\n]\n'), "no line end": pair(".json", b'{"id":@}'),
             "features": pair(".json", b'{"features":[\n{"id":@}\n]}\n'), "prose": pair(".json", b"row @\n"),
             "pretty later": pair(".json", b'{"id":@}\n{\n"id":3\n}\n'), "unnamed": pair("", b'{\n  "id": @\n}\n'),
             "long": pair(".json", b'{"a":"' + b"}" * 9999 + b'",\n"id":@}\n'),
             "buckets": {f"part-0-0f8fad5b-d9cb-469f-a165-70867728950e_0000{n}.c000.json": b"{}\n" for n in (0, 1)}}
    joined = {"lines": pair(".json", b'\n{"a":"\\"{[", "b":NaN, "id":@}\n\n {"c":[1,{}]}'),
              "cut short": pair(".json", b'{"id":@}\n{"id":'), "log": pair(".log", b"[2021-01-01] {@\n[main] x\n"),
              "long line": pair(".ndjson", b'{"a":"' + b"x" * 99_999 + b'@"}\n'),
              "same start": pair("", b'{"a":1,"b":2}\n')}
    assert shown_apart(plainfs, apart | joined, "merge") == set(apart)


def test_a_first_line_that_is_no_header_keeps_its_part_apart(plainfs):
    table = b"id,city\n@,Rome\n"
    apart = {name: pair(".csv", start + table) for name, start in {
        "title": b"Sales\n", "padded": b"Sales,\n", "spaced": b"Sales\n\n", "comment": b"# by,hand\n",
        "sep": b"sep=,\n", "quoted sep": b'"sep=,"\n', "blank": b"\n", "commas": b",\n",
        "title with a comma": b"Sales, March\n"}.items()}
    joined = {"plain": pair(".csv", table), "pandas": pair(".csv", b",id\n0,@\n"),
              "one column": pair(".csv", b"id\n@\n"),
              "decimal commas": pair(".csv", b"a;b\n1,5,0;@,5\n"), "ragged": pair(".tsv", b"a\tb\tc\n@\tx\n"),
              "spark": pair(".csv", b'id,text\n@,"a 5\\" nail, and\nmore"\n')}
    assert shown_apart(plainfs, apart | joined, "merge,header=yes") == set(apart)


@pytest.mark.parametrize("header, merged", [("", None), (",header=yes", b"id|city\n1|Rome\n2|Rome\n"),
                                            (",header=no", b"id|city\n1|Rome\nid|city\n2|Rome\n")])
def test_parts_without_an_extension_that_begin_alike_are_a_table(plainfs, header, merged):
    parts = pair("", b"id|city\n@|Rome\n")
    rows_only = {f"d/{name}": text for name, text in pair("", b"@|Rome\n").items()}
    assert plainfs.view(parts | rows_only, f"merge{header}") == {"d/merged": b"1|Rome\n2|Rome\n"} | (
        {"merged": merged} if merged else parts)


def test_a_part_with_bytes_after_its_stream_stays_apart(plainfs):
    assert plainfs.view({"a.gz": gz(b"1\n"), "b.gz": gz(b"2\n") + b"3\n"}, "merge") == {
        "merged": b"1\n", "b": Odd("trailer", b"2\n")}


@pytest.mark.threads
@pytest.mark.parametrize("options", ["merge", "flat,merge"])
def test_parts_that_are_being_renamed_give_every_row_or_an_error(plainfs, options):
    count, stop = 400, threading.Event()
    plainfs.write({f"a{number}.gz": gz(b"%d\n" % number) for number in range(count)})
    mount = plainfs.mount(f"{options},index=none")

    def rename():
        for old, new in itertools.cycle(["ab", "ba"]):
            for number in range(count):
                os.rename(plainfs.source / f"{old}{number}.gz", plainfs.source / f"{new}{number}.gz")
                time.sleep(0.0002)
            if stop.is_set():
                return

    with ThreadPoolExecutor() as pool:
        renaming = pool.submit(rename)
        try:
            for _ in range(15):
                with contextlib.suppress(OSError):
                    assert sorted(map(int, (mount / "merged").read_bytes().split())) == list(range(count))
                time.sleep(0.1)
        finally:
            stop.set()
        renaming.result()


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
        text, ending = io.StringIO(), ["\n", "\r\n"][seed % 2]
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
