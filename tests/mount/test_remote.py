"""Sources on rclone, sshfs and bindfs, which give less than a local disk does."""
import os
import signal
import subprocess
import time
from contextlib import ExitStack

import pytest

import remotes
from commands import content, report, small_disk
from harness import NOBODY, PATIENCE, needs_root, shell, uncached, wait_until
from inputs import gz, rows, tar, tgz, write_tree
from s3_server import S3Server
from test_change import FILLER, replace, shows

LONG_AGO = 1_000_000_000
# On a busy machine, the kernel's reads reach rclone further out of order than it waits for by default.
PATIENT = "--vfs-read-wait=500ms"


class Remote:
    """A folder, which some program shows as the source or below it."""

    def __init__(self, plainfs, stack):
        self.plainfs, self.stack, self.folder = plainfs, stack, plainfs.home / "back"
        self.folder.mkdir()
        self.s3 = stack.enter_context(S3Server(self.folder))
        self.clock = LONG_AGO

    def write(self, entries):
        """Replaces files as an upload does. Their times are old, as a scan waits for new ones to settle."""
        self.clock += 10
        write_tree(self.plainfs.home / "upload", entries)
        for name in entries:
            os.utime(self.plainfs.home / "upload" / name, (self.clock, self.clock))
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.plainfs.home / "upload" / name).replace(self.folder / name)

    def serve(self, program, below=""):
        point = self.plainfs.source / below
        if program == "rclone":
            flags = ["--dir-cache-time=50ms", "--attr-timeout=0", PATIENT]
            return self.stack.enter_context(remotes.rclone(self.s3, point, *flags))
        return self.stack.enter_context(getattr(remotes, program)(self.folder, point))


@pytest.fixture
def remote(plainfs):
    with ExitStack() as stack:
        yield Remote(plainfs, stack)
        plainfs.close()


def open_sources(mount, source):
    """The files below the source that the daemon has open."""
    return [target for target in mount.open_paths() if target.startswith(f"{source}/")]


@pytest.mark.parametrize("program", ["rclone", "sshfs", "bindfs"])
def test_files_that_come_go_and_are_replaced_show(plainfs, remote, program):
    remote.write({"d/part-0.json.gz": gz(b"{}\n"), "gone.gz": gz(b"gone"), "a.gz": gz(b"old"), "app.log": b"old\n",
                  "same-size": b"old", "t.tgz": tgz(FILLER | {"m": b"old"})})
    remote.serve(program)
    mount, merged = plainfs.mount(), plainfs.mount("merge")
    assert mount.snapshot()["app.log"] == b"old\n" and (merged / "d/merged.json").read_bytes() == b"{}\n"
    inside = os.open(mount / "t", os.O_RDONLY)
    remote.write({"d/part-1.json.gz": gz(b'{"n":1}\n'), "a.gz": gz(b"new"), "app.log": b"much newer\n",
                  "same-size": b"new", "t.tgz": tgz({"m": b"new"})})
    (remote.folder / "gone.gz").unlink()
    shows(lambda: os.listdir(f"/proc/self/fd/{inside}"), ["m"])
    os.close(inside)
    shows(mount.snapshot, {"d/part-0.json": b"{}\n", "d/part-1.json": b'{"n":1}\n', "a": b"new",
                           "app.log": b"much newer\n", "same-size": b"new", "t/m": b"new"})
    shows((merged / "d/merged.json").read_bytes, b'{}\n{"n":1}\n')


@pytest.mark.parametrize("through_bindfs", [True, False])
def test_a_rotated_log_gets_another_inode_number_and_the_old_one_stays_readable(plainfs, remote, through_bindfs):
    remote.write({"app.log": b"first\n"})
    remote.serve("bindfs")
    mount, folder = plainfs.mount(), plainfs.source if through_bindfs else remote.folder
    with open(mount / "app.log", "rb", buffering=0) as old:
        assert old.read() == b"first\n"
        (folder / "app.log").rename(folder / "app.log.1")
        replace(folder / "app.log", b"the second\n")
        shows((mount / "app.log").read_bytes, b"the second\n")
        assert uncached(f"/proc/self/fd/{old.fileno()}") == b"first\n" and os.fstat(old.fileno()).st_size == 6
        assert os.fstat(old.fileno()).st_ino != (mount / "app.log").stat().st_ino


@needs_root
def test_files_that_share_an_inode_number_stay_apart(plainfs, remote):
    for name in "ab":
        remote.stack.enter_context(small_disk(remote.folder / name, "1m"))
        write_tree(remote.folder / name, {"f": name.encode(), "g.gz": gz(name.encode())})
    remote.serve("bindfs")
    assert (plainfs.source / "a/f").samefile(plainfs.source / "b/f")
    mount = plainfs.mount()
    assert mount.snapshot() == {"a/f": b"a", "a/g": b"a", "b/f": b"b", "b/g": b"b"}
    assert not (mount / "a/f").samefile(mount / "b/f")


def test_an_open_file_outlasts_new_inode_and_device_numbers(plainfs, remote):
    text = rows(1 << 20, 1)
    remote.write({"plain": text, "g.gz": gz(text), "t.tar": tar({"m": text})})
    paths, below = ["plain", "g", "t/m"], plainfs.source / "r"
    with remotes.sshfs(remote.folder, below):
        mount = plainfs.mount("memory=128K,spill=0")
        files = [remote.stack.enter_context(open(mount / "r" / path, "rb", buffering=0)) for path in paths]
        before, shown = (below / "plain").stat(), [os.fstat(file.fileno()).st_ino for file in files]
        wait_until(lambda: not open_sources(mount, below), "idle descriptors are closed")
    remote.write({"first": b"takes a number"})
    remote.serve("sshfs", "r")
    assert (below / "first").stat().st_ino == before.st_ino or (below / "plain").stat().st_ino != before.st_ino
    assert [uncached(f"/proc/self/fd/{file.fileno()}") for file in files] == [text] * 3
    assert [(mount / "r" / path).stat().st_ino for path in paths] == shown


def test_a_table_on_rclone_is_compacted_into_a_local_folder(plainfs, remote):
    remote.write({f"part-{number}.json.gz": gz(b'{"row": %d}\n' % number) for number in range(4)})
    remote.serve("rclone")
    report(plainfs, "compact", plainfs.source, "--output", plainfs.home / "out")
    assert [content(path) for path in (plainfs.home / "out").iterdir()] == [
        b"".join(b'{"row": %d}\n' % number for number in range(4))]


@needs_root
def test_other_users_can_read_through_rclone(plainfs, remote):
    remote.write({"a.gz": gz(b"row"), "plain": b"text"})
    remote.serve("rclone")
    mount = plainfs.mount("allow_other")
    assert shell("cat a plain", mount.point, **NOBODY) == b"rowtext"


def test_small_sources_are_fetched_once_and_then_the_mount_is_quiet(plainfs, remote):
    parts = {f"part-{number}": rows(60_000 << number % 5, number) for number in range(10)}
    remote.write({f"{name}.gz": gz(text, 1) for name, text in parts.items()} | {"t.tgz": tgz(FILLER)})
    remote.serve("rclone")
    mount = plainfs.mount()
    assert mount.snapshot() == parts | {f"t/{name}": b"" for name in FILLER}
    assert remote.s3.take_counts()["GET"] == len(parts) + 1 and mount.count("source_bytes_bridged") > 0
    with open(mount / "t/filler/0", "rb"):
        remote.s3.take_counts()
        time.sleep(0.6)
        assert not remote.s3.take_counts()


def test_a_large_source_is_fetched_in_order_though_many_threads_decode_it(plainfs, remote):
    text = rows(2 << 20)
    remote.write({"a.gz": gz(text, 1) * 60})
    remote.serve("rclone")
    mount = plainfs.mount("threads=4")
    assert (mount / "a").stat().st_size == len(text) * 60 and mount.count("source_bytes_bridged") > 0
    assert remote.s3.take_counts()["GET"] <= 40


def test_the_scan_of_a_plain_tar_skips_large_members(plainfs, remote):
    remote.write({"t.tar": tar({str(number): bytes(8 << 20) for number in range(4)})})
    remote.serve("rclone")
    assert len(os.listdir(plainfs.mount() / "t")) == 4
    assert remote.s3.take_counts()["bytes"] < 8 << 20


@pytest.mark.parametrize("indexed", [False, True])
def test_requests_in_flight_are_not_limited_by_the_cores(plainfs, remote, indexed):
    remote.write({f"part-{number:02}.gz": gz(rows(2000, number)) for number in range(48)})
    remote.stack.enter_context(remotes.rclone(remote.s3, plainfs.source))
    if indexed:
        report(plainfs, "index", plainfs.source)
    mount = plainfs.mount("threads=1")
    remote.s3.latency, remote.s3.most_in_flight = 0.06, 0
    assert shell(f"grep -rl ok {mount.point.name} | wc -l", plainfs.home) == b"48\n"
    assert remote.s3.most_in_flight >= 8


def test_a_listing_of_indexed_sources_fetches_nothing_after_a_remount(plainfs, remote):
    remote.write({f"{number}.gz": gz(rows(200_000, number)) for number in range(5)})
    fetched = []
    for point in (plainfs.source, plainfs.source):
        # The device number that the bucket had goes to something else.
        remote.stack.enter_context(remotes.bindfs(remote.folder, plainfs.home / f"other{len(fetched)}"))
        with remotes.rclone(remote.s3, point, PATIENT):
            mount = plainfs.mount()
            assert {entry.stat().st_size for entry in os.scandir(mount.point)} == {len(rows(200_000))}
            mount.unmount()
        fetched.append(remote.s3.take_counts()["GET"])
    assert fetched == [5, 0]


def test_a_hung_file_system_stops_only_its_own_callers(plainfs, remote):
    remote.write({"r.gz": gz(b"remote"), "t.tgz": tgz(FILLER)})
    local = {f"local/{number}": b"local" for number in range(300)}
    plainfs.write({f"{name}.gz": gz(text) for name, text in local.items()} | {"t.tgz": tgz(FILLER | {"m": b"old"})})
    server = remote.serve("bindfs", "remote")
    mount = plainfs.mount()
    assert (mount / "remote/r").read_bytes() == b"remote" and (mount / "remote/t/filler/0").exists()
    assert (mount / "t/m").read_bytes() == b"old"
    server.send_signal(signal.SIGSTOP)
    try:
        # So many files push the remote one out of the pool of descriptors.
        script = "cat local/* | wc -c; ls -f | sort | xargs"
        done = subprocess.run(["bash", "-c", script], cwd=mount.point, stdout=subprocess.PIPE, timeout=PATIENCE)
        assert done.stdout == b"1500\n. .. local remote t\n"
        replace(plainfs.source / "t.tgz", tgz(FILLER | {"m": b"new"}))
        shows((mount / "t/m").read_bytes, b"new")
    finally:
        server.send_signal(signal.SIGCONT)


def test_a_poll_that_hangs_holds_up_no_other(plainfs, remote):
    """The file system comes to lie over an archive that is being watched."""
    plainfs.write({name: tgz(FILLER | {"m": b"old"}) for name in ("covered/t.tgz", "t.tgz")})
    mount = plainfs.mount()
    assert (mount / "covered/t/m").read_bytes() == b"old"
    inside = os.open(mount / "t", os.O_RDONLY)
    remote.stack.callback(os.close, inside)
    assert "m" in os.listdir(f"/proc/self/fd/{inside}")
    server = remote.serve("sshfs", "covered")
    server.send_signal(signal.SIGSTOP)
    try:
        replace(plainfs.source / "t.tgz", tgz({"new": b""}))
        shows(lambda: os.listdir(f"/proc/self/fd/{inside}"), ["new"])
    finally:
        server.send_signal(signal.SIGCONT)
