"""A mount shows nobody what they could not read in the source, and the daemon cannot reach beyond its cache."""
import ctypes
import os
import re
import subprocess

import pytest

from harness import NOBODY, PROGRAM, needs_root, shell, wait_until
from inputs import Link, gz, tgz, write_tree, zipped

USER = NOBODY["user"]
# Each source, and a path at which it shows.
KINDS = {"plain": ("plain", b"x"), "g.gz": ("g", gz(b"x")), "t.tgz": ("t/d/m", tgz({"d/m": b"x"})),
         "n.zip": ("n/in/m", zipped({"in.tgz": tgz({"m.gz": gz(b"x")})})), "bad.gz": ("bad", b"")}
RIGHTS = {
    "open": "true", "closed": "chmod 600 *", "own": f"chown {USER} *; chmod 400 *",
    "own but closed": f"chown {USER} *; chmod 044 *", "group": f"chgrp {USER} *; chmod 640 *",
    "group denied": f"chgrp {USER} *; chmod 604 *", "execute only": "chmod 711 *",
    "acl grants": f"chmod 600 *; setfacl -m u:{USER}:r *", "acl denies": f"setfacl -m u:{USER}:- *",
    "acl masked": f"chmod 600 *; setfacl -m u:{USER}:r,m::- *", "acl executes": f"setfacl -m u:{USER}:x *",
    "closed folder": "chmod 700 .", "unlisted folder": "chmod 711 .", "folder acl": f"setfacl -m u:{USER}:- .",
}
GRANTED = {"open", "own", "group", "acl grants", "unlisted folder"}


def succeeds(command, folder):
    """As the other user, who starts inside the folder and so need not pass through those above it."""
    return subprocess.run(command, cwd=folder, capture_output=True, check=False, **NOBODY).returncode == 0


def readable(root, paths):
    script = 'for path; do if cat "$path" >/dev/null 2>&1; then echo "$path"; fi; done'
    return set(subprocess.check_output(["sh", "-c", script, "-", *paths], cwd=root, text=True, **NOBODY).splitlines())


@pytest.fixture(autouse=True)
def usual_umask():
    earlier = os.umask(0o022)
    yield
    os.umask(earlier)


@needs_root
def test_by_default_only_the_user_who_mounted_gets_in(plainfs):
    plainfs.write({"a.gz": gz(b"a")})
    assert readable(plainfs.source, ["a.gz"]) and not readable(plainfs.mount().point, ["a"])


@needs_root
def test_allow_root_keeps_other_users_from_what_the_kernel_has_cached(plainfs):
    plainfs.write({"a.gz": gz(b"a\n")})
    shell("chmod 705 . a.gz", plainfs.source)  # without group rights, the kernel asks the daemon for no ACL
    mount = plainfs.mount("allow_root")
    assert (mount / "a").read_bytes() == b"a\n" and (mount / "a").stat() and mount.point.stat()
    assert not succeeds(["sh", "-c", "read line <a"], mount.point)


@needs_root
def test_under_allow_other_a_user_reads_exactly_what_they_can_in_the_source(plainfs):
    for folder, script in RIGHTS.items():
        write_tree(plainfs.source / folder, {name: packed for name, (_, packed) in KINDS.items()})
        shell(script, plainfs.source / folder)
    plainfs.write({f"to {folder}.gz": Link(f"{folder}/g.gz") for folder in RIGHTS})
    paths = {f"{folder}/{name}": f"{folder}/{path}" for folder in RIGHTS for name, (path, _) in KINDS.items()}
    paths |= {f"to {folder}.gz": f"to {folder}" for folder in RIGHTS}
    mount, allowed = plainfs.mount("allow_other"), readable(plainfs.source, paths)
    assert len(allowed) == len(GRANTED) * (len(KINDS) + 1)
    for _ in ("before root has looked", "after"):
        assert readable(mount.point, paths.values()) == {paths[name] for name in allowed}
        for folder in RIGHTS:
            assert succeeds(["ls", f"{folder}/t/"], mount.point) == (folder in GRANTED)
            for xattr, path in [("error", "bad"), ("source", "g")]:
                assert succeeds(["getfattr", "-n", f"user.plainfs.{xattr}", f"{folder}/{path}"],
                                mount.point) == (folder in GRANTED)
        assert mount.snapshot()
    assert succeeds(["getfattr", "-n", "user.plainfs.source", "."], mount.point)
    assert not succeeds(["getfattr", "-n", "user.plainfs.status", "."], mount.point)


@needs_root
def test_a_members_own_mode_neither_grants_nor_denies(plainfs):
    shell("""mkdir d; echo x >d/m; tar -czf source/open.tgz --mode=0 d; tar -czf source/closed.tgz --mode=777 d
             chmod 600 source/closed.tgz""", plainfs.home)
    assert readable(plainfs.mount("allow_other").point, ["open/d/m", "closed/d/m"]) == {"open/d/m"}


@needs_root
@pytest.mark.parametrize("options", ["merge", "flat"])
def test_rearranged_views_keep_the_sources_rights(plainfs, options):
    for folder, script in RIGHTS.items():
        write_tree(plainfs.source / folder, {"b.log.gz": gz(b"guarded"), "b.tgz": tgz({"dt=1/m": b"guarded"})})
        shell(script, plainfs.source / folder)
        write_tree(plainfs.source / folder, {"a.log": b"a", "a.tgz": tgz({"dt=1/m": b"m"})})
    mount = plainfs.mount(f"allow_other,{options}")
    guarded = [path for path, data in mount.snapshot().items() if b"guarded" in data]
    assert len(guarded) == 2 * len(RIGHTS)
    assert readable(mount.point, guarded) == {path for path in guarded if path.split("/")[0] in GRANTED}


@needs_root
@pytest.mark.parametrize("script", ["chmod 600 *", f"setfacl -m u:{USER}:- *", "chmod 700 ."])
def test_rights_that_are_taken_away_go(plainfs, script):
    write_tree(plainfs.source / "d", {name: packed for name, (_, packed) in KINDS.items()})
    mount, paths = plainfs.mount("allow_other"), {f"d/{path}" for path, _ in KINDS.values()}
    assert readable(mount.point, paths) == paths
    shell(script, plainfs.source / "d")
    wait_until(lambda: not readable(mount.point, paths), "nothing is readable", 10)


@needs_root
def test_under_allow_other_the_daemon_follows_no_link_for_a_user(plainfs):
    write_tree(plainfs.home, {"closed/blob": gz(b"secret"), "closed/t.tgz": tgz({"secret": b"secret"})})
    plainfs.write({"a.gz": Link("../closed/blob"), "t.tgz": tgz({"m": b"m"})})
    assert plainfs.mount("allow_other").snapshot() == {"a.gz": Link(f"{plainfs.home}/closed/blob"), "t/m": b"m"}
    single = plainfs.mount("allow_other", source=plainfs.source / "t.tgz")
    shell("ln -sf ../closed/t.tgz t.tgz", plainfs.source)
    assert not readable(single.point, ["secret"])


def test_a_folder_swapped_for_a_link_never_leads_the_daemon_outside(plainfs):
    write_tree(plainfs.home / "outside", {"e/a.gz": gz(b"secret"), "e/plain": b"secret", "e/more": b"secret"})
    plainfs.write({"d/e/a.gz": gz(b"inside"), "d/e/plain": b"inside"})
    mount = plainfs.mount()
    inside = os.open(mount / "d/e", os.O_PATH)
    shell("mv d away; ln -s ../outside d", plainfs.source)
    result = subprocess.run("ls; cat a plain more", shell=True, cwd=f"/proc/{os.getpid()}/fd/{inside}",
                            capture_output=True, check=False)
    os.close(inside)
    assert result.returncode != 0 and not re.search(b"secret|more", result.stdout)


def test_control_characters_in_names_reach_no_log_or_terminal(plainfs):
    name = "a\x1b[2J\r\n\x07\x9b\u202e%s%n" + os.fsdecode(b"\x9b")
    plainfs.write({f"{name}.gz": b"", "t.tgz": tgz({f"{name}.gz": b""})})
    mount = plainfs.mount()
    assert len(mount.snapshot()) == 2
    runs = [plainfs.run(*call) for call in (["status", mount.point], ["check", plainfs.source],
                                            ["index", plainfs.source], [name, "m"], ["-o", f"uid={name}", "a", "b"])]
    for text in [mount.log_path.read_bytes()] + [run.stdout + run.stderr for run in runs]:
        assert b"[2J" in text and all(line.isprintable() for line in text.decode().split("\n"))
    assert len(mount.log().splitlines()) == 2


def test_the_daemon_cannot_run_programs_open_sockets_or_write_outside_its_cache(plainfs):
    plainfs.write({"a.gz": gz(b"a")})
    plainfs.play_faults()
    mount = plainfs.mount()
    with plainfs.fault("escape 0", "a.gz"):
        (mount / "a").exists()
    outcomes = dict(re.findall(r"escape by (\w+): (\w+)", mount.log()))
    landlock = ctypes.CDLL(None).syscall(444, None, 0, 1)  # its version, or -1
    guarded = "socket exec chmod touch fchmodat2 setxattrat removexattrat file_setattr chattr"
    guarded += " write create rename unlink" * (landlock > 0) + " truncate" * (landlock > 2)
    assert {way: outcomes.get(way) for way in guarded.split()} == dict.fromkeys(guarded.split(), "refused")


def test_the_program_is_hardened():
    facts = subprocess.check_output(["readelf", "-Wdl", "--dyn-syms", PROGRAM], text=True)
    assert all(mark in facts for mark in ("BIND_NOW", "GNU_RELRO", "PIE", "__stack_chk_fail"))
    assert re.search(r"GNU_STACK.* RW ", facts)
