"""Each cache and predictor does its job, as its count in `status --json` and the bytes decoded show."""
import bz2
import os
import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import shell, uncached, wait_until
from inputs import gz, rows, tar, tgz

pytestmark = pytest.mark.threads
MIB = 1 << 20
TEXT = rows(MIB) * 8
PACKED = gz(TEXT, 1)
PARTS = {f"part-{number:03}.txt": TEXT[number * 2400:][:24_000] for number in range(100)}


def indexed(plainfs, entries, options=""):
    """A mount that has nothing to scan, and nothing in its caches."""
    plainfs.write(entries)
    plainfs.run("index", plainfs.source, check=True)
    return plainfs.mount(options)


def packed_parts():
    return {f"{name}.gz": gz(data, 1) for name, data in PARTS.items()}


def test_a_stored_index_spares_a_scan(plainfs):
    mount = indexed(plainfs, {"a.gz": PACKED})
    assert (mount / "a").stat().st_size == len(TEXT)
    assert (mount.count("indexes_loaded"), mount.count("scans")) == (1, 0)


def test_a_mount_opens_its_store_before_anybody_asks(plainfs):
    mount = indexed(plainfs, {"a.gz": PACKED})
    wait_until(lambda: any(path.endswith(".sqlite") for path in mount.open_paths()), "the store is open")


def test_a_second_caller_joins_the_scan_of_the_first(plainfs):
    plainfs.write({"a.gz": PACKED})
    plainfs.play_faults()
    mount = plainfs.mount()
    with ThreadPoolExecutor() as pool:
        with plainfs.fault("stall 900000", "a.gz"):
            first = subprocess.Popen(["stat", mount / "a"])
            wait_until(lambda: "stalled" in mount.log(), "the scan is under way")
            first.kill()  # or the kernel would hold the second back
            first.wait()
            second = pool.submit(os.stat, mount / "a")
            wait_until(lambda: mount.count("scans_joined") == 1, "the second caller has joined")
        assert second.result().st_size == len(TEXT)
    assert (mount.count("scans"), mount.decoded_bytes()) == (1, len(TEXT))


def test_free_cores_decode_pieces_of_one_scan(plainfs):
    plainfs.write(dict.fromkeys((f"{number}/a.bz2" for number in range(20)), bz2.compress(TEXT[:MIB], 1) * 2))
    mount = plainfs.mount("threads=4,index=none")
    # On a busy machine the scan may get to every piece before its helpers do.
    assert any((mount / f"{number}/a").stat().st_size == 2 * MIB and mount.count("pieces_used") for number in range(20))


@pytest.mark.parametrize("size, counter", [(5000, "bytes_from_small_streams"), (300_000, "bytes_from_chunks")])
def test_the_read_after_a_scan_comes_from_memory(plainfs, size, counter):
    plainfs.write({"a.gz": gz(TEXT[:size], 1)})
    mount = plainfs.mount()
    assert (mount / "a").read_bytes() == TEXT[:size]
    assert mount.count(counter) == mount.decoded_bytes() == size


def test_what_memory_cannot_hold_of_a_scan_comes_from_the_spill_file(plainfs):
    plainfs.write({"a.xz": shell("xz -0 -T1", plainfs.home, input=TEXT[:MIB // 64] * 256)})
    mount = plainfs.mount("memory=1M")
    assert (mount / "a").stat().st_size == 4 * MIB
    assert uncached(mount / "a", 3 * MIB, 100) == TEXT[:100]
    assert mount.count("bytes_from_spill") > 0 and mount.decoded_bytes() == 4 * MIB


def test_the_scan_of_a_listed_file_goes_to_the_kernel(plainfs):
    plainfs.write({"a.gz": PACKED})
    mount = plainfs.mount()
    assert os.listdir(mount.point) == ["a"] and (mount / "a").read_bytes() == TEXT
    assert (mount.count("bytes_pushed_by_scans"), mount.count("bytes_from_chunks")) == (len(TEXT), 0)


def test_a_read_goes_on_with_the_decoder_of_the_last(plainfs):
    mount = indexed(plainfs, {"a.gz": gz(TEXT[:380_000], 1)})  # too short for read-ahead
    for offset in range(0, 380_000, 65536):
        assert uncached(mount / "a", offset, 100) == TEXT[offset:offset + 100]
    assert mount.count("cursors_reused") > 0 and mount.decoded_bytes() <= 380_000


def test_workers_decode_ahead_of_a_forward_reader(plainfs):
    mount = indexed(plainfs, {"a.gz": PACKED}, "threads=2")
    assert uncached(mount / "a", 0, MIB) == TEXT[:MIB]
    wait_until(lambda: mount.decoded_bytes() > 2 * MIB, "more is decoded than the kernel has asked for")
    assert mount.count("bytes_read_ahead") > MIB


def test_one_read_sets_off_no_predictor(plainfs):
    mount = indexed(plainfs, {"a.gz": PACKED} | packed_parts())
    assert uncached(mount / "a", 5 * MIB, 100) == TEXT[5 * MIB:][:100]
    assert {name for name, count in mount.status()["counters"].items() if count} == {"folders_read", "indexes_loaded"}


def test_a_forward_reader_reuses_the_memory_behind_it(plainfs):
    mount = indexed(plainfs, {"a.gz": PACKED * 8}, "threads=1")
    assert (mount / "a").read_bytes() == TEXT * 8
    assert mount.count("chunks_retired") > 0 and mount.status()["memory"]["uses"]["chunks"] < 48 * MIB


def test_a_reader_who_jumps_about_has_the_spill_file_filled(plainfs):
    mount, rng = indexed(plainfs, {"a.gz": PACKED}, "memory=256K,threads=2"), random.Random(1)

    def decoded_by_reads():
        before = mount.decoded_bytes()
        for offset in rng.sample(range(2 * MIB, len(TEXT) - 100), 40):
            assert uncached(mount / "a", offset, 100) == TEXT[offset:offset + 100]
        return mount.decoded_bytes() - before

    assert decoded_by_reads() > 0
    wait_until(lambda: decoded_by_reads() == 0, "the spill file has it all")
    assert mount.count("bytes_filled") > 0


def test_a_backward_reader_gets_what_precedes_its_reads(plainfs):
    mount = indexed(plainfs, {"a.gz": PACKED})
    with open(mount / "a", "rb") as file:
        pieces = [os.pread(file.fileno(), 8192, offset) for offset in reversed(range(0, 4 * MIB, 8192))]
    assert b"".join(reversed(pieces)) == TEXT[:4 * MIB]
    assert mount.count("bytes_pushed_backward") > MIB


def test_lookups_in_a_folders_order_have_the_next_files_scanned(plainfs):
    plainfs.write(packed_parts())
    mount = plainfs.mount()
    for name in list(PARTS)[:5]:
        assert (mount / name).stat().st_size == 24_000
    wait_until(lambda: mount.count("scans") > 8, "files are scanned that nobody has asked for")
    assert 0 < mount.count("scans_ahead") < 50


def test_reads_in_a_folders_order_have_the_next_files_pushed(plainfs):
    mount = indexed(plainfs, {"t.tgz": tgz(PARTS)})
    for name in os.listdir(mount / "t")[:10]:
        assert (mount / "t" / name).read_bytes() == PARTS[name]
    wait_until(lambda: mount.count("files_pushed") > 0, "files are pushed")
    assert mount.snapshot() == {f"t/{name}": data for name, data in PARTS.items()}


def test_the_next_plain_files_are_pushed_and_still_show_a_rewrite(plainfs):
    plainfs.write(PARTS)
    time.sleep(2.1)  # newer files are left alone
    mount = plainfs.mount()
    for name in os.listdir(mount.point)[:10]:
        assert (mount / name).read_bytes() == PARTS[name]
    wait_until(lambda: mount.count("files_pushed") > 0, "files are pushed")
    for name in PARTS:
        before = (plainfs.source / name).stat()
        (plainfs.source / name).write_bytes(PARTS[name].upper())
        os.utime(plainfs.source / name, ns=(before.st_atime_ns, before.st_mtime_ns))
    wait_until(lambda: mount.snapshot() == {name: data.upper() for name, data in PARTS.items()}, "the rewrites show", 5)


def test_a_listing_scans_and_pushes_tiny_files_only_while_somebody_takes_such_files(plainfs):
    files = {f"{folder}/{number:04}": b"row %d of %s\n" % (number, folder.encode())
             for folder in ("listed", "read") for number in range(3000)}
    plainfs.write({f"{name}.gz": gz(data) for name, data in files.items()})
    mount = plainfs.mount()
    assert len(os.listdir(mount / "listed")) == 3000 and mount.count("scans") == 0
    for entry in os.scandir(mount / "read"):
        assert Path(entry.path).read_bytes() == files[f"read/{entry.name}"]
    assert mount.count("files_pushed_by_listings") > 0


def test_a_listing_decodes_indexed_tiny_files_before_it_pushes_them(plainfs):
    files = {f"{number:04}": b"row %d\n" % number for number in range(3000)}
    mount = indexed(plainfs, {f"{name}.gz": gz(data) for name, data in files.items()})
    for entry in os.scandir(mount.point):
        assert Path(entry.path).read_bytes() == files[entry.name]
    assert mount.count("bytes_from_small_streams") >= len(files["0000"]) * mount.count("files_pushed_by_listings") > 0


def test_listings_in_a_folders_order_have_the_next_folders_prepared_and_nothing_scanned(plainfs):
    plainfs.write({f"dt={day}/{part}.gz": gz(b"row") for day in range(9) for part in range(10)})
    plainfs.run("index", plainfs.source, check=True)
    plainfs.write({"dt=3/new.gz": gz(b"row")})
    mount = plainfs.mount()
    days = os.listdir(mount.point)
    assert len(os.listdir(mount / days[0])) == 10 and mount.count("folders_prepared") == 0
    assert len(os.listdir(mount / days[1])) == 10
    wait_until(lambda: mount.count("indexes_loaded") == 50, "three more folders are ready")
    assert (mount.count("folders_prepared"), mount.count("scans")) == (3, 0)
    plainfs.write({"dt=2/late.gz": gz(b"late")})
    assert "late" in os.listdir(mount / "dt=2")


def tree_of_folders():
    return {f"{folder:03}/{file:02}": TEXT[(folder * 20 + file) * 1000:][:25_000]
            for folder in range(100) for file in range(20)}


def read_from_last(top):
    """Goes through a tree as ripgrep does."""
    for folder in sorted(os.listdir(top), reverse=True):
        for name in reversed(os.listdir(top / folder)):
            yield f"{folder}/{name}", (top / folder / name).read_bytes()


def test_a_walk_from_the_last_file_is_served_in_its_order_and_in_little_memory(plainfs):
    members = tree_of_folders()
    mount = indexed(plainfs, {"t.tgz": gz(tar(members.items()), 1)})
    assert dict(read_from_last(mount / "t")) == members
    assert mount.count("folders_pushed_from_last") > 0 and mount.count("bytes_filled") == 0
    assert mount.count("chunks_used_up") > 0 and mount.status()["memory"]["uses"]["chunks"] < 24 * MIB


def test_a_folder_of_an_archive_is_no_evidence_that_the_next_is_wanted(plainfs):
    members = tree_of_folders()
    mount = indexed(plainfs, {"t.tgz": gz(tar(members.items()), 1)}, "threads=2")
    for name in members:
        assert not name.startswith("050/") or (mount / "t" / name).read_bytes() == members[name]
    assert mount.count("bytes_read_ahead") == 0
    assert mount.snapshot() == {f"t/{name}": data for name, data in members.items()}
    assert mount.count("bytes_read_ahead") > 0


@pytest.mark.parametrize("goes_on", [False, True])
def test_whole_files_are_pushed_only_for_a_reader_who_goes_on_after_a_peek(plainfs, goes_on):
    members = {f"{number:03}": TEXT[number * 1000:][:100_000] for number in range(200)}
    mount = indexed(plainfs, {"t.tgz": gz(tar(members.items()), 1)})
    for name in os.listdir(mount / "t"):
        with open(mount / "t" / name, "rb", buffering=0) as file:
            assert file.read(3) == members[name][:3]
            assert not goes_on or file.read() == members[name][3:]
    assert (mount.count("bytes_pushed_by_walks") / mount.count("files_pushed") > 80_000) == goes_on


def test_a_long_plain_file_is_pushed_ahead_of_its_reader_and_still_shows_a_rewrite(plainfs):
    text = TEXT * 4 + b"an odd end"
    plainfs.write({"a": text})
    time.sleep(2.1)  # newer files are left alone
    mount = plainfs.mount("threads=2")
    with open(mount / "a", "rb", buffering=0) as file:
        start = b"".join(file.read(65536) for _ in range(160))
        wait_until(lambda: mount.count("bytes_pushed_forward") > 4 * MIB, "what follows is pushed")
        assert start + file.read() == text
    before = (plainfs.source / "a").stat()
    (plainfs.source / "a").write_bytes(text.upper())
    os.utime(plainfs.source / "a", ns=(before.st_atime_ns, before.st_mtime_ns))
    wait_until(lambda: (mount / "a").read_bytes() == text.upper(), "the rewrite shows", 5)


def test_a_reader_whose_detours_all_prove_useful_has_nothing_written_to_disk(plainfs):
    members = {f"{number:04}/x": TEXT[number % 100 * 64_000:][:64_000] for number in range(600)}
    mount = indexed(plainfs, {"t.tgz": gz(tar(members.items()), 1)}, "memory=32M")
    for name in reversed(members):
        assert (mount / "t" / name).read_bytes() == members[name]
    assert (mount.count("bytes_filled"), mount.count("bytes_from_spill")) == (0, 0)


def test_workers_decode_the_next_parts_of_a_merged_file(plainfs):
    mount = indexed(plainfs, packed_parts(), "merge")
    assert uncached(mount / "merged.txt", 0, MIB) == b"".join(PARTS.values())[:MIB]
    wait_until(lambda: mount.count("parts_read_ahead") > 0, "parts are read ahead")


def test_every_thread_has_a_name(plainfs):
    plainfs.write({"a.gz": PACKED})
    mount = plainfs.mount()
    assert (mount / "a").read_bytes() == TEXT
    wanted = {"call", "worker", "clock", "interrupts", "index-writer"}
    wait_until(lambda: wanted <= set(shell(f"ps -Lo comm= {mount.daemon.pid}", "/", text=True).split()), "all show")
