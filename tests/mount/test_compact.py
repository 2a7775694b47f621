"""What `compact` joins, how it cuts, and what it carries over."""
import csv
import gzip
import io
import os
import random
import tempfile
from pathlib import Path

import pytest

from commands import STATELESS, as_nobody, content, everything, paths, renew, report, small_disk
from harness import LONG, NOBODY, needs_root, shell
from inputs import Link, gz, rows, tgz, write_tree

BOM = b"\xef\xbb\xbf"
TWO = {"a.gz": gz(b"1\n"), "b.gz": gz(b"2\n")}


def compact(plainfs, *flags, status=0):
    """Also makes sure that a second run finds nothing to do."""
    first = report(plainfs, "compact", plainfs.source, *flags, status=status)
    after = everything(plainfs.source)
    assert report(plainfs, "compact", plainfs.source, *flags, status=status)["compacted"] == []
    assert everything(plainfs.source) == after
    return first


def outputs(folder, pattern="merged-*.gz"):
    return [content(path) for path in sorted(folder.glob(pattern))]


def joined(root):
    return {folder: b"".join(outputs(folder, "*.gz")) for folder in root.glob("**") if folder.is_dir()}


def within(folder, entries):
    return {f"{folder}/{name}": body for name, body in entries.items()}


def test_parts_are_joined_by_kind_and_all_else_stays(plainfs):
    stays = {"_SUCCESS": b"", "._SUCCESS.crc": b"crc", ".hidden": b"h\n", "x.parquet": b"PAR1", "a.csv": b"h\n1\n",
             "b.csv": b"h\n2\n", "t.tar.gz": tgz({"m": b"m\n"}), "wide.json": "{}\n".encode("utf-16"),
             "nul.json.gz": gz(b"\0\n"), "README.txt": b"alone\n", "_temporary/a.gz": gz(b"t\n"),
             "_temporary/b.gz": gz(b"t\n")}
    plainfs.write(stays | {"p1.json.gz": gz(BOM + b"1\r\n2"), ".p1.json.gz.crc": b"crc", "p2.json.gz": gz(b""),
                           "p3.json": BOM + b"3\n", ".p3.json.crc": b"crc", "q1.gz": gz(b"4"), "q2": b"5\n"})
    result = compact(plainfs)
    assert outputs(plainfs.source, "merged-*.json.gz") == [BOM + b"1\r\n2\n3\n"]
    assert outputs(plainfs.source, "merged-*0.gz") == [b"4\n5\n"]
    left = {name: body for name, body in everything(plainfs.source).items() if not name.startswith("merged-")}
    assert left == stays | {"_temporary": None}
    assert paths(result["compacted"][0]["removed"]) == ["q1.gz", "q2", "p1.json.gz", "p2.json.gz", "p3.json"]
    assert shell("zcat merged-*0.gz", plainfs.source) == b"4\n5\n"


def test_parts_without_data_leave_no_file(plainfs):
    plainfs.write({"d/a.gz": gz(b""), "d/b.gz": gz(b""), "d/_SUCCESS": b"", "e/only.gz": gz(b""), "f/ready": b""})
    compact(plainfs)
    assert set(everything(plainfs.source)) == {"d", "d/_SUCCESS", "e", "f", "f/ready"}


def test_a_dry_run_names_what_the_real_one_writes(plainfs):
    plainfs.write(within("d", TWO))
    before = everything(plainfs.source)
    planned = report(plainfs, "compact", "--dry-run", plainfs.source)
    assert everything(plainfs.source) == before and planned["dry_run"]
    assert paths(planned["compacted"][0]["written"]) == paths(compact(plainfs)["compacted"][0]["written"])


@pytest.mark.parametrize("flags, chosen", [
    (["--from", "20210102", "--to", "2021-01-03"], ["day=2021-01-03/hour=01", "dt=20210102"]),
    (["--from", "2021-01-04"], ["app=x/dt=20210104"]),
    (["--to", "20210101"], ["dt=20210101"]),
])
def test_dates_choose_partitions(plainfs, flags, chosen):
    for folder in ("dt=20210101", "dt=20210102", "day=2021-01-03/hour=01", "app=x/dt=20210104", "id=20211399", "misc"):
        plainfs.write(within(folder, TWO))
    assert sorted(paths(compact(plainfs, *flags)["compacted"])) == chosen


@pytest.mark.threads
def test_nested_folders_and_the_source_itself_are_compacted_in_place(plainfs):
    for seed, folder in enumerate([".", "a", "a/b", "a/c", "d", "e"]):
        plainfs.write({f"{folder}/{part}.gz": gz(rows(20_000, 10 * seed + part) * 20, 1) for part in range(3)})
    before, inode = joined(plainfs.source), plainfs.source.stat().st_ino
    assert len(report(plainfs, "compact", ".", cwd=plainfs.source)["compacted"]) == 6
    assert joined(plainfs.source) == before and plainfs.source.stat().st_ino == inode


def test_the_count_or_the_size_of_the_outputs_can_be_chosen(plainfs):
    text = rows(2_500_000)
    plainfs.write({"a.gz": gz(text, 1), "b.gz": gz(b"last\n")})
    compact(plainfs, "--parts", "3")
    sizes = [len(piece) for piece in outputs(plainfs.source)]
    assert len(sizes) == 3 and max(sizes) - min(sizes) < 100
    compact(plainfs, "--size", "600K")
    pieces = outputs(plainfs.source)
    assert all(600 * 1024 - 24 < len(piece) <= 600 * 1024 and piece.endswith(b"\n") for piece in pieces[:-1])
    assert b"".join(pieces) == text + b"last\n"


@pytest.mark.inflate
@pytest.mark.parametrize("row", [
    lambda rng, number: f"{number},{rng.random():.4f},{rng.choice(['a', 'bb'])},2021-01-{rng.randrange(28):02}",
    lambda rng, number: f'{{"id": {number}, "user": "u{rng.randrange(999)}", "event": "{rng.choice(["in", "out"])}"}}',
    lambda rng, _: rng.randbytes(40).replace(b"\0", b"x").decode("latin1"),
], ids=["numbers", "json", "noise"])
def test_the_output_is_little_larger_than_that_of_gzip(plainfs, row):
    rng = random.Random(1)
    text = "".join(row(rng, number) + "\n" for number in range(20_000)).encode("latin1")
    plainfs.write({"a": text, "b": b""})
    compact(plainfs)
    [output] = plainfs.source.iterdir()
    assert content(output) == text and output.stat().st_size <= 1.15 * len(gz(text))


def test_a_cut_spares_long_rows_and_rows_that_begin_like_a_mark(plainfs):
    long = b"x" * 200_000 + b"\n"
    plainfs.write({"a": b"1\n" + long + b"2\n" + BOM + b"3\n", "b": b"4\n"})
    compact(plainfs, "--size", "2")
    assert outputs(plainfs.source) == [b"1\n", long, b"2\n" + BOM + b"3\n", b"4\n"]


def test_a_table_of_another_header_stays_apart_for_good(plainfs):
    odd = {"c.csv": b"other\n3\n", "d.csv": b"other\n4\n"}
    plainfs.write({"a.csv": b"id\n1\n", "b.csv.gz": gz(BOM + b"id\r\n2")} | odd)
    shown = plainfs.view({}, "merge,header=yes")
    compact(plainfs, "-o", "header=yes")
    assert plainfs.view({}, "merge,header=yes") == shown == {"merged.csv": b"id\n1\n2\n"} | odd


@pytest.mark.parametrize("seed", range(200 if LONG else 6))
def test_random_tables_keep_their_records_and_a_header_in_each_piece(plainfs, seed):
    rng = random.Random(seed)
    cells = ["", "a", 'say "x"', "two\nlines", "cr\r\nlf", "é,;", "y" * 70_000]
    header, records, tree = ["id", "a\nb"], [], {}
    for number in range(rng.randint(2, 6)):
        part = [[str(len(records) + row), rng.choice(cells)] for row in range(rng.choice([0, 1, 12]))]
        records += part
        text = io.StringIO()
        csv.writer(text, lineterminator=rng.choice(["\n", "\r\n"])).writerows([header] + part)
        data = rng.choice([b"", BOM]) + rng.choice([text.getvalue(), text.getvalue().rstrip("\r\n")]).encode()
        tree |= rng.choice([{f"{number}.csv": data}, {f"{number}.csv.gz": gz(data)}])
    renew(plainfs, tree)
    compact(plainfs, "-o", "header=yes", *rng.choice([["--parts", "5"], ["--size", "40"], ["--size", "100K"]]))
    pieces = [list(csv.reader(io.StringIO(piece.decode("utf-8-sig"), newline=""))) for piece in outputs(plainfs.source)]
    assert pieces and all(piece[0] == header for piece in pieces)
    assert [record for piece in pieces for record in piece[1:]] == records


@pytest.mark.parametrize("bad", [gz(rows(5000))[:-9], b""], ids=["truncated", "zero bytes"])
def test_a_folder_with_a_corrupt_part_is_skipped_and_the_others_are_not(plainfs, bad):
    plainfs.write(within("bad", TWO | {"c.gz": bad}) | within("good", TWO))
    before = everything(plainfs.source / "bad")
    result = compact(plainfs, "-o", "on_error=salvage,hide_empty", status=1)
    assert paths(result["skipped"]) == ["bad"] and "c.gz is corrupt: truncated" in result["skipped"][0]["reason"]
    assert everything(plainfs.source / "bad") == before and outputs(plainfs.source / "good") == [b"1\n2\n"]


@pytest.mark.parametrize("source", ["", "table", "table/dt=1"])
def test_a_table_with_a_log_of_its_files_is_skipped(plainfs, source):
    plainfs.write(within("table/dt=1", TWO) | {"table/_spark_metadata/0": b"v1\n"})
    before = everything(plainfs.source)
    assert "_spark_metadata" in report(plainfs, "compact", plainfs.source / source, status=1)["skipped"][0]["reason"]
    assert everything(plainfs.source) == before


def test_links_go_on_leading_to_their_rows(plainfs):
    (plainfs.home / "blob").write_bytes(gz(b"outside\n"))
    plainfs.write(within("d", TWO | {"c.gz": gz(b"3\n"), "e": b"4\n", "annexed.gz": Link("../../blob")})
                  | {"latest.gz": Link("d/c.gz"), "alias": Link("d")})
    os.link(plainfs.source / "d/a.gz", plainfs.source / "d/a2.gz")
    os.link(plainfs.source / "d/e", plainfs.source / "d/e2")
    os.link(plainfs.source / "d/b.gz", plainfs.source / "d/b.backup")
    assert paths(compact(plainfs)["kept"]) == ["d/annexed.gz", "d/c.gz"]
    assert outputs(plainfs.source / "d") == [b"1\n1\n2\n4\n4\n"]
    assert content(plainfs.source / "latest.gz") == b"3\n" and (plainfs.source / "d/annexed.gz").is_symlink()
    assert gzip.decompress((plainfs.source / "d/b.backup").read_bytes()) == b"2\n"


def test_a_live_log_stays_and_goes_on_growing(plainfs):
    plainfs.write({"a.log.gz": gz(b"1\n"), "b.log.gz": gz(b"2\n"), "now.log": b"3\n"})
    with open(plainfs.source / "now.log", "ab") as log:
        assert paths(compact(plainfs)["kept"]) == ["now.log"]
        log.write(b"4\n")
    assert outputs(plainfs.source) == [b"1\n2\n"] and (plainfs.source / "now.log").read_bytes() == b"3\n4\n"


def attributes(path):
    info = path.stat()
    return info.st_uid, info.st_gid, info.st_mode, {name: os.getxattr(path, name) for name in os.listxattr(path)}


@needs_root
def test_owners_modes_acls_and_xattrs_carry_over_and_nobody_gains_access(plainfs):
    folder = plainfs.source / "d"
    plainfs.write({f"d/{name}.gz": gz(name.encode() + b"\n") for name in "abcdef"})
    shell("""chown -R 12:34 d; chmod 2750 d; chmod 640 d/*; chmod 600 d/[cd].gz; setfacl -m u:56:r d/[ef].gz
             setfattr -n user.team -v red d d/*; touch -d 2020-01-01 d/*; touch -d 2021-01-01 d/b.gz
             setfacl -d -m u:78:rwx . d""", plainfs.source)
    expected = {pair: attributes(folder / f"{chr(pair[0])}.gz") for pair in (b"a\nb\n", b"c\nd\n", b"e\nf\n")}
    of_folder, newest = attributes(folder), (folder / "b.gz").stat().st_mtime_ns
    os.setxattr(folder / "a.gz", "user.md5", b"of this file alone")
    compact(plainfs)
    assert {content(path): attributes(path) for path in folder.iterdir()} == expected
    assert attributes(folder) == of_folder and max(path.stat().st_mtime_ns for path in folder.iterdir()) == newest


@needs_root
def test_a_user_compacts_their_own_files_and_nobody_elses(plainfs):
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        for folder in ("mine", "theirs"):
            write_tree(top, within(folder, TWO | {"sealed/x.md": b"x\n"}))
        shell(f"""chown -R {NOBODY['user']}:{NOBODY['group']} .; chown 0 theirs/*.gz
                  chmod 444 */*.gz; chmod 555 mine/sealed""", top)
        done = as_nobody(plainfs, "compact", top, *STATELESS)
        assert done.returncode == 1 and b"--assume-closed" in done.stdout, done
        assert outputs(top / "mine") == [b"1\n2\n"] and outputs(top / "theirs") == []
        assert sorted(os.listdir(top)) == ["mine", "theirs"]


@needs_root
def test_a_mount_point_is_skipped(plainfs):
    with small_disk(plainfs.source / "disk", "1m"):
        plainfs.write(TWO | within("disk", TWO) | within("disk/inner", TWO))
        result = compact(plainfs, status=1)
        assert paths(result["skipped"]) == ["disk", "."] and paths(result["compacted"]) == ["disk/inner"]


@pytest.mark.parametrize("flags, words", [
    (["--from", "20210230"], b"expected a date"), (["--from", "20210102", "--to", "20210101"], b"is after"),
    (["--parts", "0"], b"whole number"), (["--size", "big"], b"expected a size"),
    (["--parts", "2", "--size", "1M"], b"not both"), (["-o", "charset=latin1"], b"convert the text again"),
])
def test_wrong_flags_are_refused_by_name(plainfs, flags, words):
    plainfs.write(TWO)
    done = plainfs.run("compact", plainfs.source, *flags)
    assert done.returncode == 2 and words in done.stderr and everything(plainfs.source) == TWO
