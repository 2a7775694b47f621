"""`owners` shows what an archive stores about its members, and lets nobody in who cannot read the archive."""
import io
import os
import tarfile

from harness import needs_root, shell
from inputs import gz, tar
from test_access import GRANTED, RIGHTS, USER, readable


def owned_tar(members):
    """Maps each name to its data and the fields of its header."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=tarfile.PAX_FORMAT) as archive:
        for name, (data, fields) in members.items():
            header = tarfile.TarInfo(name)
            for field, value in (fields | {"size": len(data)}).items():
                setattr(header, field, value)
            archive.addfile(header, io.BytesIO(data))
    return packed.getvalue()


def owner_and_xattrs(path):
    info = path.lstat()
    names = os.listxattr(path, follow_symlinks=False)
    return info.st_uid, info.st_gid, {name: os.getxattr(path, name) for name in names}


def test_members_show_their_stored_owners_and_xattrs(plainfs):
    def fields(uid, **more):
        return {"uid": uid, "gid": uid + 1, "pax_headers": {"SCHILY.xattr.user.n": str(uid)}} | more
    odd = {"user.a-long-name-with-%3D-in-it": "a\0=\n", "user.plainfs.error": "forged", "system.posix_acl_access": "x"}
    plainfs.write({"t.tgz": gz(owned_tar({
        "d/f": (b"f", fields(10)), "d": (b"", fields(20, type=tarfile.DIRTYPE)),
        "e": (b"", fields(30, type=tarfile.DIRTYPE)), "x.gz": (gz(b"x"), fields(3_000_000_000)),
        "h": (b"", fields(40, type=tarfile.LNKTYPE, linkname="d/f")), "in.tar": (tar({"m": b""}), fields(50)),
        "l": (b"", {"uid": 60, "gid": 61, "type": tarfile.SYMTYPE, "linkname": "x.gz"}), "implied/f": (b"", {}),
        "odd": (b"", {"pax_headers": {f"SCHILY.xattr.{name}": value for name, value in odd.items()}})}))})
    own = (os.getuid(), os.getgid(), {})
    expected = {name: (uid, uid + 1, {"user.n": str(uid).encode()})
                for name, uid in {"d/f": 10, "d": 20, "e": 30, "x": 3_000_000_000, "h": 10, "in": 50}.items()}
    expected |= {"l": (60, 61, {}), "implied": own, "odd": (0, 0, {"user.a-long-name-with-=-in-it": b"a\0=\n"})}
    for options in ("", "owners", "owners", ""):
        mount = plainfs.mount(options)
        assert {name: owner_and_xattrs(mount / "t" / name) for name in expected} == (
            expected if options else dict.fromkeys(expected, own))
        mount.unmount()


@needs_root
def test_rsync_restores_what_the_usual_programs_stored(plainfs):
    shell("""mkdir in; cd in; echo data >f; chown 1234:5678 f; setfattr -n user.note -v hello f
             tar --xattrs -czf ../source/t.tgz f; zip -q ../source/z.zip f; ar rcU ../source/a.ar f
             for kind in newc odc bin; do echo f | cpio --quiet -oH $kind >../source/$kind.cpio; done""", plainfs.home)
    shell(f"rsync -aX --numeric-ids {plainfs.mount('owners,also=ar:cpio').point}/ out", plainfs.home)
    assert {path.parent.name: owner_and_xattrs(path) for path in plainfs.home.glob("out/*/f")} == {
        "t": (1234, 5678, {"user.note": b"hello"}),
        **dict.fromkeys(["z", "a", "newc", "odc", "bin"], (1234, 5678, {}))}


@needs_root
def test_a_stored_owner_gains_nothing_under_allow_other(plainfs):
    members = {"own": (b"x", {"uid": USER, "mode": 0o600}), "group": (b"x", {"gid": USER, "mode": 0o640}),
               "all": (b"x", {"mode": 0o644}), "own.log.gz": (gz(b"x"), {"uid": USER, "mode": 0o600})}
    cases = {name: script for name, script in RIGHTS.items() if "folder" not in name}
    for name, script in cases.items():
        plainfs.write({f"{name}/t.tar": owned_tar(members)})
        shell(f"chmod 755 .. .; chmod 644 *; {script}", plainfs.source / name)
    mount = plainfs.mount("owners,allow_other")
    names = ["own", "group", "all", "own.log"]
    for case in cases:
        assert (mount / case / "t/own").stat().st_uid == USER
        modes = [(mount / case / "t" / name).stat().st_mode & 0o777 for name in names]
        if case == "open":
            assert readable(mount.point, [f"open/t/{name}" for name in names]) == {f"open/t/{name}" for name in names}
        elif case not in GRANTED:
            assert not readable(mount.point, [f"{case}/t/{name}" for name in names])
            assert not (modes[0] & 0o400 or modes[1] & 0o040 or modes[2] & 0o004 or modes[3] & 0o400), case
