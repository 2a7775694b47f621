"""plainfs run: a mount that lasts for one command."""
import os
import signal
import subprocess

import pytest

from harness import PATIENCE, PROGRAM, wait_until
from inputs import gz, rows, tgz
from terminal import Terminal

LOGS = {"a.log.gz": gz(b"ERROR a\nfine\n"), "t.tgz": tgz({"d/m": b"ERROR m\n"})}


@pytest.fixture(autouse=True)
def nothing_is_left(plainfs):
    """The mount point is made in a temporary folder, which must be empty afterwards."""
    scratch = plainfs.home / "tmp"
    scratch.mkdir()
    plainfs.env["TMPDIR"] = str(scratch)
    plainfs.write(LOGS)
    yield scratch
    assert os.listdir(scratch) == []


def run(plainfs, *arguments, **options):
    return plainfs.run("run", *arguments, cwd=plainfs.home, **options)


def test_the_command_runs_inside_the_mount_and_its_indexes_are_kept(plainfs):
    done = run(plainfs, "source", "--", "grep", "-r", "ERROR", ".")
    assert (done.returncode, done.stderr) == (0, b"")
    assert sorted(done.stdout.splitlines()) == [b"./a.log:ERROR a", b"./t/d/m:ERROR m"]
    mount = plainfs.mount()
    assert (mount / "a.log").stat().st_size == 13 and mount.decoded_bytes() == 0


def test_braces_stand_for_the_mount_and_the_command_stays_here(plainfs):
    run(plainfs, "-o", "flat", "source", "--", "cp", "--", "{}/t__d__m", "copy", check=True)
    assert (plainfs.home / "copy").read_bytes() == b"ERROR m\n"


@pytest.mark.parametrize("start", [".", "{}"])
def test_the_braces_of_an_action_belong_to_find(plainfs, start):
    assert run(plainfs, "source", "--", "find", start, "-name", "m", "-exec", "cat", "{}", ";").stdout == b"ERROR m\n"


def test_a_script_of_the_working_folder_runs_with_our_input(plainfs):
    (plainfs.home / "job").write_text('#!/bin/sh\ncat - d/m\n')
    (plainfs.home / "job").chmod(0o755)
    assert run(plainfs, "source/t.tgz", "--", "./job", input=b"in\n").stdout == b"in\nERROR m\n"


@pytest.mark.parametrize("command, status", [(["sh", "-c", "exit 7"], 7), (["sh", "-c", "kill -9 $$"], 137),
                                             (["no-such-program"], 127), (["/dev/null"], 126),
                                             (["sh", "-c", "sleep 1 <a.log >&- 2>&- & exit 0"], 0)])
def test_the_status_is_passed_on(plainfs, command, status):
    assert run(plainfs, "source", "--", *command).returncode == status


def test_files_that_lack_rows_are_named_and_strict_fails(plainfs):
    plainfs.write({"bad/cut.gz": gz(rows(9000))[:-20], "bad/plain.gz": b"only misnamed\n" * 400})
    lenient, strict = (run(plainfs, *flags, "source", "--", "grep", "-rl", "ERROR") for flags in ([], ["--strict"]))
    assert (lenient.returncode, strict.returncode) == (0, 2) and lenient.stderr == strict.stderr
    line, = lenient.stderr.splitlines()
    assert line.startswith(b"plainfs: source/bad/cut.gz is damaged: truncated: ")
    assert run(plainfs, "--strict", "source/a.log.gz", "--", "cat", "a.log").returncode == 0


def test_every_damaged_file_is_named(plainfs):
    plainfs.write({f"bad/{number:0200}.gz": b"\x1f\x8b" for number in range(400)})
    assert run(plainfs, "source", "--", "ls", "-l", "bad").stderr.count(b" is damaged: ") == 400


@pytest.mark.parametrize("ending, status", [(signal.SIGTERM, 143), (signal.SIGINT, -signal.SIGINT),
                                            (signal.SIGKILL, -signal.SIGKILL)])
def test_a_signal_unmounts(plainfs, nothing_is_left, ending, status):
    with subprocess.Popen([PROGRAM, "run", plainfs.source, "--", "sh", "-c", "echo; exec cat"], env=plainfs.env,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        process.stdout.readline()
        process.send_signal(ending)
        assert process.wait(PATIENCE) == status
        wait_until(lambda: not os.listdir(nothing_is_left), "the mount point has gone")


def test_a_mount_that_dies_is_a_failure(plainfs):
    script = f"kill -9 $({PROGRAM} status --json . | sed -n 's/.*\"pid\": \\([0-9]*\\).*/\\1/p')"
    done = run(plainfs, "source", "--", "sh", "-c", script)
    assert done.returncode == 2 and b"may be incomplete" in done.stderr


def test_a_terminal_is_told_of_a_long_scan(plainfs):
    os.truncate(plainfs.source / "t.tgz", 1 << 40)
    with Terminal(plainfs, "run", "source", "--", "ls", "t/") as terminal:
        terminal.expect("scanning t.tgz (1.1 TB): ")
        terminal.type("\x03")
        assert terminal.wait() == -signal.SIGINT


@pytest.mark.parametrize("source, word, instead", [
    ("source", "a.log.gz", "a.log"),
    ("source", "./t.tgz", "./t"),
    ("source", "{}/a.log.gz", "'{}/a.log'"),
    ("source", "HOME/source/sub/b.log.gz", "sub/b~gz.log"),
    ("source", "nest/in.gz", "nest/in"),
    ("source", "set.tgz.002", "set"),
    ("source/a.log.gz", "a.log.gz", "a.log"),
])
def test_an_argument_that_names_an_original_is_pointed_out(plainfs, source, word, instead):
    plainfs.write({"sub/b.log": b"1", "sub/b.log.gz": gz(b"2"), "nest.tgz": tgz({"in.gz": gz(b"3")}),
                   "set.tgz.001": LOGS["t.tgz"][:50], "set.tgz.002": LOGS["t.tgz"][50:]})
    word = word.replace("HOME", str(plainfs.home))
    lenient, strict = (run(plainfs, *flags, source, "--", "ls", word, text=True) for flags in ([], ["--strict"]))
    assert (lenient.returncode, lenient.stdout.count("\n"), strict.returncode, strict.stdout) == (0, 1, 2, "")
    for said in (lenient.stderr, strict.stderr):
        assert f"{word} names the compressed bytes" in said and f"; write {instead}, " in said


def test_the_originals_of_a_glob_share_one_line_even_if_they_are_merged(plainfs):
    plainfs.write({"b.log.gz": gz(b"b\n"), "c.log.gz": gz(b"c\n")})
    line, = run(plainfs, "-o", "merge", "source", "--", "true", "a.log.gz", "b.log.gz", "c.log.gz").stderr.splitlines()
    assert b"a.log.gz and 2 more name " in line and b"a name that ls shows" in line and b"sh -c" in line


@pytest.mark.parametrize("options, words", [("keep_suffix", ["a.log.gz"]), ("raw=gz", ["a.log.gz"]),
                                            ("defaults", ["a.log", "*.gz", "absent.gz", "/absent/a.log.gz"]),
                                            ("defaults", ["{}/a.log", "a.log.gz", "source/a.log.gz"])])
def test_strict_lets_other_names_pass(plainfs, options, words):
    done = run(plainfs, "--strict", "-o", options, "source", "--", "true", *words)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_shell_line_is_pointed_to_sh(plainfs):
    done = run(plainfs, "source", "--", "grep ERROR a.log | wc -l")
    assert done.returncode == 127 and done.stderr.endswith(b"write: -- sh -c 'grep ERROR a.log | wc -l'\n")
    assert run(plainfs, "--strict", "source", "--", "sh", "-c", "zcat a.log.gz | wc -l").stdout == b"2\n"
    assert b"sh -c" not in run(plainfs, "source", "--", "no-such-program").stderr
