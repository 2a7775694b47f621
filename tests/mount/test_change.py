"""Sources that change under a mount."""
import errno
import mmap
import os
import subprocess
import time

import pytest

from harness import LONG, Bad, errno_of, shell, snapshot, uncached, wait_until
from inputs import Link, gz, rows, tar, tgz, zipped

OLD, NEW = rows(2 << 20, 1), rows(2 << 20, 2)
# An archive with many members is watched, and one with few is looked up again.
FILLER = {f"filler/{n}": b"" for n in range(40)}


def shows(read, expected):
    """The long trials hold it to the promised second. A busy machine gets more time in the quick ones."""
    deadline = time.monotonic() + (1 if LONG else 10)
    while time.monotonic() < deadline:
        try:
            if read() == expected:
                return
        except (OSError, AssertionError):
            pass
        time.sleep(0.05)
    assert read() == expected


def rewrite(path, data):
    """Leaves the inode, the size and the mtime as they were."""
    before = path.stat()
    assert len(data) == before.st_size
    with open(path, "r+b") as file:
        file.write(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def replace(path, data):
    path.with_name("new").write_bytes(data)
    path.with_name("new").replace(path)


def versions(text):
    """Sources whose size does not depend on the text, and the path at which each shows it."""
    return {"plain": ("plain", text), "g.gz": ("g", gz(text, 0)), "t.tar": ("t/m", tar({"m": text})),
            "u.tgz": ("u/m", gz(tar(FILLER | {"m": text}), 0)), "z.zip": ("z/m", zipped({"m": text}, 0)),
            "n.tar": ("n/in/m", tar({"in.tgz": gz(tar({"m": text}), 0)}))}


def mount_old_versions(plainfs, options=""):
    plainfs.write({name: packed for name, (_, packed) in versions(OLD).items()})
    return plainfs.mount(options), [path for path, _ in versions(OLD).values()]


def test_additions_removals_growth_and_clashes_show(plainfs):
    plainfs.write({"gone.gz": gz(b"1"), "grows.gz": gz(b"1"), "x.gz": gz(b"x"), "d/old.tgz": tgz(FILLER),
                   "kind.gz": gz(b"file"), "link": Link("x.gz"), "far/link": Link("../x.gz")})
    mount = plainfs.mount()
    assert mount.snapshot()["link"] == Link("x") and not (mount / "added").exists()
    shell("""rm -r gone.gz d kind.gz; mkdir d kind.gz; printf 2 | gzip | tee added.gz d/new.gz kind.gz/f >>grows.gz
             printf plain >x""", plainfs.source)
    shows(mount.snapshot, {"grows": b"12", "added": b"2", "d/new": b"2", "kind.gz/f": (plainfs.source / "added.gz")
          .read_bytes(), "x": b"plain", "x~gz": b"x", "link": Link("x~gz"), "far/link": Link("../x~gz")})


@pytest.mark.threads
@pytest.mark.parametrize("change", [rewrite, replace])
def test_new_bytes_show_now_and_after_a_remount(plainfs, change):
    mount, paths = mount_old_versions(plainfs)
    assert all((mount / path).read_bytes() == OLD for path in paths)
    for name, (_, packed) in versions(NEW).items():
        change(plainfs.source / name, packed)
    shows(lambda: [path for path in paths if (mount / path).read_bytes() != NEW], [])
    mount.unmount()
    for name, (_, packed) in versions(OLD).items():
        change(plainfs.source / name, packed)
    mount = plainfs.mount()
    assert all((mount / path).read_bytes() == OLD for path in paths)


@pytest.mark.threads
@pytest.mark.parametrize("change", [rewrite, replace, lambda path, _: os.truncate(path, 99_999)],
                         ids=["rewrite", "replace", "truncate"])
def test_an_open_file_gives_the_old_bytes_or_an_error(plainfs, change):
    mount, paths = mount_old_versions(plainfs, "memory=128K,spill=0")
    files = [os.open(mount / path, os.O_RDONLY) for path in paths if path != "plain"]
    assert all(os.pread(file, 99, 0) == OLD[:99] for file in files)
    for name, (_, packed) in versions(NEW).items():
        change(plainfs.source / name, packed)
    for file in files:
        for offset in range(0, len(OLD), 300_000):
            try:
                assert os.pread(file, 5000, offset) == OLD[offset:offset + 5000]
            except OSError as error:
                assert error.errno in (errno.ESTALE, errno.EIO)
        os.close(file)


@pytest.mark.parametrize("script", ["chmod 600 *", "cp -al . ../links; rm -r ../links",
                                    "for f in *; do mv $f 1$f; done"])
def test_an_open_file_outlasts_a_new_ctime(plainfs, script):
    plainfs.write({"deflated.zip": zipped({"m": OLD})})
    mount, paths = mount_old_versions(plainfs, "memory=128K,spill=0")
    files = [os.open(mount / path, os.O_RDONLY) for path in [*paths, "deflated/m"]]
    shell(script, plainfs.source)
    assert [uncached(f"/proc/self/fd/{file}") == OLD for file in files] == [True] * len(files)
    for file in files:
        os.close(file)


def test_an_open_member_fails_once_a_rewrite_has_moved_it_though_both_ends_of_the_tar_stay(plainfs):
    members = [("first", OLD[:5000]), ("a", OLD), ("b", OLD[::-1])]
    plainfs.write({"t.tar": tar(members + [("last", OLD[:5000])])})
    with open(plainfs.mount() / "t/a", "rb") as file:
        rewrite(plainfs.source / "t.tar", tar([members[0], members[2], members[1], ("last", OLD[:5000])]))
        assert errno_of(file.read) in (errno.ESTALE, errno.EIO)


@pytest.mark.threads
@pytest.mark.parametrize("filler", [{}, FILLER], ids=["small", "watched"])
def test_a_shell_standing_inside_an_archive_sees_the_new_version(plainfs, filler):
    plainfs.write({"t.tgz": tgz(filler | {"d/m": b"old", "d/gone": b"", "d/in.tgz": tgz({"f": b"old"})})})
    mount = plainfs.mount()
    inside = os.open(mount / "t/d", os.O_RDONLY)
    assert snapshot(f"/proc/self/fd/{inside}") == {"m": b"old", "gone": b"", "in/f": b"old"}
    replace(plainfs.source / "t.tgz", tgz(filler | {"d/m": b"newer", "d/come": b"", "d/in.tgz": tgz({"f": b"newer"})}))
    shows(lambda: snapshot(f"/proc/self/fd/{inside}"), {"m": b"newer", "come": b"", "in/f": b"newer"})
    os.close(inside)


def test_a_plain_file_that_changes_twice_with_one_timestamp(plainfs):
    """A second write to a mapped page leaves the times alone, as any write does within a tick of the clock."""
    mount = plainfs.mount()

    def read_between_writes():
        name = str(time.monotonic_ns())
        plainfs.write({name: b"0"})
        with open(plainfs.source / name, "r+b") as file, mmap.mmap(file.fileno(), 1) as mapped:
            mapped[:] = b"1"
            seen = (mount / name).read_bytes() if (mount / name).exists() else None
            in_time = time.time() - os.fstat(file.fileno()).st_ctime < 0.01
            mapped[:] = b"2"
        return in_time and seen == b"1" and mount / name

    shows(wait_until(read_between_writes, "a read falls within the tick").read_bytes, b"2")


def test_a_single_source_may_be_replaced(plainfs):
    plainfs.write({"t.tgz": tgz(FILLER | {"m": b"old"})})
    mount = plainfs.mount(source=plainfs.source / "t.tgz")
    assert mount.snapshot() == FILLER | {"m": b"old"}
    replace(plainfs.source / "t.tgz", tgz({"m": b"newer"}))
    shows(mount.snapshot, {"m": b"newer"})


def test_a_file_caught_half_written_recovers(plainfs):
    packed = {"a.gz": gz(OLD, 1), "t.tgz": tgz({"m": OLD[:99_999]})}
    plainfs.write({name: data[:len(data) // 2] for name, data in packed.items()})
    mount = plainfs.mount()
    assert mount.snapshot() == {"a": Bad("truncated"), "t": Bad("truncated")}
    for name, data in packed.items():
        with open(plainfs.source / name, "ab") as file:
            file.write(data[len(data) // 2:])
    shows(mount.snapshot, {"a": OLD, "t/m": OLD[:99_999]})


def test_a_source_rewritten_during_its_scan_leaves_no_verdict(plainfs):
    plainfs.write({"a.gz": gz(OLD, 0)})
    plainfs.play_faults()
    mount = plainfs.mount()
    with plainfs.fault(f"stall {1 << 20}", "a.gz"):
        caller = subprocess.Popen(["stat", "-c%s", mount / "a"], stdout=subprocess.PIPE)
        wait_until(lambda: "stalled" in mount.log(), "the scan is half done")
        rewrite(plainfs.source / "a.gz", gz(NEW, 0))
    assert int(caller.communicate()[0]) == len(NEW)
    assert mount.snapshot() == {"a": NEW} and "checksum" not in mount.log()


def test_a_listing_under_change_has_each_lasting_name_once(plainfs):
    lasting = [f"{n:04}" for n in range(0, 3000, 2)]
    plainfs.write({f"{name}.gz": b"" for name in lasting})
    seen = []
    for count, entry in enumerate(os.scandir(plainfs.mount().point)):
        seen.append(entry.name)
        if count % 50 == 0:
            plainfs.write({f"{count + 1:04}.gz": b"", f"{2999 - count:04}": b""})
    assert [name for name in seen if int(name) % 2 == 0] == lasting


def test_tail_follows_a_growing_log_through_a_rename(plainfs):
    plainfs.write({"app.log": b"0\n"})
    mount = plainfs.mount()
    with open(plainfs.source / "app.log", "ab", buffering=0) as log:
        tail = subprocess.Popen(["timeout", "30", "tail", "-f", "-s.05", mount / "app.log"], stdout=subprocess.PIPE)
        assert tail.stdout.readline() == b"0\n"
        for line in (b"1\n", b"2\n"):
            log.write(line)
            assert tail.stdout.readline() == line
            shell("[ ! -e app.log ] || mv app.log app.log.1", plainfs.source)
        tail.terminate()
        tail.wait()


@pytest.mark.threads
def test_readers_under_logrotate_see_only_whole_logs(plainfs):
    (plainfs.home / "rotate").write_text(f"{plainfs.source}/app.log {{\n rotate 4\n compress\n delaycompress\n}}\n")
    rounds, lines = 300 if LONG else 12, 20_000
    script = f"""for round in $(seq {rounds}); do seq -f "$round %g" {lines} >next; mv next source/app.log
                     PATH=$PATH:/usr/sbin logrotate -f -s state rotate; sleep .1; done"""
    mount, rotation = plainfs.mount("memory=256K"), subprocess.Popen(["bash", "-ec", script], cwd=plainfs.home)

    def log_of(number):
        return b"".join(b"%d %d\n" % (number, line + 1) for line in range(lines))

    while rotation.poll() is None:
        counted = subprocess.run(["grep", "-rch", "", mount.point], capture_output=True, check=False)
        assert counted.stderr or set(map(int, counted.stdout.split())) <= {0, lines}
        for name in os.listdir(mount.point):
            try:
                data = uncached(mount / name)
            except OSError as error:
                assert error.errno in (errno.ENOENT, errno.ESTALE, errno.EIO, errno.ETXTBSY)
            else:
                assert data == b"" or data == log_of(int(data.split()[0]))
    assert rotation.returncode == 0
    final = {f"app.log.{age + 1}": log_of(rounds - age) for age in range(4)}
    shows(mount.snapshot, final)


@pytest.mark.parametrize("options", ["", "flat", "merge"])
def test_a_listing_gives_each_untouched_file_once_while_others_come_and_go(plainfs, options):
    stable = [f"m{number:04}.bin" for number in range(1500)]
    plainfs.write(dict.fromkeys(stable + [f"a{number}.bin" for number in range(50)], b"x"))
    mount = plainfs.mount(options)
    with os.scandir(mount.point) as entries:
        seen = [next(entries).name for _ in range(500)]
        for number in range(50):
            (plainfs.source / f"a{number}.bin").unlink()
        for number in range(20):
            plainfs.write({f"b{writer}{number:02}.bin": b"x" for writer in "12"})
            wait_until(lambda: f"b2{number:02}.bin" in os.listdir(mount.point) or number % 10, "a new file shows")
            os.path.exists(mount / f"b1{number:02}.bin")
        seen += [entry.name for entry in entries]
    assert sorted(name for name in seen if name[0] == "m") == stable
