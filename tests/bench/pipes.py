#!/usr/bin/env python3
"""Times jobs through plainfs beside the fastest tool that does them with no mount. A rival that is not on PATH is
left out. The time to mount counts."""
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import corpora
from measure import PROGRAM, Timing, medians, parse_arguments, print_table, shell, timed, timed_mount, warm

LOG, TREE = partial(corpora.log, 512), partial(corpora.tree, 48_000)
PARTS, TINY = partial(corpora.parts, 4000, 50_000), partial(corpora.parts, 100_000, 1000)
RG = "rg -uuu -N --no-filename -F timeout . | wc -l"
UGREP = "ugrep -z -r -a -h -U -F timeout source | wc -l"
UNTAR = "igzip -dc source/*.gz | tar -xO"


@dataclass(frozen=True)
class Job:
    corpus: Callable[[], Path]
    ours: str  # runs in the mount; if it is empty, the job is `plainfs index`
    rival: str  # runs beside the folders `source` and `native`
    indexed: bool = False
    options: str = ""
    mounted: str = "source"


JOBS = {
    "scan-log": Job(LOG, "", "igzip -t source/*.gz"),
    "scan-log-rapidgzip": Job(LOG, "", "rapidgzip -P 0 -d -c source/*.gz >/dev/null"),
    "scan-tree": Job(TREE, "", "igzip -t source/*.gz"),
    "cat": Job(LOG, "cat log | wc -c", "igzip -dc source/*.gz | wc -c"),
    "cat-lazy": Job(LOG, "cat log | wc -c", "igzip -dc source/*.gz | wc -c", options="lazy"),
    "head-lazy": Job(LOG, "head -1 log", "head -1 < <(zcat source/*.gz)", options="lazy"),
    "grep-parts": Job(PARTS, RG, UGREP),
    "grep-tiny": Job(TINY, RG, UGREP),
    "grep-tiny-indexed": Job(TINY, RG, UGREP, indexed=True),
    "grep-tree": Job(TREE, RG, f"{UNTAR} | LC_ALL=C grep -a -c -F timeout"),
    "grep-tree-indexed": Job(TREE, RG, f"{UNTAR} | LC_ALL=C grep -a -c -F timeout", indexed=True),
    "sorted-tree": Job(TREE, "find . -type f | sort | xargs cat | wc -c", "tar -xzOf source/*.gz | wc -c"),
    "plain-log": Job(LOG, "grep -c -F timeout log", "grep -c -F timeout native/log", mounted="native"),
    "plain-tree": Job(TREE, RG, f"env -C native {RG}", mounted="native"),
}


def measure(name: str, runs: int) -> list[object]:
    job = JOBS[name]
    corpus = job.corpus()

    def index(home: Path) -> str:
        return shell(f'XDG_CACHE_HOME="{home}" "{PROGRAM}" index source >/dev/null', corpus)

    def ours(home: Path) -> Timing:
        if job.indexed:
            index(home)
        warm(corpus / job.mounted)
        if not job.ours:
            return timed(lambda: index(home))
        return timed_mount(corpus / job.mounted, home, lambda mount: shell(job.ours, mount.point), options=job.options)

    def rival(_home: Path) -> Timing:
        warm(corpus / job.mounted)
        return timed(lambda: shell(job.rival, corpus))

    figures = medians({"ours": ours, "rival": rival}, runs)
    return [name, figures["ours"], figures["rival"], figures["ours"] / figures["rival"]]


def main() -> None:
    arguments = parse_arguments(__doc__, JOBS)
    names = [name for name in arguments.cases if shutil.which(JOBS[name].rival.split()[0])]
    for name in names:
        JOBS[name].corpus()
    rows: Iterator[list[object]] = (measure(name, arguments.runs) for name in names)
    if not arguments.prepare:
        print_table(["job", "plainfs", "rival", "ratio"], rows)


if __name__ == "__main__":
    main()
