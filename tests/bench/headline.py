#!/usr/bin/env python3
"""Times grep and small reads on three trees, through plainfs and the peers on PATH, and draws a chart.

    first   mount with nothing stored, and grep everything
    again   grep once more on that mount
    reopen  mount with the stored indexes, and read the last 4 KiB of the largest file
    random  mount, and read 4 KiB at 2,000 places
    reread  mount, and grep everything

The chart of `first` is written to first-grep.svg beside the inputs.
"""
import os
import random
import statistics
import time
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

import corpora
from chart import draw_bars
from measure import (COUNT_MATCHES, INPUTS, PEERS, Timing, mounted, parse_arguments, print_table, scratch, shell, timed,
                     timed_mount, warm)

CORPORA: dict[str, tuple[str, Callable[[], Path]]] = {
    "log": ("One log of 512 MiB", lambda: corpora.log(512)),
    "parts": ("4,000 gzip files", lambda: corpora.parts(4000, 50_000)),
    "tree": ("A tar.gz of 48,000 files", lambda: corpora.tree(48_000)),
}
JOBS = ["first", "again", "reopen", "random", "reread"]
Places = list[tuple[str, int]]


def grep(root: Path) -> str:
    return shell(COUNT_MATCHES.format("-r ."), root)


def read_at(root: Path, places: Places) -> int:
    checksum = 0
    for path, offset in places:
        with open(root / path, "rb", buffering=0) as file:
            checksum = zlib.crc32(os.pread(file.fileno(), 4096, offset), checksum)
    return checksum


def plan_reads(root: Path) -> tuple[Places, Places]:
    """The same places whatever folders a system puts the files in."""
    rows = (row.split(" ", 1) for row in shell("find . -type f -printf '%s %P\\n'", root).splitlines())
    files = sorted((int(size), Path(path).name, path) for size, path in rows)
    rng = random.Random(1)
    picks = rng.choices(files, [size for size, _, _ in files], k=2000)
    return [(files[-1][2], files[-1][0] - 4096)], [(path, rng.randrange(size)) for size, _, path in picks]


def run_native(corpus: Path) -> dict[str, Timing]:
    root = corpus / "native"
    warm(root)
    last, spread = plan_reads(root)
    return dict.fromkeys(JOBS, timed(lambda: grep(root))) | {
        "reopen": timed(lambda: read_at(root, last)), "random": timed(lambda: read_at(root, spread))}


def run_pipe(corpus: Path) -> dict[str, Timing]:
    source = corpus / "source"
    unpack = "tar -xzOf *.tar.gz" if any(source.glob("*.tar.gz")) else "zcat *.gz"
    warm(source)
    return {"first": timed(lambda: shell(f"{unpack} | {COUNT_MATCHES.format('-')}", source))}


def run_mount(corpus: Path, system: str) -> dict[str, Timing]:
    source = corpus / "source"
    warm(source)
    with scratch() as home:
        start = time.perf_counter()
        with mounted(source, home, system) as mount:
            found = grep(mount.point)
            row = {"first": Timing(time.perf_counter() - start, found), "MiB": Timing(mount.peak_mebibytes(), None),
                   "again": timed(lambda: grep(mount.point))}
            last, spread = plan_reads(mount.point)
        return row | {"reopen": timed_mount(source, home, lambda mount: read_at(mount.point, last), system),
                      "random": timed_mount(source, home, lambda mount: read_at(mount.point, spread), system),
                      "reread": timed_mount(source, home, lambda mount: grep(mount.point), system)}


def measure(name: str, runs: int) -> dict[str, dict[str, float]]:
    corpus = CORPORA[name][1]()
    figures: dict[str, dict[str, list[float]]] = {}
    for _ in range(runs):
        rows = {"extracted": run_native(corpus), "zcat pipe": run_pipe(corpus)}
        rows |= {system: run_mount(corpus, system) for system in ["plainfs", *PEERS]
                 if (name, system) != ("parts", "ratarmount")}  # it cannot mount so many
        for system, row in rows.items():
            for job, timing in row.items():
                if job in JOBS and timing.answer != rows["extracted"][job].answer:
                    raise SystemExit(f"{system} gave a wrong answer to {job} on {name}")
                figures.setdefault(system, {}).setdefault(job, []).append(timing.seconds)
    return {system: {job: statistics.median(each) for job, each in row.items()} for system, row in figures.items()}


def main() -> None:
    arguments = parse_arguments(__doc__, CORPORA)
    for name in arguments.cases:
        CORPORA[name][1]()
    first: dict[str, dict[str, float]] = {}

    def rows() -> Iterator[list[object]]:
        for name in arguments.cases:
            table = measure(name, arguments.runs)
            first[CORPORA[name][0]] = {system: row["first"] for system, row in table.items()}
            for system, row in table.items():
                yield [name, system, *(row.get(job, "") for job in JOBS), round(row["MiB"]) if "MiB" in row else ""]

    if not arguments.prepare:
        print_table(["input", "system", *JOBS, "peak MiB"], rows())
        (INPUTS / "first-grep.svg").write_text(draw_bars("Seconds to mount and grep everything", first, "plainfs"))


if __name__ == "__main__":
    main()
