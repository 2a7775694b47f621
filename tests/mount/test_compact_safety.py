"""`compact` under kills, full disks, writers and other runs: at every step, each row is there exactly once."""
import os
import shutil
import signal
import subprocess
import time
from collections import Counter

import pytest

from commands import (STATELESS, everything, paths, paused, renew, report, run_meddled, small_disk, steps_of,
                      visible_rows)
from harness import LONG, PATIENCE, PROGRAM, SANITIZED, needs_root
from inputs import gz, rows

TREE = {"dt=1/p1.gz": gz(b"a1\na2\n"), "dt=1/.p1.gz.crc": b"crc", "dt=1/p2.gz": gz(b"b1\nb2"), "dt=1/_SUCCESS": b"",
        "dt=1/notes.md": b"n1\n", "dt=1/old.md": b"o1\n"}
COMPACTED = {"dt=1", "dt=1/merged", "dt=1/_SUCCESS", "dt=1/notes.md", "dt=1/old.md"}


def layout(root):
    return {name.split("-")[0] if "/merged-" in name else name for name in everything(root)}


def each_step(plainfs, slow=SANITIZED):
    """Yields the number of each step of a run, with the tree made afresh. A slow test is given only a sample, and the
    steps around each exchange, unless the run is a long one."""
    renew(plainfs, TREE)
    steps = steps_of(plainfs, "compact", plainfs.source)
    assert steps.count("exchange") == 3 and layout(plainfs.source) == COMPACTED
    for step in range(1, len(steps) + 1):
        if LONG or not slow or step % 6 == 0 or "exchange" in steps[max(step - 2, 0):step]:
            renew(plainfs, TREE)
            yield step


def after_exchange(plainfs, number=2):
    """The step that follows the exchange of that number. The first only tries the file system."""
    renew(plainfs, TREE)
    steps = steps_of(plainfs, "compact", plainfs.source)
    renew(plainfs, TREE)
    return [at for at, name in enumerate(steps, 2) if name == "exchange"][number - 1]


def finish(plainfs, expected, source=None, status=0):
    report(plainfs, "compact", source or plainfs.source, *STATELESS, status=status)
    assert visible_rows(plainfs.source) == expected
    assert not list(plainfs.source.rglob(".plainfs*"))


@pytest.mark.parametrize("action", ["kill", "full", "fail"])
def test_no_row_is_lost_or_repeated_whichever_step_goes_wrong(plainfs, action):
    for step in each_step(plainfs):
        before, inode = visible_rows(plainfs.source), (plainfs.source / "dt=1").stat().st_ino
        done = run_meddled(plainfs, step, action, "compact", plainfs.source)
        finished = action == "full" and layout(plainfs.source) == COMPACTED
        assert done.returncode == (-signal.SIGKILL if action == "kill" else 0 if finished else 2), (step, done.stdout)
        assert visible_rows(plainfs.source) == before, step
        assert (plainfs.source / "dt=1/_SUCCESS").exists()
        finish(plainfs, before)
        assert layout(plainfs.source) == COMPACTED, step
        assert (plainfs.source / "dt=1").stat().st_ino == inode


def test_recovery_may_be_killed_too(plainfs):
    for first in each_step(plainfs) if LONG else [after_exchange(plainfs)]:
        for second in range(1, 1000):
            renew(plainfs, TREE)
            before = visible_rows(plainfs.source)
            run_meddled(plainfs, first, "kill", "compact", plainfs.source)
            status = run_meddled(plainfs, second, "kill", "compact", plainfs.source).returncode
            assert visible_rows(plainfs.source) == before, (first, second)
            finish(plainfs, before)
            assert layout(plainfs.source) == COMPACTED, (first, second)
            if status == 0:
                break


def rearrange(folder, rows_before):
    """Does all that a user may do beside the parts, and returns the rows that there should then be."""
    (folder / "late.gz").write_bytes(gz(b"late\n"))
    (folder / "new").mkdir()
    (folder / "new/x.gz").write_bytes(gz(b"newer\n"))
    (folder / "next.tmp").write_bytes(b"n2\n")
    (folder / "next.tmp").rename(folder / "notes.md")
    (folder / "old.md").rename(folder / "renamed.md")
    added = Counter([("dt=1", b"late"),  ("dt=1/new", b"newer"), ("dt=1", b"n2")])
    return rows_before + added - Counter([("dt=1", b"n1")])


def test_what_users_do_during_the_run_is_kept(plainfs):
    for step in each_step(plainfs, slow=True):
        expected = visible_rows(plainfs.source) + Counter([("dt=1", b"held")])
        folder = os.open(plainfs.source / "dt=1", os.O_RDONLY)
        with paused(plainfs, step, "compact", plainfs.source) as run:
            expected = rearrange(plainfs.source / "dt=1", expected)
            with open("held.md", "wb", opener=lambda name, flags: os.open(name, flags, dir_fd=folder)) as file:
                file.write(b"held\n")
            os.close(folder)
        assert run.returncode == 0 or "has the subfolder new" in run.output, (step, run.output)
        assert visible_rows(plainfs.source) == expected, step
        assert not list(plainfs.source.rglob("*~*")) + list(plainfs.source.rglob(".plainfs*")), step


def rotate(folder):
    for old, new in (("old.md", "older.md"), ("notes.md", "old.md")):
        (folder / old).rename(folder / new)
    (folder / "notes.md").write_bytes(b"n2\n")


def test_files_that_are_rotated_meanwhile_are_neither_lost_nor_doubled(plainfs):
    for step in each_step(plainfs):
        with paused(plainfs, step, "compact", plainfs.source):
            rotate(plainfs.source / "dt=1")
        assert {path.name: path.read_bytes() for path in plainfs.source.rglob("*.md")} == {
            "older.md": b"o1\n", "old.md": b"n1\n", "notes.md": b"n2\n"}, step


def test_a_reader_who_opened_the_folder_at_any_step_lists_every_row(plainfs):
    for step in each_step(plainfs, slow=True):
        with paused(plainfs, step, "compact", plainfs.source) as run:
            with os.scandir(plainfs.source / "dt=1") as entries:
                run.send_signal(signal.SIGCONT)
                time.sleep(0.15)
                names = {entry.name.split("-")[0] for entry in entries}
        assert {"p1.gz", "p2.gz"} <= names or "merged" in names, step
        assert layout(plainfs.source) == COMPACTED


def test_the_stand_in_outlasts_a_reader_who_keeps_it_open(plainfs):
    step, before = after_exchange(plainfs), visible_rows(plainfs.source)
    with paused(plainfs, step, "compact", plainfs.source) as run:
        entries = os.scandir(plainfs.source / "dt=1")
    with entries:
        assert len(list(entries)) == 4 and run.returncode == 0 and "the next run removes" in run.output
    finish(plainfs, before)


def test_a_compaction_that_the_first_release_left_half_done_is_finished(old_release, plainfs):
    tree = TREE | {"dt=1/sub/c.md": b"c1\n"}
    renew(plainfs, tree)
    for step in range(1, len(steps_of(plainfs, "compact", plainfs.source, program=old_release)) + 1):
        renew(plainfs, tree)
        before = visible_rows(plainfs.source)
        run_meddled(plainfs, step, "kill", "compact", plainfs.source, program=old_release)
        if step % 2:
            (plainfs.source / "dt=1/sub/late.md").write_bytes(b"late\n")
            before += Counter([("dt=1/sub", b"late")])
        exchanged = not (plainfs.source / "dt=1/p1.gz").exists()
        finish(plainfs, before, status=0 if exchanged else 1)


def test_what_users_do_after_a_kill_is_kept(plainfs):
    for step in each_step(plainfs):
        before = visible_rows(plainfs.source)
        run_meddled(plainfs, step, "kill", "compact", plainfs.source)
        finish(plainfs, rearrange(plainfs.source / "dt=1", before), status=None)


@pytest.mark.parametrize("late", [False, True], ids=["at once", "after the run"])
def test_a_part_that_is_appended_to_keeps_its_rows(plainfs, late):
    for step in each_step(plainfs):
        expected = visible_rows(plainfs.source) + Counter([("dt=1", b"a3")])
        with paused(plainfs, step, "compact", plainfs.source) as run:
            part = open(plainfs.source / "dt=1/p1.gz", "ab")
            if not late:
                part.write(gz(b"a3\n"))
                part.close()
        if late:
            part.write(gz(b"a3\n"))
            part.close()
        assert run.returncode in (0, 1), (step, run.output)
        assert visible_rows(plainfs.source) == expected, step
        finish(plainfs, expected)


def test_a_part_rewritten_with_its_size_and_mtime_restored_is_noticed(plainfs):
    step = after_exchange(plainfs) - 1
    part = plainfs.source / "dt=1/p2.gz"
    with paused(plainfs, step, "compact", plainfs.source):
        old = part.stat()
        part.write_bytes(gz(b"B1\nB2"))
        os.utime(part, ns=(old.st_atime_ns, old.st_mtime_ns))
        expected = visible_rows(plainfs.source)
    assert visible_rows(plainfs.source) == expected and layout(plainfs.source) == COMPACTED


def test_a_writer_that_outlives_a_killed_run_keeps_its_rows(plainfs):
    step = after_exchange(plainfs)
    expected = visible_rows(plainfs.source) + Counter([("dt=1", b"a3")])
    run_meddled(plainfs, step, "kill", "compact", plainfs.source)
    with open(plainfs.source / ".plainfs-compact-dt=1/spare/p1.gz", "ab") as part:
        assert "open for writing" in report(plainfs, "compact", plainfs.source, status=1)["skipped"][0]["reason"]
        part.write(gz(b"a3\n"))
    finish(plainfs, expected)


@pytest.mark.parametrize("number", [2, 3])
def test_emptying_the_work_folder_by_hand_loses_nothing(plainfs, number):
    run_meddled(plainfs, after_exchange(plainfs, number), "kill", "compact", plainfs.source)
    before = visible_rows(plainfs.source)
    for path in list((plainfs.source / ".plainfs-compact-dt=1").rglob("*.[gm][zd]")):
        path.unlink()
    finish(plainfs, before)


def test_a_copy_of_an_interrupted_tree_is_not_guessed_at(plainfs):
    run_meddled(plainfs, after_exchange(plainfs), "kill", "compact", plainfs.source)
    copy = shutil.copytree(plainfs.source, plainfs.home / "copy")
    before = everything(copy)
    assert paths(report(plainfs, "compact", copy, status=1)["skipped"]) == [".plainfs-compact-dt=1"]
    assert everything(copy) == before


def test_a_partition_given_as_the_source_is_recovered_and_its_work_folder_never_shown(plainfs):
    step = after_exchange(plainfs)
    before, partition = visible_rows(plainfs.source), plainfs.source / "dt=1"
    run_meddled(plainfs, step, "kill", "compact", partition)
    assert len(os.listdir(plainfs.source)) == 2 and os.listdir(plainfs.mount().point) == ["dt=1"]
    finish(plainfs, before, partition)


@pytest.mark.parametrize("first, second", [("", ""), ("", "dt=1"), ("dt=1", "")])
def test_a_second_run_waits_for_the_first(plainfs, first, second):
    step = after_exchange(plainfs)
    before = visible_rows(plainfs.source)
    with paused(plainfs, step, "compact", plainfs.source / first) as run:
        other = subprocess.Popen([PROGRAM, "compact", plainfs.source / second, *STATELESS], stderr=subprocess.PIPE,
                                 stdout=subprocess.DEVNULL)
        assert b"waiting for another run" in other.stderr.readline()
    other.communicate(timeout=PATIENCE)
    assert (run.returncode, other.returncode) == (0, 0)
    assert visible_rows(plainfs.source) == before and layout(plainfs.source) == COMPACTED


def test_neither_a_run_beside_it_nor_flock_holds_a_run_up(plainfs):
    step = after_exchange(plainfs)
    plainfs.write({"dt=2/p1.gz": gz(b"1\n"), "dt=2/p2.gz": gz(b"2\n")})
    other = plainfs.source / "dt=2"
    with paused(plainfs, step, "compact", plainfs.source / "dt=1"):
        subprocess.run(["flock", other, PROGRAM, "compact", other, *STATELESS], check=True, timeout=PATIENCE)
    assert len(os.listdir(other)) == 1


def test_an_interrupt_leaves_no_work_folder(plainfs):
    step = after_exchange(plainfs)
    with paused(plainfs, step, "compact", plainfs.source) as run:
        run.send_signal(signal.SIGTERM)
    assert run.returncode == -signal.SIGTERM and layout(plainfs.source) == COMPACTED


@pytest.mark.parametrize("action, status, words", [("garble", 2, b"reads back differently"),
                                                   ("nfs", 1, b"cannot exchange it atomically")])
def test_a_disk_that_cannot_be_trusted_changes_nothing(plainfs, action, status, words):
    plainfs.write(TREE)
    before = everything(plainfs.source)
    done = run_meddled(plainfs, 1, action, "compact", plainfs.source)
    assert done.returncode == status and words in done.stdout
    assert everything(plainfs.source) == before


def test_outputs_are_on_disk_before_the_exchange_and_that_before_any_part_goes(plainfs):
    plainfs.write({"dt=1/p1.gz": gz(b"1\n"), "dt=1/p2.gz": gz(b"2\n")})
    steps = " ".join(step for step in steps_of(plainfs, "compact", plainfs.source) if step not in ("chown", "mkdir"))
    assert steps.startswith("exchange write write sync sync write sync sync rename exchange sync sync "
                            "link rename rename sync exchange sync sync unlink")


@needs_root
def test_a_disk_that_is_really_full(plainfs):
    with small_disk(plainfs.source, "1m"):
        plainfs.write({f"dt=1/{number}.gz": gz(rows(100_000, number)) for number in range(6)})
        before = everything(plainfs.source), visible_rows(plainfs.source)
        filler = plainfs.source / "_filler"
        filler.write_bytes(bytes(shutil.disk_usage(plainfs.source).free - 50_000))
        assert "No space" in report(plainfs, "compact", plainfs.source, status=2)["failed"][0]["reason"]
        filler.unlink()
        assert everything(plainfs.source) == before[0]
        finish(plainfs, before[1])
        assert len(os.listdir(plainfs.source / "dt=1")) == 1
