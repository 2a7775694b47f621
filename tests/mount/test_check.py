"""`check` finds what is wrong, and moves or deletes only what it should."""
import base64
import bz2
import mmap
import os
import shutil
import signal
import time
import zlib

import pytest

from commands import bound, everything, paths, paused, put_to_rest, renew, report, run_meddled, small_disk, steps_of
from harness import needs_root
from inputs import FIFO, Link, flipped, gz, rows, tar, tgz

GOOD = gz(rows(20_000))
CUT = GOOD[:500]


def write_old(plainfs, entries):
    plainfs.write(entries)
    put_to_rest(plainfs.source)


def check(plainfs, *flags, status=1):
    return report(plainfs, "check", plainfs.source, *flags, status=status)


def test_a_sound_tree_passes(plainfs):
    write_old(plainfs, {"a.gz": GOOD, "empty.gz": gz(b""), "plain": b"", "d/t.tgz": tgz({"m.gz": GOOD})})
    result = check(plainfs, status=0)
    assert (result["sources"], result["corrupt"], paths(result["empty"])) == (3, [], ["empty.gz"])


@pytest.mark.threads
def test_every_kind_is_listed_with_its_reason_and_nothing_changes(plainfs):
    write_old(plainfs, {"a/cut.gz": CUT, "a/crc.gz": flipped(GOOD, -6), "junk.gz": GOOD + flipped(GOOD, 0),
                        "text.gz": b"text " * 9, "zero.gz": b"",
                        "t.tgz": tgz({"in/u.tgz": tgz({"deep.gz": CUT}), "ok.gz": GOOD})})
    before = everything(plainfs.source)
    result = check(plainfs, "-o", "flat,merge,hide_empty,on_error=salvage")
    assert [(item["path"], item["kind"], item["member"]) for item in result["corrupt"]] == [
        ("a/crc.gz", "checksum", False), ("a/cut.gz", "truncated", False), ("junk.gz", "trailing-data", False),
        ("t.tgz/in/u.tgz/deep.gz", "truncated", True), ("text.gz", "format", False), ("zero.gz", "truncated", False)]
    assert "byte 500" in result["corrupt"][1]["reason"] and paths(result["empty"]) == ["zero.gz"]
    assert everything(plainfs.source) == before


def test_a_tree_wider_than_the_queue_is_walked_whole(plainfs):
    write_old(plainfs, {f"{number}/d/x.gz": b"" for number in range(1100)})
    assert len(check(plainfs)["corrupt"]) == 1100


def test_stored_verdicts_are_not_trusted(plainfs):
    write_old(plainfs, {"a.gz": GOOD})
    report(plainfs, "index", plainfs.source)
    assert check(plainfs, status=0)["decoded_bytes"] == len(rows(20_000))


def test_quarantine_keeps_paths_takes_sidecars_and_overwrites_nothing(plainfs):
    stays = {"d/good.gz": GOOD, "d/.good.gz.crc": b"g", "t.tgz": tgz({"cut.gz": CUT}), "deep.gz.gz.gz": gz(gz(GOOD))}
    write_old(plainfs, stays | {"d/x.json.gz": CUT, "d/.x.json.gz.crc": b"c", "bad/d/x.json.gz": b"earlier"})
    flags = ["--quarantine", plainfs.source / "bad", "-o", "max_depth=2"]
    before = everything(plainfs.source)
    assert paths(check(plainfs, *flags, "--dry-run")["quarantined"]) == ["d/x.json.gz"]
    assert everything(plainfs.source) == before
    result = check(plainfs, *flags)
    assert paths(result["kept"]) == ["t.tgz/cut.gz"]
    assert result["quarantined"] == [{"path": "d/x.json.gz", "to": f"{plainfs.source}/bad/d/x.json~2.gz"}]
    assert everything(plainfs.source) == stays | {"d": None, "bad": None, "bad/d": None, "bad/d/x.json.gz": b"earlier",
                                                  "bad/d/x.json~2.gz": CUT, "bad/d/.x.json~2.gz.crc": b"c"}


def test_quarantine_does_not_take_libarchive_at_its_word(plainfs):
    """Both rars have a block of a type that it does not know. What plainfs itself finds wrong in one is moved."""
    blocks = (b"\3\1\0\0", b"\3\x63\0\0", b"\3\5\4\0")
    refused = b"Rar!\x1a\7\1\0" + b"".join(zlib.crc32(block).to_bytes(4, "little") + block for block in blocks)
    write_old(plainfs, {"refused.rar": refused, "flipped.rar": flipped(refused, -1), "cut.rar": refused[:-1]})
    result = check(plainfs, "--quarantine", plainfs.home / "bad")
    assert paths(result["quarantined"]) == ["cut.rar", "flipped.rar"]
    assert paths(result["unreadable"]) == ["refused.rar"]


def test_only_compressed_files_without_data_are_deleted(plainfs):
    stays = {"_SUCCESS": b"", "plain": b"", "line.gz": gz(b"\n"), "cut.gz": gz(b"x")[:12], "pipe.tgz": tgz({"p": FIFO}),
             "holder.tgz": tgz({"empty.gz": gz(b"")})}
    write_old(plainfs, stays | {"a.gz": gz(b""), ".a.gz.crc": b"c", "b.gz": b"", "c.bz2": bz2.compress(b""),
                                "d.tar.gz": gz(tar({}))})
    before = everything(plainfs.source)
    planned = check(plainfs, "--delete-empty", "--dry-run", "-o", "charset=latin1")
    assert everything(plainfs.source) == before
    assert paths(check(plainfs, "--delete-empty")["deleted"]) == paths(planned["deleted"])
    assert everything(plainfs.source) == stays


def test_one_file_can_be_the_source(plainfs):
    write_old(plainfs, {"a.gz": CUT, "b.gz": CUT})
    report(plainfs, "check", plainfs.source / "a.gz", "--quarantine", plainfs.home / "bad", status=1)
    assert (everything(plainfs.source), everything(plainfs.home / "bad")) == ({"b.gz": CUT}, {"a.gz": CUT})


def test_files_being_written_and_links_are_left_alone(plainfs):
    (plainfs.home / "blob").write_bytes(CUT)
    write_old(plainfs, {"growing.gz": CUT, "begun.gz": b"", "mapped.gz": CUT, "link.gz": Link("../blob"),
                        "twin.gz": CUT})
    os.link(plainfs.source / "twin.gz", plainfs.source / "twin2.gz")
    flags = ["--delete-empty", "--quarantine", plainfs.home / "bad"]
    with open(plainfs.source / "mapped.gz", "r+b") as file:
        mapping = mmap.mmap(file.fileno(), 0)
    with mapping, open(plainfs.source / "growing.gz", "ab"), open(plainfs.source / "begun.gz", "ab"):
        result = check(plainfs, *flags)
        assert (paths(result["unreadable"]), paths(result["kept"])) == (["begun.gz", "growing.gz", "mapped.gz"],
                                                                        ["link.gz"])
        assert paths(result["quarantined"]) == ["twin.gz", "twin2.gz"]
        assert paths(check(plainfs, *flags, "--assume-closed")["kept"]) == ["link.gz"]


@pytest.mark.parametrize("old, flag", [(b"", "--delete-empty"), (CUT, "--quarantine=bad")], ids=["delete", "move"])
def test_a_file_that_is_replaced_at_the_last_moment_survives(plainfs, monkeypatch, old, flag):
    monkeypatch.chdir(plainfs.home)
    write_old(plainfs, {"a.gz": old, "new": GOOD})
    with paused(plainfs, 1, "check", plainfs.source, flag) as run:
        (plainfs.source / "new").rename(plainfs.source / "a.gz")
    assert "replaced during the run" in run.output and everything(plainfs.source) == {"a.gz": GOOD}


def test_a_file_that_a_writer_is_waiting_for_survives(plainfs):
    write_old(plainfs, {"a.gz": b""})
    with paused(plainfs, 1, "check", plainfs.source, "--delete-empty") as run, pytest.raises(BlockingIOError):
        os.open(plainfs.source / "a.gz", os.O_WRONLY | os.O_NONBLOCK)
    assert "opening it for writing" in run.output and everything(plainfs.source) == {"a.gz": b""}


def test_quarantine_works_where_renames_take_no_flags(plainfs):
    write_old(plainfs, {"a.gz": CUT})
    assert run_meddled(plainfs, 1, "nfs", "check", plainfs.source, "--quarantine", plainfs.home / "bad").returncode == 1
    assert (everything(plainfs.source), everything(plainfs.home / "bad")) == ({}, {"a.gz": CUT})


@needs_root
@pytest.mark.parametrize("action", ["kill", "full", "fail"])
def test_a_move_to_another_file_system_never_loses_the_file(plainfs, action):
    with small_disk(plainfs.home / "disk", "1m") as disk:
        command = ["check", plainfs.source, "--quarantine", disk / "bad"]
        write_old(plainfs, {"d/a.gz": CUT})
        (plainfs.source / "d/a.gz").chmod(0o640)
        old = (plainfs.source / "d/a.gz").stat()
        steps = steps_of(plainfs, *command)
        new = (disk / "bad/d/a.gz").stat()
        assert "copy" in steps and (new.st_mode, new.st_mtime_ns) == (old.st_mode, old.st_mtime_ns)
        for step in range(1, len(steps) + 1):
            shutil.rmtree(disk / "bad")
            renew(plainfs, {"d/a.gz": CUT})
            assert run_meddled(plainfs, step, action, *command).returncode in (1, 2, -signal.SIGKILL)
            assert CUT in (everything(plainfs.source) | everything(disk)).values(), step
            plainfs.run(*command)
            assert everything(plainfs.source) == {"d": None} and CUT in everything(disk).values(), step


def test_names_stay_text_and_survive_json(plainfs):
    name = b"\xff\x1b[31m\n\xc2\x9b.gz"
    write_old(plainfs, {os.fsdecode(name): CUT, "é.gz": CUT})
    listed = check(plainfs)["corrupt"]
    assert listed[0]["path"] == "é.gz" and base64.b64decode(listed[1]["path_base64"]) == name
    assert rb"\xff\x1b[31m\x0a\xc2\x9b.gz: truncated" in plainfs.run("check", plainfs.source).stdout


def test_a_source_that_cannot_be_read_is_a_failure_and_not_corrupt(plainfs):
    write_old(plainfs, {"a.gz": GOOD, "b.gz": GOOD})
    plainfs.play_faults()
    with plainfs.fault("fail 100 5", "a.gz"):
        result = check(plainfs, "--quarantine", plainfs.home / "bad", status=2)
    assert paths(result["failed"]) == ["a.gz"] and result["corrupt"] == result["quarantined"] == []


def test_a_quarantine_that_is_the_source_or_a_file_is_refused(plainfs):
    write_old(plainfs, {"a.gz": CUT})
    for place in (plainfs.source, plainfs.source / "a.gz"):
        done = plainfs.run("check", plainfs.source, "--quarantine", place)
        assert done.returncode == 2 and b"--quarantine" in done.stderr


def test_a_young_file_may_still_be_arriving(plainfs):
    write_old(plainfs, {"old.gz": CUT})
    young = {"paused.gz": CUT, "begun.gz": b""}
    plainfs.write(young | {"crc.gz": flipped(GOOD, -6)})
    flags = ["--delete-empty", "--quarantine", plainfs.home / "bad"]
    kept = check(plainfs, *flags)["kept"]
    assert everything(plainfs.source) == young and all("--min-age 0" in item["reason"] for item in kept)
    os.utime(plainfs.source / "paused.gz", (0, time.time() - 3000))
    assert paths(check(plainfs, *flags, "--min-age", "1h")["kept"]) == ["begun.gz", "paused.gz"]
    assert paths(check(plainfs, *flags, "--min-age", "40m")["kept"]) == ["begun.gz"]
    check(plainfs, *flags, "--min-age", "0")
    assert everything(plainfs.source) == {}
    assert b"expected a time" in plainfs.run("check", plainfs.source, "--min-age", "5 minutes").stderr


def test_nothing_is_taken_from_a_hidden_folder(plainfs):
    write_old(plainfs, {"_temporary/0/a.gz": CUT, "dt=1/.staging/b.gz": b"", "dt=1/.hive/c.gz": gz(b"")})
    before = everything(plainfs.source)
    assert len(check(plainfs, "--delete-empty", "--quarantine", plainfs.home / "bad")["kept"]) == 3
    assert everything(plainfs.source) == before


def test_a_lease_from_fuse_proves_nothing(plainfs):
    with open(plainfs.source / "open.gz", "wb"), bound(plainfs.source, plainfs.home / "bound") as point:
        put_to_rest(plainfs.source)
        assert "--assume-closed" in report(plainfs, "check", point, "--delete-empty", status=1)["kept"][0]["reason"]
    assert everything(plainfs.source) == {"open.gz": b""}
