"""What is installed, the ways in which the system mounts it, and the packages."""
import fcntl
import os
import re
import socket
import struct
import subprocess
from pathlib import Path

import pytest

from harness import LONG, PATIENCE, PROGRAM, needs_root
from inputs import gz, tgz

TOP = Path(__file__).parents[2]
PACKAGING = TOP / "packaging"
SOURCE = {"a.gz": gz(b"alpha\n"), "t.tgz": tgz({"b": b"beta\n"}), "bad\n.gz": b"not gzip"}
AUTOFS_IOC_READY, AUTOFS_IOC_CATATONIC = 0x9360, 0x9362


def run(*command, **options):
    result = subprocess.run(command, **{"capture_output": True, "text": True, "timeout": PATIENCE} | options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def version():
    return run(PROGRAM, "--version").split()[1]


def assert_works(plainfs, program):
    plainfs.write(SOURCE)
    script = '"$0" source mnt && cat mnt/a mnt/t/b; fusermount3 -u mnt'
    assert run("sh", "-c", script, program, cwd=plainfs.home, env=plainfs.env) == "alpha\nbeta\n"


def test_meson_installs_everything(plainfs):
    run("meson", "install", "-C", PROGRAM.parent, "--no-rebuild", "--destdir", plainfs.home / "root")
    program, = plainfs.home.glob("root/**/bin/plainfs")
    prefix = program.parents[1]
    assert_works(plainfs, program)
    for pattern in ["bin/plainfs-browse", "share/bash-completion/completions/plainfs", "share/zsh/*/_plainfs",
                    "share/fish/vendor_completions.d/plainfs.fish", "share/doc/plainfs/docs/formats.md"]:
        assert len(list(prefix.glob(pattern))) == 1, pattern
    launchers = [*prefix.glob("*/systemd/user/plainfs@.service"), *prefix.glob("share/applications/*.desktop")]
    programs = [re.search(r'^Exec(?:Start)?=/(\S+)', path.read_text(), re.M)[1] for path in launchers]
    assert [(plainfs.home / "root" / path).is_file() for path in programs] == [True] * 3
    pages = [path.read_text() for path in prefix.glob("share/man/man1/*.1")]
    assert [f'"plainfs {version()}"' in page and not re.search("@[A-Z]+@", page) for page in pages] == [True] * 2


def test_the_spec_has_the_version():
    assert re.search(r"^Version: +(.*)", (PACKAGING / "plainfs.spec").read_text(), re.M)[1] == version()


def test_the_quickstart_demo_runs_and_cleans_up(plainfs):
    printed = run(PACKAGING / "quickstart", env=plainfs.env | {"PLAINFS": str(PROGRAM), "TMPDIR": str(plainfs.source)})
    for line in ["mnt/logs/app.log.1:09:05 ERROR", "mnt/events/tuesday.json:{", 'user.plainfs.error="truncated']:
        assert line in printed
    assert os.listdir(plainfs.source) == []


def test_a_build_shows_its_progress_and_only_a_failure_in_full():
    def shown(log):
        return subprocess.run(PACKAGING / "show-progress", input=log, capture_output=True, text=True, check=True).stderr
    assert shown("[1/8] cc a\n[2/8] cc b\n[3/8] cc c\n[8/8] ld\n") == "25% built\n100% built\n"
    assert shown("[1/8] cc a\nFAILED: a.o\nwhy\n") == "[1/8] cc a\nFAILED: a.o\nwhy\n"


@needs_root
def test_fstab_and_syslog(plainfs):
    """In a mount namespace where /usr/local/bin holds the program, and /dev/log is ours."""
    plainfs.write(SOURCE)
    options = "defaults,rw,dev,suid,relatime,lazytime,user,nofail,_netdev,x-systemd.automount,comment=x,flat"
    (plainfs.home / "fstab").write_text(f"{plainfs.source} {plainfs.home}/mnt fuse.plainfs {options} 0 0\n")
    script = """
        mkdir mnt bin; cp "$0" bin; mount --bind bin /usr/local/bin
        mount -t tmpfs dev /dev; mknod /dev/null c 1 3; mknod /dev/fuse c 10 229; ln -s "$PWD/log" /dev/log
        trap 'umount mnt' EXIT
        mount -a -T fstab; mount -a -T fstab
        findmnt -no VFS-OPTIONS mnt; cat mnt/t__b mnt/bad*; umount mnt
        mount -t fuse.plainfs -o noauto "$PWD/source/t.tgz" mnt; cat mnt/b"""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as syslog:
        syslog.bind(str(plainfs.home / "log"))
        syslog.settimeout(PATIENCE)
        printed = run("unshare", "-m", "sh", "-ec", script, PROGRAM, cwd=plainfs.home, env=plainfs.env)
        assert printed == "ro,nosuid,nodev,noexec,relatime\nbeta\nbeta\n"
        assert re.search(rb"plainfs\[\d+\]: .*bad\\x0a\.gz: format", syslog.recv(4096))


@needs_root
def test_a_user_is_not_given_the_home_that_mount_makes_up():
    with open(PROGRAM, "rb") as program:  # the user may not be able to reach it by its path
        printed = run(f"/proc/self/fd/{program.fileno()}", "cache", user="nobody", env={"HOME": "/root"},
                      pass_fds=[program.fileno()])
    assert f"{os.path.expanduser('~nobody')}/.cache/plainfs" in printed


if LONG:
    def test_the_debian_package(plainfs):
        run(PACKAGING / "install-deps", "package-tests", timeout=None)
        package = TOP / run(PACKAGING / "build-deb", timeout=None).strip()
        run("lintian", "--fail-on", "error", package, timeout=None)
        run("dpkg-deb", "-x", package, plainfs.home / "root")
        assert_works(plainfs, plainfs.home / "root/usr/bin/plainfs")

    def test_the_rpm_builds_from_the_release_tarball(plainfs):
        run(PACKAGING / "install-deps", "package-tests", timeout=None)
        run("meson", "dist", "-C", PROGRAM.parent, "--no-tests", "--allow-dirty", timeout=None)
        # On Debian, the RPM database does not know the libraries that are installed.
        run("rpmbuild", "-tb", "--nodeps", "--define", f"_topdir {plainfs.home}",
            PROGRAM.parent / "meson-dist" / f"plainfs-{version()}.tar.xz", timeout=None)
        package, = plainfs.home.glob(f"RPMS/*/plainfs-{version()}-*.rpm")
        run("bsdtar", "-xf", package, "-C", plainfs.home)
        assert_works(plainfs, plainfs.home / "usr/bin/plainfs")

    @pytest.mark.skipif("autofs" not in Path("/proc/filesystems").read_text(), reason="the kernel has no autofs")
    @needs_root
    def test_an_automounter_can_mount_it(plainfs):
        """We play systemd: autofs lets our process group alone pass until we say that the mount is ready."""
        plainfs.write(SOURCE)
        point = plainfs.home / "mnt"
        point.mkdir()
        requests, kernel_end = os.pipe()
        run("mount", "-t", "autofs", "-o", f"fd={kernel_end},minproto=5,maxproto=5,direct", "none", point,
            pass_fds=[kernel_end])
        control = os.open(point, os.O_RDONLY)
        reader = subprocess.Popen(["cat", point / "a"], stdout=subprocess.PIPE, start_new_session=True)
        try:
            _, _, token = struct.unpack_from("iiI", os.read(requests, 4096))
            run(PROGRAM, plainfs.source, point, env=plainfs.env)
            fcntl.ioctl(control, AUTOFS_IOC_READY, token)
            assert reader.communicate(timeout=PATIENCE)[0] == b"alpha\n"
        finally:
            fcntl.ioctl(control, AUTOFS_IOC_CATATONIC)
            for descriptor in (control, requests, kernel_end):
                os.close(descriptor)
            run("umount", "--lazy", point)
            run("umount", "--lazy", point)
