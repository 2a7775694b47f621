"""An index follows its file, tells nothing without it, and may come from an earlier release or a shared store."""
import errno
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

import remotes
from commands import report
from earlier_releases import indexed_by_release
from harness import PATIENCE, shell, wait_until
from inputs import gz, rows, tar, tgz, zipped

TEXT = rows(3 << 20)
SECRET_NAMES = {f"salary-of-employee-{number}": b"" for number in range(300)}
FILES = {"big.gz": gz(TEXT, 1), "small.gz": gz(b"small"), "t.tgz": tgz({"in.gz": gz(TEXT, 1)} | SECRET_NAMES)}


def store_of(plainfs):
    return plainfs.cache / "plainfs/indexes-1.sqlite"


def sizes(folder, prefix=""):
    return [(folder / f"{prefix}{name}").stat().st_size for name in ("big", "small", "t/in")]


SIZES = [len(TEXT), 5, len(TEXT)]


def twins():
    """Tars that agree in size and in all but a name in the middle, where no checksum of ours would notice."""
    return [tar({"first": TEXT[:100_000], name: b"", "last": TEXT[:200_000]}) for name in ("one", "two")]


def set_times(*paths):
    for path in paths:
        os.utime(path, (1e9, 1e9))


def bound(plainfs):
    """Shows the source at `bound` through FUSE, whose inode numbers and ctimes tell nothing."""
    return remotes.bindfs(plainfs.source, plainfs.home / "bound", "--ctime-from-mtime")


def test_an_index_serves_under_any_root(plainfs):
    plainfs.write({f"a/b/{name}": body for name, body in FILES.items()})
    report(plainfs, "index", plainfs.source / "a")
    for root, rest in [("", "a/b"), ("a/b", "")]:
        mount = plainfs.mount(source=plainfs.source / root)
        assert sizes(mount / rest) == SIZES and mount.decoded_bytes() == 0


@pytest.mark.threads
def test_a_renamed_file_keeps_its_inode_number_and_its_index(plainfs):
    plainfs.write(FILES)
    mount = plainfs.mount()
    assert sizes(mount.point) == SIZES
    decoded, inodes = mount.decoded_bytes(), [(mount / name).stat().st_ino for name in ("big", "small", "t")]
    for name in FILES:
        (plainfs.source / name).rename(plainfs.source / f"old-{name}")
    wait_until((mount / "old-t").exists, "the new names show")
    assert sizes(mount.point, "old-") == SIZES and mount.decoded_bytes() == decoded
    assert [(mount / f"old-{name}").stat().st_ino for name in ("big", "small", "t")] == inodes
    mount.unmount()
    mount = plainfs.mount()
    assert sizes(mount.point, "old-") == SIZES and mount.decoded_bytes() == 0
    assert (mount / "old-t/in").read_bytes() == TEXT


def test_a_followed_index_that_is_lost_is_made_again_under_its_reader(plainfs):
    plainfs.write(FILES)
    report(plainfs, "index", plainfs.source)
    (plainfs.source / "t.tgz").rename(plainfs.source / "u.tgz")
    folder = os.open(plainfs.mount() / "u", os.O_RDONLY)
    with closing(sqlite3.connect(store_of(plainfs))) as store, store:
        store.execute("DELETE FROM pages")
    assert os.listdir(folder) == ["in", *SECRET_NAMES]
    os.close(folder)


def test_hard_links_to_an_archive_are_two_folders(plainfs):
    plainfs.write({"a.tgz": tgz({"m": b"m"})})
    os.link(plainfs.source / "a.tgz", plainfs.source / "b.tgz")
    mount = plainfs.mount()
    assert (mount / "a").stat().st_ino != (mount / "b").stat().st_ino


def test_a_new_ctime_during_a_scan_costs_no_second_scan(plainfs):
    plainfs.write({"a.gz": gz(TEXT, 0)})
    plainfs.play_faults()
    mount = plainfs.mount()
    with plainfs.fault(f"stall {1 << 20}", "a.gz"):
        caller = subprocess.Popen(["stat", "-c%s", mount / "a"], stdout=subprocess.PIPE)
        wait_until(lambda: "stalled" in mount.log(), "the scan is half done")
        os.link(plainfs.source / "a.gz", plainfs.home / "link")
    assert int(caller.communicate()[0]) == mount.decoded_bytes() == len(TEXT)


def test_a_rewrite_of_the_middle_is_noticed_though_size_and_mtime_are_restored(plainfs):
    for body, name in zip(twins(), ("one", "two")):
        plainfs.write({"t.tar": body})
        set_times(plainfs.source / "t.tar")
        mount = plainfs.mount()
        assert os.listdir(mount / "t") == ["first", name, "last"]
        mount.unmount()


@pytest.mark.parametrize("remote", [False, True])
def test_files_of_one_name_size_and_mtime_keep_their_own_indexes(plainfs, remote):
    plainfs.write({f"{name}/t.tar": tar({"in.tar": body}) for name, body in zip(("one", "two"), twins())})
    set_times(*plainfs.source.glob("*/t.tar"))
    with bound(plainfs):
        for name in ("one", "two", "one"):
            mount = plainfs.mount(source=(plainfs.home / "bound" if remote else plainfs.source) / name)
            assert os.listdir(mount / "t/in") == ["first", name, "last"]
            mount.unmount()


def test_an_index_follows_its_file_to_another_file_system_and_then_needs_no_read(plainfs):
    files = {name: FILES[name] for name in ("big.gz", "t.tgz")}
    plainfs.write(files)
    report(plainfs, "index", plainfs.source)
    with bound(plainfs):
        assert report(plainfs, "index", plainfs.home / "bound")["decoded_bytes"] == 0
    plainfs.play_faults()
    # Whatever reads a file at all here, to compare it or to unseal its index, reads its end.
    big, archive = (plainfs.fault(f"fail {len(body) - 1} {errno.EIO}", name) for name, body in files.items())
    with bound(plainfs), big, archive:
        mount = plainfs.mount(source=plainfs.home / "bound")
        assert (mount / "big").stat().st_size == len(TEXT) and (mount / "t").is_dir()
        with pytest.raises(OSError):
            os.listdir(mount / "t")
        mount.unmount()


def readable_in(store):
    """The store's bytes as they are, and whatever its zstd frames unpack to, however deep they lie."""
    with closing(sqlite3.connect(store)) as database:
        pages = [page for page, in database.execute("SELECT data FROM pages")]
    found = b"".join(path.read_bytes() for path in store.parent.iterdir())
    while pages:
        page = pages.pop()
        if (start := page.find(b"\x28\xb5\x2f\xfd")) >= 0:
            pages.append(subprocess.run(["zstd", "-dcq"], input=page[start:], capture_output=True, check=False).stdout)
            found += pages[-1]
    return found


SECRETS = FILES | {"z.zip": zipped({"secret-name": b""})}
GIVEAWAYS = (b" ok\n0", b"salary-of", b"secret-name")


def test_the_store_holds_no_rows_and_no_names(plainfs):
    plainfs.write(SECRETS)
    report(plainfs, "index", plainfs.source)
    assert not giveaways_in(store_of(plainfs))


# It repeats, so that it is small when it is packed.
OLD_TEXT = rows(8 << 10) * 400
OLD_FILES = ({"big.gz": gz(OLD_TEXT, 0), "small.gz": gz(b"small"), "z.zip": SECRETS["z.zip"],
              "t.tgz": tgz({"in.gz": gz(OLD_TEXT)} | SECRET_NAMES)} |
             {f"more/{number}.tgz": tgz({f"salary-of-{number}" * (number % 7 + 1): b""}) for number in range(200)})
OLD_SIZES = [len(OLD_TEXT), 5, len(OLD_TEXT)]


@pytest.fixture
def old_store(plainfs):
    with indexed_by_release(plainfs, "0.1.0", "secrets", OLD_FILES):
        assert all(words in readable_in(store_of(plainfs)) for words in GIVEAWAYS)
        yield store_of(plainfs)


def visit_old_files(mount):
    assert sizes(mount.point) == OLD_SIZES and (mount / "z").is_dir()
    assert all(path.is_dir() for path in (mount / "more").iterdir())
    assert mount.decoded_bytes() <= len(tar({"in.gz": gz(OLD_TEXT)} | SECRET_NAMES))  # to find where in.gz ends


def clear_rows(store):
    with closing(sqlite3.connect(store, timeout=PATIENCE)) as database:
        return database.execute("SELECT * FROM pages WHERE key >= x'00000002'").fetchall()


def giveaways_in(store):
    found = readable_in(store)
    return [words for words in GIVEAWAYS if words in found]


@pytest.mark.parametrize("replaced", [False, True])
def test_the_first_releases_indexes_are_sealed_without_a_scan(plainfs, old_store, replaced):
    pieces = [page[-40:] for *_, page in clear_rows(old_store) if len(page) > 2000]
    assert pieces
    if replaced:  # as an SQLite that does not overwrite what it deletes leaves its free pages
        with closing(sqlite3.connect(old_store)) as store:
            store.executescript("PRAGMA secure_delete = OFF; CREATE TABLE t AS SELECT * FROM pages; DROP TABLE t")
    mount = plainfs.mount()
    visit_old_files(mount)
    wait_until(lambda: not any(piece in old_store.read_bytes() for piece in pieces), "large ones are gone")
    mount.unmount()
    assert not giveaways_in(old_store)
    mount = plainfs.mount()
    assert sizes(mount.point) == OLD_SIZES and mount.decoded_bytes() == 0
    assert (mount / "big").read_bytes() == (mount / "t/in").read_bytes() == OLD_TEXT


def test_sealed_indexes_of_an_earlier_release_serve_without_a_scan(plainfs):
    text = OLD_TEXT[:999] * 200  # stored, as the index of a small file would be found only at its old path
    with indexed_by_release(plainfs, "0.2.0", "sealed", {"big.gz": gz(text, 0), "t.tgz": gz(tar({"in": text}), 0)}):
        mount = plainfs.mount()
        assert (mount / "big").read_bytes() == (mount / "t/in").read_bytes() == text
        assert mount.count("indexes_loaded") == 2 and mount.count("scans") == 0


def test_the_next_run_removes_the_remnants_that_a_killed_migration_left(plainfs, old_store):
    mount = plainfs.mount()
    visit_old_files(mount)
    wait_until(lambda: not clear_rows(old_store), "all are migrated")
    mount.daemon.kill()
    mount.unmount(-signal.SIGKILL)
    with closing(sqlite3.connect(old_store)) as store:  # a remnant, wherever SQLite has left the real ones
        store.executescript("PRAGMA secure_delete = OFF; CREATE TABLE t AS SELECT 'salary-of'; DROP TABLE t")
    assert giveaways_in(old_store)
    mount = plainfs.mount()
    visit_old_files(mount)
    mount.unmount()
    assert not giveaways_in(old_store)


def test_a_clear_index_is_wiped_out_though_its_file_has_a_sealed_one_from_another_root(plainfs, old_store):
    report(plainfs, "index", plainfs.source / "more")
    visit_old_files(mount := plainfs.mount())
    mount.unmount()
    assert not clear_rows(old_store) and not giveaways_in(old_store)


def test_a_shared_store_of_the_first_release_serves(plainfs, old_store):
    before = old_store.read_bytes()
    visit_old_files(plainfs.mount(f"shared_index={old_store.parent},index={plainfs.home}/own"))
    plainfs.close()
    assert old_store.read_bytes() == before and not giveaways_in(plainfs.home / "own" / old_store.name)


def shared_trouble(plainfs, mount):
    return report(plainfs, "status", mount.point).get("shared_index_error")


@pytest.mark.parametrize("renamed", ["indexes-1.sqlite", ""], ids=["file", "folder"])
def test_a_shared_store_may_be_replaced_by_a_rename(plainfs, renamed):
    shared, fresh = plainfs.home / "shared", plainfs.home / "fresh"
    plainfs.write(FILES | {"first/a.gz": gz(b"a")})
    report(plainfs, "index", plainfs.source / "first", "-o", f"index={shared}")
    mount = plainfs.mount(f"shared_index={shared},index=none")
    assert (mount / "first/a").stat().st_size == 1
    report(plainfs, "index", plainfs.source, "-o", f"index={fresh}")
    (shared / renamed).rename(plainfs.home / "before")
    (fresh / renamed).rename(shared / renamed)
    assert sizes(mount.point) == SIZES and mount.decoded_bytes() == 0


def kill_a_commit(store):
    script = f"""import os, sqlite3
store = sqlite3.connect({str(store)!r})
store.executescript("PRAGMA synchronous = OFF; PRAGMA cache_size = 1; BEGIN; UPDATE pages SET data = zeroblob(9000)")
os.kill(os.getpid(), 9)"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -signal.SIGKILL
    assert store.with_name(f"{store.name}-journal").stat().st_size > 0


def test_a_shared_store_outlives_a_writer_that_was_killed_in_a_commit(plainfs):
    shared, inventory = plainfs.home / "shared", "sha256sum shared/*"
    plainfs.write(FILES)
    report(plainfs, "index", plainfs.source, "-o", f"index={shared}")
    earlier = plainfs.mount(f"shared_index={shared},index=none,spill_dir={plainfs.home}/spill")
    assert shared_trouble(plainfs, earlier) is None
    kill_a_commit(shared / "indexes-1.sqlite")
    before = shell(inventory, plainfs.home)
    for mount in (earlier, plainfs.mount(f"shared_index={shared}")):
        assert sizes(mount.point) == SIZES and mount.decoded_bytes() == 0 and shared_trouble(plainfs, mount) is None
    assert shell(inventory, plainfs.home) == before and os.listdir(plainfs.home / "spill") == []


def test_status_says_why_a_shared_store_is_not_used(plainfs):
    shared = plainfs.home / "shared"
    plainfs.write(FILES)
    shared.mkdir()
    mount = plainfs.mount(f"shared_index={shared},index=none")
    assert "No such file" in shared_trouble(plainfs, mount)
    (shared / "indexes-1.sqlite").write_bytes(b"junk" * 2000)
    assert b"not a database" in plainfs.run("status", mount.point).stdout
    shutil.rmtree(shared)
    report(plainfs, "index", plainfs.source, "-o", f"index={shared}")
    assert shared_trouble(plainfs, mount) is None
    assert sizes(mount.point) == SIZES and mount.decoded_bytes() == 0
