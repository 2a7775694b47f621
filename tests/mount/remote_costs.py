#!/usr/bin/python3
"""Prints the table of docs/remote.md: what some jobs ask of an S3 server on loopback that answers after 20 ms.

    tests/mount/remote_costs.py [--ratarmount PROGRAM] [--s3fs]
"""
import argparse
import os
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Callable, ContextManager, Iterator

import remotes
from harness import PROGRAM, shell
from inputs import gz, rows, write_tree
from s3_server import BUCKET, S3Server

LATENCY = 0.02
PARTS = 300
GREP = f"test $(grep -rl ok | wc -l) = {PARTS}"
# Each job has a mount of its own, and the indexes of those before it.
JOBS = [("first grep of the parts", "parts", GREP), ("ls -l of the parts", "parts", "ls -l"),
        ("second grep of the parts", "parts", GREP), ("first tail of the large file", "large", "tail app.log"),
        ("second tail of the large file", "large", "tail app.log")]

Lower = Callable[[S3Server, Path], ContextManager[object]]
Mounter = Callable[[S3Server, Path, str], ContextManager[Path]]


def plainfs_over(lower: Lower) -> Mounter:
    @contextmanager
    def mount(s3: S3Server, home: Path, folder: str) -> Iterator[Path]:
        command = [PROGRAM, "-f", "-o", f"index={home / 'index'}", home / "bucket" / folder, home / "mnt"]
        with lower(s3, home / "bucket"), remotes.served(home / "mnt", command) as daemon:
            yield home / "mnt"
            daemon.terminate()
            daemon.wait()
    return mount


def alone(lower: Lower) -> Mounter:
    @contextmanager
    def mount(s3: S3Server, home: Path, folder: str) -> Iterator[Path]:
        with lower(s3, home / "bucket"):
            yield home / "bucket" / folder
    return mount


def ratarmount(program: str) -> Mounter:
    @contextmanager
    def mount(s3: S3Server, home: Path, folder: str) -> Iterator[Path]:
        what = ["--recursive", "--lazy"] if folder == "parts" else ["--index-file", str(home / "index.sqlite")]
        url = f"s3://{BUCKET}/{folder}" + ("" if folder == "parts" else "/app.log.gz")
        command = ["env", f"FSSPEC_S3_ENDPOINT_URL={s3.url}", f"AWS_ENDPOINT_URL={s3.url}", program, "-f", *what, url,
                   home / "mnt"]
        with remotes.served(home / "mnt", command, stdout=subprocess.DEVNULL):
            yield home / "mnt"
    return mount


def measure(name: str, mounter: Mounter, s3: S3Server, jobs: list[tuple[str, str, str]]) -> None:
    """Every figure includes mounting."""
    with tempfile.TemporaryDirectory() as home:
        for job, folder, script in jobs:
            s3.take_counts()
            before = time.monotonic()
            with mounter(s3, Path(home), folder) as point:
                # While Python starts a child, the server's threads stand still, so it must not be given a cwd here.
                shell(f"cd {point}; {script}", home)
                end = time.monotonic()
            counts = s3.take_counts()
            print(f"| {job} | {name} | {counts['GET']} | {counts['HEAD'] + counts['LIST']} |",
                  f"{counts['bytes'] / 1e6:.1f} | {end - before:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ratarmount", help="measure this program, whose Python needs s3fs, in place of plainfs")
    parser.add_argument("--s3fs", action="store_true", help="put s3fs below plainfs, in place of rclone")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        bucket = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        write_tree(bucket, {f"parts/part-{number:03}.gz": gz(rows(200_000, number), 1) for number in range(PARTS)} |
                   {"large/app.log.gz": gz(rows(8 << 20), 1) * 16})
        for path in bucket.rglob("*.gz"):
            os.utime(path, (1e9, 1e9))
        s3 = stack.enter_context(S3Server(bucket, LATENCY))
        print("| Job | Program | GET | HEAD and LIST | MB | Seconds |")
        if arguments.ratarmount:
            measure("ratarmount", ratarmount(arguments.ratarmount), s3, JOBS)
            return
        name = "s3fs" if arguments.s3fs else "rclone"
        measure(f"plainfs over {name}", plainfs_over(getattr(remotes, name)), s3, JOBS)
        measure(name, alone(getattr(remotes, name)), s3, [("zcat of the parts", "parts", "zcat *.gz >/dev/null")])


if __name__ == "__main__":
    main()
