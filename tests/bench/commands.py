#!/usr/bin/env python3
"""Time the commands and `merge` beside what people use without them.

The input is 2,000 gzip files with 200 MiB of JSON lines, in 20 dt= folders or, for compact-one, in one.

check        beside `find | xargs -P$(nproc) gzip -t`
compact      beside `zcat | pigz` for each folder, which neither verifies, syncs nor deletes
merge        a grep through a first mount with `merge`, beside the same over the parts without it
merge-again  the same on a later mount, which has the indexes
"""
import gzip
import itertools
import os
import shlex
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from measure import (COUNT_MATCHES, PROGRAM, Timing, kept, log_blocks, medians, parse_arguments, print_table, shell,
                     timed, timed_mount, warm)

FILES = 2000
Row = tuple[str, float, float, float, str]


def parts_in(folders: int) -> Path:
    def write(root: Path) -> None:
        for number, block in enumerate(itertools.islice(log_blocks(1 << 30), FILES)):
            folder = root / f"dt=202101{number * folders // FILES + 1:02}"
            folder.mkdir(exist_ok=True)
            (folder / f"part-{number:05}.json.gz").write_bytes(gzip.compress(block, 6))
    return kept(f"parts-in-{folders}", write)


def plainfs(home: Path, arguments: str) -> str:
    return f"XDG_CACHE_HOME={shlex.quote(str(home))} {shlex.quote(str(PROGRAM))} {arguments} >/dev/null"


def row(name: str, figures: dict[str, float], goal: str) -> Row:
    return name, figures["plainfs"], figures["rival"], figures["plainfs"] / figures["rival"], goal


def check(name: str, source: Path, runs: int) -> Iterator[Row]:
    rival = "find . -name '*.gz' -print0 | xargs -0 -n 100 -P $(nproc) gzip -t"
    yield row(name, medians({"plainfs": lambda home: timed(lambda: shell(plainfs(home, "check ."), source)),
                             "rival": lambda _: timed(lambda: shell(rival, source))}, runs), "at most 0.333")


def compact(name: str, source: Path, runs: int) -> Iterator[Row]:
    mebibytes: dict[str, float] = {}

    def contend(who: str, home: Path) -> Timing:
        tree = home / "tree"
        shell(f"cp -r {shlex.quote(str(source))} tree; sync -f .", home)
        command = plainfs(home, "compact .") if who == "plainfs" else \
            "for folder in */; do zcat $folder/part-*.gz | pigz >$folder/merged.gz; done"
        seconds = timed(lambda: shell(command, tree)).seconds
        mebibytes[who] = sum(map(os.path.getsize, tree.glob("*/merged*.gz"))) / (1 << 20)
        return Timing(seconds, shell("cat */merged*.gz | pigz -d | cksum", tree))

    yield row(name, medians({who: partial(contend, who) for who in ("plainfs", "rival")}, runs), "at most 0.2")
    yield row(f"{name}, MiB", mebibytes, "at most 1.15")


def merge(indexed: bool, name: str, source: Path, runs: int) -> Iterator[Row]:
    def contend(options: str, home: Path) -> Timing:
        if indexed:
            shell(plainfs(home, "index ."), source)
        return timed_mount(source, home, lambda mount: shell(COUNT_MATCHES.format("-r ."), mount.point),
                           options=options)

    yield row(name, medians({"plainfs": partial(contend, "merge"), "rival": partial(contend, "")}, runs), "at most 1")


CASES: dict[str, tuple[Callable[[str, Path, int], Iterator[Row]], int]] = {
    "check": (check, 20),
    "compact": (compact, 20),
    "compact-one": (compact, 1),
    "merge": (partial(merge, False), 20),
    "merge-again": (partial(merge, True), 20),
}


def measure_all(names: list[str], runs: int) -> Iterator[Row]:
    for name in names:
        case, folders = CASES[name]
        warm(parts_in(folders))
        yield from case(name, parts_in(folders), runs)


def main() -> None:
    arguments = parse_arguments(__doc__, CASES)
    for name in arguments.cases:
        parts_in(CASES[name][1])
    if not arguments.prepare:
        print_table(["case", "plainfs", "rival", "ratio", "goal"], measure_all(arguments.cases, arguments.runs))


if __name__ == "__main__":
    main()
