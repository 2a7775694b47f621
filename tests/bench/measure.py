"""What the benchmark scripts share: generated inputs, mounts, timing and tables."""
import argparse
import os
import random
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / "build"
PROGRAM = Path(os.environ.get("PLAINFS", BUILD / "plainfs")).resolve()
INPUTS = Path(os.environ.get("PLAINFS_BENCH_DIR", BUILD / "bench")).resolve()
PEERS = [name for name in ("ratarmount", "fuse-archive") if shutil.which(name)]
COUNT_MATCHES = "LC_ALL=C grep -a -h -F timeout {} | wc -l"  # about one line of the log in 400 matches


def parse_arguments(description: str | None, cases: Iterable[str]) -> argparse.Namespace:
    """Reads `runs`, `prepare` and `cases` from the command line."""
    known = list(cases)
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog=f"$PLAINFS names the program ({PROGRAM}).\n$PLAINFS_BENCH_DIR keeps the inputs ({INPUTS}).")
    parser.add_argument("--runs", type=int, default=3, help="how many runs make a median (3)")
    parser.add_argument("--prepare", action="store_true", help="only make the inputs")
    parser.add_argument("cases", nargs="*", default=known, metavar="CASE", help=" ".join(known))
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(known):
        parser.error(f"no such case: {' '.join(sorted(unknown))}")
    return arguments


def shell(command: str, folder: Path) -> str:
    return subprocess.check_output(["bash", "-e", "-o", "pipefail", "-c", command], cwd=folder, text=True)


def log_blocks(size: int, seed: int = 1) -> Iterator[bytes]:
    """JSON lines that gzip packs about four times: `size` bytes rounded up to a block of about 100 kB."""
    rng = random.Random(seed)
    words = ["".join(rng.choices("etaoinshrdlu", k=rng.randint(3, 9))) for _ in range(3000)]
    notes = [" ".join(rng.choices(words, k=rng.randint(4, 12))) for _ in range(4000)]
    notes[40] = "upstream timeout"
    weights = [1 / (rank + 1) for rank in range(len(notes))]
    offset = 0
    while offset < size:
        block = "".join(f'{{"ts":{offset + row},"level":"INFO","req":"{rng.getrandbits(32):08x}","msg":"{note}"}}\n'
                        for row, note in enumerate(rng.choices(notes, weights, k=1000))).encode()
        offset += len(block)
        yield block


def kept(name: str, make: Callable[[Path], object]) -> Path:
    """A folder of inputs, which `make` fills the first time that it is asked for."""
    folder = INPUTS / name
    if not folder.exists():
        unfinished = INPUTS / f"{name}.unfinished"
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        make(unfinished)
        unfinished.rename(folder)
    return folder


def kept_log(mebibytes: int) -> Path:
    def write(folder: Path) -> None:
        with (folder / "log").open("wb") as log:
            log.writelines(log_blocks(mebibytes << 20))
    return kept(f"log-{mebibytes}M", write) / "log"


def warm(folder: Path) -> None:
    """Brings a folder's files into the page cache."""
    shell("find . -type f -exec cat {} + >/dev/null", folder)


@contextmanager
def scratch() -> Iterator[Path]:
    """An empty folder on the inputs' disk."""
    INPUTS.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=INPUTS) as name:
        yield Path(name)


@dataclass(frozen=True)
class Mount:
    point: Path
    pid: int

    def peak_mebibytes(self) -> float:
        return self._figure("status", "VmHWM:") / 1024

    def bytes_read(self) -> int:
        return self._figure("io", "rchar:")

    def _figure(self, file: str, label: str) -> int:
        words = Path(f"/proc/{self.pid}/{file}").read_text().split()
        return int(words[words.index(label) + 1])


def mount_command(system: str, source: Path, home: Path) -> list[str | Path]:
    """A peer gets a folder's one archive as itself, which is its fastest way."""
    if system == "plainfs":
        return [PROGRAM, "-f", source]
    files = sorted(source.iterdir()) if source.is_dir() else [source]
    if system == "fuse-archive":
        return [system, "-f", "-o", "quiet", *files]
    sources: list[str | Path] = [files[0]] if len(files) == 1 else ["--recursive", source]
    return [system, "-f", "--index-folders", home / "ratarmount", *sources]


@contextmanager
def mounted(source: Path, home: Path, system: str = "plainfs", options: str = "") -> Iterator[Mount]:
    """Mounts with plainfs or one of PEERS. Indexes are kept in `home`, so a second mount there finds them."""
    point = Path(tempfile.mkdtemp(dir=home))
    command = [*mount_command(system, source, home), *(["-o", options] if options else []), point]
    environment = os.environ | {"XDG_CACHE_HOME": str(home), "TMPDIR": str(home)}
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as daemon:
        try:
            while not os.path.ismount(point):
                if daemon.poll() is not None:
                    raise SystemExit(f"{system} could not mount {source}")
                time.sleep(0.001)
            yield Mount(point, daemon.pid)
        finally:
            subprocess.run(["fusermount3", "-uzq", point], check=False)
            daemon.terminate()


@dataclass(frozen=True)
class Timing:
    seconds: float
    answer: object


def timed(work: Callable[[], object]) -> Timing:
    start = time.perf_counter()
    answer = work()
    return Timing(time.perf_counter() - start, answer)


def timed_mount(source: Path, home: Path, work: Callable[[Mount], object], system: str = "plainfs",
                options: str = "") -> Timing:
    """The time to mount counts; the time to unmount does not."""
    start = time.perf_counter()
    with mounted(source, home, system, options) as mount:
        answer = work(mount)
        return Timing(time.perf_counter() - start, answer)


def medians(contenders: Mapping[str, Callable[[Path], Timing]], runs: int) -> dict[str, float]:
    """Runs the contenders in turn, each in a new scratch folder, and stops if their answers differ."""
    timings: dict[str, list[Timing]] = {name: [] for name in contenders}
    for _ in range(runs):
        for name, contender in contenders.items():
            with scratch() as home:
                timings[name].append(contender(home))
    answers = [(name, timing.answer) for name in timings for timing in timings[name]]
    if any(answer != answers[0][1] for _, answer in answers):
        raise SystemExit(f"the answers differ: {answers}")
    return {name: statistics.median(timing.seconds for timing in timings[name]) for name in timings}


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints Markdown, each row as soon as it is ready."""
    def print_row(cells: Sequence[object]) -> None:
        texts = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
        print("|", " | ".join(text.ljust(12) for text in texts), "|", flush=True)

    print_row(header)
    print_row(["-" * max(len(title), 12) for title in header])
    for row in rows:
        print_row(row)
