"""Files that are still being written."""
import bz2
import errno
import lzma
import os
import subprocess
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from commands import bound, everything, paths, put_to_rest, report
from harness import Bad, Odd, Unreadable, errno_of, file_as_shown, shell, uncached, wait_until, warning_of
from inputs import flipped, gz, rows, tar, tgz, zipped

TEXT = rows(3 << 20)
UNFINISHED = Unreadable("unfinished")
MEMBERS = {"gz": lambda data: gz(data, 1), "deflate": lambda data: zlib.compress(data, 1),
           "bz2": lambda data: bz2.compress(data, 1), "xz": lambda data: lzma.compress(data, preset=0),
           "zst": lambda data: shell("zstd", ".", input=data), "lz4": lambda data: shell("lz4", ".", input=data)}


def writing(path):
    return open(path, "ab", buffering=0)


def append(path, data):
    with writing(path) as file:
        file.write(data)


class Flusher:
    """Gives the bytes of one gzip member, piece by piece."""

    def __init__(self):
        self.packer = zlib.compressobj(1, wbits=31)

    def flush(self, data):
        return self.packer.compress(data) + self.packer.flush(zlib.Z_SYNC_FLUSH)

    def end(self):
        return self.packer.flush()


def size_now(file):
    """Of an open file. It asks the daemon, without waiting until the kernel's answer has expired."""
    return int(subprocess.run(["stat", "--cached=never", "-Lc%s", "/dev/stdin"], stdin=file, stdout=subprocess.PIPE,
                              check=True).stdout)


def grows_to(file, size):
    wait_until(lambda: size_now(file) == size, f"the file has {size} bytes")


def comes_to_show(mount, expected):
    def shows():
        try:
            return mount.snapshot() == expected
        except (OSError, AssertionError):  # it changed between two calls
            return False

    wait_until(shows, "the change shows")


def test_tail_gives_each_line_once_through_a_rename_and_the_close(plainfs):
    mount, packer = plainfs.mount(), Flusher()
    with writing(plainfs.source / "a.log.gz") as log:
        log.write(packer.flush(b"0\n"))
        with subprocess.Popen(["timeout", "60", "tail", "-n+1", "-s.05", "-f", mount / "a.log"],
                              stdout=subprocess.PIPE) as tail:
            try:
                assert tail.stdout.readline() == b"0\n"
                log.write(packer.flush(b"1\n"))
                assert tail.stdout.readline() == b"1\n"
                os.rename(plainfs.source / "a.log.gz", plainfs.source / "b.log.gz")
                log.write(packer.flush(b"2\n") + packer.end())
                log.close()
                assert tail.stdout.readline() == b"2\n"
            finally:
                tail.terminate()
            assert tail.stdout.read() == b""
    assert mount.snapshot() == {"b.log": b"0\n1\n2\n"}


@pytest.mark.threads
def test_a_flushed_log_is_scanned_on_from_where_it_stopped(plainfs):
    mount, packer, text = plainfs.mount("memory=128K,spill=0"), Flusher(), TEXT
    with writing(plainfs.source / "a.gz") as log:
        log.write(packer.flush(text))
        with open(mount / "a", "rb") as file:
            for number in range(8):
                more = rows(300_000 if number % 2 else 30, number)
                before, text = mount.decoded_bytes(), text + more
                log.write(packer.flush(more))
                grows_to(file, len(text))
                assert mount.decoded_bytes() - before < len(more) + (1 << 20)
            assert mount.status()["counters"]["scans_resumed"] == 8
            assert file_as_shown(mount / "a") == Odd("unverified", text)
            assert uncached(mount / "a", len(TEXT) - 99, 500_000) == text[len(TEXT) - 99:][:500_000]

            log.write(packer.end())
            wait_until(lambda: size_now(file) and warning_of(file.fileno()) is None, "the checksum covers it")
            assert uncached(mount / "a") == text and not mount.status()["odd"]


@pytest.mark.parametrize("suffix", MEMBERS)
def test_appended_members_are_scanned_alone(plainfs, suffix):
    pack, path, text = MEMBERS[suffix], plainfs.source / f"a.{suffix}", TEXT[:600_000]
    path.write_bytes(pack(text))
    mount = plainfs.mount()
    assert os.stat(mount / "a").st_size == len(text)
    before = mount.decoded_bytes()
    append(path, pack(b"0\n"))
    wait_until(lambda: os.listdir(mount.point) and os.stat(mount / "a").st_size == len(text) + 2, "it has grown")
    with open(mount / "a", "rb") as file:
        second = pack(b"1\n")
        append(path, second[:-3])
        assert size_now(file) == len(text) + 2
        append(path, second[-3:])
        grows_to(file, len(text) + 4)
        assert mount.decoded_bytes() - before < 100
        assert file.read() == text + b"0\n1\n" and warning_of(file.fileno()) is None


@pytest.mark.parametrize("name, pack", [("a.gz", gz), ("a", bytes)])
def test_a_reader_gets_no_zeros_while_another_program_learns_the_new_size(plainfs, name, pack):
    mount, seen = plainfs.mount(), b"x"
    with writing(plainfs.source / name) as log:
        log.write(pack(b"x"))
        with open(mount / "a", "rb", buffering=0) as file:
            def grow():
                for size in range(2, 101):
                    log.write(pack(b"x"))
                    grows_to(file, size)

            with ThreadPoolExecutor() as pool:
                grown = pool.submit(grow)
                while not grown.done() and 0 not in seen:
                    seen = os.pread(file.fileno(), 999, 0)
                grown.result()
            assert 0 not in seen and file.read() == b"x" * 100


def test_only_what_precedes_a_flush_shows(plainfs):
    mount, packer = plainfs.mount(), Flusher()
    with writing(plainfs.source / "a.gz") as log:
        log.write(packer.flush(b"first\n"))
        with open(mount / "a", "rb") as file:
            rest = packer.flush(TEXT)
            log.write(rest[:len(rest) // 2])
            wait_until(lambda: size_now(file) == 6 and mount.decoded_bytes() > 1 << 20, "the half is scanned")
            assert size_now(file) == 6
            log.write(rest[len(rest) // 2:])
            grows_to(file, 6 + len(TEXT))
            assert file.read() == b"first\n" + TEXT


def uploads():
    """The whole bytes of each file, and where it is cut."""
    packer, text = Flusher(), TEXT[:200_000]
    marked = packer.flush(text[:100_000]) + packer.flush(text[100_000:]) + packer.end()
    lookalike = gz(b"\0\0\xff\xff" + text, 0)
    whole = {"plain.gz": gz(text), "marked.gz": marked, "z.zst": MEMBERS["zst"](text), "twice.gz.gz": gz(gz(text)),
             "t.tgz": tgz({"m": text}), "p.zip": zipped({"m": text}), "r.tar": tar({"m": text}),
             "old.Z": shell("compress", ".", input=text)}
    cuts = {name: (data, len(data) * 3 // 4) for name, data in whole.items()}
    cuts |= {"begun.gz": (gz(text), 0), "lookalike.gz": (lookalike, lookalike.index(b"\0\0\xff\xff", 15) + 4)}
    shown = dict.fromkeys(["plain", "marked", "z", "twice", "t/m", "p/m", "r/m", "old", "begun"], text)
    return cuts, shown | {"lookalike": b"\0\0\xff\xff" + text}


@pytest.mark.threads
def test_an_upload_fails_to_read_until_it_is_whole(plainfs):
    cuts, shown = uploads()
    files = {name: writing(plainfs.source / name) for name in cuts}
    for name, (data, cut) in cuts.items():
        files[name].write(data[:cut])
    mount = plainfs.mount()
    assert mount.snapshot() == {name.split(".")[0]: UNFINISHED for name in cuts}
    assert errno_of((mount / "plain").read_bytes) == errno.ETXTBSY
    status = mount.status()
    assert not status["corrupt"] and paths(status["unreadable"]) == sorted(cuts) and "truncated" not in mount.log()

    for name, (data, cut) in cuts.items():
        files[name].write(data[cut:])
    files["old.Z"].close()  # nothing else says that it is whole
    comes_to_show(mount, shown)
    assert not mount.status()["unreadable"]
    for file in files.values():
        file.close()


@pytest.mark.parametrize("name", ["a.gz", "a.tgz"])
def test_an_upload_is_not_scanned_from_its_start_at_each_stat(plainfs, name):
    data, mount = gz(tar({"m": TEXT}), 1), plainfs.mount()
    with writing(plainfs.source / name) as upload:
        upload.write(data[:-5000])
        with open(mount / "a", "rb") as file:
            before = mount.decoded_bytes()
            upload.write(data[-5000:-100])
            wait_until(lambda: size_now(file) and mount.decoded_bytes() > before, "it is scanned again")
            assert mount.decoded_bytes() - before < len(TEXT) // 3


def test_an_upload_that_cannot_resume_is_scanned_less_often(plainfs):
    data, mount = MEMBERS["bz2"](TEXT * 2), plainfs.mount()
    with writing(plainfs.source / "a.bz2") as upload:
        upload.write(data[:-30])
        with open(mount / "a", "rb") as file:
            for at in range(-30, -20):
                upload.write(data[at:at + 1])
                size_now(file)
    counters = mount.status()["counters"]
    assert counters["scans"] < 11 and counters["scans_put_off"] > 0


def test_a_file_whose_writer_has_gone_is_damaged(plainfs):
    plainfs.write({"nobody.gz": gz(TEXT[:99_999])[:5000]})
    mount, packer = plainfs.mount(), Flusher()
    with writing(plainfs.source / "log.gz") as log, writing(plainfs.source / "upload.gz") as upload:
        log.write(packer.flush(b"0\n"))
        upload.write(gz(TEXT[:99_999])[:5000])
        assert mount.snapshot() == {"nobody": Bad("truncated"), "log": Odd("unverified", b"0\n"), "upload": UNFINISHED}
        log.write(packer.flush(b"1\n"))
    start = time.monotonic()
    comes_to_show(mount, dict.fromkeys(["nobody", "log", "upload"], Bad("truncated")))
    assert time.monotonic() - start < 9, "it waited as if for a writer that cannot be seen"
    assert paths(mount.status()["corrupt"]) == ["log.gz", "nobody.gz", "upload.gz"]


def test_a_wrong_checksum_is_found_although_the_scans_resumed(plainfs):
    mount, packer = plainfs.mount(), Flusher()
    with writing(plainfs.source / "a.gz") as log:
        log.write(packer.flush(TEXT))
        assert warning_of(mount / "a").startswith("unverified")
        log.write(packer.flush(b"more\n") + flipped(packer.end(), -6))
        comes_to_show(mount, {"a": UNFINISHED})
    comes_to_show(mount, {"a": Bad("checksum")})


@pytest.mark.parametrize("remote", [False, True], ids=["reopened", "behind FUSE"])
def test_growth_is_evidence_where_no_writer_shows(plainfs, remote):
    data, packer = gz(TEXT[:99_999]), Flusher()
    plainfs.write({"upload.gz": data[:5000], "log.gz": packer.flush(b"0\n")})
    with bound(plainfs.source, plainfs.home / "bound") as through_fuse:
        mount = plainfs.mount(source=through_fuse if remote else None)
        assert mount.snapshot() == {"upload": Bad("truncated"), "log": Bad("truncated")}
        append(plainfs.source / "upload.gz", data[5000:9000])
        append(plainfs.source / "log.gz", packer.flush(b"1\n"))
        comes_to_show(mount, {"upload": UNFINISHED, "log": Odd("unverified", b"0\n1\n")})
        append(plainfs.source / "upload.gz", data[9000:])
        append(plainfs.source / "log.gz", packer.end())
        comes_to_show(mount, {"upload": TEXT[:99_999], "log": b"0\n1\n"})
        mount.unmount()


def test_a_file_that_stopped_growing_long_ago_is_damaged(plainfs):
    data = gz(TEXT[:99_999])
    plainfs.write({"a.gz": data[:5000]})
    mount = plainfs.mount()
    assert mount.snapshot() == {"a": Bad("truncated")}
    append(plainfs.source / "a.gz", data[5000:9000])
    comes_to_show(mount, {"a": UNFINISHED})
    time.sleep(9)
    comes_to_show(mount, {"a": Bad("truncated")})


def test_a_longer_rewrite_is_not_growth(plainfs):
    plainfs.write({"cut.gz": gz(b"old\n"), "whole.gz": gz(b"old\n")})
    mount = plainfs.mount()
    with writing(plainfs.source / "open.gz") as log:
        log.write(Flusher().flush(b"old\n"))
        assert mount.snapshot() == {"cut": b"old\n", "whole": b"old\n", "open": Odd("unverified", b"old\n")}
        with open(mount / "open", "rb") as file:
            log.truncate(0)
            log.write(Flusher().flush(b"new and longer\n"))
            plainfs.write({"cut.gz": gz(TEXT[:9999])[:-9], "whole.gz": gz(b"new\n") + gz(b"more\n")})
            start = time.monotonic()
            comes_to_show(mount, {"cut": Bad("truncated"), "whole": b"new\nmore\n",
                                  "open": Odd("unverified", b"new and longer\n")})
            assert time.monotonic() - start < 9
            assert size_now(file) == 4


def test_a_lazy_mount_follows_a_log_and_fails_an_upload(plainfs):
    mount, packer = plainfs.mount("lazy"), Flusher()
    with writing(plainfs.source / "log.gz") as log, writing(plainfs.source / "upload.gz") as upload:
        log.write(packer.flush(TEXT))
        upload.write(gz(TEXT, 1)[:-99])
        assert errno_of((mount / "upload").read_bytes) == errno.ETXTBSY
        with open(mount / "log", "rb") as file:
            assert file.read() == TEXT
            log.write(packer.flush(b"more\n"))
            grows_to(file, len(TEXT) + 5)
            assert file.read() == b"more\n"


def test_a_set_is_unfinished_while_one_of_its_pieces_is_written(plainfs):
    data = gz(TEXT[:99_999])
    plainfs.write({"a.gz.001": data[:9000]})
    mount = plainfs.mount()
    with writing(plainfs.source / "a.gz.002") as piece:
        piece.write(data[9000:12000])
        comes_to_show(mount, {"a": UNFINISHED})
    comes_to_show(mount, {"a": Bad("truncated")})


def test_a_growing_file_keeps_to_max_size(plainfs):
    mount = plainfs.mount("max_size=1M,max_ratio=1")
    with writing(plainfs.source / "a.gz") as log:
        log.write(gz(TEXT[:700_000], 1))
        assert os.stat(mount / "a").st_size == 700_000
        log.write(gz(TEXT[:700_000], 1))
        comes_to_show(mount, {"a": Unreadable("limit")})


@pytest.mark.parametrize("option, meanwhile, finally_", [
    ("hide_empty", {"a.log": b"a\n"}, {"a.log": b"a\n", "b.log": b"b\n", "t/m.bin": b"m\n"}),
    ("merge", {"merged.log": b"a\n"}, {"merged.log": b"a\nb\n", "t/m.bin": b"m\n"}),
    ("flat,merge", {"merged.log": b"a\n"}, {"merged.log": b"a\nb\n", "t__m.bin": b"m\n"})])
def test_an_upload_is_left_out_meanwhile(plainfs, option, meanwhile, finally_):
    plainfs.write({"a.log.gz": gz(b"a\n")})
    part, archive = gz(b"b\n"), tgz({"m.bin": b"m\n"})
    with writing(plainfs.source / "b.log.gz") as first, writing(plainfs.source / "t.tgz") as second:
        first.write(part[:-4])
        second.write(archive[:-4])
        mount = plainfs.mount(option)
        assert mount.snapshot() == meanwhile
        first.write(part[-4:])
        second.write(archive[-4:])
        comes_to_show(mount, finally_)


def test_merge_reads_only_the_new_end_of_a_growing_log(plainfs):
    plainfs.write({"a.log": TEXT, "b.log.gz": gz(b"b\n")})
    mount = plainfs.mount("merge")

    def bytes_read():
        return int(mount.process("io").read_text().split()[1])

    assert os.stat(mount / "merged.log").st_size == len(TEXT) + 2
    before = bytes_read()
    append(plainfs.source / "a.log", b"more\n")
    append(plainfs.source / "b.log.gz", gz(b"c\n"))
    wait_until(lambda: os.stat(mount / "merged.log").st_size == len(TEXT) + 9, "it has grown")
    assert bytes_read() - before < len(TEXT) // 4 and mount.status()["counters"]["parts_resumed"] == 1
    append(plainfs.source / "b.log.gz", gz(b"d\n"))
    comes_to_show(mount, {"merged.log": TEXT + b"more\nb\nc\nd\n"})


def test_merge_recovers_from_a_change_in_the_middle_of_a_growing_log(plainfs):
    plainfs.write({"a.log": TEXT})
    mount = plainfs.mount("merge")
    assert os.stat(mount / "merged.log").st_size == len(TEXT)
    changed = flipped(TEXT, len(TEXT) // 2) + b"more\n"
    with open(plainfs.source / "a.log", "r+b") as log:
        log.write(changed)
    comes_to_show(mount, {"merged.log": changed})


def test_the_commands_do_not_call_an_unfinished_file_damaged(plainfs):
    entries = {"part-0.json.gz": gz(b'{"a":0}\n'), "part-1.json.gz": gz(b'{"a":1}\n')[:-4], "part-2.json.gz": b"",
               "part-3.json.gz": Flusher().flush(b'{"a":3}\n')}
    plainfs.write(entries)
    put_to_rest(plainfs.source)
    files = [writing(plainfs.source / name) for name in list(entries)[1:]]
    result = report(plainfs, "check", plainfs.source, "--delete-empty", "--assume-closed", "--quarantine",
                    plainfs.home / "bad", status=1)
    assert (result["corrupt"], result["empty"], paths(result["odd"])) == ([], [], ["part-3.json.gz"])
    assert paths(result["unreadable"]) == ["part-1.json.gz", "part-2.json.gz"]
    done = plainfs.run("compact", plainfs.source)
    assert b"writing" in done.stdout + done.stderr and b"damaged" not in done.stdout + done.stderr
    assert everything(plainfs.source) == entries

    for file in files:
        file.close()
    assert paths(report(plainfs, "check", plainfs.source, status=1)["corrupt"]) == list(entries)[1:]
