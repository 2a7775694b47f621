"""Nobody waits for work that is less urgent, far longer, or hung."""
import lzma
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import PATIENCE, wait_until
from inputs import gz, rows, tar, zipped

pytestmark = pytest.mark.threads
TEXT = rows(400_000)


def cat(path):
    return subprocess.check_output(["cat", path], timeout=PATIENCE)


def wait_for_stalls(mount, count):
    wait_until(lambda: mount.log().count("stalled") >= count, "the scans have stalled")


def test_hung_scans_whose_callers_were_killed_hold_up_no_other(plainfs):
    hung = [f"{number}/a.gz" for number in range(4)]
    plainfs.write(dict.fromkeys(hung + ["local.gz"], gz(TEXT, 0)))
    plainfs.play_faults()
    mount = plainfs.mount("threads=2")
    with plainfs.fault("stall 300000", *hung):
        callers = [subprocess.Popen(["stat", mount / name[:-3]]) for name in hung]
        wait_for_stalls(mount, len(hung))
        for caller in callers:
            caller.kill()
            caller.wait(PATIENCE)
        assert cat(mount / "local") == TEXT


def test_a_caller_does_not_wait_behind_scans_that_nobody_asked_for(plainfs):
    names = [f"parts/{number:02}.gz" for number in range(20)]
    plainfs.write(dict.fromkeys(names + ["wanted.gz"], gz(TEXT, 1)))
    plainfs.play_faults()
    mount = plainfs.mount("threads=2,index=none")
    with plainfs.fault("stall 9000", *names[4:]):
        assert all((mount / name[:-3]).exists() for name in names[:4])
        wait_for_stalls(mount, 2)
        assert cat(mount / "wanted") == TEXT


@pytest.mark.parametrize("name, packed, path", [("a.gz", gz(TEXT, 1), "a"), ("a.tar", tar({"m": TEXT}), "a/m"),
                                                ("a.zip", zipped({"m": TEXT}), "a/m")], ids=["gz", "tar", "zip"])
def test_a_caller_takes_over_from_a_prescan_that_gets_nowhere(plainfs, name, packed, path):
    plainfs.write({name: packed})
    plainfs.play_faults()
    with ThreadPoolExecutor() as pool:
        with plainfs.fault("stall 0", name):
            mount = plainfs.mount("prescan")
            wait_for_stalls(mount, 1)
            reader = pool.submit(cat, mount / path)
            wait_until(lambda: mount.count("scans_taken_over") == 1, "the caller has begun its own scan")
        assert reader.result() == TEXT


def test_a_tiny_file_does_not_wait_for_the_windows_of_large_ones(plainfs):
    window = [{"id": lzma.FILTER_LZMA2, "preset": 0, "dict_size": 64 << 20}]
    large = lzma.compress(TEXT, filters=window) * 80
    plainfs.write({"a/large.xz": large, "b/large.xz": large, "tiny.xz": lzma.compress(b"row\n", filters=window)})
    mount = plainfs.mount("index=none,spill=0,memory=64M,threads=1")
    callers = [subprocess.Popen(["stat", mount / f"{folder}/large"], stdout=subprocess.DEVNULL) for folder in "ab"]
    wait_until(lambda: mount.decoded_bytes() > 0, "a large scan has its window")
    assert (mount / "tiny").read_bytes() == b"row\n"
    assert mount.decoded_bytes() < 80 * len(TEXT)
    for caller in callers:
        caller.kill()
        caller.wait()


def test_a_listing_reads_a_busy_folder_once(plainfs):
    plainfs.write({f"{number:04}": b"" for number in range(3000)})
    mount = plainfs.mount()
    with os.scandir(mount.point) as entries:
        for number, _ in enumerate(entries):
            (plainfs.source / f"new{number}").touch()
    assert number == 2999 and mount.count("folders_read") == 1
