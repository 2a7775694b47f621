"""`-o lazy`: looking never waits for a scan, and a size that proves wrong never costs bytes silently."""
import bz2
import errno
import json
import lzma
import os
import subprocess
import sys
import tarfile

import pytest

from harness import Bad, errno_of, error_of, shell, wait_until
from inputs import flipped, gz, rows, tgz, zipped

DATA = rows(3_000_000)
# A gzip claims only its last member's size, so these have to be estimated from how they begin.
SHORTER = DATA[:200_000] + b"".join(os.urandom(30).hex().encode() + b"\n" for _ in range(30_000))
LONGER = DATA[:600_000] + b"the same line\n" * 400_000
pytestmark = pytest.mark.threads


def members(data):
    return gz(data[:-10], 1) + gz(data[-10:])


def sizes_in(folder):
    return {entry.name: entry.stat().st_size for entry in os.scandir(folder) if entry.is_file()}


def counters(plainfs, mount):
    return json.loads(plainfs.run("status", "--json", mount.point).stdout)["counters"]


def test_a_listing_scans_nothing_large_and_shows_the_sizes_that_files_declare(plainfs):
    zstd = subprocess.run(["zstd", f"--stream-size={len(DATA)}"], input=DATA, capture_output=True, check=True).stdout
    plainfs.write({"a.gz": gz(DATA, 1), "b.zst": zstd, "c.xz": lzma.compress(DATA, preset=0),
                   "d.bz2": bz2.compress(DATA), "t.tar.gz": tgz({"x": DATA}),
                   "z.zip": zipped({"one": DATA, "two": DATA[1:]})})
    mount = plainfs.mount("lazy")
    sizes = sizes_in(mount.point)
    assert len(DATA) / 5 < sizes.pop("d") < len(DATA) * 5
    assert sizes == dict.fromkeys("abc", len(DATA))
    assert (mount / "t").is_dir() and not (mount / "t/.directory").exists()
    assert counters(plainfs, mount)["scans"] == 0
    assert sizes_in(mount / "z") == {"one": len(DATA), "two": len(DATA) - 1}
    assert (counters(plainfs, mount)["scans"], counters(plainfs, mount)["stand_ins"]) == (1, 8)


def test_small_files_among_large_ones_set_off_no_scan_of_those(plainfs):
    plainfs.write({f"{number:02}.gz": gz(DATA[:900_000], 1) if number % 4 == 3 else gz(b"x") for number in range(24)})
    mount = plainfs.mount("lazy")
    shell("ls -l", mount.point)
    assert counters(plainfs, mount)["scans"] == 18


@pytest.mark.parametrize("options, suffix", [("by_content", ""), ("also=blob", ".blob")])
def test_the_first_bytes_tell_a_file_from_a_folder_where_the_name_does_not(plainfs, options, suffix):
    plainfs.write({"file" + suffix: gz(DATA, 1), "layer" + suffix: tgz({"x": DATA})})
    mount = plainfs.mount("lazy," + options)
    assert (mount / "file").is_file() and (mount / "layer").is_dir()
    assert counters(plainfs, mount)["scans"] == 0
    assert (mount / "file").read_bytes() == (mount / "layer/x").read_bytes() == DATA


def test_reads_are_served_while_the_end_of_the_file_cannot_be_read(plainfs):
    data = rows(12_000_000)
    packed = gz(data, 1)
    plainfs.write({"a.gz": packed})
    plainfs.play_faults()
    mount = plainfs.mount("lazy,threads=1")
    with plainfs.fault(f"stall {len(packed) * 3 // 4}", "a.gz"), open(mount / "a", "rb", buffering=0) as file:
        assert file.read(8192) == data[:8192]
        assert counters(plainfs, mount)["scans"] == 0
        assert b"".join(file.read(1 << 16) for _ in range(32)) == data[8192:8192 + (2 << 20)]
        assert counters(plainfs, mount)["bytes_from_running_scans"] > 1 << 20


def test_each_entry_becomes_what_the_default_mount_shows(plainfs):
    cut = gz(DATA, 1)[:-100]
    plainfs.write({"a.gz": members(LONGER), "text.gz": DATA, "cut.gz": cut, "bad.tar.gz": tgz({"x": DATA})[:-100],
                   "one.tar.gz": gz(DATA, 1), "t.tar.gz": tgz({"d/x.gz": members(SHORTER)}),
                   "z.zip": zipped({"x.gz": gz(DATA, 1), "t.tar.gz": tgz({"y": DATA})})})
    lazy = plainfs.mount(f"lazy,index={plainfs.home / 'own'}")
    inode = (lazy / "a").stat().st_ino
    shell("ls -R . >/dev/null 2>&1 || true; cat a text cut t/d/x z/x >/dev/null 2>&1 || true", lazy.point)
    wait_until(lambda: (lazy / "bad").is_file() and (lazy / "one").is_file(), "the folders have become files")
    shown = lazy.snapshot()
    assert shown == plainfs.mount().snapshot()
    assert (shown["a"], shown["cut"], shown["z/t/y"]) == (LONGER, Bad("truncated"), DATA)
    assert (lazy / "a").stat().st_ino == inode


def test_a_process_in_an_archive_keeps_its_path_and_sees_the_archive_change(plainfs):
    plainfs.write({"t.tar.gz": tgz({"x": DATA})})
    mount = plainfs.mount("lazy")
    output = shell("cd t; ls; sleep 0.8; stat ../t >/dev/null; /bin/pwd", mount.point)
    assert output.split() == [b"x", bytes(mount / "t")]
    plainfs.write({"t.tar.gz": tgz({"y": DATA})})
    wait_until(lambda: os.listdir(mount / "t") == ["y"] and not (mount / "t/x").exists(), "the new archive shows", 3)


@pytest.mark.parametrize("command", ["cat {} >/dev/null", "cp {} copy", "rsync {} copy",
                                     f"head -c {len(DATA)} {{}} >/dev/null"])
def test_damage_at_the_end_fails_the_read(plainfs, command):
    plainfs.write({"a.gz": flipped(gz(DATA, 1), -6)})
    mount = plainfs.mount("lazy")
    result = subprocess.run(command.format(mount / "a"), shell=True, cwd=plainfs.home, capture_output=True, check=False)
    assert result.returncode != 0 and b"Input/output error" in result.stderr
    assert (mount / "a").stat().st_size == 0 and error_of(mount / "a").startswith("checksum")


def test_listing_a_damaged_archive_fails(plainfs):
    plainfs.write({"t.tar.gz": tgz({"x": DATA})[:-100]})
    assert errno_of(os.listdir, plainfs.mount("lazy") / "t") == errno.EIO


# Each of these copies $1 to `copy`.
COPIERS = {
    "cat": 'cat "$1" >copy',
    "cp": 'cp "$1" copy',
    "gio": 'gio copy "$1" copy',
    "sendfile": "import shutil, sys; shutil.copyfile(sys.argv[1], 'copy')",
    "tar": 'tar -C "${1%/*}" -cf copy.tar "${1##*/}"',
    "rsync": 'rsync "$1" copy',
    "glib": "import sys; from gi.repository import GLib\n"
            "open('copy', 'wb').write(GLib.file_get_contents(sys.argv[1])[1])",
    "mmap": "import mmap, sys; f = open(sys.argv[1], 'rb')\n"
            "open('copy', 'wb').write(mmap.mmap(f.fileno(), 0, mmap.MAP_PRIVATE)[:])",
    "buffered": "import os, sys\nwith open(sys.argv[1], 'rb') as f:"
                " open('copy', 'wb').write(f.read(os.fstat(f.fileno()).st_size))",
    "kio": 'kioclient5 --noninteractive copy --overwrite "file://$1" "file://$PWD/copy"',
}
READ_TO_THE_END = ["cat", "cp", "sendfile"]


def copy_with(name, path, folder):
    """Returns the copy, or None if the program failed."""
    script = COPIERS[name]
    command = [sys.executable, "-c", script, path] if script.startswith("import") else ["sh", "-c", script, "sh", path]
    env = os.environ | {"HOME": str(folder), "QT_QPA_PLATFORM": "offscreen", "KDE_FORK_SLAVES": "1"}
    if subprocess.run(command, cwd=folder, env=env, timeout=60, check=False).returncode != 0:
        return None
    if name != "tar":
        return (folder / "copy").read_bytes()
    with tarfile.open(folder / "copy.tar") as archive:
        return archive.extractfile(path.name).read()


@pytest.mark.parametrize("name", COPIERS)
def test_a_program_gets_all_the_bytes_or_an_error_and_then_succeeds(plainfs, name):
    plainfs.write({"shorter.gz": members(SHORTER), "longer.gz": members(LONGER), "declared.gz": gz(DATA, 1)})
    mount = plainfs.mount("lazy")
    assert (mount / "shorter").stat().st_size > len(SHORTER) and (mount / "longer").stat().st_size < len(LONGER)
    assert copy_with(name, mount / "declared", plainfs.home) == DATA
    for path, data in ((mount / "shorter", SHORTER), (mount / "longer", LONGER)):
        copy = copy_with(name, path, plainfs.home)
        if copy is None and name not in READ_TO_THE_END:
            copy = copy_with(name, path, plainfs.home)
        assert copy == data


@pytest.mark.parametrize("data", [SHORTER, LONGER], ids=["shorter", "longer"])
def test_tail_finds_the_true_end_and_a_jump_by_the_estimate_fails(plainfs, data):
    plainfs.write({"a.gz": members(data), "b.gz": members(data + b"\n")})
    mount = plainfs.mount("lazy")
    assert shell("tail -n 2 a", mount.point) == b"".join(data.splitlines(True)[-2:])
    with open(mount / "b", "rb", buffering=0) as file:
        assert errno_of(os.pread, file.fileno(), 100, os.fstat(file.fileno()).st_size // 2) == errno.EIO
