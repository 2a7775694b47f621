"""Faults of the machine give an errno or cost time, and never leave a false verdict."""
import errno
import lzma
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from harness import (LONG, PATIENCE, Bad, errno_of, error_of, is_alive, limited, needs_root, shell, snapshot,
                     uncached, wait_until)
from inputs import flipped, gz, rows, tar, tgz, zipped

TEXT = rows(3 << 20)
MANY = {f"{number}": TEXT[number:number * 3] for number in range(1000)}
SOURCE = {"a.gz": gz(TEXT, 1), "small.gz": gz(b"s"), "cut.gz": gz(b"cut")[:-1], "t.tgz": gz(tar(MANY), 1),
          "spilled.xz": lzma.compress(TEXT, preset=0)}  # the scan of a gzip leaves the spill file alone
SHOWN = {"a": TEXT, "small": b"s", "cut": Bad("truncated"), "spilled": TEXT} | {
    f"t/{name}": body for name, body in MANY.items()}
# Each source shows TEXT at the path, through another stack of layers.
STACKS = {"g.gz": ("g", gz(TEXT, 0)), "twice.gz.gz": ("twice", gz(gz(TEXT, 0), 0)),
          "t.tgz": ("t/m", gz(tar({"m": TEXT}), 0)), "stored.zip": ("stored/m", zipped({"m": TEXT}, 0)),
          "n.tgz": ("n/in/m", gz(tar({"in.tgz": gz(tar({"m": TEXT}), 0)}), 0)),
          "z.zip": ("z/m", zipped({"m.gz": gz(TEXT, 0)}, 0))}


def store_of(plainfs):
    return next((plainfs.cache / "plainfs").glob("*.sqlite"))


def assert_shown(plainfs, options="", **popen):
    mount = plainfs.mount(options, **popen)
    assert mount.snapshot() == SHOWN
    mount.unmount()


def assert_indexed(plainfs, options=""):
    mount = plainfs.mount(options)
    assert (mount / "a").stat().st_size == len(TEXT) and len(os.listdir(mount / "t")) == len(MANY)
    assert mount.decoded_bytes() == 0
    mount.unmount()


@pytest.mark.parametrize("code, offset", [(errno.EIO, 0), (errno.EIO, 2 << 20), (errno.EACCES, 2 << 20),
                                          (errno.ENOMEM, 1 << 20)])
def test_a_source_that_cannot_be_read_gives_its_errno_and_no_verdict(plainfs, code, offset):
    plainfs.write({name: packed for name, (_, packed) in STACKS.items()} | {"fine.gz": gz(b"fine")})
    plainfs.play_faults()
    for _ in ("scanning", "with an index"):
        mount = plainfs.mount()
        with plainfs.fault(f"fail {offset} {code}", *STACKS):
            assert {errno_of((mount / path).read_bytes) for path, _ in STACKS.values()} <= {code, errno.EIO}
            assert (mount / "fine").read_bytes() == b"fine"
        assert mount.snapshot() == {path: TEXT for path, _ in STACKS.values()} | {"fine": b"fine"}
        mount.unmount()


@pytest.mark.threads
@pytest.mark.parametrize("name", STACKS)
def test_a_source_that_rots_after_indexing_gives_an_error_and_then_its_verdict(plainfs, name):
    path, packed = STACKS[name]
    plainfs.write({name: packed})
    plainfs.run("index", plainfs.source, check=True)
    plainfs.play_faults()
    mount = plainfs.mount()
    with plainfs.fault(f"flip {2 << 20}", name):
        assert errno_of(uncached, mount / path, (2 << 20) - 200_000, 400_000) in (errno.EIO, errno.ESTALE)
        marked = mount / (path if name.endswith(".zip") else path.split("/")[0])
        assert "checksum" in wait_until(lambda: os.path.isfile(marked) and error_of(marked), "it is marked", 10)


def flip_bits(rng, store):
    data = store.read_bytes()
    for _ in range(rng.choice([1, 30])):
        data = flipped(data, rng.randrange(rng.choice([100, 16384, len(data), len(data)])), rng.randrange(8))
    with open(store, "r+b") as file:
        file.write(data)


def refuse_rows(_rng, store):
    """As a damaged table does whose index still has the keys."""
    with closing(sqlite3.connect(store)) as database:
        database.executescript("DELETE FROM pages;"
                               "CREATE TRIGGER t BEFORE INSERT ON pages BEGIN SELECT raise(ABORT, ''); END")


HARMS = {
    "deleted": lambda _, store: store.unlink(),
    "folder deleted": lambda _, store: shutil.rmtree(store.parent),
    "truncated": lambda rng, store: os.truncate(store, rng.randrange(store.stat().st_size)),
    "overwritten": lambda rng, store: store.write_bytes(rng.randbytes(50_000)),
    "flipped": flip_bits,
    "refusing rows": refuse_rows,
}


@pytest.mark.parametrize("harm, seed", [(harm, 0) for harm in HARMS] + [
    ("flipped", seed) for seed in range(1, 300 if LONG else 3)])
def test_a_damaged_store_costs_only_time(plainfs, harm, seed):
    plainfs.write(SOURCE)
    plainfs.run("index", plainfs.source)
    mount = plainfs.mount("memory=64K")
    if seed % 2 == 0:  # the indexes are open, and most of their pages are still to be read
        assert (mount / "a").stat() and (mount / "t/7").stat()
    HARMS[harm](random.Random(seed), store_of(plainfs))
    assert mount.snapshot() == SHOWN
    mount.unmount()
    assert_shown(plainfs)
    if harm != "flipped":
        assert_indexed(plainfs)


def test_a_store_that_another_process_keeps_locked_costs_only_time(plainfs):
    plainfs.write(SOURCE | {f"more/{number}.gz": gz(b"") for number in range(100)})
    plainfs.run("index", plainfs.source)
    locker = sqlite3.connect(store_of(plainfs))
    locker.execute("BEGIN EXCLUSIVE")
    assert plainfs.mount().snapshot() == SHOWN | {f"more/{number}": b"" for number in range(100)}
    locker.close()


def test_a_cache_folder_that_cannot_be_made(plainfs):
    plainfs.write(SOURCE)
    plainfs.cache.touch()
    assert_shown(plainfs, f"spill_dir={plainfs.cache}/spill,memory=128K")


def test_a_limit_on_file_size(plainfs):
    plainfs.write(SOURCE)
    assert_shown(plainfs, "memory=128K", preexec_fn=limited("FSIZE", 30_000))
    assert_shown(plainfs)


@needs_root
@pytest.mark.parametrize("state", ["size=4k", "size=60k", "size=1500k", "ro"])
def test_a_cache_disk_that_is_full_or_read_only(plainfs, state):
    plainfs.write(SOURCE)
    shell("mkdir cache; mount -t tmpfs none cache; mkdir cache/plainfs", plainfs.home)
    try:
        shell(f"mount -o remount,{state} cache", plainfs.home)
        for _ in range(2):
            assert_shown(plainfs, "memory=128K,spill=1G")
        shell("mount -o remount,rw,size=50m cache", plainfs.home)
        assert_shown(plainfs)
        assert_indexed(plainfs)
    finally:
        shell("umount -l cache", plainfs.home)


@pytest.mark.threads
def test_few_descriptors_serve_many_files_and_callers(plainfs):
    files = {f"{number % 7}/{number}": b"%d" % number for number in range(1500)}
    plainfs.write({name + ".gz" * (len(name) % 2): gz(body) if len(name) % 2 else body for name, body in files.items()})
    mount = plainfs.mount(preexec_fn=limited("NOFILE", 256))
    with ThreadPoolExecutor(300) as pool:
        assert list(pool.map(lambda name: (mount / name).read_bytes(), files)) == list(files.values())


def test_callers_wait_when_descriptors_run_out(plainfs):
    names = [f"{number}" for number in range(100)]
    plainfs.write({name: name.encode() for name in names})
    plainfs.play_faults()
    mount = plainfs.mount(preexec_fn=limited("NOFILE", 64))
    with ThreadPoolExecutor(len(names)) as pool:
        with plainfs.fault("stall 0", *names):
            reads = [pool.submit((mount / name).read_text) for name in names]
            wait_until(lambda: mount.log().count("stalled") > 20, "the descriptors are in use")
            time.sleep(0.2)
        assert [read.result() for read in reads] == names


def assert_dies(mount, *callers):
    """Nothing is left that cannot be killed, and nobody is left waiting."""
    keeper = int(mount.keeper)
    assert mount.daemon.wait(PATIENCE) == -signal.SIGKILL
    wait_until(lambda: not is_alive(keeper), "the keeper has ended")
    for caller in callers:
        caller.wait(PATIENCE)
    mount.unmount(-signal.SIGKILL)


def mount_to_kill(plainfs):
    mount = plainfs.mount()
    mount.keeper = mount.process(f"task/{mount.daemon.pid}/children").read_text()
    return mount


def test_a_kill_during_a_scan(plainfs):
    plainfs.write(SOURCE)
    plainfs.play_faults()
    mount = mount_to_kill(plainfs)
    with plainfs.fault("stall 600000", "a.gz"):
        caller = subprocess.Popen(["ls", "-l", mount.point])
        wait_until(lambda: "stalled" in mount.log(), "the scan is half done")
        mount.daemon.kill()
        assert_dies(mount, caller)
    assert caller.returncode != 0
    assert_shown(plainfs)


@pytest.mark.parametrize("writes", range(0, 24, 1 if LONG else 9))
def test_a_kill_during_an_index_write(plainfs, writes):
    plainfs.write({"small.gz": SOURCE["small.gz"]})
    plainfs.run("index", plainfs.source, check=True)
    plainfs.write({name: body for name, body in SOURCE.items() if name != "small.gz"})
    plainfs.play_faults()
    mount = mount_to_kill(plainfs)
    with plainfs.fault(f"die {writes}", store_of(plainfs)):
        assert_dies(mount, subprocess.Popen(["ls", "-l", mount.point]))
    assert_shown(plainfs)
    assert_indexed(plainfs)


def test_kills_during_page_pushes(plainfs):
    plainfs.write(SOURCE | {f"parts/{number}.gz": gz(TEXT[:30_000], 1) for number in range(200)})
    rng = random.Random(9)
    for _ in range(200 if LONG else 5):
        mount = mount_to_kill(plainfs)
        callers = [subprocess.Popen(["grep", "-rs", "absent", mount / folder]) for folder in ("t", "t", "parts") * 2]
        time.sleep(rng.uniform(0, 0.08))
        mount.daemon.kill()
        assert_dies(mount, *callers)
    shutil.rmtree(plainfs.source / "parts")
    assert_shown(plainfs)


@pytest.mark.threads
def test_two_mounts_and_a_check_share_one_store(plainfs):
    plainfs.write(SOURCE | {f"more/{number}.tgz": tgz({"m": b"m"}) for number in range(50)})
    mounts = [plainfs.mount(), plainfs.mount("memory=64K")]
    with ThreadPoolExecutor() as pool:
        check = pool.submit(plainfs.run, "check", plainfs.source)
        for view in pool.map(snapshot, [mount.point for mount in mounts]):
            assert view == SHOWN | {f"more/{number}/m": b"m" for number in range(50)}
    assert check.result().returncode == 1 and b"cut.gz" in check.result().stdout
    for mount in mounts:
        mount.unmount()
    assert_indexed(plainfs)
