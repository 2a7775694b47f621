"""The daemon keeps within `memory=`, whatever it is asked to look at."""
import lzma
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import LONG, SANITIZED, shell, uncached, wait_until
from inputs import FOLDER, gz, rows

MIB = 1 << 20
# An older kernel cannot be asked to drop a folder.
CAN_PRUNE = tuple(map(int, os.uname().release.replace("-", ".").split(".")[:2])) >= (6, 18)


def used_by(mount, use):
    return mount.status()["memory"]["uses"][use]


@pytest.mark.threads
@pytest.mark.parametrize("body", [b"", FOLDER] if CAN_PRUNE else [b""])
def test_the_kernel_is_made_to_drop_the_oldest_nodes(plainfs, body):
    plainfs.write({"first.gz": gz(b"first")} | {f"{number % 40}/{number}": body for number in range(6000)})
    mount = plainfs.mount("memory=2M")
    with open(mount / "first", "rb") as first:
        assert shell("find . | wc -l", mount.point) == b"6042\n"
        assert mount.count("nodes_shed") > 2000
        wait_until(lambda: os.listdir(mount / "0") and used_by(mount, "nodes") < 2.5 * MIB, "enough is dropped")
        assert first.read() == (mount / "first").read_bytes() == b"first"


def test_nodes_that_outgrow_their_room_by_being_scanned_are_dropped(plainfs):
    plainfs.write({f"{number}.gz": gz(bytes(40_000)) for number in range(1500)})
    mount = plainfs.mount("memory=2304K")
    names = os.listdir(mount.point)
    assert mount.count("nodes_shed") == 0
    assert all((mount / name).stat().st_size == 40_000 for name in names)
    wait_until(lambda: mount.count("nodes_shed") > 0, "nodes are dropped")


def test_nothing_is_dropped_while_there_is_room(plainfs):
    plainfs.write({str(number): b"" for number in range(2000)})
    mount = plainfs.mount()
    assert len(os.listdir(mount.point)) == 2000
    assert mount.count("nodes_shed") == 0 and used_by(mount, "nodes") > MIB


if CAN_PRUNE:
    def test_a_few_folders_with_many_names_are_dropped_too(plainfs):
        plainfs.write({f"{folder}/a.gz": gz(b"a") for folder in range(16)} | {str(n): b"" for n in range(16, 999)})
        for folder in range(16):
            for number in range(1000):
                os.link(plainfs.source / f"{folder}/a.gz", plainfs.source / f"{folder}/{number:0250}")
        mount, others = plainfs.mount("memory=1M"), iter(range(16, 999))
        assert all((mount / f"{folder}/a").exists() for folder in range(16))
        wait_until(lambda: (mount / str(next(others))).exists() and used_by(mount, "nodes") < 6 * MIB,
                   "folders are dropped", pause=0.03)

    def test_the_peak_after_a_walk_over_many_folders(plainfs):
        count, memory = (300_000, 64) if LONG else (50_000, 12)
        shell(f"seq {count} | sed -E 's,.*(..),\\1/&,' | xargs mkdir -p", plainfs.source)
        mount = plainfs.mount(f"memory={memory}M")
        at_rest = mount.megabytes("VmRSS")
        assert int(shell("find . | wc -l", mount.point)) > count
        assert SANITIZED or mount.megabytes("VmHWM") < at_rest + 2 * memory


@pytest.mark.threads
def test_readers_take_turns_when_their_windows_do_not_fit(plainfs):
    text, names = rows(50_000) * 160, [f"{number}/a" for number in range(16)]
    packed = lzma.compress(text, filters=[{"id": lzma.FILTER_LZMA2, "preset": 0, "dict_size": 8 * MIB}])
    plainfs.write({f"{name}.xz": packed for name in names})
    plainfs.run("index", plainfs.source, check=True)
    mount = plainfs.mount("memory=16M,spill=0")
    at_rest = mount.megabytes("VmRSS")
    with ThreadPoolExecutor(len(names)) as pool:
        assert set(pool.map(lambda name: uncached(mount / name, len(text) - 99), names)) == {text[-99:]}
    assert SANITIZED or mount.megabytes("VmHWM") < at_rest + 2 * 16 + 8


def test_the_old_versions_of_a_file_do_not_pile_up(plainfs):
    plainfs.write({"log.gz": gz(rows(MIB), 1)})
    mount = plainfs.mount("index=none,spill=0")
    size, used = (mount / "log").stat().st_size, []
    for _ in range(20 if LONG else 3):
        with open(plainfs.source / "log.gz", "ab") as log:
            log.write(gz(b"line\n"))
        size += 5
        wait_until(lambda: (mount / "log").stat().st_size == size, "the new version shows")
        time.sleep(0.05)
        used.append(used_by(mount, "nodes"))
    wait_until(lambda: used_by(mount, "nodes") < used[0] + 1000, "only the last version is kept")
