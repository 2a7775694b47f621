"""What `compact` joins, what it passes over, and what it carries over."""
import csv
import gzip
import io
import os
import random
import tempfile
import uuid
import zlib
from pathlib import Path

import pytest

from commands import (STATELESS, as_nobody, bound, content, everything, paths, put_to_rest, renew, report, small_disk,
                      visible_rows)
from harness import LONG, NOBODY, needs_root, shell
from inputs import Link, gz, rows, tgz, write_tree

BOM = b"\xef\xbb\xbf"
TWO = {"p1.gz": gz(b"1\n"), "p2.gz": gz(b"2\n")}


def compact(plainfs, *flags, status=0):
    """Also makes sure that a second run finds nothing to do."""
    first = report(plainfs, "compact", plainfs.source, *flags, status=status)
    after = everything(plainfs.source)
    assert report(plainfs, "compact", plainfs.source, *flags, status=status)["compacted"] == []
    assert everything(plainfs.source) == after
    return first


def outputs(folder, pattern="merged-*"):
    return [content(path) for path in sorted(folder.glob(pattern))]


def within(folder, entries):
    return {f"{folder}/{name}": body for name, body in entries.items()}


def test_a_series_is_joined_and_all_else_stays_with_its_reason(plainfs):
    passed_over = {
        "LICENSE": (b"MIT\n", "--include"), "Makefile": (b"all:\n", "--include"), "x.parquet": (b"PAR1", "--include"),
        "users.json.gz": (gz(b"{}\n"), "--include"), "orders.json.gz": (gz(b"{}\n"), "--include"),
        "customers2021.gz": (gz(b"1\n"), "--include"), "products2021.gz": (gz(b"1\n"), "--include"),
        "app.log.2.gz": (gz(b"2\n"), "--include"), "app.log.3.gz": (gz(b"3\n"), "--include"),
        "a1.csv.gz": (gz(b"h\n1\n"), "-o header=yes|no"), "a2.csv.gz": (gz(b"h\n2\n"), "-o header=yes|no"),
        "0_part.gz": (gz(b"a,b\n1,2\n"), "-o header=yes|no"), "1_part.gz": (gz(b"a,b\n3,4\n"), "-o header=yes|no"),
        "t1.tar.gz": (tgz({"m": b"m\n"}), None), "v1.metadata.json.gz": (gz(b"{}\n"), None),
        "p4.json.gz": (gz("{}\n".encode("utf-16")), None), "p5.json.gz": (gz(b"{\n}\n"), None),
        "p6.json.gz": (gz(b"6\n") + b"7\n", None), "p7.json.gz": (gz(b"7\n") + bytes(9), None),
        "p8.json.gz": (gz(b"8\r\n"), None), "p9.json.gz": (gz(b"9\n"), None), "p9.json": (b"9\n", None),
        "p10.json.gz": (b"{}\n" * 2000, None), "z1.deflate": (zlib.compress(b"1\n"), None),
        "z2.deflate": (zlib.compress(b"2\n"), None)}
    stays = {"_SUCCESS": b"", "._SUCCESS.crc": b"crc", ".hidden": b"h\n"} | {
        name: body for name, (body, _) in passed_over.items()}
    plainfs.write(stays | {"p1.json.gz": gz(BOM + b"1\n2"), ".p1.json.gz.crc": b"crc", "p2.json.gz": gz(b""),
                           "p3.json.gz": gz(BOM + b"3\n"), "part-0.json": b"4", "part-1.json": BOM + b"5\n"})
    result = compact(plainfs)
    assert outputs(plainfs.source, "merged-*.json.gz") == [BOM + b"1\n2\n3\n"]
    assert outputs(plainfs.source, "merged-*.json") == [b"4\n5\n"]
    assert {name: body for name, body in everything(plainfs.source).items() if not name.startswith("merged-")} == stays
    assert {item["path"]: item["flag"] for item in result["passed_over"]} == {
        name: flag for name, (_, flag) in passed_over.items()}
    assert b"LICENSE, Makefile: neither compressed nor named part-*; --include takes them" in plainfs.run(
        "compact", plainfs.source).stdout


def test_names_that_differ_in_numbers_and_ids_are_one_series(plainfs):
    rng = random.Random(1)
    series = {
        "merged-": [f"part-{n:05}-{uuid.UUID(int=rng.getrandbits(128))}-c000.json.gz" for n in range(60)],
        "merged-users-": [f"users-2021-01-0{n}T0{n}:00.{rng.getrandbits(48):012x}.json.gz" for n in range(1, 9)],
        "merged-orders-": ["orders-2021-01-01T01:00.abcdefabcdef.json.gz", "orders-7.json.gz"],
        "merged-trail-": ["trail_Mu0KsOhtH1ar15ZZ.json.gz", "trail_a8Bc7dEf6gHi5jKl.json.gz"]}
    plainfs.write({name: gz(b"1\n") for names in series.values() for name in names})
    compact(plainfs)
    assert {path.name[:-len("01234567-00000.json.gz")]: len(content(path)) // 2
            for path in plainfs.source.iterdir()} == {prefix: len(names) for prefix, names in series.items()}


def test_include_takes_other_files_and_keeps_its_globs_apart(plainfs):
    plainfs.write({f"{log}.log.{n}.gz": gz(f"{log} {n}\n".encode()) for log in ("app", "db") for n in (2, 3)}
                  | {"a.out": b"a\n", "b.out": b"b\n", "c.out": b"\0", "app.log": b"live\n"})
    compact(plainfs, "--include", "app.log.*", "--include", "db.log.*", "--include", "*.out")
    assert sorted(outputs(plainfs.source, "merged-*.log.gz")) == [b"app 2\napp 3\n", b"db 2\ndb 3\n"]
    assert outputs(plainfs.source, "merged-*.out") == [b"a\nb\n"] and len(everything(plainfs.source)) == 5
    assert report(plainfs, "compact", plainfs.source)["compacted"] == []


def test_streams_are_joined_as_they_are(plainfs):
    parts = [gz(rows(50_000, number), number) for number in (1, 6, 9)]
    plainfs.write({f"p{number}.gz": part for number, part in enumerate(parts)})
    compact(plainfs)
    [output] = plainfs.source.iterdir()
    assert output.read_bytes().startswith(b"".join(parts)) and output.stat().st_size < sum(map(len, parts)) + 300
    assert shell(f"zcat {output.name}", plainfs.source) == b"".join(map(gzip.decompress, parts))


def test_parts_without_data_leave_a_sound_file(plainfs):
    plainfs.write({"d/p1.gz": gz(b""), "d/p2.gz": gz(b""), "e/only.gz": gz(b""),
                   "f/p1.snappy": bytes(4), "f/p2.snappy": bytes(4), "f/p3.snappy": b"\0\0\0\2\0\0\0\4\2\0041\n"})
    compact(plainfs)
    assert outputs(plainfs.source / "d") == [b""] and os.listdir(plainfs.source / "e") == ["only.gz"]
    assert outputs(plainfs.source / "f") == [b"\0\0\0\2\0\0\0\4\2\0041\n"]


def test_a_dry_run_names_what_the_real_one_writes(plainfs):
    plainfs.write(within("d", TWO))
    before = everything(plainfs.source)
    planned = report(plainfs, "compact", "--dry-run", plainfs.source)
    assert everything(plainfs.source) == before and planned["dry_run"]
    assert paths(planned["compacted"][0]["written"]) == paths(compact(plainfs)["compacted"][0]["written"])


DATED = ["2021/01/02/05", "2021/01/04", "2021/misc", "app=x/dt=20210104", "day=2021-01-03/hour=01", "dt=20210101",
         "dt=2021010223", "id=20211399", "misc", "year=2021/month=1/day=2", "year=2021/month=2"]


@pytest.mark.parametrize("source, flags, chosen", [
    ("", ["--from", "20210102", "--to", "2021-01-03"],
     ["2021/01/02/05", "day=2021-01-03/hour=01", "dt=2021010223", "year=2021/month=1/day=2"]),
    ("", ["--from", "2021/01/04"], ["2021/01/04", "app=x/dt=20210104", "year=2021/month=2"]),
    ("", ["--to", "20210101"], ["dt=20210101"]),
    ("", ["--from", "2021-01-02T05", "--to", "2021010222"], ["2021/01/02/05"]),
    ("year=2021/month=1", ["--to", "20210102"], ["day=2"]),
])
def test_dates_choose_partitions(plainfs, source, flags, chosen):
    renew(plainfs, {name: body for folder in DATED for name, body in within(folder, TWO).items()})
    assert sorted(paths(report(plainfs, "compact", plainfs.source / source, *flags)["compacted"])) == chosen


def test_a_range_that_matches_nothing_is_an_error(plainfs):
    plainfs.write(within("dt=20210101", TWO) | within("misc", TWO))
    done = plainfs.run("compact", plainfs.source, "--from", "20210102")
    assert done.returncode == 2 and b"has a date within that range" in done.stderr


@pytest.mark.threads
def test_folders_are_compacted_in_place_unless_they_have_subfolders(plainfs):
    for seed, folder in enumerate(["a", "a/b", "a/c", "d", "e", "job", "job/_temporary"]):
        plainfs.write({f"{folder}/{part}.gz": gz(rows(20_000, 10 * seed + part) * 20, 1) for part in range(3)})
    before, inode = visible_rows(plainfs.source), (plainfs.source / "e").stat().st_ino
    assert len(report(plainfs, "compact", ".", cwd=plainfs.source / "e")["compacted"]) == 1
    result = compact(plainfs, status=1)
    assert sorted(paths(result["compacted"])) == ["a/b", "a/c", "d"]
    assert sorted(paths(result["skipped"])) == ["a", "job"]
    assert visible_rows(plainfs.source) == before and (plainfs.source / "e").stat().st_ino == inode


@pytest.mark.parametrize("flags, counts", [(["--parts", "3"], [3, 4, 3]), (["--parts", "99"], []),
                                           (["--size", "4K"], [4, 4, 2]), (["--size", "1"], [])])
def test_outputs_hold_whole_parts(plainfs, flags, counts):
    plainfs.write({f"p{number}.gz": gz(b"%d\n" % number * 500) for number in range(10)})
    compact(plainfs, *flags)
    assert [len(text) // 1000 for text in outputs(plainfs.source)] == counts


def test_later_parts_top_up_an_earlier_output(plainfs):
    plainfs.write({"p1.csv.gz": gz(b"h\n1"), "p3.csv.gz": gz(b"h\n3\n"), "q1.csv.gz": gz(b"h\n7\n"),
                   "q2.csv.gz": gz(b"h\n8\n")})
    compact(plainfs, "-o", "header=yes")
    plainfs.write({"p0.csv.gz": gz(b"h\n0\n"), "p4.csv.gz": gz(b"h\n4\n")})
    compact(plainfs, "-o", "header=yes")
    assert sorted(outputs(plainfs.source)) == [b"h\n0\n1\n3\n4\n", b"h\n7\n8\n"]


def test_an_xattr_limits_the_parts_of_a_plain_output(plainfs):
    rng = random.Random(1)
    renew(plainfs, {f"part-{n:05}-{rng.getrandbits(128):032x}.json": b"%d\n" % n for n in range(400)})
    before = everything(plainfs.source)
    assert compact(plainfs, "--parts", "1")["passed_over"][0]["flag"] == "a larger --parts"
    compact(plainfs)
    assert 2 <= len(outputs(plainfs.source)) <= 4 and len(everything(plainfs.source)) == len(outputs(plainfs.source))
    assert b"".join(outputs(plainfs.source)) == b"".join(before[name] for name in sorted(before))


def test_a_table_of_another_header_stays_apart_for_good(plainfs):
    plainfs.write({"1.csv.gz": gz(b"id\n1\n"), "2.csv.gz": gz(BOM + b"id\n2"), "3.csv.gz": gz(b"other\n3\n"),
                   "4.csv.gz": gz(b"other\n4\n")})
    shown = plainfs.view({}, "merge,header=yes")
    compact(plainfs, "-o", "header=yes")
    assert plainfs.view({}, "merge,header=yes") == shown == {
        "merged.csv": b"id\n1\n2\n", "3.csv": b"other\n3\n", "4.csv": b"other\n4\n"}


@pytest.mark.parametrize("seed", range(200 if LONG else 6))
def test_random_tables_keep_their_records_and_a_header_in_each_output(plainfs, seed):
    rng = random.Random(seed)
    cells = ["", "a", 'say "x"', "two\nlines", "cr\r\nlf", "é,;", "y" * 700_000]
    header, records, tree, ending = ["id", "a\nb"], [], {}, rng.choice(["\n", "\r\n"])
    for number in range(rng.randint(3, 7)):
        part = [[str(len(records) + row), rng.choice(cells)] for row in range(rng.choice([0, 1, 12]))]
        records += part
        text = io.StringIO()
        csv.writer(text, lineterminator=ending).writerows([header] + part)
        data = rng.choice([b"", BOM]) + rng.choice([text.getvalue(), text.getvalue().rstrip("\r\n")]).encode()
        tree |= {f"part-{number}.csv": data} if seed % 2 else {f"{number}.csv.gz": gz(data)}
    renew(plainfs, tree)
    assert compact(plainfs, "-o", "header=yes", *rng.choice([["--parts", "2"], []]))["compacted"]
    csv.field_size_limit(1 << 20)
    files = [list(csv.reader(io.StringIO(text.decode("utf-8-sig"), newline="")))
             for text in outputs(plainfs.source, "*")]
    assert all(file[0] == header for file in files)
    assert sorted((record for file in files for record in file[1:]), key=lambda record: int(record[0])) == records


@pytest.mark.parametrize("bad", [gz(rows(5000))[:-9], b""], ids=["truncated", "zero bytes"])
def test_a_folder_with_a_corrupt_part_is_skipped_and_the_others_are_not(plainfs, bad):
    plainfs.write(within("bad", TWO | {"p3.gz": bad}) | within("good", TWO))
    before = everything(plainfs.source / "bad")
    result = compact(plainfs, "-o", "on_error=salvage,hide_empty", status=1)
    assert paths(result["skipped"]) == ["bad"] and "p3.gz: it is damaged: truncated" in result["skipped"][0]["reason"]
    assert everything(plainfs.source / "bad") == before and outputs(plainfs.source / "good") == [b"1\n2\n"]


def test_no_stored_index_is_trusted(plainfs):
    plainfs.write(TWO)
    report(plainfs, "index", plainfs.source)
    plainfs.play_faults()
    with plainfs.fault("flip 12", "p2.gz"):
        assert "damaged" in report(plainfs, "compact", plainfs.source, status=1)["skipped"][0]["reason"]
    assert everything(plainfs.source) == TWO


@pytest.mark.parametrize("source", ["", "table", "table/dt=1"])
def test_a_table_with_a_log_of_its_files_is_skipped(plainfs, source):
    plainfs.write(within("table/dt=1", TWO) | {"table/_spark_metadata/0": b"v1\n"})
    before = everything(plainfs.source)
    assert "_spark_metadata" in report(plainfs, "compact", plainfs.source / source, status=1)["skipped"][0]["reason"]
    assert everything(plainfs.source) == before


def test_links_go_on_leading_to_their_rows(plainfs):
    (plainfs.home / "blob").write_bytes(gz(b"outside\n"))
    plainfs.write(within("d", TWO | {"p3.gz": gz(b"3\n"), "p4.gz": Link("../../blob")})
                  | {"latest.gz": Link("d/p3.gz"), "alias": Link("d")})
    os.link(plainfs.source / "d/p1.gz", plainfs.source / "d/p0.gz")
    os.link(plainfs.source / "d/p2.gz", plainfs.source / "d/backup")
    assert paths(compact(plainfs)["kept"]) == ["d/p3.gz", "d/p4.gz"]
    assert outputs(plainfs.source / "d") == [b"1\n1\n2\n"]
    assert content(plainfs.source / "latest.gz") == b"3\n" and (plainfs.source / "d/p4.gz").is_symlink()
    assert gzip.decompress((plainfs.source / "d/backup").read_bytes()) == b"2\n"


def test_a_part_that_is_being_written_stays_and_goes_on_growing(plainfs):
    plainfs.write({"part-1": b"1\n", "part-2": b"2\n", "part-3": b"3\n"})
    with open(plainfs.source / "part-3", "ab") as log:
        assert paths(compact(plainfs)["kept"]) == ["part-3"]
        log.write(b"4\n")
    assert outputs(plainfs.source) == [b"1\n2\n"] and (plainfs.source / "part-3").read_bytes() == b"3\n4\n"


def test_output_writes_the_whole_tree_elsewhere_even_through_fuse(plainfs):
    others = {"_SUCCESS": b"", "a/notes.md": b"n\n", "a/_temporary/p1.gz": gz(b"t\n"), "a/_temporary/p2.gz": gz(b"t\n"),
              "a/link": Link("notes.md")} | within("bad", TWO | {"p3.gz": b""})
    others |= within("log", TWO | {"_delta_log/0": b""})
    plainfs.write(others | within("a", TWO | {".p1.gz.crc": b"crc"})
                  | within("a/b", {"part-1": b"1", "part-2": b"2\n"}))
    put_to_rest(plainfs.source)
    before, times = everything(plainfs.source), [path.stat().st_ctime_ns for path in sorted(plainfs.source.rglob("*"))]
    with bound(plainfs.home, plainfs.home.with_name(plainfs.home.name + "-bound")) as home:
        result = report(plainfs, "compact", home / "source", "--output", home / "out/table", status=1)
    out = plainfs.home / "out/table"
    assert sorted(paths(result["compacted"])) == ["a", "a/b"] and sorted(paths(result["skipped"])) == ["bad", "log"]
    assert everything(plainfs.source) == before
    assert [path.stat().st_ctime_ns for path in sorted(plainfs.source.rglob("*"))] == times
    assert outputs(out / "a") == outputs(out / "a/b") == [b"1\n2\n"]
    assert {name for name, body in everything(out).items() if body is not None and "merged-" not in name} == set(others)
    assert attributes(out / "a") == attributes(plainfs.source / "a") and (out / "a/link").is_symlink()
    for place, words in ((out, b"not empty"), (plainfs.source / "out", b"rows of both")):
        assert words in plainfs.run("compact", plainfs.source, "--output", place).stderr


def attributes(path):
    info = path.stat()
    return info.st_uid, info.st_gid, info.st_mode, {name: os.getxattr(path, name) for name in os.listxattr(path)}


@needs_root
def test_owners_modes_acls_and_xattrs_carry_over_and_nobody_gains_access(plainfs):
    folder = plainfs.source / "d"
    plainfs.write({f"d/{name}.gz": gz(name.encode() + b"\n") for name in "123456"})
    shell("""chown -R 12:34 d; chmod 2750 d; chmod 640 d/*; chmod 600 d/[34].gz; setfacl -m u:56:r d/[56].gz
             setfattr -n user.team -v red d d/*; touch -d 2020-01-01 d/*; touch -d 2021-01-01 d/2.gz
             setfacl -d -m u:78:rwx . d""", plainfs.source)
    expected = {pair: attributes(folder / f"{chr(pair[0])}.gz") for pair in (b"1\n2\n", b"3\n4\n", b"5\n6\n")}
    of_folder, newest = attributes(folder), (folder / "2.gz").stat().st_mtime_ns
    os.setxattr(folder / "1.gz", "user.md5", b"of this file alone")
    compact(plainfs)
    assert {content(path): attributes(path) for path in folder.iterdir()} == expected
    assert attributes(folder) == of_folder and max(path.stat().st_mtime_ns for path in folder.iterdir()) == newest


@needs_root
def test_a_user_compacts_their_own_files_and_nobody_elses(plainfs):
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        for folder in ("mine", "theirs"):
            write_tree(top, within(folder, TWO))
        shell(f"""chown -R {NOBODY['user']}:{NOBODY['group']} .; chown 0 theirs/*.gz
                  chmod 444 */*.gz""", top)
        done = as_nobody(plainfs, "compact", top, *STATELESS)
        assert done.returncode == 1 and b"--assume-closed" in done.stdout, done
        assert outputs(top / "mine") == [b"1\n2\n"] and outputs(top / "theirs") == []
        assert sorted(os.listdir(top)) == ["mine", "theirs"]


@needs_root
def test_a_mount_point_is_skipped(plainfs):
    with small_disk(plainfs.source / "disk", "1m"):
        plainfs.write(within("disk", TWO))
        assert "mount point" in compact(plainfs, status=1)["skipped"][0]["reason"]


@pytest.mark.parametrize("flags, words", [
    (["--from", "20210230"], b"expected a date"), (["--from", "20210102", "--to", "20210101"], b"is after"),
    (["--parts", "0"], b"whole number"), (["--size", "big"], b"expected a size"),
    (["--parts", "2", "--size", "1M"], b"not both"), (["-o", "charset=latin1"], b"is for mounts"),
    (["--undo", "--parts", "2"], b"as they were"),
])
def test_wrong_flags_are_refused_by_name(plainfs, flags, words):
    plainfs.write(TWO)
    done = plainfs.run("compact", plainfs.source, *flags)
    assert done.returncode == 2 and words in done.stderr and everything(plainfs.source) == TWO
