"""Sizes, times, modes, inode numbers, xattrs, and the calls that tools make beyond read."""
import errno
import mmap
import os
import stat

from harness import ERROR_XATTR, errno_of, shell
from inputs import Link, gz, rows, tgz

TEXT = rows(1 << 20)
MIXED = {"a.gz": gz(TEXT), "d/plain": TEXT, "link": Link("a.gz"), "bad.gz": b"",
         "t.tgz": tgz({"m": TEXT, "e/n.gz": gz(TEXT), "in.tgz": tgz({"m": TEXT}), "link": Link("m")})}
COPIES = ["a", "d/plain", "t/m", "t/e/n", "t/in/m"]


def test_the_first_stat_describes_the_decoded_bytes(plainfs):
    plainfs.write(MIXED)
    mount = plainfs.mount()
    for name in COPIES:
        info = os.stat(mount / name)
        assert info.st_size == len(TEXT) <= info.st_blocks * 512


def test_times_modes_and_owners_are_the_sources_or_the_members(plainfs):
    shell("""mkdir -m 711 d; echo m >d/m; chmod 400 d/m; touch -d @1000000000.25 d/m; touch -d @-5 d
             tar -czf source/t.tgz -H pax --owner=77 --group=77 d 2>/dev/null; gzip <d/m >source/a.gz
             chmod 640 source/*; touch -d @1500000000.5 source/*; [ $EUID != 0 ] || chown 12:34 source/*""",
          plainfs.home)
    mount, source = plainfs.mount(), os.stat(plainfs.source / "a.gz")
    for name, mode, mtime in [("a", "-rw-r-----", 1500000000.5), ("t", "drwxr-x---", 1500000000.5),
                              ("t/d", "drwx--x--x", -5), ("t/d/m", "-r--------", 1000000000.25)]:
        info = os.stat(mount / name)
        assert (stat.filemode(info.st_mode), info.st_mtime) == (mode, mtime)
        assert (info.st_uid, info.st_gid) == (source.st_uid, source.st_gid)


def test_inode_numbers_are_unique_and_survive_a_remount(plainfs):
    plainfs.write(MIXED)
    listings = []
    for options in ("", "", "index=none"):
        mount = plainfs.mount(options)
        listings.append(sorted(shell("find . -printf '%i %p\\n'", mount.point).splitlines()))
        for line in listings[-1]:
            number, path = line.decode().split()
            assert os.lstat(mount / path).st_ino == int(number)
        mount.unmount()
    assert listings[0] == listings[1] == listings[2]
    assert len({line.split()[0] for line in listings[0]}) == len(listings[0]) == 13


def test_mmap_and_reads_at_any_offset(plainfs):
    plainfs.write(MIXED)
    mount = plainfs.mount()
    for name in COPIES:
        with open(mount / name, "rb") as file:
            for offset in (len(TEXT) + 1, len(TEXT), len(TEXT) - 1, 65535, 1):
                assert os.pread(file.fileno(), 3, offset) == TEXT[offset:offset + 3]
            with mmap.mmap(file.fileno(), 0, mmap.MAP_SHARED, mmap.PROT_READ) as mapped:
                assert mapped[:] == TEXT


def test_copying_tools_lose_nothing_and_copy_no_source_xattr(plainfs):
    plainfs.write(MIXED)
    mount = plainfs.mount()
    shell(f"""cp -a {mount.point} copy; mkdir unpacked; tar -cS -C {mount.point} . | tar -x -C unpacked 2>/dev/null
              dd if={mount / 'a'} of=direct iflag=direct bs=12345 status=none""", plainfs.home)
    for path in ["direct"] + [f"{folder}/{name}" for folder in ("copy", "unpacked") for name in COPIES]:
        assert (plainfs.home / path).read_bytes() == TEXT
        assert "user.plainfs.source" not in os.listxattr(plainfs.home / path)


def test_xattrs(plainfs):
    plainfs.write(MIXED)
    mount = plainfs.mount()
    for name, source in [("a", "a.gz"), ("d/plain", "d/plain"), ("t/in/m", "t.tgz")]:
        assert os.getxattr(mount / name, "user.plainfs.source") == bytes(plainfs.source / source)
        assert os.listxattr(mount / name) == []
        assert errno_of(os.getxattr, mount / name, ERROR_XATTR) == errno.ENODATA
    assert os.listxattr(mount / "bad") == [ERROR_XATTR]


def test_the_mount_is_read_only_and_leaves_its_source_as_it_was(plainfs):
    plainfs.write(MIXED)
    inventory = "find . -printf '%p %s %T@ %C@ %m\\n'"
    before, mount = shell(inventory, plainfs.source), plainfs.mount("rw,suid,dev")
    space, flags = os.statvfs(mount.point), os.ST_RDONLY | os.ST_NOSUID | os.ST_NODEV
    assert (space.f_flag & flags, space.f_namemax, space.f_blocks) == (flags, 255, os.statvfs(plainfs.source).f_blocks)
    for action, *arguments in [(open, "r+"), (os.unlink,), (os.truncate, 0), (os.chmod, 0), (os.utime,)]:
        assert errno_of(action, mount / "d/plain", *arguments) == errno.EROFS
    assert mount.snapshot()
    mount.unmount()
    assert shell(inventory, plainfs.source) == before


def test_wrong_paths_get_the_usual_errors(plainfs):
    plainfs.write(MIXED)
    mount = plainfs.mount()
    for name, code in [("no", errno.ENOENT), ("t/no", errno.ENOENT), ("a/x", errno.ENOTDIR), ("t/m/x", errno.ENOTDIR),
                       ("n" * 256, errno.ENAMETOOLONG), ("t", errno.EISDIR)]:
        assert errno_of(open, mount / name) == code
    assert mount.log() == ""
