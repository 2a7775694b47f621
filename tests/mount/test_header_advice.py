"""What `compact` and `merge` say when header= is missing, or seems to be wrong."""
import pytest

from commands import report
from inputs import gz, tgz
from terminal import Terminal

TABLE = {"t/p1.csv.gz": gz(b"id,city\n1,Rome\n"), "t/p2.csv.gz": gz(b"id,city\n2,Oslo\n")}
BARE = {"t/p1.csv.gz": gz(b"1,Rome\n"), "t/p2.csv.gz": gz(b"2,Oslo\n")}
MISSING, REPEATED = "add -o header=yes if each part begins with a header", "header=no keeps as a row"


def test_the_summary_tells_tables_that_were_passed_over_from_what_needed_nothing(plainfs):
    plainfs.write(TABLE | {"done/p1.gz": gz(b"1\n")})
    summary, advice = plainfs.run("compact", plainfs.source, text=True, check=True).stdout.splitlines()[-2:]
    assert summary.endswith(": 1 more needed nothing, 1 passed over, 0 skipped, 0 failed.")
    assert advice.startswith("Passed over 2 files") and MISSING in advice
    assert report(plainfs, "compact", plainfs.source)["unchanged"] == 2


@pytest.mark.parametrize("source, header, warned", [(TABLE, "no", True), (TABLE, "yes", False), (BARE, "no", False)])
def test_compact_warns_if_it_keeps_a_repeated_header(plainfs, source, header, warned):
    plainfs.write(source)
    done = plainfs.run("compact", "-o", f"header={header}", plainfs.source, text=True, check=True)
    assert "Merged 2 files into 1" in done.stdout and (REPEATED in done.stderr) == (done.stderr != "") == warned


@pytest.mark.parametrize("source, options, advice", [
    (TABLE | {"u/a.tsv": b"1\n", "u/b.tsv": b"2\n"}, "merge", MISSING),
    ({"t.tgz": tgz(TABLE)}, "flat,merge", MISSING),
    ({"a.txt": b"id,city\n1,Rome\n", "b.txt": b"id,city\n2,Oslo\n"}, "merge", MISSING),
    (TABLE, "merge,header=no", REPEATED),
    (TABLE, "merge,header=yes", None),
    (BARE, "merge,header=no", None),
    ({"alone.csv": b"id,city\n", "a.log": b"1\n", "b.log": b"2\n"}, "merge", None),
])
def test_merge_advises_once(plainfs, source, options, advice):
    plainfs.write(source)
    said = plainfs.run("run", "-o", options, plainfs.source, "--", "ls", "-R", text=True, check=True).stderr
    assert said == "" if advice is None else advice in said and said.count("\n") == 1


def test_a_mount_that_leaves_the_terminal_advises_first(plainfs):
    try:
        with Terminal(plainfs, "-o", "flat,merge", "source", "mnt") as terminal:
            terminal.expect("add -o header=yes")
            assert terminal.wait() == 0
    finally:
        plainfs.run("unmount", plainfs.home / "mnt")
