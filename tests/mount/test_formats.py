"""Every format through a mount: alone, nested, damaged, encrypted, and under raw= and also=."""
import bz2
import io
import json
import lzma
import os
import random
import struct
import subprocess
import tempfile
import zipfile
import zlib
from pathlib import Path

import pytest

from harness import LONG, Bad, Unreadable, error_of, snapshot
from inputs import Link, flipped, gz, rows, tar, write_tree, zipped

TEXT = rows(600_000)
SMALL = b"alpha\n"
TREE = {"a": SMALL, "d/数据.csv": TEXT, "d/none": b""}


def piped(*command):
    return lambda data: subprocess.run(command, input=data, stdout=subprocess.PIPE, check=True).stdout


def archiver(script):
    """Packs a tree with a script that runs inside it and writes ../out."""
    def pack(tree):
        with tempfile.TemporaryDirectory() as scratch:
            write_tree(Path(scratch, "tree"), tree)
            subprocess.run(script, shell=True, cwd=Path(scratch, "tree"), env=os.environ | {"LC_ALL": "C.UTF-8"},
                           stdout=subprocess.DEVNULL, check=True)
            return next(Path(scratch).glob("out*")).read_bytes()
    return pack


def hadoop_snappy(data):
    """Blocks of one literal each, whose length takes a varint of three bytes."""
    packed = b""
    for start in range(0, len(data), 60_000):
        piece = data[start:start + 60_000]
        size = len(piece)
        chunk = bytes([size & 127 | 128, size >> 7 & 127 | 128, size >> 14, 61 << 2]) + struct.pack("<H", size - 1)
        packed += struct.pack(">II", size, len(chunk) + size) + chunk + piece
    return packed or bytes(4)


CODECS = {
    "gz": gz,
    "bgz": piped("bgzip"),
    "zst": piped("zstd", "-c"),
    "xz": piped("xz", "-0", "-T2", "--block-size=100K"),
    "lzma": lambda data: lzma.compress(data, lzma.FORMAT_ALONE, preset=0),
    "bz2": lambda data: bz2.compress(data, 1),
    "lz4": piped("lz4", "-qc", "-B4", "-BD"),
    "deflate": zlib.compress,
    "snappy": hadoop_snappy,
}
ARCHIVES = {"tar": tar, "zip": zipped, "7z": archiver("7z a -mx1 ../out.7z .")}


def inside(folder, tree):
    return {f"{folder}/{name}": body for name, body in tree.items()}


@pytest.mark.parametrize("suffix", CODECS)
def test_a_codec_alone_around_a_tar_and_cut(plainfs, suffix):
    pack = CODECS[suffix]
    sources = {"file": pack(TEXT), "empty": pack(b""), "t.tar": pack(tar(TREE)), "cut": pack(TEXT)[:-9]}
    view = plainfs.view({f"{name}.{suffix}": body for name, body in sources.items()})
    assert view == {"file": TEXT, "empty": b"", "cut": Bad("truncated")} | inside("t", TREE)


@pytest.mark.parametrize("suffix", ["zip", "7z"])
def test_an_archive_whole_and_cut(plainfs, suffix):
    packed = ARCHIVES[suffix](TREE)
    view = plainfs.view({f"t.{suffix}": packed, f"cut.{suffix}": packed[:-9]})
    assert view == {"cut": Bad("truncated")} | inside("t", TREE)


def random_tree(rng, depth):
    """Returns the sources, and what they must show as."""
    sources, shown = {}, {}
    for number in range(3):
        name = f"n{number}"
        if depth > 0 and (number == 0 or rng.random() < 0.4):
            suffix = rng.choice(list(ARCHIVES))
            members, expected = random_tree(rng, depth - 1)
            source, body = f"{name}.{suffix}", ARCHIVES[suffix](members)
            shown |= inside(name, expected)
        else:
            source, body = name, rows(rng.choice([10, 5000, 300_000]), rng.getrandbits(32))
            shown[name] = body
        if rng.random() < 0.7:
            suffix = rng.choice(list(CODECS))
            source, body = f"{source}.{suffix}", CODECS[suffix](body)
        sources[source] = body
    return sources, shown


@pytest.mark.parametrize("seed", range(100 if LONG else 6))
def test_formats_nest_in_any_combination(plainfs, seed):
    rng = random.Random(seed)
    sources, shown = random_tree(rng, 3)
    options = rng.choice(["max_depth=12", "max_depth=12,memory=4M,spill=0"])
    assert plainfs.view(sources, options) == shown
    mount = plainfs.mount(options)
    for name in rng.choices(list(shown), k=40):
        offset = rng.randrange(len(shown[name]))
        assert read_at(mount / name, offset, 5000) == shown[name][offset:offset + 5000]


def decoded_bytes(plainfs, mount):
    return json.loads(plainfs.run("status", "--json", mount.point).stdout)["decoded_bytes"]


def remount(plainfs, sources, options=""):
    """A mount that has the indexes and nothing else."""
    plainfs.write(sources)
    assert plainfs.run("index", plainfs.source).returncode == 0
    return plainfs.mount(options)


def read_at(path, offset, size=4096):
    with open(path, "rb", buffering=0) as file:
        return os.pread(file.fileno(), size, offset)


def test_after_a_remount_a_read_costs_one_block(plainfs):
    data = rows(4 << 20)
    sources = {f"{suffix}.{suffix}": CODECS[suffix](data) for suffix in CODECS.keys() - {"zst", "lzma"}}
    sources["zst.zst"] = piped("split", "-b100K", "--filter=zstd -c")(data)
    mount = remount(plainfs, sources | {"zip.zip": zipped({"member": data})})
    for name in [*(source.split(".")[0] for source in sources), "zip/member"]:
        before = decoded_bytes(plainfs, mount)
        assert read_at(mount / name, len(data) - 4096) == data[-4096:]
        assert decoded_bytes(plainfs, mount) - before < len(data) / 4, name


@pytest.mark.parametrize("memory, passes", [("1M", 5), ("8M", 2.5)])
@pytest.mark.parametrize("suffix", ["tar.zst", "7z"])
def test_a_walk_beyond_memory_and_spill_is_linear(plainfs, suffix, memory, passes):
    tree = {f"d{number // 20}/m{number:03}": b"%9d\n" % number * 20_000 for number in range(200)}
    plainfs.write({f"t.{suffix}": ARCHIVES["7z"](tree) if suffix == "7z" else CODECS["zst"](tar(tree))})
    mount = plainfs.mount(f"memory={memory},spill=4M")
    assert mount.snapshot() == inside("t", tree)
    assert decoded_bytes(plainfs, mount) < passes * sum(map(len, tree.values()))


def test_readers_whose_windows_do_not_fit_together_stay_linear(plainfs):
    data = TEXT * 64
    packed = piped("zstd", "-c", "--long=25")(data)
    mount = remount(plainfs, {"a.zst": packed, "b.zst": packed}, "memory=8M")
    for offset in range(0, len(data), 1 << 19):
        for name in "ab":
            assert read_at(mount / name, offset, 1 << 19) == data[offset:offset + (1 << 19)]
    assert decoded_bytes(plainfs, mount) < 2 * 4 * len(data)


def test_zip_bombs_are_refused_and_their_neighbours_stay(plainfs):
    nested = zipped({"zeros": bytes(16 << 20)})
    for _ in range(4):
        nested = zipped({f"{number}.zip": nested for number in range(16)})
    overlapping = io.BytesIO()
    with zipfile.ZipFile(overlapping, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("zeros", bytes(1 << 20))
        archive.filelist *= 1000
    plainfs.write({"nested.zip": nested, "overlapping.zip": overlapping.getvalue(), "sound.zip": zipped(TREE)})
    mount = plainfs.mount()
    assert snapshot(mount / "nested/3/15") == {f"{a}/{b}/zeros": Unreadable("limit")
                                               for a in range(16) for b in range(16)}
    assert error_of(mount / "overlapping").startswith("limit: ")
    assert snapshot(mount / "sound") == TREE
    assert decoded_bytes(plainfs, mount) < 16 << 20


def test_a_bad_zip_member_marks_itself_alone(plainfs):
    packed = flipped(zipped({"a": TEXT, "b": SMALL}, zipfile.ZIP_STORED), 5000)
    assert plainfs.view({"t.zip": packed}) == {"t/a": Bad("checksum"), "t/b": SMALL}


def test_zip_members_keep_their_order_by_inode(plainfs):
    """grep and find read a large folder in that order."""
    names = [f"m{number * 7 % 50}" for number in range(50)]
    plainfs.write({"t.zip": zipped(dict.fromkeys(names, SMALL))})
    assert [entry.name for entry in sorted(os.scandir(plainfs.mount() / "t"), key=os.DirEntry.inode)] == names


class WindowsName(zipfile.ZipInfo):
    """A name in a code page, without the UTF-8 flag."""

    def __init__(self, name):
        super().__init__(name)
        self.create_system = 0

    def _encodeFilenameFlags(self):
        return self.filename.encode("cp932"), 0


def test_windows_names_are_converted_unless_they_are_utf8(plainfs):
    packed = zipped({WindowsName("表\\一覧表.txt"): SMALL, "café": SMALL})
    assert plainfs.view({"t.zip": packed}, "name_charset=CP932") == {"t/表/一覧表.txt": SMALL, "t/café": SMALL}


@pytest.mark.parametrize("writer", ["zip -r -P secret ../out.zip .", "7z a -psecret -mem=AES256 ../out.zip ."])
def test_a_password_opens_a_zip_and_leaves_nothing_on_disk(plainfs, writer):
    tree = {"rows": rows(3 << 20), "inner.tar": tar({"a-secret-name": SMALL})}
    plainfs.write({"t.zip": archiver(writer)(tree)})
    assert plainfs.view({}) == {"t/rows": Unreadable("encrypted"), "t/inner": Unreadable("encrypted")}

    password = plainfs.home / "password"
    options = f"password_file={password},memory=4M"
    password.write_text("wrong\n")
    assert plainfs.view({}, options) == {"t/rows": Unreadable("encrypted"), "t/inner": Unreadable("encrypted")}

    password.write_text("secret\n")
    mount = plainfs.mount(options)
    assert mount.snapshot() == {"t/rows": tree["rows"], "t/inner/a-secret-name": SMALL}
    unlinked = [path for path in Path(f"/proc/{mount.daemon.pid}/fd").iterdir()
                if os.readlink(path).endswith("(deleted)")]
    written = b"".join(path.read_bytes() for path in unlinked)
    mount.unmount()
    written += b"".join(path.read_bytes() for path in plainfs.cache.rglob("*") if path.is_file())
    assert written and b"a-secret-name" not in written and tree["rows"][-40:] not in written


def test_an_unsupported_method_is_named(plainfs):
    packed = bytearray(zipped({"a": TEXT}))
    packed[packed.rindex(b"PK\1\2") + 10] = 97
    plainfs.write({"t.zip": bytes(packed)})
    assert error_of(plainfs.mount() / "t/a") == "unsupported: zip method 97 (WavPack) cannot be read"


def test_raw_leaves_suffixes_undecoded(plainfs):
    kept = {"a.zip": zipped(TREE), "b.XZ": CODECS["xz"](SMALL)}
    assert plainfs.view(kept | {"c.gz": gz(SMALL)}, "raw=zip:xz") == kept | {"c": SMALL}


def test_also_opens_further_suffixes(plainfs):
    linked = TREE | {"link": Link("a")}
    sources = {
        "j.jar": b"#!/bin/sh\n" + zipped(TREE),
        "i.iso": archiver("bsdtar -cf ../out --format iso9660 *")(linked),
        "c.cpio": archiver("bsdtar -cf ../out --format newc *")(linked),
        "p.deb": archiver("ar rcD ../out *")({"debian-binary": b"2.0\n", "data.tar.xz": CODECS["xz"](tar(TREE))}),
    }
    assert plainfs.view(sources) == sources
    assert plainfs.view({}, "also=jar:iso:deb:cpio") == (
        inside("j", TREE) | inside("i", linked) | inside("c", linked) | inside("p/data", TREE)
        | {"p/debian-binary": b"2.0\n"})
