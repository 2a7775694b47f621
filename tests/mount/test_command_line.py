"""Mounting and unmounting."""
import contextlib
import errno
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import (NOBODY, PATIENCE, PROGRAM, Bad, errno_of, is_alive, is_mounted, needs_root, shell, snapshot,
                     wait_until)
from inputs import Link, gz, tgz, write_tree

SOURCE = {"a.gz": gz(b"a"), "d/t.tgz": tgz({"m": b"m"})}
SHOWN = {"a": b"a", "d/t/m": b"m"}


def test_help_and_version(plainfs):
    usage, version = plainfs.run("--help", check=True).stdout, plainfs.run("--version", check=True).stdout
    assert b"SOURCE MOUNTPOINT" in usage and b"on_error=empty|salvage|eio" in usage
    assert version.startswith(b"plainfs ") and b" gzip" in version


@pytest.mark.parametrize("call, complaint", [
    ("", "expected a SOURCE"),
    ("source mnt third", "cannot use mnt"),
    ("--fast source mnt", "--fast"),
    ("absent mnt", "absent"),
    ("pipe mnt", "must be a folder or a regular file"),
    ("source file", "did you mean: plainfs file source"),
    ("source pipe", "mount point pipe"),
    ("-o colour source mnt", "colour"),
    ("-o memory=lots source mnt", "a size such as 512M"),
    ("-o memory=-1 source mnt", "a size such as 512M"),
    ("-o memory source mnt", "memory=SIZE"),
    ("-o threads=0 source mnt", "from 1 to"),
    ("-o on_error=skip source mnt", "empty|salvage|eio"),
    ("-o keep_suffix=no source mnt", "takes no value"),
    ("-o charset=KLINGON source mnt", "iconv -l"),
    ("-o shared_index=absent source mnt", "no such folder"),
])
def test_a_wrong_call_says_what_is_wrong(plainfs, call, complaint):
    os.mkfifo(plainfs.home / "pipe")
    (plainfs.home / "file").touch()
    result = plainfs.run("-f", *call.split(), cwd=plainfs.home)
    assert (result.returncode, result.stdout) == (2, b"") and complaint in result.stderr.decode()


def test_the_daemon_answers_on_return_decodes_nothing_first_and_ends_with_the_mount(plainfs):
    plainfs.write(SOURCE)
    point = plainfs.home / "new/mnt"
    plainfs.run("-o", "index=kept", "source", "new/mnt", cwd=plainfs.home, check=True)
    try:
        status = json.loads(plainfs.run("status", "--json", point, check=True).stdout)
        assert status["decoded_bytes"] == 0
        # To grow its table of descriptors later would stall the daemon.
        assert int(re.search(r"FDSize:\s*(\d+)", Path(f"/proc/{status['pid']}/status").read_text())[1]) > 128
        assert snapshot(point) == SHOWN
    finally:
        subprocess.run(["fusermount3", "-u", point], check=True)
    wait_until(lambda: not is_alive(status["pid"]), "the daemon has ended")
    mount = plainfs.mount(f"index={plainfs.home}/kept")
    assert (mount / "a").stat().st_size == 1 and mount.decoded_bytes() == 0


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_unmounts_even_with_a_file_open(plainfs, ending):
    plainfs.write(SOURCE)
    mount = plainfs.mount(preexec_fn=lambda: signal.signal(ending, signal.SIG_DFL))
    file = os.open(mount / "a", os.O_RDONLY)
    mount.daemon.send_signal(ending)
    assert mount.daemon.wait(PATIENCE) == 0 and not is_mounted(mount.point)
    with contextlib.suppress(OSError):
        os.close(file)


def test_a_killed_daemon_leaves_errors_and_not_an_empty_folder(plainfs):
    mount = plainfs.mount()
    mount.daemon.kill()
    mount.daemon.wait()
    assert errno_of(os.listdir, mount.point) in (errno.ENOTCONN, errno.ECONNABORTED)
    assert b"plainfs unmount" in plainfs.run(plainfs.source, mount.point).stderr
    mount.unmount(-signal.SIGKILL)


@pytest.mark.parametrize("name, packed, shown", [
    ("t.tar.gz", tgz({"d/m.gz": gz(b"m")}), {"d/m": b"m"}),
    ("a.log.gz", gz(b"a"), {"a.log": b"a"}),
    ("t.tar.gz", tgz({"m": b"m"})[:50], {"t": Bad("truncated")}),
    ("plain.txt", b"p", {"plain.txt": b"p"}),
    ("linked.tgz", Link("d/t.tgz"), {"m": b"m"}),
], ids=["archive", "file", "corrupt", "plain", "link"])
def test_a_single_source(plainfs, name, packed, shown):
    plainfs.write(SOURCE | {name: packed})
    mount = plainfs.mount(source=plainfs.source / name)
    assert not (mount / "a").exists()
    assert mount.snapshot() == shown


@pytest.mark.parametrize("point", ["d/mnt", "."])
def test_the_mount_point_and_the_cache_may_lie_in_the_source_and_are_not_shown(plainfs, point):
    plainfs.write(SOURCE | {"blob": gz(b"b"), "b.gz": Link(f"{plainfs.source}/blob")})
    env = plainfs.env | {"XDG_CACHE_HOME": str(plainfs.source / "d")}
    mount = plainfs.mount(point=plainfs.source / point, env=env)
    assert not (mount / "d/mnt").exists() and not (mount / "d/plainfs").exists()
    assert mount.snapshot() == SHOWN | {"blob": gz(b"b"), "b": b"b"}
    subprocess.run(["fusermount3", "-u", mount.point], check=True)
    mount.unmount()
    mount = plainfs.mount(point=plainfs.source / point, env=env)
    assert (mount / "a").stat().st_size == 1 and mount.decoded_bytes() == 0


def test_paths_with_commas_and_spaces(plainfs):
    write_tree(plainfs.home / "a,b c\\d", SOURCE)
    assert plainfs.mount(source=plainfs.home / "a,b c\\d", point=plainfs.home / "m,n o").snapshot() == SHOWN


@pytest.mark.parametrize("options", ["defaults,noauto,nofail,x-systemd.automount", "ro,noexec,noatime,fsname=mine",
                                     "max_read=8192", "auto_unmount", "default_permissions"])
def test_the_usual_mount_options(plainfs, options):
    assert plainfs.view(SOURCE | {"big.gz": gz(b"x" * 99_999)}, options) == SHOWN | {"big": b"x" * 99_999}


def test_uid_gid_and_umask(plainfs):
    plainfs.write(SOURCE)
    info = (plainfs.mount("uid=12,gid=34,umask=077") / "d/t/m").stat()
    assert (info.st_uid, info.st_gid, info.st_mode) == (12, 34, 0o100600)


@pytest.fixture
def public():
    """A folder that belongs to another user, with a copy of the program."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(PROGRAM, folder)
        write_tree(Path(folder, "source"), SOURCE)
        shell(f"mkdir dev; chown -R {NOBODY['user']} .", folder)
        yield Path(folder)


def as_user(script, folder, device_mode=666):
    """Runs in a mount namespace with a FUSE device node of its own, and a PID namespace that leaves no daemon."""
    env = {"PATH": f"{folder}:{os.environ['PATH']}", "HOME": str(folder), "SCRIPT": script,
           "ASAN_OPTIONS": "detect_leaks=0"}  # the user may be unable to read the list of known leaks
    outer = f"""mount -t tmpfs none dev; mknod -m {device_mode} dev/fuse c 10 229; mount --bind dev/fuse /dev/fuse
                setpriv --reuid={NOBODY['user']} --regid={NOBODY['group']} --clear-groups bash -euc "$SCRIPT"; true"""
    return shell('exec unshare --mount-proc --pid --fork --kill-child bash -euc "$OUTER" 2>&1', folder,
                 env=env | {"OUTER": outer}, timeout=PATIENCE).decode()


@needs_root
def test_a_user_mounts_through_fusermount3_and_reads_every_member_of_what_they_can_read(public):
    shell("echo closed >m; tar -czf source/u.tgz --mode=0 m; gzip <m >source/root.gz; chmod 600 source/root.gz", public)
    assert as_user("""plainfs source mnt; cat mnt/a mnt/d/t/m mnt/u/m; cat mnt/root || ls mnt; fusermount3 -u mnt
                      plainfs -f source mnt & until [ -e mnt/a ]; do sleep .01; done; kill $!; wait $!; ls mnt
                      ls .cache; stat -c %a .cache/plainfs""", public).split("\n") == [
        "amclosed", "cat: mnt/root: Permission denied", "a", "d", "root", "u", "plainfs", "700", ""]


@needs_root
def test_without_the_fuse_device_the_error_says_what_to_do(public):
    assert "FUSE is not available: run" in as_user("plainfs source mnt || test $? = 2", public, device_mode=600)


@needs_root
def test_mount_and_umount(plainfs, public):
    script = f"mount.fuse3 {PROGRAM}#source mnt -o keep_suffix; cat mnt/a.gz; findmnt -no FSTYPE mnt; umount mnt"
    assert shell(f"mkdir mnt; {script}", public, env=plainfs.env) == b"afuse.plainfs\n"
