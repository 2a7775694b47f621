#!/usr/bin/env python3
"""Runs each job at two sizes, ten times apart, to show that time grows linearly and memory stays bounded.
Every figure comes from one run."""
import gzip
import os
import subprocess
import tarfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import corpora
from measure import COUNT_MATCHES, kept, kept_log, mounted, parse_arguments, print_table, scratch, shell, warm

GREP = COUNT_MATCHES.format("-r .")


def huge_log(copies: int) -> Path:
    """One gzip member of that many times 512 MiB."""
    def make(folder: Path) -> None:
        (folder / "source").mkdir()
        shell(f'for _ in $(seq {copies}); do cat "{kept_log(512)}"; done | igzip -1 >source/log.gz', folder)
    return kept(f"huge-{copies}", make)


def many_members(count: int) -> Path:
    def make(folder: Path) -> None:
        (folder / "source").mkdir()
        with open(folder / "source" / "t.tar.gz", "wb") as file, \
                subprocess.Popen(["igzip", "-1"], stdin=subprocess.PIPE, stdout=file) as packer:
            assert packer.stdin is not None
            for number in range(count):
                header = tarfile.TarInfo(f"{number // 1000}/{number % 1000}")
                header.size = 512
                packer.stdin.write(header.tobuf(tarfile.USTAR_FORMAT) + gzip.compress(header.name.encode()).ljust(512))
    return kept(f"members-{count}", make)


# Each job is a name, whether the indexes of the job before it are kept, and a command.
CASES: dict[str, tuple[Callable[[int], Path], int, str, list[tuple[str, bool, str]]]] = {
    "gzip": (huge_log, 1, "spill=1G", [("first grep", False, GREP), ("grep", True, GREP), ("tail", True, "tail log")]),
    "members": (many_members, 200_000, "", [("first cat", False, "cksum t/150/5"), ("cat", True, "cksum t/199/999")]),
    "files": (partial(corpora.parts, median=1000), 10_000, "",
              [("first cat of one", False, "cat part-005000"), ("first grep", False, GREP), ("grep", True, GREP),
               ("idle for 5 s", True, "ls -l; sleep 5")]),
}


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def measure(name: str, size: int) -> Iterator[list[object]]:
    make, _, options, jobs = CASES[name]
    source = make(size) / "source"
    with scratch() as home:
        for job, indexed, text in jobs:
            shell("true" if indexed else "rm -rf plainfs", home)
            warm(source)
            *preparations, timed_text = text.split("; ")
            start = time.perf_counter()
            with mounted(source, home, options=options) as mount:
                cpu = 0.0
                for preparation in preparations:
                    shell(preparation, mount.point)
                    start, cpu = time.perf_counter(), cpu_seconds(mount.pid)
                shell(timed_text, mount.point)
                row = [time.perf_counter() - start, cpu_seconds(mount.pid) - cpu, round(mount.peak_mebibytes())]
            stored, packed = (int(shell("du -sb .", folder).split()[0]) for folder in (home, source))
            yield [name, size, job, *row, f"{100 * stored / packed:.1f}%"]


def main() -> None:
    arguments = parse_arguments(__doc__, CASES)
    sizes = [(name, CASES[name][1] * factor) for name in arguments.cases for factor in (1, 10)]
    for name, size in sizes:
        CASES[name][0](size)
    if not arguments.prepare:
        print_table(["case", "size", "job", "seconds", "daemon's CPU", "peak MiB", "index / source"],
                    (row for name, size in sizes for row in measure(name, size)))


if __name__ == "__main__":
    main()
