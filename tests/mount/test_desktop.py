"""plainfs-browse and its desktop entries, in a session with its own bus, file manager and notification server."""
import html
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import PATIENCE, PROGRAM, snapshot, wait_until
from inputs import gz, tgz, write_tree

ENTRIES = Path(__file__).parents[2] / "packaging" / "desktop"
BROWSE = PROGRAM.with_name("plainfs-browse")
BROWSE_ENTRY = "zz-plainfs-browse.desktop"
BUS_CONFIG = """<busconfig><type>session</type><listen>unix:tmpdir=/tmp</listen>
    <servicedir>services</servicedir><policy context="default">
    <allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>"""


class Desktop:
    def __init__(self, plainfs, capabilities):
        self.plainfs, self.home = plainfs, plainfs.home
        self.mounts, self.applications = self.home / "run" / "plainfs", self.home / "share" / "applications"
        write_tree(self.home, {
            "bus.conf": BUS_CONFIG.encode(),
            "opened": b"",
            "file-manager": f"printf '%s\\0' \"$1\" >>'{self.home}/opened'".encode(),
            "share/applications/thunar.desktop": (
                "[Desktop Entry]\nType=Application\nName=Files\nMimeType=inode/directory;application/zip;\n"
                f"Exec=sh {self.home}/file-manager %f\n").encode()})
        for template in ENTRIES.glob("*.desktop.in"):
            entry = template.read_text().replace("@BINDIR@", str(PROGRAM.parent))
            (self.applications / template.stem).write_text(entry)
        subprocess.run(["update-desktop-database", self.applications], check=True)

        self.bus = subprocess.Popen(["dbus-daemon", "--print-address", f"--config-file={self.home}/bus.conf"],
                                    stdout=subprocess.PIPE, text=True)
        self.env = {name: value for name, value in plainfs.env.items() if "XDG" not in name} | {
            "HOME": str(self.home), "XDG_RUNTIME_DIR": str(self.mounts.parent), "XDG_CONFIG_DIRS": str(self.home),
            "XDG_DATA_DIRS": str(self.applications.parent), "GIO_USE_VFS": "local",
            "DBUS_SESSION_BUS_ADDRESS": self.bus.stdout.readline().strip()}
        with open(self.home / "events", "wb") as events:
            script = Path(__file__).with_name("notification_server.py")
            self.server = subprocess.Popen([sys.executable, script, *capabilities], env=self.env, bufsize=0,
                                           stdin=subprocess.PIPE, stdout=events)
        wait_until(self.events, "the notification server is ready")

    def run(self, *command):
        return subprocess.run(command, env=self.env, capture_output=True, timeout=PATIENCE, check=False)

    def browse(self, *arguments):
        return self.run(BROWSE, *arguments)

    def opened(self):
        return [Path(os.fsdecode(path)) for path in (self.home / "opened").read_bytes().split(b"\0")[:-1]]

    def open(self, source):
        """Browses through the desktop entry, and returns the folder that the file manager was given."""
        count = len(self.opened())
        assert self.run("gio", "launch", self.applications / BROWSE_ENTRY, source).returncode == 0
        return wait_until(lambda: self.opened()[count:], "the file manager starts")[0]

    def events(self):
        return [json.loads(line) for line in (self.home / "events").read_text().split("\n")[:-1]]

    def notification(self, words):
        return wait_until(lambda: [event for event in self.events() if words in event.get("summary", "")],
                          f"a notification says '{words}'")[0]

    def close(self):
        self.browse("--unmount")
        for process in (self.server, self.bus):
            process.terminate()
            process.communicate()


@pytest.fixture
def desktop(plainfs, request):
    session = Desktop(plainfs, getattr(request, "param", ["actions", "body-markup"]))
    yield session
    session.close()


def test_the_entries_are_valid_and_take_no_default(desktop):
    complaints = desktop.run("desktop-file-validate", *desktop.applications.glob("*plainfs*"))
    assert (complaints.returncode, complaints.stdout) == (0, b"")
    for kind in ("inode/directory", "application/zip"):
        default, others = desktop.run("gio", "mime", kind).stdout.decode(errors="replace").split("\n", 1)
        assert default.endswith("thunar.desktop") and BROWSE_ENTRY in others


def test_each_source_is_mounted_once_under_its_name(plainfs, desktop):
    plainfs.write({"a/logs/x.gz": gz(b"a"), "b/logs/x.gz": gz(b"b"), "t.tgz": tgz({"d/m": b"member"})})
    (plainfs.source / "link").symlink_to("a/logs")
    with ThreadPoolExecutor() as pool:
        assert [result.returncode for result in pool.map(desktop.browse, [plainfs.source / "a/logs"] * 3)] == [0] * 3
    wait_until(lambda: desktop.opened() == [desktop.mounts / "logs"] * 3, "all three have opened it")
    assert desktop.open(plainfs.source / "link") == desktop.mounts / "logs"
    assert desktop.open(plainfs.source / "b/logs") == desktop.mounts / "logs (2)"
    assert desktop.open(plainfs.source / "t.tgz") == desktop.mounts / "t.tgz"
    assert desktop.run("findmnt", "-no", "SOURCE", desktop.mounts / "t.tgz").stdout == b"none\n"  # so GVfs skips it
    assert desktop.open(desktop.mounts / "t.tgz/d") == desktop.mounts / "t.tgz/d"
    assert snapshot(desktop.mounts) == {"logs/x": b"a", "logs (2)/x": b"b", "t.tgz/d/m": b"member"}

    assert desktop.browse("--unmount", plainfs.source / "a/logs").returncode == 0
    assert desktop.browse("--unmount", desktop.mounts / "t.tgz/d").returncode == 0
    assert os.listdir(desktop.mounts) == ["logs (2)"]
    assert desktop.run("gio", "launch", desktop.applications / "plainfs-unmount.desktop").returncode == 0
    wait_until(lambda: not os.listdir(desktop.mounts), "all is unmounted")


def test_odd_names_stay_text(plainfs, desktop):
    for name in ["-o a,b #c\\d", "$(touch x); '\"%s\n", os.fsdecode(b"caf\xe9"), "数" * 85]:
        plainfs.write({f"{name}/x.gz": gz(b"inside")})
        point = desktop.open(plainfs.source / name)
        assert point.parent == desktop.mounts and snapshot(point) == {"x": b"inside"}
        assert desktop.open(plainfs.source / name) == point


def test_a_dead_mount_is_replaced(plainfs, desktop):
    plainfs.write({"x.gz": gz(b"inside")})
    point = desktop.open(plainfs.source)
    os.kill(json.loads(plainfs.run("status", "--json", point).stdout)["pid"], signal.SIGKILL)
    wait_until(lambda: plainfs.run("status", point).returncode != 0, "the daemon is dead")
    assert desktop.open(plainfs.source) == point and snapshot(point) == {"x": b"inside"}


@pytest.mark.parametrize("default, preferred", [(BROWSE_ENTRY, "thunar.desktop"), ("thunar.desktop", "other.desktop")])
def test_it_opens_the_default_file_manager_but_never_itself(plainfs, desktop, default, preferred):
    choices = f"[Default Applications]\ninode/directory={default}\n[Added Associations]\ninode/directory={preferred}\n"
    write_tree(desktop.home, {
        ".config/mimeapps.list": choices.encode(),
        "share/applications/other.desktop": b"[Desktop Entry]\nType=Application\nName=Other\nExec=true %f\n"})
    assert desktop.open(plainfs.source) == desktop.mounts / "source"


def test_it_leaves_other_mounts_alone(plainfs, desktop):
    mount = plainfs.mount()
    refusal = desktop.browse("--unmount", mount.point)
    assert refusal.returncode == 2 and b"not mounted by plainfs-browse" in refusal.stderr
    assert desktop.browse("--unmount").returncode == 0 and os.path.ismount(mount.point)


def test_a_failure_is_notified(plainfs, desktop):
    assert desktop.browse(plainfs.source / "gone.zip").returncode == 2
    assert "gone.zip" in desktop.notification("failed")["body"]
    assert os.listdir(desktop.mounts) == [] and desktop.opened() == []


@pytest.mark.parametrize("desktop, shown", [(["body-markup"], html.escape), ([], str)], indirect=["desktop"])
def test_corrupt_sources_are_notified_as_text(plainfs, desktop, shown):
    plainfs.write({"good.gz": gz(b"fine"), "deep/<i>a&b\n.gz": gz(b"cut short")[:-9]})
    desktop.open(plainfs.source)
    assert desktop.notification("1 file is damaged")["body"] == shown("deep/<i>a&b\\x0a.gz: truncated")


def test_a_long_scan_is_notified_and_the_button_stops_it(plainfs, desktop):
    plainfs.write({"padded.tgz": tgz({"m": b"then a terabyte of zeros"})})
    os.truncate(plainfs.source / "padded.tgz", 1 << 40)
    launchers = [subprocess.Popen([BROWSE, plainfs.source / "padded.tgz"], env=desktop.env) for _ in range(2)]
    scanning = desktop.notification("large file")
    assert scanning["body"].startswith("padded.tgz (1.1")

    mounted, = [event for event in desktop.events() if event.get("actions")]
    desktop.server.stdin.write(f"{mounted['number']} {mounted['actions'][0]}\n".encode())
    wait_until(lambda: not os.listdir(desktop.mounts), "it is unmounted")
    wait_until(lambda: {"closed": scanning["number"]} in desktop.events(), "the notification is withdrawn")
    assert [launcher.wait(PATIENCE) for launcher in launchers] == [0, 0]
    assert desktop.opened() == []
