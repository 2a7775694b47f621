"""What the daemon stores in the kernel's page cache unasked must be exact, and must never show unverified."""
import errno
import mmap
import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import errno_of, uncached
from inputs import flipped, gz, rows, tgz

TEXT = rows(3_000_000)
pytestmark = pytest.mark.threads


def sent(path):
    """The file's bytes by sendfile, which trusts the size that the kernel has and never asks again."""
    source, target = os.open(path, os.O_RDONLY), os.memfd_create("copy")
    try:
        while os.sendfile(target, source, None, 1 << 24):
            pass
        return os.pread(target, 1 << 24, 0)
    finally:
        os.close(source)
        os.close(target)


def test_a_listed_file_is_scanned_into_the_page_cache(plainfs):
    plainfs.write({"a.gz": gz(TEXT, 1)})
    mount = plainfs.mount("memory=64K,spill=0")
    assert os.listdir(mount.point) == ["a"]
    assert sent(mount / "a") == TEXT
    assert mount.decoded_bytes() == len(TEXT)
    with open(mount / "a", "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapped:
        assert mapped[:] == TEXT
    assert uncached(mount / "a") == TEXT


@pytest.mark.parametrize("options, wanted", [("", b""), ("on_error=salvage", b"1\n")])
def test_a_listed_file_that_proves_corrupt_shows_none_of_its_scan(plainfs, options, wanted):
    plainfs.write({"a.gz": flipped(gz(b"1\n" + b"x" * 1_000_000), -6)})
    mount = plainfs.mount(options)
    assert os.listdir(mount.point) == ["a"]
    assert sent(mount / "a") == wanted


def test_the_output_of_a_scan_that_failed_is_not_used(plainfs):
    packed = gz(TEXT, 0)
    plainfs.write({"a.gz": packed})
    plainfs.play_faults()
    mount = plainfs.mount()
    assert os.listdir(mount.point) == ["a"]
    with plainfs.fault(f"fail {len(packed) // 2} {errno.EIO}", "a.gz"):
        assert errno_of(os.stat, mount / "a") == errno.EIO
    assert sent(mount / "a") == TEXT


def test_listings_that_race_with_opens_never_shorten_a_file(plainfs):
    files = {f"d{number // 20}/{number}": TEXT[number:number * 300] for number in range(400)}
    plainfs.write({f"{name}.gz": gz(data, 1) for name, data in files.items()})
    mount = plainfs.mount()

    def visit(name):
        if random.Random(name).random() < 0.3:
            os.listdir((mount / name).parent)
        return sent(mount / name)

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(visit, files)) == list(files.values())


@pytest.mark.parametrize("name", ["a", "t/b"])
def test_reading_backwards(plainfs, name):
    plainfs.write({"a.gz": gz(TEXT, 1), "t.tgz": tgz({"x": b"x", "b": TEXT})})
    with open(plainfs.mount() / name, "rb") as file:
        pieces = [os.pread(file.fileno(), 5000, offset) for offset in reversed(range(0, len(TEXT), 5000))]
    assert b"".join(reversed(pieces)) == TEXT
