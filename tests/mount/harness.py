"""Runs the program under test, and reads what its mounts show."""
import json
import os
import resource
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from inputs import FOLDER, Link, write_tree

PROGRAM = Path(os.environ.get("PLAINFS", Path(__file__).parents[2] / "build" / "plainfs")).resolve()
LONG = os.environ.get("PLAINFS_LONG") == "1"
ERROR_XATTR = "user.plainfs.error"
WARNING_XATTR = "user.plainfs.warning"
PATIENCE = 30
# Sanitizers reserve terabytes and hold on to freed memory, so no limit on memory applies to them.
SANITIZED = b"san_init" in PROGRAM.read_bytes()
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to act as another user or to mount a disk")


@dataclass(frozen=True)
class Bad:
    """An entry with the error xattr."""
    kind: str
    data: bytes = b""


@dataclass(frozen=True)
class Odd:
    """A file with the warning xattr."""
    kind: str
    data: bytes


@dataclass(frozen=True)
class Unreadable:
    """A file with the error xattr, whose reading fails."""
    kind: str


def wait_until(condition, what, patience=PATIENCE, pause=0.002):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(pause)
    return result


def errno_of(action, *arguments):
    with pytest.raises(OSError) as failure:
        action(*arguments)
    return failure.value.errno


def limited(name, value):
    """A preexec_fn that sets a resource limit for good."""
    return lambda: resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), (value, value))


def shell(script, folder, **options):
    """Returns the output of a script that must succeed."""
    return subprocess.run(["bash", "-euo", "pipefail", "-c", script], cwd=folder, stdout=subprocess.PIPE, check=True,
                          **options).stdout


def uncached(path, offset=0, size=None):
    """Reads from the daemon and not from the kernel's pages."""
    with open(path, "rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        file.seek(offset)
        return file.read(size)


def is_mounted(point):
    """Also true of a mount whose daemon has died."""
    return any(line.split()[1] == str(point) for line in os.fsdecode(Path("/proc/mounts").read_bytes()).split("\n")
               if line)


def is_alive(pid):
    try:
        return any("zombie" not in (task / "status").read_text() for task in Path(f"/proc/{pid}/task").iterdir())
    except OSError:
        return False


def xattr_of(path, name):
    return os.getxattr(path, name).decode(errors="replace") if name in os.listxattr(path) else None


def error_of(path):
    return xattr_of(path, ERROR_XATTR)


def warning_of(path):
    return xattr_of(path, WARNING_XATTR)


def file_as_shown(path):
    size, error, warning = os.stat(path).st_size, error_of(path), warning_of(path)
    try:
        data = Path(path).read_bytes()
    except OSError:
        if error is None:
            raise
        return Unreadable(error.split(":")[0])
    assert size == len(data), f"{path} has {len(data)} bytes, but stat said {size}"
    return Bad(error.split(":")[0], data) if error else Odd(warning.split(":")[0], data) if warning else data


def snapshot(root):
    """Maps the relative path of each file, link and empty folder to its bytes, Odd, Unreadable, Bad, Link or FOLDER."""
    shown = {}
    for entry in list(os.scandir(root)):
        assert entry.name not in shown, f"{entry.path} is listed twice"
        if entry.is_symlink():
            shown[entry.name] = Link(os.readlink(entry.path))
        elif entry.is_dir():
            inside = {f"{entry.name}/{name}": body for name, body in snapshot(entry.path).items()}
            shown |= inside or {entry.name: FOLDER}
        else:
            shown[entry.name] = file_as_shown(entry.path)
    return shown


class Mount:
    """A daemon in the foreground."""

    def __init__(self, command, point, log_path, **popen):
        self.point, self.log_path = point, log_path
        with open(log_path, "wb") as log:
            self.daemon = subprocess.Popen(command, stderr=log, **popen)
        wait_until(lambda: os.path.ismount(point) or self.daemon.poll() is not None, "it is mounted")
        assert self.daemon.poll() is None, self.log()

    def __truediv__(self, name):
        return self.point / name

    def log(self):
        return self.log_path.read_text(errors="replace")

    def snapshot(self):
        return snapshot(self.point)

    def process(self, name):
        return Path(f"/proc/{self.daemon.pid}/{name}")

    def open_paths(self):
        paths = []
        for descriptor in self.process("fd").iterdir():
            try:
                paths.append(os.readlink(descriptor))
            except FileNotFoundError:  # it was closed after it was listed
                pass
        return paths

    def megabytes(self, field):
        """A figure from the daemon's status, such as VmHWM."""
        return int(self.process("status").read_text().split(f"{field}:")[1].split()[0]) / 1024

    def status(self):
        return json.loads(subprocess.run([PROGRAM, "status", "--json", self.point], stdout=subprocess.PIPE,
                                         check=False).stdout)

    def decoded_bytes(self):
        return self.status()["decoded_bytes"]

    def count(self, counter):
        """One of the counts of cache/work/counters.h."""
        return self.status()["counters"][counter]

    def unmount(self, status=0):
        """Waits for the daemon, so that its indexes are stored and a sanitizer's findings count."""
        if self.daemon is None:
            return
        daemon, self.daemon = self.daemon, None
        subprocess.run(["fusermount3", "-uzq", self.point], check=False)
        daemon.terminate()
        assert daemon.wait(PATIENCE) == status, self.log()


class Plainfs:
    def __init__(self, home):
        self.home, self.source, self.cache = home, home / "source", home / "cache"
        self.source.mkdir()
        self.env = os.environ | {"XDG_CACHE_HOME": str(self.cache), "G_SLICE": "always-malloc"}
        self.mounts = []

    def write(self, entries):
        write_tree(self.source, entries)

    def play_faults(self):
        """Makes later mounts obey fault()."""
        (self.home / "faults").mkdir()
        self.env |= {"LD_PRELOAD": str(PROGRAM.parent / "tests/mount/libfaults.so"),
                     "PLAINFS_FAULTS": str(self.home / "faults")}

    @contextmanager
    def fault(self, rule, *names):
        """Applies a rule of faults.c to source files."""
        links = [self.home / "faults" / str((self.source / name).stat().st_ino) for name in names]
        for link in links:
            link.symlink_to(rule)
        try:
            yield
        finally:
            for link in links:
                link.unlink()

    def run(self, *arguments, program=PROGRAM, **options):
        return subprocess.run([program, *arguments], **{"env": self.env, "capture_output": True, "check": False,
                                                        "timeout": 4 * PATIENCE} | options)

    def mount(self, options="", source=None, point=None, **popen):
        point = point or self.home / f"mnt{len(self.mounts)}"
        command = [PROGRAM, "-f", *(["-o", options] if options else []), source or self.source, point]
        mount = Mount(command, point, self.home / f"log{len(self.mounts)}", **{"env": self.env} | popen)
        self.mounts.append(mount)
        return mount

    def view(self, entries, options=""):
        """What the entries show as, which must be the same from a scan and from the stored indexes."""
        self.write(entries)
        views = []
        for locale in ("C", "C.UTF-8"):
            mount = self.mount(options, env=self.env | {"LC_ALL": locale})
            views.append(mount.snapshot())
            mount.unmount()
        assert views[0] == views[1]
        return views[0]

    def kill(self):
        """Releases the callers of a mount that hangs."""
        for mount in self.mounts:
            if mount.daemon is not None:
                mount.daemon.kill()

    def close(self):
        while self.mounts:
            mount = self.mounts.pop()
            try:
                mount.unmount()
            except BaseException:
                self.close()
                raise
