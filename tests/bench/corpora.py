"""Generated inputs. Each is a folder that holds `source`, to mount, and `native`, the same data extracted."""
import gzip
import random
from collections.abc import Iterator
from pathlib import Path

from measure import kept, kept_log, log_blocks, shell


def pieces(count: int, median: int, seed: int) -> Iterator[bytes]:
    """Stretches of a log whose sizes spread as those of real files do."""
    rng = random.Random(seed)
    text = b"".join(log_blocks(64 << 20, seed))
    for _ in range(count):
        start = text.index(b"\n", rng.randrange(len(text) // 2)) + 1
        yield text[start:text.index(b"\n", start + min(int(rng.lognormvariate(0, 1.3) * median), 8 << 20)) + 1]


def make_folders(folder: Path) -> None:
    (folder / "source").mkdir()
    (folder / "native").mkdir()


def log(mebibytes: int) -> Path:
    """One gzip file."""
    def make(folder: Path) -> None:
        make_folders(folder)
        (folder / "native" / "log").hardlink_to(kept_log(mebibytes))
        shell("gzip -6 <native/log >source/log.gz", folder)
    return kept(f"gzip-{mebibytes}M", make)


def parts(count: int, median: int) -> Path:
    """Gzip files in one folder."""
    def make(folder: Path) -> None:
        make_folders(folder)
        for number, data in enumerate(pieces(count, median, seed=2)):
            (folder / "native" / f"part-{number:06}").write_bytes(data)
            (folder / "source" / f"part-{number:06}.gz").write_bytes(gzip.compress(data, 6))
    return kept(f"parts-{count}-{median}", make)


def tree(count: int) -> Path:
    """A tar.gz shaped like source code: files of about 12 kB, 15 to a folder, in no particular order."""
    def make(folder: Path) -> None:
        make_folders(folder)
        rng = random.Random(3)
        folders = [folder / "native" / "tree"]
        for number in range(count // 15):
            folders.append(rng.choice(folders[:1 + len(folders) // 3]) / f"d{number}")
        for each in folders:
            each.mkdir()
        for number, data in enumerate(pieces(count, 5000, seed=3)):
            (rng.choice(folders) / f"f{number}.c").write_bytes(data)
        shell("tar -C native/tree -czf source/tree.tar.gz .", folder)
    return kept(f"tree-{count}", make)


def nested(count: int) -> Path:
    """A plain tar of gzip members."""
    def make(folder: Path) -> None:
        members = parts(count, 5000)
        (folder / "source").mkdir()
        (folder / "native").symlink_to(members / "native")
        shell(f'tar --sort=name -cf "{folder}/source/parts.tar" .', members / "source")
    return kept(f"nested-{count}", make)
