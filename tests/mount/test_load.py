"""Many callers at once, and callers who wait."""
import os
import random
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import LONG, PATIENCE, SANITIZED, limited, uncached, wait_until
from inputs import gz, rows, tgz
from trees import random_tree, read_at_random

pytestmark = pytest.mark.threads
TEXT = rows(1 << 20)


def test_64_mixed_readers_with_tiny_budgets(plainfs):
    seconds = int(os.environ.get("PLAINFS_LOAD_SECONDS", (120 if SANITIZED else 1200) if LONG else 2))
    source, shown = random_tree(random.Random(64), 120 if LONG else 30, 4 << 20)
    plainfs.write(source)
    mount = plainfs.mount("memory=1M,spill=8M,index_size=64K", preexec_fn=limited("NOFILE", 256))
    started, samples = time.monotonic(), []
    with ThreadPoolExecutor() as pool:
        load = pool.submit(read_at_random, mount.point, shown, 0, 64,
                           lambda rounds: rounds == 0 or time.monotonic() < started + seconds)
        while not load.done():
            samples.append((mount.megabytes("VmRSS"), len(os.listdir(mount.process("fd")))))
            time.sleep(0.1)
    quarters = [samples[len(samples) * n // 4:len(samples) * (n + 1) // 4] for n in range(4)]
    memory, descriptors = ([max(sample[column] for sample in part) for part in quarters] for column in (0, 1))
    print(f"{load.result()} bytes of {len(shown)} files compared in {time.monotonic() - started:.0f} s; "
          f"peaks by quarter: {[round(peak) for peak in memory]} MiB, {descriptors} descriptors")
    assert load.result() > 0 and mount.snapshot() == shown  # the readers may have missed some
    assert mount.log().count("\n") == sum(not isinstance(body, bytes) for body in shown.values())
    if LONG and not SANITIZED:
        assert memory[3] < 1.25 * memory[1] and descriptors[3] < 1.25 * descriptors[1]


def calls_waiting(mount):
    """Counts the daemon's threads that sleep on a condition or in a stalled read. Each call has one."""
    places = subprocess.check_output(["ps", "-Lo", "wchan:40=", str(mount.daemon.pid)], text=True).split()
    return sum("futex" in place or "sleep" in place for place in places)


@pytest.mark.parametrize("waiting_for", ["scans", "reads"])
def test_200_waiting_callers_hold_up_nobody_else(plainfs, waiting_for):
    slow = [f"{number}.gz" for number in range(200)]
    plainfs.write(dict.fromkeys(slow, gz(TEXT[:20_000])) | {"quick.gz": gz(TEXT), "plain": TEXT,
                                                            "t.tgz": tgz({"m": TEXT})})
    plainfs.play_faults()
    if waiting_for == "reads":
        plainfs.run("index", plainfs.source, check=True)
    mount, results = plainfs.mount(preexec_fn=limited("NOFILE", 1024)), []
    assert uncached(mount / "quick") == uncached(mount / "t/m") == TEXT
    if waiting_for == "reads":
        assert all((mount / name[:-3]).stat() for name in slow) and mount.count("scans") == 0
    callers = [threading.Thread(target=lambda path: results.append(path.read_bytes()), args=[mount / name[:-3]])
               for name in slow]
    at_rest = calls_waiting(mount)
    with plainfs.fault("stall 100", *slow):
        for caller in callers:
            caller.start()
        wait_until(lambda: calls_waiting(mount) >= at_rest + len(callers) - 4, "nearly all are waiting")
        time.sleep(0.3)
        assert len(os.listdir(mount.point)) == 203
        assert uncached(mount / "quick") == uncached(mount / "t/m") == uncached(mount / "plain") == TEXT
        assert len(results) == 0, mount.status()["counters"]
    for caller in callers:
        caller.join()
    assert results == [TEXT[:20_000]] * 200


def test_slow_scans_do_not_keep_another_from_starting(plainfs):
    slow = [f"{number}.gz" for number in range(12)]
    plainfs.write(dict.fromkeys(slow + ["other/quick.gz"], gz(b"data")))
    plainfs.play_faults()
    mount = plainfs.mount("threads=1")
    with ThreadPoolExecutor(len(slow)) as pool, plainfs.fault("stall 1", *slow):
        for name in slow:
            pool.submit(os.stat, mount / name[:-3])
        wait_until(lambda: mount.log().count("stalled") >= 4, "the scans are under way")
        assert subprocess.check_output(["cat", mount / "other/quick"], timeout=PATIENCE) == b"data"


@pytest.fixture
def stalled(plainfs):
    """A mount whose file `slow` cannot be scanned until the test calls release()."""
    plainfs.write({"slow.gz": gz(TEXT), "t.tgz": tgz({"m": b""})})
    plainfs.play_faults()
    mount, fault = plainfs.mount(), plainfs.fault("stall 9000", "slow.gz")
    fault.__enter__()
    mount.release = lambda: fault.__exit__(None, None, None)
    yield mount
    mount.release()


def test_a_listing_waits_for_no_scan(stalled):
    assert sorted(os.listdir(stalled.point)) == ["slow", "t"]


@pytest.mark.parametrize("first, ending", [(0, signal.SIGINT), (0, signal.SIGKILL), (0, signal.SIGQUIT),
                                           (signal.SIGTSTP, signal.SIGINT)])
def test_a_killed_caller_is_released(stalled, first, ending):
    caller = subprocess.Popen(["env", "--default-signal", "ls", "-l", stalled.point], preexec_fn=limited("CORE", 0))
    wait_until(lambda: "stalled" in stalled.log(), "it waits")
    caller.send_signal(first)
    caller.send_signal(ending)
    assert caller.wait(PATIENCE) == -ending
    stalled.release()
    assert (stalled / "slow").read_bytes() == TEXT


def test_a_caller_that_handles_signals_never_sees_eintr(stalled):
    script = """if True:
        import ctypes, signal, sys
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
        ctypes.CDLL(None)._exit(ctypes.CDLL(None).open(sys.argv[1].encode(), 0) < 0)"""
    caller = subprocess.Popen([sys.executable, "-c", script, stalled / "slow"])
    wait_until(lambda: "stalled" in stalled.log(), "it waits")
    time.sleep(0.2)
    stalled.release()
    assert caller.wait(PATIENCE) == 0
