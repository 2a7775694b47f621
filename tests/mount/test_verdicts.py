"""Sound data never shows as empty: odd files show whole, and unreadable ones fail."""
import errno
import os
import random
import zipfile

import pytest

from commands import everything, paths, put_to_rest, report
from earlier_releases import indexed_by_release
from harness import Bad, Odd, Unreadable, errno_of, shell, warning_of
from inputs import HardLink, Link, flipped, gz, rows, tar, tgz, zipped

TEXT = rows(200_000)
NOISE = random.Random(1).randbytes(100_000)
PARQUET = b"PAR1" + NOISE[:999] + b"PAR1"
PAGE = b"\n<!DOCTYPE html>\n<html><body>" + TEXT


def locked_zip(plainfs):
    return shell("seq 9999 >a; zip -q -P secret locked.zip a; cat locked.zip", plainfs.home)


def test_what_is_not_compressed_shows_as_it_is_stored(plainfs):
    stored = {"a.parquet.gz": PARQUET, "b.parquet.snappy": PARQUET, "c.orc.lz4": b"ORC" + NOISE, "d.gz": TEXT,
              "e.lzma": TEXT, "f.tar.gz": TEXT, "g.zip": TEXT, "h.gz": zipped({"a": b"1"}), "i.xz": b"%PDF-1.7" + NOISE,
              "j.gz": TEXT.decode().encode("utf-16"), "k.html.gz": PAGE, "l.gz": "é;ü\r\n".encode("latin1") * 999}
    shown = {name.removesuffix(".gz").removesuffix(".tar") if ".tar" in name else name.rsplit(".", 1)[0]:
             Odd("not-compressed", data) for name, data in stored.items()}
    assert plainfs.view(stored | {"t.tgz": tgz(stored)}) == shown | {f"t/{name}": shown[name] for name in shown}


def test_what_may_be_a_failed_download_or_damage_is_still_empty(plainfs):
    source = {"short.gz": TEXT[:4095], "page.gz": PAGE, "noise.gz": NOISE, "zeros.gz": bytes(9999),
              "cut parquet.gz": PARQUET[:-9], "page in gzip.tgz": gz(PAGE), "short in gzip.tgz": gz(TEXT[:4095]),
              "overwritten header.tgz": gz(NOISE[:512] + tar({"a": NOISE})[512:])}
    assert plainfs.view(source) == {name.rsplit(".", 1)[0]: Bad("format") for name in source}


def test_one_file_under_the_name_of_a_tar_shows_as_a_file(plainfs):
    assert plainfs.view({"a.tar.gz": gz(TEXT), "b.tgz": gz(NOISE), "c.tgz": gz(PARQUET), "d.tgz": gz(TEXT)[:-9]}) == {
        "a": Odd("not-an-archive", TEXT), "b": Odd("not-an-archive", NOISE), "c": Odd("not-an-archive", PARQUET),
        "d": Bad("truncated")}


def test_a_trailer_is_odd_unless_it_is_large_or_like_a_stream(plainfs):
    huge = gz(NOISE, 0) * 800
    view = plainfs.view({"newline.gz": gz(TEXT) + b"\n", "signed.gz": gz(TEXT) + NOISE[:256],
                         "large.gz": gz(TEXT) + TEXT[:65537], "footer.gz": gz(TEXT) + TEXT[:65536],
                         "then sound.gz": gz(TEXT) + b"lost header" + gz(TEXT[:99]), "padded.gz": gz(TEXT) + bytes(9)})
    assert view == {"newline": Odd("trailer", TEXT), "signed": Odd("trailer", TEXT), "footer": Odd("trailer", TEXT),
                    "large": Bad("trailing-data"), "then sound": Bad("trailing-data"), "padded": TEXT}
    plainfs.write({"huge.gz": huge + TEXT[:70_000]})
    assert warning_of(plainfs.mount() / "huge").startswith("trailer: 70000 bytes")


@pytest.mark.parametrize("options", ["", "on_error=salvage", "on_error=eio", "merge,hide_empty", "flat,hide_empty"])
def test_reading_an_unreadable_file_fails_whatever_the_options(plainfs, options):
    plainfs.write({"t.zip": locked_zip(plainfs), "big.gz": gz(bytes(2 << 20)), "google.snappy": b"\xff\x06\0\0sNaPpY"})
    mount = plainfs.mount(f"max_size=1M,max_ratio=1,{options}")
    member = "t__a" if "flat" in options else "t/a"
    assert mount.snapshot() == {member: Unreadable("encrypted"), "big": Unreadable("limit"),
                                "google": Unreadable("unsupported")}
    assert [errno_of((mount / name).read_bytes) for name in (member, "big", "google")] == [
        errno.ENOKEY, errno.EFBIG, errno.EOPNOTSUPP]


def test_check_and_status_name_each_class_and_only_damage_is_moved(plainfs):
    stays = {"p.gz": PARQUET, "signed.gz": gz(TEXT) + b"!", "empty and signed.gz": gz(b"") + b"row\n",
             "t.zip": locked_zip(plainfs)}
    plainfs.write(stays | {"cut.gz": gz(TEXT)[:99]})
    put_to_rest(plainfs.source)
    mount = plainfs.mount()
    mount.snapshot()
    flags = ["--quarantine", plainfs.home / "bad", "--delete-empty"]
    for result in (report(plainfs, "status", mount.point, status=1),
                   report(plainfs, "check", plainfs.source, *flags, status=1)):
        assert [paths(result[key]) for key in ("corrupt", "unreadable", "odd")] == [
            ["cut.gz"], ["t.zip/a"], ["empty and signed.gz", "p.gz", "signed.gz"]]
    assert everything(plainfs.source) == stays


@pytest.mark.parametrize("data, status", [(PARQUET, 0), (gz(TEXT) + b"\n", 1)], ids=["parquet", "trailer"])
def test_the_exit_status_says_whether_rows_may_be_missing(plainfs, data, status):
    plainfs.write({"a.gz": data})
    mount = plainfs.mount()
    mount.snapshot()
    for command, place in (("check", plainfs.source), ("status", mount.point)):
        assert report(plainfs, command, place, status=status)["odd"][0]["may_hide_rows"] == bool(status)


@pytest.mark.parametrize("options", ["", "merge,hide_empty", "flat", "charset=LATIN1"])
def test_an_original_opens_by_its_own_name_but_is_not_listed(plainfs, options):
    files = {"a.log.gz": gz(b"\xe9\n"), "a.log.xz": b"damaged", "zones.tar.gz": tgz({"utc": b"0"}), "none.gz": b""}
    plainfs.write(files | {"a.log": b"plain\n", "l.gz": Link("a.log.gz"), "t.tgz": tgz(files), "z.zip": zipped(files)})
    mount = plainfs.mount(options)
    for folder in (".",) if options == "flat" else (".", "t", "z"):
        assert {name: (mount / folder / name).read_bytes() for name in files} == files
        assert not set(files) & set(os.listdir(mount / folder)) and not os.path.lexists(mount / folder / "a.log.zst")
    assert (mount / "l.gz").read_bytes() == files["a.log.gz"]


def test_an_original_is_another_file_than_what_it_decodes_to(plainfs):
    plainfs.write({"t.tgz": tgz({"a.gz": gz(b"1"), "cut.gz": gz(TEXT)[:99]})})
    mount = plainfs.mount()
    assert mount.snapshot() == {"t/a": b"1", "t/cut": Bad("truncated")}
    assert not os.path.samefile(mount / "t/a", mount / "t/a.gz") and (mount / "t/cut.gz").stat().st_size == 99
    assert paths(report(plainfs, "status", mount.point, status=1)["corrupt"]) == ["t.tgz/cut.gz"]


def test_past_max_depth_entries_show_as_stored(plainfs):
    packed = {"l.gz": gz(b"1"), ".l.gz.crc": b"crc", "in.tgz": tgz({"m": b"2"}), "link.gz": Link("l.gz")}
    entries = {"t.tgz": tgz(packed | {"h.gz": HardLink("l.gz")}), "x.gz.gz": gz(gz(b"3"))}
    assert plainfs.view(entries, "max_depth=1") == {
        f"t/{name}": body for name, body in packed.items()} | {"t/h.gz": gz(b"1"), "x.gz": gz(b"3")}
    assert plainfs.view({})["t/in/m"] == b"2"


def legacy_zip(*names):
    """A zip with these bytes for names, and no flag that says what they mean."""
    stand_ins = [b"%d" % number * len(name) for number, name in enumerate(names, 6)]
    data = zipped({name.decode(): b"" for name in stand_ins}, zipfile.ZIP_STORED)
    for stand_in, name in zip(stand_ins, names):
        data = data.replace(stand_in, name)
    return data


def test_zip_names_that_are_not_utf8_are_cp437(plainfs):
    source = {"dos.zip": legacy_zip(b"Vertr\x84ge", "naïve".encode()), "mac.zip": legacy_zip("Verträge".encode())}
    assert plainfs.view(source) == dict.fromkeys(["dos/Verträge", "dos/naïve", "mac/Verträge"], b"")
    mount = plainfs.mount()
    assert "name_charset=" in warning_of(mount / "dos") and warning_of(mount / "mac") is None
    assert warning_of(plainfs.mount("name_charset=CP850") / "dos") is None


def test_name_charset_decides_for_a_whole_archive(plainfs):
    ambiguous, certain = "茅".encode("gbk"), "数据".encode("gbk")
    assert ambiguous.decode() == "é"
    source = {"gbk.tgz": tgz({"a": b"", os.fsdecode(ambiguous): b"1", "h": HardLink(os.fsdecode(ambiguous)),
                              os.fsdecode(certain): b"2"}), "utf8.tgz": tgz({"é": b"3", "日志": b"4"})}
    assert plainfs.view(source, "name_charset=GBK") == {"gbk/a": b"", "gbk/茅": b"1", "gbk/h": b"1", "gbk/数据": b"2",
                                                        "utf8/é": b"3", "utf8/日志": b"4"}


def test_the_first_releases_indexes_are_used_or_judged_again(plainfs):
    text = rows(8 << 10)
    big = text * 400
    source = {"sound/big.gz": gz(big), "sound/t.tgz": tgz({"a": text, "b.gz": gz(text)}), "p.gz": PARQUET,
              "row.gz": gz(text) + b"row\n", "dos.zip": legacy_zip(b"Vertr\x84ge"), "cut.gz": flipped(gz(text), -6)}
    with indexed_by_release(plainfs, "0.1.0", "verdicts", source):
        mount = plainfs.mount()
        assert [(mount / "sound" / name).stat().st_size for name in ("big", "t/a", "t/b")] == [
            len(big), len(text), len(text)]
        assert mount.decoded_bytes() <= len(tar({"a": text, "b.gz": gz(text)}))
        assert mount.snapshot() == {"sound/big": big, "sound/t/a": text, "sound/t/b": text, "dos/Verträge": b"",
                                    "p": Odd("not-compressed", PARQUET), "row": Odd("trailer", text),
                                    "cut": Bad("checksum")}


def gzip_with_tar_checksum(field, content):
    """A gzip whose extra field makes its first 512 bytes add up, as signed bytes, to the 2 that `field` begins with."""
    head = bytearray(b"\x1f\x8b\x08\x04\0\0\0\0\0\x03" + (500).to_bytes(2, "little") + bytes(500))
    head[100:156] = b"\xfe" * 48 + b" " * 8
    rest = 2 - sum(byte - 256 * (byte > 127) for byte in head)
    head[200:200 + abs(rest)] = (b"\x01" if rest > 0 else b"\xff") * abs(rest)
    head[148:156] = field
    return bytes(head) + gz(content, 0)[10:]


# They are large, as the index of a small file would be found only at its old path.
ROWS = b"row\n" * 16_400
TAR_LOOKALIKES = {"a.gz": gzip_with_tar_checksum(b"2=junk!!", ROWS),
                  "b.gz": gzip_with_tar_checksum(b"2\0junk!!", ROWS[4:]),
                  "t.tgz": gzip_with_tar_checksum(b"2 junk!!", tar({"c": ROWS}))}


def test_a_gzip_that_has_a_tars_checksum_by_chance_is_decoded(plainfs):
    assert plainfs.view(TAR_LOOKALIKES) == {"a": ROWS, "b": ROWS[4:], "t/c": ROWS}


def test_a_gzip_that_an_earlier_release_took_for_a_tar_is_scanned_again(plainfs):
    with indexed_by_release(plainfs, "0.2.0", "lookalikes", TAR_LOOKALIKES):
        assert plainfs.mount().snapshot() == {"a": ROWS, "b": ROWS[4:], "t/c": ROWS}


def test_an_old_tar_with_nonsense_for_a_time_still_opens(plainfs):
    old = bytearray(tar({"a": NOISE}))
    old[136:156], old[257:512] = b"x" * 12 + b" " * 8, bytes(255)
    old[148:156] = b"%06o\0 " % sum(old[:512])
    assert plainfs.view({"t.tar": bytes(old), "u.tgz": gz(old)}) == {"t/a": NOISE, "u/a": NOISE}
