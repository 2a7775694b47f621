#!/usr/bin/env python3
"""Time each format through a mount, beside its own tool or the other archive filesystems.

first    a mount without an index, and a grep of everything
rival    the format's tool piped to grep; for an archive, the fastest of the peers that are on PATH
index    the size of the index store afterwards, as a share of the source
random   after a remount, a read of 4 KiB: its mean time, and how much of the source and index it read

`walk` cases grep an archive that has no seek points and is far larger than memory and spill together.
Their rival is the same walk over a quarter of the data, so linear time gives a ratio of 4.
"""
import os
import random
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from measure import (COUNT_MATCHES, PEERS, Mount, Timing, kept, kept_log, medians, mounted, parse_arguments,
                     print_table, scratch, shell, timed, timed_mount, warm)

TIGHT_BUDGETS = "memory=16M,spill=8M"
RANDOM_READS = 6


@dataclass(frozen=True)
class Case:
    writer: str  # makes one file from $LOG
    mebibytes: int  # of $LOG
    reader: str = ""  # the format's own tool
    goal: float | None = None  # the most that first / rival may be


def archive_of(members: int, command: str) -> str:
    return f"mkdir parts; cd parts; split -a 5 -n l/{members} $LOG; {command}; cd ..; rm -r parts"


MEMBER_PER_LINE = "import gzip, sys\nfor line in sys.stdin.buffer: sys.stdout.buffer.write(gzip.compress(line, 1))"
SOLID_7Z = archive_of(10_000, "7z a -bso0 -bsp0 -mx1 -ms=1g ../data.7z .")
CASES = {
    "bgzf": Case("bgzip -l 3 <$LOG >data.gz", 256, "gzip -dc"),
    "gzip-members": Case("split -b 1M --filter 'igzip -1c' $LOG >data.gz", 256, "gzip -dc"),
    "gzip-lines": Case(f"python3 -c '{MEMBER_PER_LINE}' <$LOG >data.gz", 64, "gzip -dc"),
    "igzip-0": Case("igzip -0c $LOG >data.gz", 256, "gzip -dc"),
    "gzip-noise": Case("head -c $(stat -c %s $LOG) /dev/urandom | cat - <(echo timeout) | pigz -1 >data.gz",
                       256, "gzip -dc"),
    "zstd": Case("zstd -q $LOG -o data.zst", 256, "zstd -dc", 1.5),
    "zstd-frames": Case("pzstd -q $LOG -o data.zst", 256, "zstd -dc", 1.5),
    "lz4": Case("lz4 -q $LOG data.lz4", 256, "lz4 -dc", 1.5),
    "deflate": Case("pigz -z3 <$LOG >data.deflate", 256, "pigz -dc", 1.15),
    "xz": Case("xz -1 -T1 <$LOG >data.xz", 64, "xz -dc -T1", 1.15),
    "xz-blocks": Case("xz -T2 --lzma2=preset=1,dict=8MiB <$LOG >data.xz", 256, "xz -dc -T1", 0.65),
    "lzma": Case("lzma -1 <$LOG >data.lzma", 64, "lzma -dc", 1.15),
    "bzip2": Case("lbzip2 <$LOG >data.bz2", 64, "bzip2 -dc", 0.65),
    "compress": Case("compress -c <$LOG >data.Z", 64, "compress -dc", 1.5),
    "lzip": Case("lzip -1 <$LOG >data.lz", 64, "lzip -dc", 1.5),
    "lzip-members": Case("split -b 2M --filter 'lzip -1' $LOG >data.lz", 64, "lzip -dc", 1.5),
    "brotli": Case("brotli -cq 4 <$LOG >data.br", 256, "brotli -dc", 1.5),
    "deflate64": Case("7z a -bso0 -bsp0 -mm=Deflate64 -mx1 data.zip $LOG", 256, "7z e -so data.zip", 1.5),
    "zip": Case(archive_of(50_000, "zip -qr ../data.zip ."), 64, goal=0.5),
    "7z": Case(SOLID_7Z, 64, goal=0.5),
    "7z-small": Case(SOLID_7Z, 16, goal=0.5),
    "zip-1GiB": Case("cat $LOG $LOG $LOG $LOG | zip -q1 data.zip -", 256, "bsdtar -xOf -"),
    "walk-zstd": Case(archive_of(4000, "tar -c . | zstd -q -o ../data.tar.zst"), 256),
    "walk-7z": Case(archive_of(4000, "7z a -bso0 -bsp0 -m0=Deflate -mx1 -ms=1g ../data.7z ."), 256),
}


def source_of(name: str, mebibytes: int) -> Path:
    log = kept_log(mebibytes)
    return kept(f"{name}-{mebibytes}M", partial(shell, f"LOG='{log}'; {CASES[name].writer}"))


def grep(mount: Mount) -> str:
    return shell(COUNT_MATCHES.format("-r ."), mount.point)


def first_pass(source: Path, system: str = "plainfs") -> Callable[[Path], Timing]:
    return lambda home: timed_mount(source, home, grep, system)


def piped(source: Path, reader: str) -> Callable[[Path], Timing]:
    return lambda _: timed(partial(shell, f"{reader} <data.* | {COUNT_MATCHES.format('')}", source))


def tight_walk(name: str, mebibytes: int) -> Callable[[Path], Timing]:
    source = source_of(name, mebibytes)
    expected = shell(COUNT_MATCHES.format("log"), kept_log(mebibytes).parent)
    return lambda home: timed_mount(source, home, lambda mount: int(grep(mount)) - int(expected),
                                    options=TIGHT_BUDGETS)


def contenders(name: str, source: Path) -> dict[str, Callable[[Path], Timing]]:
    case = CASES[name]
    if name.startswith("walk"):
        return {"plainfs": tight_walk(name, case.mebibytes), "a quarter": tight_walk(name, case.mebibytes // 4)}
    if case.reader:
        return {"plainfs": first_pass(source), case.reader: piped(source, case.reader)}
    return {system: first_pass(source, system) for system in ["plainfs", *PEERS]}


def files_in(mount: Mount) -> list[tuple[Path, int]]:
    return [(path.relative_to(mount.point), path.stat().st_size) for path in mount.point.rglob("*") if path.is_file()]


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.iterdir())


def read_at(path: Path, offset: int) -> bytes:
    with path.open("rb", buffering=0) as file:
        return os.pread(file.fileno(), 4096, offset)


def after_remount(source: Path) -> tuple[str, float, int]:
    """The columns `index` and `random`. Each read has a mount to itself, and the first is at the very end."""
    rng = random.Random(2)
    with scratch() as home:
        with mounted(source, home) as mount:
            files = files_in(mount)
        share = size_of(home / "plainfs") / size_of(source)
        places = [(path, rng.randrange(size)) for path, size in rng.choices(files, k=RANDOM_READS - 1)]
        times, amounts = [], []
        for path, offset in [(files[-1][0], max(files[-1][1] - 4096, 0)), *places]:
            with mounted(source, home) as mount:
                before = mount.bytes_read()
                times.append(timed(partial(read_at, mount.point / path, offset)).seconds)
                amounts.append(mount.bytes_read() - before)
    return f"{share:.1%}", statistics.mean(times), sum(amounts) // len(amounts) >> 10


def rows(names: list[str], runs: int) -> Iterator[list[object]]:
    for name in names:
        source = source_of(name, CASES[name].mebibytes)
        warm(source)
        rivals = medians(contenders(name, source), runs)
        first = rivals.pop("plainfs")
        ratio = f"{first / min(rivals.values()):.2f}" if rivals else ""
        later = ("", "", "") if name.startswith("walk") else after_remount(source)
        yield [name, first, ratio, str(CASES[name].goal or ""), *later,
               ", ".join(f"{rival} {seconds:.3f}" for rival, seconds in rivals.items())]


def main() -> None:
    arguments = parse_arguments(__doc__, CASES)
    if arguments.prepare:
        for name in arguments.cases:
            contenders(name, source_of(name, CASES[name].mebibytes))
        return
    print_table(["case", "first, s", "first/rival", "goal", "index", "random, s", "random, KiB", "rival, s"],
                rows(arguments.cases, arguments.runs))


if __name__ == "__main__":
    main()
