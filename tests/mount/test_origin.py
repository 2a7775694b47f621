"""What other programs do to a source on a local disk without changing it, and the daemon's link to syslog."""
import fcntl
import os
import re
import signal
import socket
import subprocess

import pytest

from harness import PATIENCE, PROGRAM, needs_root, wait_until
from inputs import gz, rows

TEXT = rows(1 << 20, 1)


@pytest.mark.parametrize("opened, removed", [("a", "b"), ("b", "a")])
def test_an_open_file_outlasts_its_other_hard_link(plainfs, opened, removed):
    plainfs.write({"a/f": TEXT, "b/other": b""})
    os.link(plainfs.source / "a/f", plainfs.source / "b/f")
    mount = plainfs.mount()
    assert (mount / "a/f").samefile(mount / "b/f")
    with open(mount / opened / "f", "rb") as file:
        os.listdir(mount / removed)
        (plainfs.source / removed / "f").unlink()
        assert file.read() == TEXT


@pytest.mark.parametrize("name, stored", [("f", TEXT), ("f.gz", gz(TEXT))], ids=["plain", "gzip"])
def test_a_reader_waits_for_the_holder_of_a_write_lease(plainfs, name, stored):
    plainfs.write({name: stored})
    mount = plainfs.mount()
    with open(plainfs.source / name, "r+b") as held:
        fcntl.fcntl(held, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(held, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        reader = subprocess.Popen(["cat", mount / "f"], stdout=subprocess.PIPE)
        wait_until(lambda: fcntl.fcntl(held, fcntl.F_GETLEASE) != fcntl.F_WRLCK, "the lease is asked back")
        with pytest.raises(subprocess.TimeoutExpired):
            reader.wait(0.1)
    assert reader.communicate(timeout=PATIENCE)[0] == TEXT


@needs_root
def test_logging_goes_on_after_syslog_restarts(plainfs):
    """In a mount namespace where /dev/log is ours."""
    plainfs.write({f"{name}.gz": gz(TEXT)[:99] for name in ("before", "after")})
    script = """
        mount -t tmpfs dev /dev; mknod /dev/null c 1 3; mknod /dev/fuse c 10 229; ln -s "$PWD/log" /dev/log
        read name; "$0" source mnt; trap 'umount mnt' EXIT
        cat "mnt/$name"; read name; cat "mnt/$name"
    """
    with subprocess.Popen(["unshare", "-m", "sh", "-ec", script, PROGRAM], cwd=plainfs.home, env=plainfs.env,
                          stdin=subprocess.PIPE, bufsize=0) as user:
        for name in (b"before", b"after"):
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as syslog:
                syslog.bind(str(plainfs.home / "log"))
                syslog.settimeout(PATIENCE)
                user.stdin.write(name + b"\n")
                assert re.match(rb"<28>\w{3} [ \d]\d \d\d:\d\d:\d\d plainfs\[\d+\]: %s\.gz: " % name, syslog.recv(4096))
            (plainfs.home / "log").unlink()
