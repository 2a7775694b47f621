"""`status`, and what all commands share: help, refusals, colour and the progress bar."""
import errno
import os
import pty
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from commands import as_nobody, paths, report
from harness import PROGRAM, errno_of, needs_root, wait_until
from inputs import gz, rows

TEXT = rows(1 << 20)


def test_status_counts_what_was_decoded_and_names_what_is_corrupt(plainfs):
    plainfs.write({"a.gz": gz(TEXT), "bad.gz": b"junk" * 9})
    mount = plainfs.mount("memory=64M")
    fresh = report(plainfs, "status", mount.point)
    assert (fresh["source"], fresh["pid"]) == (str(plainfs.source), mount.daemon.pid)
    assert (fresh["decoded_bytes"], fresh["scans"], fresh["corrupt"], fresh["prescan"]) == (0, [], [], None)
    mount.snapshot()
    used = report(plainfs, "status", mount.point, status=1)
    assert used["decoded_bytes"] >= len(TEXT) and used["memory"]["budget"] == 64 << 20
    assert [(item["path"], item["kind"]) for item in used["corrupt"]] == [("bad.gz", "format")]
    assert b"bad.gz: format: " in plainfs.run("status", mount.point).stdout
    assert os.listxattr(mount.point) == []


def test_a_scan_under_way_shows_how_far_it_is(plainfs):
    packed = gz(TEXT * 4, 0)
    plainfs.write({"big.gz": packed})
    plainfs.play_faults()
    mount = plainfs.mount()
    with ThreadPoolExecutor() as pool, plainfs.fault(f"stall {len(packed) // 2}", "big.gz"):
        pool.submit(os.stat, mount / "big")
        wait_until(lambda: "stalled" in mount.log(), "the scan stalls")
        [scan] = report(plainfs, "status", mount.point)["scans"]
    assert (scan["path"], scan["size"]) == ("big.gz", len(packed)) and 0.4 < scan["done"] / scan["size"] < 0.8


def test_more_corrupt_sources_than_one_xattr_holds_are_all_listed(plainfs):
    names = [f"{number:04}{'x' * 200}.gz" for number in range(700)]
    plainfs.write(dict.fromkeys(names, b""))
    mount = plainfs.mount()
    mount.snapshot()
    assert paths(report(plainfs, "status", mount.point, status=1)["corrupt"]) == names


@needs_root
def test_other_users_are_told_nothing(plainfs):
    plainfs.write({"private/secret.gz": b""})
    (plainfs.source / "private").chmod(0o700)
    mount = plainfs.mount("allow_other")
    mount.snapshot()
    done = as_nobody(plainfs, "status", mount.point.name)
    assert done.returncode == 2 and b"user who mounted" in done.stderr and done.stdout == b""


def test_only_a_mount_has_a_status(plainfs):
    plainfs.write({"d/a": b""})
    mount = plainfs.mount()
    done = plainfs.run("status", plainfs.home)
    assert done.returncode == 2 and b"not in a plainfs mount" in done.stderr
    assert errno_of(os.getxattr, mount.point, "user.plainfs.status.x") == errno.ENODATA


@pytest.mark.parametrize("command", ["status", "index", "check", "compact", "cache"])
def test_each_command_has_help_and_refuses_nonsense(plainfs, command):
    helped = plainfs.run(command, "--help")
    assert helped.returncode == 0 and helped.stdout.startswith(f"Usage: plainfs {command} ".encode())
    operand = [] if command == "cache" else [plainfs.source]
    for wrong in (["--nonsense", *operand], [plainfs.home / "missing"], ["a", "b"], ["-o", "shared_indx=x", *operand]):
        done = plainfs.run(command, *wrong)
        assert done.returncode == 2 and done.stderr.startswith(b"plainfs: ") and done.stdout == b""


@pytest.mark.parametrize("command", ["check", "compact"])
@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_a_progress_bar_and_colour(plainfs, command, no_color):
    plainfs.write({"1.gz": gz(TEXT, 1), "2.gz": b""})
    piped = plainfs.run(command, plainfs.source, "-o", "index=none")
    assert b"\033" not in piped.stdout and piped.stderr == b""

    plainfs.play_faults()
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as terminal:
        with plainfs.fault("stall 0", "1.gz"):
            run = subprocess.Popen([PROGRAM, command, plainfs.source], stdout=theirs, stderr=theirs,
                                   env=plainfs.env | {"TERM": "xterm", "NO_COLOR": no_color})
            os.close(theirs)
            shown = b""
            while b"%" not in shown:
                shown += terminal.read(4096)
        while b" s: " not in shown:
            shown += terminal.read(4096)
        assert run.wait() == 1 and (b"\033[0m" in shown) == (not no_color)
