#!/usr/bin/env python3
"""Times everyday tools and awkward orders of reading: on extracted files, on a first mount, on a later mount
with stored indexes, and on a first mount of each peer on PATH. The time to mount counts."""
import mmap
import os
import random
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import corpora
from measure import COUNT_MATCHES, PEERS, Timing, medians, parse_arguments, print_table, shell, timed, timed_mount, warm

Work = Callable[[Path, Path], object]  # takes the tree to read, and a folder to write in
READERS = 16


def command(text: str) -> Work:
    return lambda root, home: shell(f'OUT="{home}/out"; {text}', root)


def files_in(root: Path) -> list[str]:
    return shell("find . -type f", root).splitlines()


def reading(order: Callable[[list[str]], list[str]], size: int = -1, readers: int = 1) -> Work:
    def work(root: Path, _home: Path) -> int:
        def read(paths: list[str]) -> int:
            total = 0
            for path in paths:
                with open(root / path, "rb", buffering=0) as file:
                    total += zlib.crc32(file.read(size))
            return total

        paths = order(files_in(root))
        share = -(-len(paths) // readers)
        with ThreadPoolExecutor(readers) as pool:
            return sum(pool.map(read, (paths[start:start + share] for start in range(0, len(paths), share))))
    return work


def shuffled(paths: list[str]) -> list[str]:
    return random.Random(1).sample(sorted(paths), len(paths))


def mapped(root: Path, _home: Path) -> int:
    with open(root / "log", "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        return zlib.crc32(data)


def in_slices(readers: int) -> Work:
    def work(root: Path, _home: Path) -> list[int]:
        with open(root / "log", "rb") as whole:
            share = -(-os.fstat(whole.fileno()).st_size // READERS)

        def read(number: int) -> int:
            checksum, end = 0, (number + 1) * share
            with open(root / "log", "rb") as file:
                for offset in range(number * share, end, 1 << 17):
                    checksum = zlib.crc32(os.pread(file.fileno(), min(1 << 17, end - offset), offset), checksum)
            return checksum

        with ThreadPoolExecutor(readers) as pool:
            return list(pool.map(read, range(READERS)))
    return work


LOG, TREE, PARTS = partial(corpora.log, 256), partial(corpora.tree, 16_000), partial(corpora.parts, 2000, 50_000)
CASES: dict[str, tuple[Callable[[], Path], Work]] = {
    "cat": (LOG, command("cat log | wc -c")),
    "tail": (LOG, command("tail log")),
    "tac": (LOG, command("tac log | cksum")),
    "mmap": (LOG, mapped),
    "slices-in-turn": (LOG, in_slices(1)),
    "slices-at-once": (LOG, in_slices(READERS)),
    "rg": (TREE, command("rg -F timeout . | wc -l")),
    "cp": (TREE, command('cp -r . "$OUT"; find "$OUT" -type f | wc -l')),
    "tar": (TREE, command("tar c . | tar t | grep -c '[.]c$'")),
    "rsync": (TREE, command('rsync -r . "$OUT"; find "$OUT" -type f | wc -l')),
    "sorted": (TREE, reading(sorted)),
    "shuffled": (TREE, reading(shuffled)),
    "tree-heads": (TREE, reading(list, size=4096)),
    "parts-heads": (PARTS, reading(list, size=4096)),
    "parts-in-turn": (PARTS, reading(sorted)),
    "parts-at-once": (PARTS, reading(sorted, readers=READERS)),
    "gz-in-tar": (partial(corpora.nested, 10_000), command(COUNT_MATCHES.format("-r ."))),
    "tiny": (partial(corpora.parts, 1, 100), command("cat *")),
}
# fuse-archive leaves gzip members as they are. ratarmount cannot mount so many files, and takes minutes over `tac`,
# over slices read at once, and over `rg`.
SITS_OUT = {"fuse-archive": ["gz-in-tar"],
            "ratarmount": ["gz-in-tar", "tac", "slices-at-once", "rg", *(name for name in CASES if "parts" in name)]}


def measure(name: str, runs: int) -> list[object]:
    make, work = CASES[name]
    corpus = make()

    def native(home: Path) -> Timing:
        warm(corpus / "native")
        return timed(lambda: work(corpus / "native", home))

    def through(system: str, home: Path) -> Timing:
        warm(corpus / "source")
        return timed_mount(corpus / "source", home, lambda mount: work(mount.point, home), system)

    def indexed(home: Path) -> Timing:
        timed_mount(corpus / "source", home, lambda mount: shell("du -s .", mount.point))
        return through("plainfs", home)

    figures = medians({"extracted": native, "first": partial(through, "plainfs"), "indexed": indexed,
                       **{peer: partial(through, peer) for peer in PEERS if name not in SITS_OUT[peer]}}, runs)
    return [name, *(figures.get(column, "") for column in ["extracted", "first", "indexed", *PEERS])]


def main() -> None:
    arguments = parse_arguments(__doc__, CASES)
    for name in arguments.cases:
        CASES[name][0]()
    rows: Iterator[list[object]] = (measure(name, arguments.runs) for name in arguments.cases)
    if not arguments.prepare:
        print_table(["case", "extracted", "plainfs, first", "plainfs, indexed", *PEERS], rows)


if __name__ == "__main__":
    main()
