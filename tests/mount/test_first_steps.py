"""Mounting with no mount point, finding and ending mounts, and the advice that a slip gets."""
import os
import shlex
import signal
import subprocess

import pytest

from commands import report
from harness import is_mounted, snapshot, wait_until
from inputs import gz, tgz, write_tree, zipped

ARCHIVE = tgz({"d/m": b"m"})


@pytest.fixture
def call(plainfs):
    """Runs a command line in a folder with some archives. Whatever is mounted there is unmounted afterwards."""
    write_tree(plainfs.home, {"a.tar.gz": ARCHIVE, "it's.tgz": ARCHIVE, "source/x.gz": gz(b"x"), "empty": "folder",
                              "b.tgz.001": ARCHIVE[:70], "b.tgz.002": ARCHIVE[70:],
                              "export-01.zip": zipped({"1": b"1"}), "export-02.zip": zipped({"2": b"2"})})
    yield lambda line: plainfs.run(*shlex.split(line), cwd=plainfs.home, text=True)
    for mount in report(plainfs, "status")["mounts"]:
        if mount["mount_point"].startswith(f"{plainfs.home}/"):
            subprocess.run(["fusermount3", "-uz", mount["mount_point"]], check=True)


@pytest.mark.parametrize("line, folder, shown", [
    ("a.tar.gz", "a", {"d/m": b"m"}),
    ("\"it's.tgz\"", "it's", {"d/m": b"m"}),
    ("b.tgz.001 b.tgz.002", "b", {"d/m": b"m"}),
    ("source", "source~plain", {"x": b"x"}),
    ("-o union export-01.zip export-02.zip", "export", {"1": b"1", "2": b"2"}),
    ("a.tar.gz export-01.zip", "plain", {"a/d/m": b"m", "export-01/1": b"1"}),
])
def test_a_mount_point_is_made_named_and_removed(plainfs, call, line, folder, shown):
    said = call(line).stdout
    assert said.startswith(f"Mounted on {folder}. ") and snapshot(plainfs.home / folder) == shown
    again = call(line)
    assert again.returncode == 2 and f"already mounted on {folder};" in again.stderr
    assert call(said.split(": plainfs ")[1]).returncode == 0
    assert not (plainfs.home / folder).exists()


def test_the_folder_goes_with_any_unmount_but_one_that_was_named_stays(plainfs, call):
    assert call("a.tar.gz").returncode == call("a.tar.gz mnt").returncode == 0
    assert all("name one of those" in call(f"{command} a.tar.gz").stderr for command in ("status", "unmount"))
    subprocess.run(["fusermount3", "-u", plainfs.home / "a"], check=True)
    wait_until(lambda: not (plainfs.home / "a").exists(), "the folder has gone")
    assert call("unmount a.tar.gz").returncode == 0 and os.listdir(plainfs.home / "mnt") == []


def test_status_lists_mounts_and_takes_any_path_in_one(plainfs, call):
    assert call("a.tar.gz 'm n'").returncode == 0
    (plainfs.home / "link").symlink_to("m n/d")
    entry = {"alive": True, "source": f"{plainfs.home}/a.tar.gz", "mount_point": f"{plainfs.home}/m n"}
    assert entry in report(plainfs, "status")["mounts"]
    assert f"{entry['source']} on {entry['mount_point']}\n" in call("status").stdout
    statuses = [report(plainfs, "status", path, cwd=plainfs.home) for path in ("m n/d/m", "link", "a.tar.gz")]
    assert [status["source"] for status in statuses] == [entry["source"]] * 3

    os.kill(statuses[0]["pid"], signal.SIGKILL)
    wait_until(lambda: entry | {"alive": False} in report(plainfs, "status")["mounts"], "it is listed as dead")
    assert call(call("a.tar.gz 'm n'").stderr.split("run: plainfs ")[1]).returncode == 0
    assert not is_mounted(f"{plainfs.home}/m\\040n")


def test_a_mount_in_use_can_be_detached(plainfs, call):
    call("a.tar.gz mnt")
    with open(plainfs.home / "mnt/d/m", "rb") as file:
        refusal = call("unmount mnt/d")
        assert refusal.returncode == 2 and is_mounted(plainfs.home / "mnt")
        assert call(refusal.stderr.split("run: plainfs ")[1]).returncode == 0
        assert not is_mounted(plainfs.home / "mnt") and file.read() == b"m"


@pytest.mark.parametrize("line, advice", [
    ("mnt a.tar.gz", "did you mean: plainfs a.tar.gz mnt"),
    ("empty source", "did you mean: plainfs source empty"),
    ("a.tar.gz export-01.zip source", "add a MOUNTPOINT"),
    ("stauts", "did you mean plainfs status?"),
    ("chek --json source", "did you mean plainfs check?"),
    ("umount mnt", "did you mean plainfs unmount?"),
    ("mount source mnt", "write plainfs SOURCE MOUNTPOINT"),
    ("-o flat run source -- ls", "the command comes first"),
    ("-o falt source mnt", "did you mean -o flat?"),
    ("check -o memroy=1G source", "did you mean -o memory=1G?"),
    ("--flat source mnt", "write -o flat"),
    ("run --on-error=eio source -- ls", "write -o on_error=eio"),
    ("check --quarantin bad source", "did you mean --quarantine?"),
    ("run source grep -r x", "SOURCE... -- COMMAND"),
    ("s3://bucket/logs mnt", "rclone"),
    ("run https://example.invalid/a.zip -- ls", "download it"),
    ("source source/x.gz mnt", "name only one of them"),
    ("-o union,allow_other source mnt", "cannot go with"),
    ("unmount source", "plainfs status lists yours"),
    ("compact -o out source", "use --output out"),
    ("compact source -o output=out", "write --output DIR"),
    ("check -o dry_run source", "write --dry-run"),
    ("-o lazy,password_file=~/x source mnt", "has not expanded the ~"),
    ("index -o index=~/x source", "has not expanded the ~"),
    ("compact --output=~/x source", "has not expanded the ~"),
    ("check --quarantine=~/x source", "has not expanded the ~"),
    ("-o merge,header=true source mnt", "yes if each part begins with a header"),
    ("-o lazy=no source mnt", "or leave it out"),
])
def test_a_slip_gets_one_line_that_says_what_to_do(plainfs, call, line, advice):
    before = os.listdir(plainfs.home)
    done = call(line)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1) and advice in done.stderr
    assert os.listdir(plainfs.home) == before


@pytest.mark.parametrize("options", ["nonempty", "rw"])
def test_arguments_that_only_look_swapped_can_be_insisted_on(plainfs, call, options):
    assert call(f"-o {options} empty source").returncode == 0 and os.listdir(plainfs.source) == []


@pytest.mark.parametrize("line", ["{} source mnt", "check {} source", "run {} source -- ls"])
@pytest.mark.parametrize("slip", ["-o password=hunter2", "-o lazy,PASS=hunter2", "-o pasword=hunter2", "-o pw=hunter2",
                                  "-o password:hunter2", "-o password hunter2", "-o password_file=hunter2",
                                  "--password=hunter2", "--password hunter2", "-phunter2"])
def test_a_password_on_the_command_line_is_not_repeated(call, line, slip):
    done = call(line.format(slip))
    assert done.returncode == 2 and "hunter2" not in done.stdout + done.stderr
    assert "password_file" in done.stderr and "first line" in done.stderr


@pytest.mark.parametrize("option, meaning", [("index=no", 'the folder "no"'), ("also=true", 'the suffix "true"')])
def test_a_name_that_looks_like_a_switch_is_taken_with_a_warning(call, option, meaning):
    done = call(f"index -o {option} source")
    assert done.returncode == 0 and f"switches nothing on or off, but names {meaning}" in done.stderr


@pytest.mark.parametrize("name", ["none", "/dev/other"])
@pytest.mark.parametrize("point", ["a", ""])
def test_a_mount_is_known_by_its_source_under_any_fsname(plainfs, call, name, point):
    line = f"-o lazy,fsname={name} a.tar.gz {point}"
    assert call(line).returncode == 0
    assert f"{plainfs.home}/a.tar.gz is already mounted on a;" in call(line).stderr
    assert report(plainfs, "status", plainfs.home / "a.tar.gz")["source"] == f"{plainfs.home}/a.tar.gz"
    assert call("unmount a.tar.gz").returncode == 0 and not is_mounted(plainfs.home / "a")
