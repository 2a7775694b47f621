"""Runs the commands, whole or interrupted, and reads trees as Spark does."""
import bz2
import gzip
import json
import lzma
import os
import shutil
import signal
import subprocess
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from harness import NOBODY, PATIENCE, PROGRAM, shell

# Without an index store, all that a command writes is its own work.
STATELESS = ("-o", "index=none,spill=0")


def report(plainfs, *arguments, status=0, **options):
    """The JSON of a command that must end with that status, unless that is None."""
    done = plainfs.run(*arguments, "--json", **options)
    assert status in (None, done.returncode), (done.stdout, done.stderr)
    return json.loads(done.stdout)


def paths(items):
    return [item["path"] for item in items]


def content(path):
    """Decodes with the format's own library or tool."""
    if path.suffix in (".zst", ".lz4"):
        return shell("zstd -dc" if path.suffix == ".zst" else "lz4 -dc", path.parent, input=path.read_bytes())
    decode = {".gz": gzip.decompress, ".xz": lzma.decompress, ".bz2": bz2.decompress}.get(path.suffix, bytes)
    return decode(path.read_bytes())


def visible_rows(root):
    """Counts the lines by folder, in all files whose paths Spark does not skip."""
    found = Counter()
    for path in root.rglob("*"):
        relative = path.relative_to(root)
        if path.is_file() and not any(part[0] in "._" for part in relative.parts):
            found.update((str(relative.parent), line) for line in content(path).splitlines())
    return found


def everything(root):
    """The bytes of every file by its path, and None for every folder."""
    return {str(path.relative_to(root)): None if path.is_dir() else path.read_bytes() for path in root.rglob("*")}


def put_to_rest(root):
    """Ages all that is there, so that the commands neither wait for it nor take it for work in progress."""
    for number, path in enumerate([root, *sorted(root.rglob("*"))]):
        os.utime(path, ns=(10 ** 18 + 7 * number, 10 ** 18 + 1_000_003 * number), follow_symlinks=False)


def renew(plainfs, entries):
    shutil.rmtree(plainfs.source)
    plainfs.source.mkdir()
    plainfs.write(entries)
    put_to_rest(plainfs.source)


def _meddling(plainfs, step, action):
    return plainfs.env | {"LD_PRELOAD": str(PROGRAM.parent / "tests/mount/libsteps.so"),
                          "PLAINFS_STEP": f"{step} {action}",
                          "ASAN_OPTIONS": plainfs.env.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"}


def run_meddled(plainfs, step, action, *arguments, **options):
    """Runs a command under an action of steps.c."""
    return plainfs.run(*arguments, *STATELESS, env=_meddling(plainfs, step, action), **options)


def steps_of(plainfs, *arguments, **options):
    """Runs a command undisturbed, and names its steps."""
    lines = run_meddled(plainfs, 0, "none", *arguments, **options).stderr.decode().splitlines()
    return [line.split()[1] for line in lines if line.startswith("step ")]


@contextmanager
def paused(plainfs, step, *arguments):
    """Stops a command before that step. After the block it goes on to its end, unless the block killed it."""
    with subprocess.Popen([PROGRAM, *arguments, *STATELESS], env=_meddling(plainfs, step, "stop"),
                          stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            assert os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT).si_code == os.CLD_STOPPED
            yield process
            process.send_signal(signal.SIGCONT)
            process.output = process.communicate(timeout=PATIENCE)[0].decode()
        finally:
            process.kill()


def as_nobody(plainfs, *arguments):
    """Runs the program from a descriptor and in the test's folder, since the paths to both may be closed."""
    plainfs.home.chmod(0o755)
    with open(PROGRAM, "rb") as program:
        return subprocess.run([f"/proc/self/fd/{program.fileno()}", *arguments], pass_fds=[program.fileno()],
                              cwd=plainfs.home, env=plainfs.env, capture_output=True, check=False, **NOBODY)


@contextmanager
def small_disk(point: Path, size):
    point.mkdir(exist_ok=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "none", point], check=True)
    try:
        yield point
    finally:
        subprocess.run(["umount", "-l", point], check=True)


@contextmanager
def bound(folder: Path, point: Path, *flags):
    """Shows the folder through FUSE."""
    point.mkdir(exist_ok=True)
    subprocess.run(["bindfs", "--no-allow-other", *flags, folder, point], check=True)
    try:
        yield point
    finally:
        subprocess.run(["fusermount3", "-uz", point], check=True)
