"""Hostile sources get `limit` or a right answer within 1 GiB of memory, and their neighbours stay readable."""
import errno
import os
import struct
import tarfile
import zlib

import pytest

from harness import LONG, SANITIZED, Odd, errno_of, error_of, limited, shell, uncached
from inputs import Link, gz, tar, tgz, zipped
from quine import gzip_quine

ZEROS = gz(bytes(16 << 20))
# The long trials run into the default limits, and the quick ones into lower ones.
SIZE_LIMIT = "" if LONG else "max_size=64M,max_ratio=100"


@pytest.fixture
def capped(plainfs):
    def mount(source, options=""):
        plainfs.write(source | {"neighbour.gz": gz(b"fine")})
        return plainfs.mount(options, preexec_fn=None if SANITIZED else limited("DATA", 1 << 30))
    yield mount
    assert uncached(plainfs.mounts[-1] / "neighbour") == b"fine"
    assert SANITIZED or plainfs.mounts[-1].megabytes("VmHWM") < 1024


def nested(levels, pack, core):
    for _ in range(levels):
        core = pack(core)
    return core


def test_nesting_ends_at_eight_levels(capped):
    def in_tar(data):
        return tar({"t.tar": data})
    view = capped({"a" + ".gz" * 8: nested(8, gz, b"a"), "b" + ".gz" * 9: nested(9, gz, b"b"),
                   "wrapped.tgz": nested(200, gz, tar({})), "t.tar": nested(50, in_tar, b"")}).snapshot()
    assert view == {"a": b"a", "b.gz": gz(b"b"), "wrapped": Odd("not-an-archive", nested(192, gz, tar({}))),
                    "t/" * 8 + "t.tar": nested(42, in_tar, b""), "neighbour": b"fine"}


def test_a_gzip_that_contains_itself(capped):
    quine = gzip_quine()
    assert zlib.decompress(quine, 31) == quine
    view = capped({"once.gz": quine, "archive.tgz": quine, "often" + ".gz" * 60: quine}).snapshot()
    assert view == {"once": quine, "archive": Odd("not-an-archive", quine), "often" + ".gz" * 52: quine,
                    "neighbour": b"fine"}


def test_a_rar_header_that_claims_gigabytes(capped):
    def block(fields):
        return struct.pack("<H", zlib.crc32(fields) & 0xffff) + fields
    main = block(struct.pack("<BHH6x", 0x73, 0, 13))
    service = block(struct.pack("<BHHI21xII", 0x7a, 0x8100, 40, 0, 0x7fffffff, 0))
    assert error_of(capped({"a.rar": b"Rar!\x1a\x07\0" + main + service}) / "a").startswith("truncated: ")


def test_bombs(capped):
    inner = gz(ZEROS * 1024)
    mount = capped({"twice.gz.gz": inner, "wrapped.tgz": gz(tgz({}) + ZEROS * 1024),
                    "in.zip": zipped({"a.gz.gz": inner}), "ratio.gz": ZEROS}, SIZE_LIMIT)
    assert [error_of(mount / name).split(":")[0] for name in ("twice", "wrapped", "in/a")] == ["limit"] * 3
    assert (mount / "ratio").stat().st_size == 16 << 20


def test_a_bomb_of_nested_zips_shares_one_budget(capped):
    bomb = nested(4, lambda data: zipped({f"{n}.zip": data for n in range(8)}), zipped({"zeros": bytes(16 << 20)}))
    mount = capped({"bomb.zip": bomb}, SIZE_LIMIT)
    files = [os.path.join(folder, name) for folder, _, names in os.walk(mount / "bomb/0/0") for name in names]
    assert files and {error_of(file).split(":")[0] for file in files} == {"limit"}


def test_a_zip_whose_members_overlap(capped):
    one = zipped({"00000": bytes(16 << 20)})
    start, end = one.index(b"PK\1\2"), one.index(b"PK\5\6")
    directory = b"".join(one[start:end].replace(b"00000", b"%05d" % number) for number in range(20_000))
    mount = capped({"bomb.zip": one[:start] + directory + struct.pack(
        "<4s4xHHIIH", b"PK\5\6", 20_000, 20_000, len(directory), start, 0)}, SIZE_LIMIT)
    refused = error_of(mount / "bomb") or error_of(mount / "bomb/19999")
    assert refused.split(":")[0] in ("limit", "format")


def test_a_huge_sparse_member(plainfs, capped):
    shell("truncate -s 1T s; echo end >>s; ln s s.gz; tar -cSzf source/t.tgz --hard-dereference s s.gz; rm s s.gz",
          plainfs.home)
    mount = capped({})
    assert uncached(mount / "t/s", (1 << 40) - 2) == b"\0\0end\n" and (mount / "t/s").stat().st_blocks < 100
    assert error_of(mount / "t/s~gz").split(":")[0] in ("limit", "format")


def write_empty_members(path, count):
    """Much faster than tarfile: only the name and the checksum differ from header to header."""
    model = tarfile.TarInfo("0000/0000").tobuf(tarfile.USTAR_FORMAT)
    checksum, packer = int(model[148:154], 8) - sum(model[:9]), zlib.compressobj(1, wbits=31)
    with open(path, "wb") as file:
        for number in range(count):
            name = b"%04d/%04d" % divmod(number, 10_000)
            file.write(packer.compress(b"%b%b%06o%b" % (name, model[9:148], checksum + sum(name), model[154:])))
        file.write(packer.flush())


def test_very_many_members(plainfs, capped):
    count = 5_000_000 if LONG else 100_000
    write_empty_members(plainfs.source / "t.tgz", count)
    mount = capped({}, f"max_members={count + count // 10_000}")
    assert len(os.listdir(mount / "t")) == count // 10_000 and len(os.listdir(mount / "t/0009")) == 10_000
    assert (mount / f"t/{count // 10_000 - 1:04}/9999").read_bytes() == b""
    assert error_of(capped({}, f"max_members={count // 2}") / "t").startswith("limit: ")


def descend(root, depth, make=False):
    """Returns a descriptor of d/d/d..., whose path would be too long to open."""
    folder = os.open(root, os.O_RDONLY)
    for _ in range(depth):
        if make:
            os.mkdir("d" * 200, dir_fd=folder)
        folder, above = os.open("d" * 200, os.O_RDONLY, dir_fd=folder), folder
        os.close(above)
    return folder


def test_very_deep_paths(plainfs, capped):
    deep = descend(plainfs.source, 50, make=True)
    with open(f"/proc/self/fd/{deep}/f.gz", "wb") as file:
        file.write(gz(b"deep"))
    os.close(deep)
    mount = capped({"t.tgz": tgz({("d" * 200 + "/") * 3000 + "f.gz": gz(b"deep"), "x/" * 100_000 + "l": Link("l")})})
    for root, depth in [(mount.point, 50), (mount / "t", 3000)]:
        deep = descend(root, depth)
        assert uncached(f"/proc/self/fd/{deep}/f") == b"deep"
        os.close(deep)


def test_link_loops_and_long_chains(capped):
    links = {"end.gz": gz(b"end"), "0.gz": Link("end.gz"), "a.gz": Link("b.gz"), "b.gz": Link("a.gz"), "up": Link("."),
             "wide0": Link(".")}
    links |= {f"{n + 1}.gz": Link(f"{n}.gz") for n in range(200)}
    links |= {f"wide{n + 1}": Link("/".join([f"wide{n}"] * 100)) for n in range(20)}
    mount = capped(links | {"t.tgz": tgz(links)})
    for folder in (mount.point, mount / "t"):
        assert (folder / "up/up/30").read_bytes() == b"end"
        assert [errno_of(os.stat, folder / name) for name in ("a.gz", "200.gz", "wide20")] == [errno.ELOOP] * 3
