"""`compact --undo` gives back what `compact` took."""
import bz2
import lzma
import os
import random
import shutil
import struct
import zlib

import pytest

from commands import STATELESS, content, everything, put_to_rest, renew, report, run_meddled, visible_rows
from harness import LONG, shell
from inputs import flipped, gz, rows

BOM = b"\xef\xbb\xbf"
CODECS = {"": bytes, ".gz": gz, ".xz": lzma.compress, ".bz2": bz2.compress,
          ".zst": lambda data: shell("zstd -c", "/", input=data), ".lz4": lambda data: shell("lz4 -c", "/", input=data)}


def state(root):
    """All that undoing promises of each file."""
    return {str(path.relative_to(root)): (path.stat().st_mtime_ns, path.stat().st_mode, path.read_bytes(),
                                          {name: os.getxattr(path, name) for name in os.listxattr(path)})
            for path in root.rglob("*") if path.is_file()}


def hadoop_sidecar(data):
    return b"crc\0" + b"".join(struct.pack(">I", number) for number in [
        512, *(zlib.crc32(data[at:at + 512]) for at in range(0, len(data), 512))])


def random_tree(rng):
    tree = {}
    for folder, suffix in enumerate(rng.sample(list(CODECS), 3)):
        tree[f"dt={folder}/_SUCCESS"] = b""
        for number in range(rng.randint(3, 6)):
            text = rows(rng.choice([0, 30, 30, 9000]), rng.random())[:rng.choice([None, -1])] if number else b"1\n"
            data = CODECS[suffix](text)
            name = f"part-{number}-{rng.getrandbits(64):016x}.log{suffix}"
            tree[f"dt={folder}/{name}"] = data
            tree |= rng.choice([{}, {f"dt={folder}/.{name}.crc": rng.choice([hadoop_sidecar(data), b"other"])}])
    return tree


def run_with_kills(plainfs, rng, *flags):
    """Kills the command at some steps, and then lets it finish. No row is ever missing or doubled."""
    before = visible_rows(plainfs.source)
    for _ in range(2):
        run_meddled(plainfs, rng.randint(1, 60), "kill", "compact", plainfs.source, *flags)
        assert visible_rows(plainfs.source) == before
    report(plainfs, "compact", plainfs.source, *flags, *STATELESS)
    assert visible_rows(plainfs.source) == before


@pytest.mark.parametrize("seed", range(100 if LONG else 5))
def test_compact_and_then_undo_is_the_identity(plainfs, seed):
    rng = random.Random(seed)
    renew(plainfs, random_tree(rng))
    parts = sorted(plainfs.source.glob("*/part-*"))
    for part in rng.sample(parts, 3):
        os.setxattr(part, "user.md5", rng.randbytes(16))
    os.utime(parts[0], ns=(5, -1_500_000_001))
    before = state(plainfs.source)
    late = plainfs.home / parts[-1].name
    parts[-1].rename(late)
    for sidecar in parts[-1].parent.glob(f".{late.name}.crc"):
        del before[str(sidecar.relative_to(plainfs.source))]
        sidecar.unlink()
    run_with_kills(plainfs, rng, *rng.choice([[], ["--parts", "2"], ["--size", "10K"]]))
    late.rename(parts[-1])
    run_with_kills(plainfs, rng)
    assert len(list(plainfs.source.glob("*/[!_.]*"))) == 3
    run_with_kills(plainfs, rng, "--undo")
    assert state(plainfs.source) == before


def test_access_times_come_back_too(plainfs):
    renew(plainfs, {"p1.gz": gz(b"1\n"), "p2.gz": gz(b"2\n")})
    before = [path.stat().st_atime_ns for path in sorted(plainfs.source.iterdir())]
    report(plainfs, "compact", plainfs.source)
    report(plainfs, "compact", plainfs.source, "--undo")
    assert [path.stat().st_atime_ns for path in sorted(plainfs.source.iterdir())] == before


@pytest.mark.parametrize("suffix", CODECS)
def test_a_dropped_header_or_mark_comes_back_in_the_decoded_bytes(plainfs, suffix):
    texts = [b"id,v\r\n1,a", BOM + b"id,v\r\n" + b"2,b\r\n" * 300_000, BOM, b"id,v", b"id,v\r\n3,c\r"]
    tree = {f"part-{number}.csv{suffix}": CODECS[suffix](text) for number, text in enumerate(texts)}
    renew(plainfs, tree | {f".{name}.crc": hadoop_sidecar(data) for name, data in tree.items()})
    report(plainfs, "compact", plainfs.source, "-o", "header=yes")
    [output] = plainfs.source.iterdir()
    assert content(output) == b"id,v\r\n1,a\r\n" + b"2,b\r\n" * 300_000 + b"3,c\r\n"
    assert report(plainfs, "compact", plainfs.source, "--undo")["restored"]
    assert [content(plainfs.source / name) for name in tree] == texts
    for name in tree:
        assert (plainfs.source / f".{name}.crc").read_bytes() == hadoop_sidecar((plainfs.source / name).read_bytes())


@pytest.mark.parametrize("change, words", [
    (lambda path: path.write_bytes(path.read_bytes() + gz(b"3\n")), "no record"),
    (lambda path: path.write_bytes(flipped(path.read_bytes(), 4)), "changed since"),
    (lambda path: path.write_bytes(flipped(path.read_bytes(), -70)), "no record"),
    (lambda path: path.with_name("p2.gz").write_bytes(gz(b"again\n")), "p2.gz is in use"),
], ids=["appended", "flipped", "record flipped", "name taken"])
def test_an_output_that_cannot_be_undone_stays(plainfs, change, words):
    renew(plainfs, {"p1.gz": gz(b"1\n"), "p2.gz": gz(b"2\n")})
    report(plainfs, "compact", plainfs.source)
    change(*plainfs.source.iterdir())
    before = everything(plainfs.source)
    assert words in report(plainfs, "compact", plainfs.source, "--undo", status=1)["passed_over"][0]["reason"]
    assert everything(plainfs.source) == before


def test_the_record_of_many_parts_survives_a_plain_copy(plainfs):
    rng = random.Random(1)
    renew(plainfs, {f"part-{rng.getrandbits(128):032x}.gz": gz(b"%d\n" % number) for number in range(600)})
    before = everything(plainfs.source)
    report(plainfs, "compact", plainfs.source)
    copy = shutil.copytree(plainfs.source, plainfs.home / "copy", copy_function=shutil.copyfile)
    put_to_rest(copy)
    report(plainfs, "compact", copy, "--undo")
    assert len(os.listdir(plainfs.source)) == 1 and everything(copy) == before
