"""plainfs-browse: options, passwords, buttons, and a file manager that D-Bus starts."""
import os
import shlex
import sys

from harness import PROGRAM, shell, snapshot, wait_until
from inputs import gz, rows, tgz, write_tree
from test_desktop import desktop  # noqa: F401
from test_desktop import Desktop

# It starts slowly, and its argument is where to write what it is asked to open.
SERVICE = """
import sys, time
from gi.repository import Gio
time.sleep(0.2)
files = Gio.Application(application_id="org.example.Files", inactivity_timeout=100,
                        flags=Gio.ApplicationFlags.HANDLES_OPEN | Gio.ApplicationFlags.IS_SERVICE)
def show(_, given, *__):
    with open(sys.argv[1], "a") as opened:
        opened.write(given[0].get_path() + "\\0")
    files.hold(), files.release()
files.connect("open", show)
files.run([])
"""


def press(session: Desktop, notification, button):
    assert button in notification["actions"]
    session.server.stdin.write(f"{notification['number']} {button}\n".encode())


def test_it_waits_for_a_file_manager_that_the_bus_starts(plainfs, desktop):  # noqa: F811
    write_tree(desktop.home, {
        "files.py": SERVICE.encode(),
        "services/org.example.Files.service": (
            "[D-BUS Service]\nName=org.example.Files\n"
            f"Exec={sys.executable} {desktop.home}/files.py {desktop.home}/opened\n").encode(),
        ".config/mimeapps.list": b"[Default Applications]\ninode/directory=org.example.Files.desktop\n",
        "share/applications/org.example.Files.desktop": (
            b"[Desktop Entry]\nType=Application\nName=Files\nExec=false %U\nDBusActivatable=true\n")})
    assert desktop.run("gdbus", "call", "-e", "-d", "org.freedesktop.DBus", "-o", "/", "-m",
                       "org.freedesktop.DBus.ReloadConfig").returncode == 0
    assert desktop.browse(plainfs.source).returncode == 0
    assert desktop.opened() == [desktop.mounts / "source"]


def test_a_folder_lists_while_an_archive_in_it_is_scanned(plainfs, desktop):  # noqa: F811
    plainfs.write({"endless.tgz": tgz({"m": rows(900_000)})})
    os.truncate(plainfs.source / "endless.tgz", 1 << 40)
    assert (desktop.open(plainfs.source) / "endless").is_dir()


def test_options_apply_also_to_a_source_that_is_mounted(plainfs, desktop):  # noqa: F811
    plainfs.write({"t.tgz": tgz({"m": b"m"})})
    point = desktop.open(plainfs.source)
    assert desktop.browse("-o", "keep_suffix", plainfs.source).returncode == 0
    assert snapshot(point) == {"t.tgz/m": b"m"}
    assert b"did you mean -o flat?" in desktop.browse("-o", "falt", plainfs.source).stderr


def test_an_encrypted_archive_can_be_unlocked_or_opened_elsewhere(plainfs, desktop):  # noqa: F811
    shell("echo secret >m; zip -qP sesame source/locked.zip m", plainfs.home)
    (desktop.applications.parent / "mime").symlink_to("/usr/share/mime")
    desktop.env["PLAINFS_ASKPASS"] = "sh -c 'echo sesame'"
    desktop.open(plainfs.source)
    notification = desktop.notification("cannot be opened")
    press(desktop, notification, "Open the original")
    assert wait_until(lambda: desktop.opened()[1:], "the original is opened") == [plainfs.source / "locked.zip"]
    press(desktop, notification, "Enter the password")
    point, = wait_until(lambda: desktop.opened()[2:], "the archive is opened")
    assert snapshot(point) == {"m": b"secret\n"}


def test_the_advice_of_a_notification_can_be_typed(plainfs, desktop):  # noqa: F811
    plainfs.write({f"my files/{number}.gz": gz(b"cut short")[:-9] for number in range(5)})
    desktop.open(plainfs.source / "my files")
    advice = desktop.notification("5 files are damaged")["body"].split("run: plainfs ")[1].replace("&apos;", "'")
    assert desktop.run(PROGRAM, *shlex.split(advice)).stdout.count(b"truncated") == 5
