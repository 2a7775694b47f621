"""Random source trees with the plain files that they stand for, and readers that compare a mount with those."""
import bz2
import lzma
import mmap
import os
import random
import tarfile
from concurrent.futures import ThreadPoolExecutor

from harness import Bad, error_of
from inputs import flipped, gz, rows, tar, zipped

POOL = rows(3 << 20) + bytes(1 << 20) + random.Random(0).randbytes(1 << 20)
SIZES = [0, 1, 511, 512, 4096, 65535, 65536, 65537, 131072]


def random_content(rng, largest):
    size = rng.choice([rng.choice(SIZES), rng.randrange(3000), rng.randrange(3000), rng.randrange(largest)])
    start = rng.randrange(len(POOL) - size)
    return POOL[start:start + size]


def random_codec(rng, data):
    """Returns a suffix and the packed bytes."""
    cut = rng.randrange(len(data) + 1)
    return rng.choice([
        lambda: (".gz", gz(data, 1)), lambda: (".gz", gz(data, 1)), lambda: (".gz", gz(data, 0)),
        lambda: (".GZ", gz(data[:cut], 1) + gz(data[cut:], 0)), lambda: (".gz.gz", gz(gz(data, 0), 1)),
        lambda: (".xz", lzma.compress(data, preset=0)) if len(data) < 300_000 else (".gz", gz(data, 1)),
        lambda: (".bz2", bz2.compress(data, 1)) if len(data) < 300_000 else (".gz", gz(data, 1)),
    ])()


def random_archive(rng, members):
    if rng.random() < 0.25:
        return ".zip", zipped(members, rng.choice([0, 8]))
    plain = tar(members, rng.choice([tarfile.GNU_FORMAT, tarfile.PAX_FORMAT]))
    suffix, packed = random_codec(rng, plain) if rng.random() < 0.8 else ("", plain)
    return ".tar" + suffix, packed


def random_tree(rng, count, largest, depth=2):
    """Returns a source tree, and the files that it must show."""
    source, shown = {}, {}
    for number in range(count):
        name = rng.choice(["", "", "d/", "d/é e/", "l" * 120 + "/"]) + f"{number}{rng.choice(['', '.log', '.a.b'])}"
        kind, data = rng.random(), random_content(rng, largest)
        if kind < 0.2 and depth > 0:
            members, inside = random_tree(rng, rng.randrange(1, count // 2 + 2), largest // 2, depth - 1)
            suffix, packed = random_archive(rng, members)
            shown |= {f"{name}/{path}": body for path, body in inside.items()}
        elif kind < 0.3:
            suffix, whole = ".gz", gz(data, 1)
            packed, shown[name] = rng.choice([(whole[:rng.randrange(len(whole))], Bad("truncated")),
                                              (flipped(whole, -rng.randrange(1, 9)), Bad("checksum"))])
        else:
            suffix, packed = random_codec(rng, data) if kind < 0.8 else ("", data)
            shown[name] = data
        source[name + suffix] = packed
    return source, shown


def compare_file(rng, path, expected):
    """Reads in one of the ways that programs do, and returns the number of bytes compared."""
    data = expected.data if isinstance(expected, Bad) else expected
    with open(path, "rb", buffering=0) as file:
        if rng.random() < 0.7:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        way, start = rng.randrange(8), rng.randrange(len(data) + 1)
        if way == 0:
            ranges, found = [(0, len(data))], [file.read()]
        elif way == 1 and data:
            with mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapped:
                os.pread(file.fileno(), 1, start)  # a fault holds Python's lock, so the slow part comes first
                ranges, found = [(start, 70_000)], [mapped[start:start + 70_000]]
        else:
            ranges = [(rng.randrange(len(data) + 9), rng.choice([1, 4096, 200_000])) for _ in range(3)]
            found = [os.pread(file.fileno(), size, offset) for offset, size in ranges]
        same = found == [data[offset:offset + size] for offset, size in ranges]
        assert same, f"{path} differs in {ranges}"
        assert os.fstat(file.fileno()).st_size == len(data), path
    assert (error_of(path) or "").split(":")[0] == getattr(expected, "kind", ""), path
    return sum(map(len, found))


def read_at_random(root, shown, seed, readers, go_on):
    """Each reader picks files, or lists a folder and reads it in order, while go_on(its count of rounds) is true.
    Returns the number of bytes compared."""
    names = sorted(shown)

    def reader(number):
        rng, compared, rounds = random.Random(f"{seed} {number}"), 0, 0
        while go_on(rounds):
            picked = [rng.choice(names)]
            if rng.random() < 0.15:
                folder = os.path.dirname(picked[0])
                listed = [os.path.join(folder, name) for name in os.listdir(root / folder)]
                assert picked[0] in listed and len(set(listed)) == len(listed)
                picked = [name for name in listed if name in shown]
            compared += sum(compare_file(rng, root / name, shown[name]) for name in picked)
            rounds += 1
        return compared

    with ThreadPoolExecutor(readers) as pool:
        return sum(pool.map(reader, range(readers)))
