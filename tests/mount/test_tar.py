"""Tar archives and their members."""
import errno
import os
import random
import stat
import tarfile

import pytest

from harness import LONG, Bad, errno_of, shell
from inputs import FIFO, FOLDER, HardLink, flipped, gz, rows, tar, tgz

TEXT = rows(400_000)
TREE = {"top": b"1", "deep/er/rows.csv": TEXT, "deep/nothing": b"", "hollow": FOLDER}


def check(plainfs, cases):
    """Maps the stem of each archive to its packed bytes and to its members, or its error."""
    expected = {}
    for stem, (_, shown) in cases.items():
        inside = shown if isinstance(shown, dict) else {}
        expected |= {f"{stem}/{name}": body for name, body in inside.items()} or {stem: shown}
    assert plainfs.view({f"{stem}.tar.gz": packed for stem, (packed, _) in cases.items()}) == expected


@pytest.mark.inflate
def test_sound_archives(plainfs):
    check(plainfs, {
        "gnu": (tgz(TREE), TREE),
        "pax": (tgz(TREE, tarfile.PAX_FORMAT), TREE),
        "ustar": (tgz(TREE, tarfile.USTAR_FORMAT), TREE),
        "not gzipped": (tar(TREE), TREE),
        "gzipped twice": (gz(tgz(TREE)), TREE),
        "no members": (tgz({}), FOLDER),
        "no end marker": (gz(tar({"a": b"1"})[:1024]), {"a": b"1"}),
        "tars joined": (gz(tar({"a": b"1", "b": b"old"}) + tar({"b": b"2"})), {"a": b"1", "b": b"2"}),
        "gzips joined": (tgz({"a": b"1"}) + tgz({"b": b"2"}), {"a": b"1", "b": b"2"}),
        "signed": (tgz(TREE) + b"-----BEGIN SIGNATURE-----" * 9, TREE),
        "junk after the end": (gz(tar(TREE) + TEXT), TREE),
        "nested": (tgz({"in.tgz": tgz({"in.tar": tar({"a.gz.gz": gz(gz(TEXT))})})}), {"in/in/a": TEXT}),
    })


@pytest.mark.inflate
def test_damage_marks_the_whole_archive_unless_it_lies_in_one_member(plainfs):
    plain = tar({"a": b"1", "b": TEXT})
    check(plainfs, {
        "no bytes": (b"", Bad("truncated")),
        "gzip cut": (gz(plain)[:50_000], Bad("truncated")),
        "trailer cut": (gz(plain)[:-1], Bad("truncated")),
        "cut in a header": (gz(plain[:1100]), Bad("truncated")),
        "cut in a member": (gz(plain[:100_000]), Bad("truncated")),
        "plain and cut": (plain[:100_000], Bad("truncated")),
        "payload": (flipped(gz(plain, 0), 200_000), Bad("checksum")),
        "second header": (gz(flipped(plain, 1030)), Bad("format")),
        "first header": (gz(flipped(plain, 3)), Bad("format")),
        "first header zeroed": (gz(bytes(512) + plain[512:]), Bad("format")),
        "not a tar": (gz(TEXT[:4000]), Bad("format")),
        "zeros": (bytes(10_240), Bad("format")),
        "members": (tgz({"a.gz": gz(TEXT)[:99], "b.tgz": TEXT[:4000], "c": HardLink("absent"), "d.gz": gz(b"1")}),
                    {"a": Bad("truncated"), "b": Bad("format"), "c": Bad("format"), "d": b"1"}),
    })


def test_an_empty_plain_tar_is_an_empty_folder(plainfs):
    assert plainfs.view({"t.tar": tar({})}) == {"t": FOLDER}


def test_member_paths(plainfs):
    bytewise = {os.fsdecode(b"\xff\xfe"): b"1", "e\u0301": b"2", "\u00e9": b"3", "a\nb\\c": b"4", "n" * 255: b"5"}
    check(plainfs, {
        "cleaned": (tgz({"./": FOLDER, "/abs": b"1", ".//x/./y": b"2", "../../up": b"3", "x/../z": b"4"}),
                    {"abs": b"1", "x/y": b"2", "__/__/up": b"3", "x/__/z": b"4"}),
        "gnu bytes": (tgz(bytewise), bytewise),
        "pax bytes": (tgz(bytewise, tarfile.PAX_FORMAT), bytewise),
        "repeated": (tgz([("a", b"1"), ("./a", b"2"), ("d/b", b"3"), ("d", FOLDER)]), {"a": b"2", "d/b": b"3"}),
        "file first": (tgz({"d.txt": b"1", "d.txt/f": b"2"}), {"d~file.txt": b"1", "d.txt/f": b"2"}),
        "folder first": (tgz({"d/f": b"2", "d": b"1"}), {"d~file": b"1", "d/f": b"2"}),
        "special": (tgz({"pipe": FIFO, "a": b"1"}), {"a": b"1"}),
    })


def test_overlong_names_are_shortened_to_unique_ones(plainfs):
    view = plainfs.view({"t.tgz": tgz({"長" * 100 + f"{n}.json.gz": gz(b"%d" % n) for n in range(3)})})
    assert sorted(view.values()) == [b"0", b"1", b"2"]
    assert all(name.startswith("t/長長") and name.endswith(".json") and name.encode() for name in view)


def test_a_hard_link_shares_the_inode_of_the_latest_earlier_member(plainfs):
    plainfs.write({"t.tgz": tgz([
        ("a", b"old"), ("early", HardLink("a")), ("a", b"new"), ("d/late", HardLink("./a")),
        ("x.gz", gz(b"x")), ("y.gz", HardLink("x.gz")), ("p.tar", tar({"f": b"f"})), ("q.tar", HardLink("p.tar"))])})
    mount = plainfs.mount()
    assert mount.snapshot() == {"t/a": b"new", "t/early": b"old", "t/d/late": b"new", "t/x": b"x", "t/y": b"x",
                                "t/p/f": b"f", "t/q/f": b"f"}
    for one, other, shared in [("a", "d/late", True), ("x", "y", True), ("a", "early", False), ("p", "q", False)]:
        assert os.path.samefile(mount / "t" / one, mount / "t" / other) == shared
    assert [os.stat(mount / "t" / name).st_nlink for name in ("a", "early", "x")] == [2, 1, 2]


@pytest.mark.parametrize("style", ["gnu", "pax --sparse-version=0.0", "pax --sparse-version=1.0"])
def test_sparse_members_read_as_zeros_and_show_their_holes(plainfs, style):
    shell(f"truncate -s 1M s; echo data >>s; truncate -s 3M s; echo next >z; tar -cSzf source/t.tgz -H {style} s z",
          plainfs.home)
    mount = plainfs.mount()
    assert mount.snapshot() == {"t/s": (plainfs.home / "s").read_bytes(), "t/z": b"next\n"}
    with open(mount / "t/s", "rb") as file:
        assert os.lseek(file.fileno(), 0, os.SEEK_HOLE) == 0
        assert os.lseek(file.fileno(), 0, os.SEEK_DATA) == 1 << 20
        assert 1 << 20 < os.lseek(file.fileno(), 1 << 20, os.SEEK_HOLE) < 2 << 20
        assert errno_of(os.lseek, file.fileno(), 2 << 20, os.SEEK_DATA) == errno.ENXIO
    shell(f"cp {mount / 't/s'} copy; cmp s copy", plainfs.home)


def test_a_large_folder_lists_each_member_once_in_archive_order(plainfs):
    names = [f"{n * 7919 % 3000}" for n in range(3000)]
    plainfs.write({"t.tgz": tgz(dict.fromkeys(names, b""))})
    mount = plainfs.mount()
    assert os.listdir(mount / "t") == os.listdir(mount / "t") == names


def write_random_tree(root, rng, longest_name):
    folders, files = [root], []
    root.mkdir()
    for number in range(25):
        name = f"{number}" + "".join(rng.choices("ab é=\n", k=rng.randrange(longest_name)))
        path, kind = rng.choice(folders) / name, rng.random()
        if kind < 0.15 and len(folders) < 4:
            path.mkdir()
            folders.append(path)
        elif kind < 0.3:
            path.symlink_to("/" + name)
        elif kind < 0.4 and files:
            os.link(rng.choice(files), path)
        else:
            with open(path, "wb") as file:
                for _ in range(rng.choice([0, 1, 1, 3, 30])):
                    file.seek(rng.choice([0, 9000]), os.SEEK_CUR)
                    file.write(rng.randbytes(rng.choice([1, 511, 512, 513])))
                file.truncate(file.tell() + rng.choice([0, 0, 20_000]))
            path.chmod(rng.choice([0o644, 0o600, 0o755]))
            os.utime(path, ns=(0, rng.randrange(2 * 10**18)))
            files.append(path)


def described(root):
    def describe(path, info):
        if stat.S_ISREG(info.st_mode):
            return path.read_bytes(), info.st_mode & 0o555, info.st_mtime_ns, info.st_nlink
        return os.readlink(path) if stat.S_ISLNK(info.st_mode) else FOLDER
    return {path.relative_to(root): describe(path, path.lstat()) for path in root.rglob("*")}


@pytest.mark.parametrize("seed", range(50 if LONG else 2))
def test_a_random_tree_shows_as_gnu_tar_extracts_it(plainfs, seed):
    rng = random.Random(seed)
    write_random_tree(plainfs.home / "short", rng, 8)
    write_random_tree(plainfs.home / "long", rng, 120)
    writers = ["tar -H v7 -C short", "tar -H ustar -C short", "tar -SH oldgnu -C long", "tar -SzH gnu -C long",
               "tar -SH gnu -g gnu.list -C long", "tar -H pax -g pax.list -V label -C long",
               "bsdtar --format pax -C long",
               *(f"tar -SH pax --sparse-version={version} -C long" for version in ("0.0", "0.1", "1.0"))]
    for number, writer in enumerate(writers):
        shell(f"{writer} -cf source/{number}.tar .; mkdir {number}; "
              f"tar -xpf source/{number}.tar -C {number} --warning=none", plainfs.home,
              env=os.environ | {"LC_ALL": "C.UTF-8"})
    mount = plainfs.mount()
    for number, writer in enumerate(writers):
        assert described(mount / str(number)) == described(plainfs.home / str(number)), writer
