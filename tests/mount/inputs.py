"""Makes inputs. A tree is a dict from relative paths to bytes, Link, HardLink, FOLDER or FIFO."""
import gzip
import io
import random
import tarfile
import zipfile
from dataclasses import dataclass

FOLDER, FIFO = "folder", "fifo"


@dataclass(frozen=True)
class Link:
    target: str


@dataclass(frozen=True)
class HardLink:
    target: str


def rows(size, seed=0):
    """Whole lines of text, all different, of about that size."""
    digits = random.Random(seed).randbytes(size // 4 + 6).hex()
    return "".join(f"{at // 12:07} {digits[at:at + 12]} ok\n" for at in range(0, size // 2, 12)).encode()


def gz(data, level=6):
    return gzip.compress(data, level, mtime=0)


def tar(members, style=tarfile.GNU_FORMAT):
    """Takes a tree, or a list of pairs where names repeat."""
    types = {Link: tarfile.SYMTYPE, HardLink: tarfile.LNKTYPE, FOLDER: tarfile.DIRTYPE, FIFO: tarfile.FIFOTYPE}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=style) as archive:
        for name, body in members.items() if isinstance(members, dict) else members:
            header = tarfile.TarInfo(name)
            if isinstance(body, bytes):
                header.size = len(body)
                archive.addfile(header, io.BytesIO(body))
            else:
                header.type = types[body if isinstance(body, str) else type(body)]
                header.linkname = getattr(body, "target", "")
                archive.addfile(header)
    return packed.getvalue()


def tgz(members, style=tarfile.GNU_FORMAT):
    return gz(tar(members, style))


def zipped(tree, method=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as archive:
        for name, body in tree.items():
            archive.writestr(name, body)
    return packed.getvalue()


def flipped(data, offset, bit=0):
    changed = bytearray(data)
    changed[offset] ^= 1 << bit
    return bytes(changed)


def write_tree(root, entries):
    for name, body in entries.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(body, bytes):
            path.write_bytes(body)
        elif isinstance(body, Link):
            path.symlink_to(body.target)
        else:
            path.mkdir(exist_ok=True)
