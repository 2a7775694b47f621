"""A set of pieces shows as one entry, follows each of its pieces, and is never pulled apart."""
import functools
import os
import random
import tempfile
from pathlib import Path

import pytest

from harness import PROGRAM, Bad, Unreadable, error_of, needs_root, shell, snapshot, uncached, wait_until
from inputs import Link, flipped, gz, rows, tar, tgz, zipped
from rar_volumes import Rar4, Rar5, volumes, whole_rar
from test_access import readable

FILES = {"a": rows(1000), "big": random.Random(1).randbytes(200_000), "empty": b"", "z": rows(30_000, 2)}
STEP = 65536


def below(folder, files=None):
    return {f"{folder}/{name}": data for name, data in (files or FILES).items()}


def cut(name, data, size=STEP, first=1):
    return {f"{name}.{first + at // size:03}": data[at:at + size] for at in range(0, len(data), size)}


def made_by(script):
    with tempfile.TemporaryDirectory() as folder:
        for name, data in FILES.items():
            Path(folder, name).write_bytes(data)
        shell(f"{script} {' '.join(FILES)}", folder)
        return {path.name: path.read_bytes() for path in sorted(Path(folder).glob("t.*"))}


def rar_parts(style, size=STEP):
    return {f"t.part{number:02}.rar": data for number, data in enumerate(volumes(style, FILES, size), 1)}


@functools.cache
def sets():
    """Each has four pieces, in their order."""
    return {"tgz": cut("t.tar.gz", tgz(FILES)), "tar": cut("t.tar", tar(FILES)), "cut-zip": cut("t.zip", zipped(FILES)),
            "7z": made_by("7z a -v64k t.7z"), "zip": made_by("zip -s 64k t.zip"),
            "zip64": made_by("zip -fz -s 64k t.zip"), "rar4": rar_parts(Rar4()), "rar5": rar_parts(Rar5()),
            "letters": dict(zip(["t.rar", "t.r00", "t.r01", "t.r02"], volumes(Rar4(), FILES, STEP)))}


def in_folders(folders):
    return {path: data for folder, files in folders.items() for path, data in below(folder, files).items()}


def test_each_kind_of_set_is_one_folder_and_its_pieces_stay_reachable(plainfs):
    assert {len(pieces) for pieces in sets().values()} == {4}
    assert plainfs.view(in_folders(sets())) == in_folders({f"{kind}/t": FILES for kind in sets()})
    mount = plainfs.mount()
    assert uncached(mount / "rar5/t/z", 20_000) == FILES["z"][20_000:]
    for path, data in in_folders(sets()).items():
        assert (mount / path).read_bytes() == data


def test_a_missing_piece_is_named(plainfs):
    cases = {f"{kind}-{lost}": (lost, {name: data for name, data in pieces.items() if name != lost})
             for kind, pieces in sets().items() for lost in pieces}
    shown = plainfs.view(in_folders({folder: pieces for folder, (_, pieces) in cases.items()}))
    assert shown == {f"{folder}/t": Unreadable("unsupported") for folder in cases}
    mount = plainfs.mount()
    for folder, (lost, _) in cases.items():
        assert error_of(mount / folder / "t") == f"unsupported: the piece {lost} is missing"


def test_a_set_that_stops_between_two_members_is_not_taken_for_whole(plainfs):
    pieces = cut("t.tar", tar({"a": bytes(512), "b": b"b"}), 1024)
    parts = volumes(Rar5(), {"a": b"a", "b": b"b"}, 1)
    assert plainfs.view({"t.tar.001": pieces["t.tar.001"], "r.part1.rar": parts[0]}) == {
        "t": Unreadable("unsupported"), "r": Unreadable("unsupported")}


def test_damage_in_a_piece_is_found(plainfs):
    def changed(kind, name, change):
        return sets()[kind] | {name: change(sets()[kind][name])}
    parts = sets()["rar5"]
    shown = plainfs.view(in_folders({
        "short": changed("tgz", "t.tar.gz.004", lambda data: data[:-9]),
        "zip": changed("zip", "t.z02", lambda data: flipped(data, 999)),
        "rar": changed("rar4", "t.part02.rar", lambda data: flipped(data, 999)),
        "cut": changed("rar5", "t.part02.rar", lambda data: data[:999]),
        "order": parts | {"t.part02.rar": parts["t.part03.rar"], "t.part03.rar": parts["t.part02.rar"]}}))
    bad = FILES | {"big": Bad("checksum")}
    assert shown == {"short/t": Bad("truncated"), "cut/t": Bad("truncated"), "order/t": Unreadable("unsupported"),
                     **below("zip/t", bad), **below("rar/t", bad)}


def test_only_evidence_makes_a_set(plainfs):
    plain = {"app.log.001": b"1\n", "app.log.002": b"2\n", "x.gz.2024": gz(b"x"), "x.gz.364": b"", "game.z64": b"g",
             "run.r00": b"r"}
    apart = {"p.part1.rar": whole_rar(Rar5(), {"a": b"1"}), "p.part2.rar": whole_rar(Rar4(), {"a": b"2"})}
    assert plainfs.view(plain | apart) == plain | {"p.part1/a": b"1", "p.part2/a": b"2"}


def test_a_whole_archive_beside_left_over_pieces_is_read(plainfs):
    entries = sets()["zip"] | {"t.zip": zipped({"a": b"1"}), "r.rar": whole_rar(Rar4(), {"a": b"2"}), "r.r00": b"old"}
    assert plainfs.view(entries) == {"t/a": b"1", "r/a": b"2", "r.r00": b"old"}


def test_names_of_sets(plainfs):
    many = gz(rows(1100), 0)
    entries = cut("x.log.gz", gz(b"set"), 9, first=0) | {"x.log.gz": gz(b"file")} | cut("n.gz", many, 1)
    entries |= {name.upper(): data for name, data in sets()["zip"].items()}
    entries |= {"l.gz.001": Link("x.log.gz.000"), "l.gz.002": Link("x.log.gz.001"), "l.gz.003": Link("x.log.gz.002")}
    assert plainfs.view(entries) == {"x.log": b"file", "x~gz.log": b"set", "n": rows(1100), "l": b"set", **below("T")}
    kept = plainfs.mount("keep_suffix")
    assert sorted(os.listdir(kept.point)) == ["T.ZIP", "l.gz", "n.gz", "x.log.gz", "x.log~file.gz"]
    assert (kept / "x.log.gz.000").read_bytes() == entries["x.log.gz.000"]
    assert sorted(os.listdir(plainfs.mount("raw=gz:zip").point)) == sorted(entries)


@pytest.mark.parametrize("kind, name", [("7z", "t.7z.001"), ("zip", "t.zip"), ("rar5", "t.part01.rar")])
def test_one_piece_as_the_source_mounts_its_set(plainfs, kind, name):
    plainfs.write(sets()[kind] | {"other.gz": gz(b"")})
    assert plainfs.mount(source=plainfs.source / name).snapshot() == FILES


def test_named_pieces_show_as_their_sets(plainfs):
    plainfs.write(in_folders({kind: sets()[kind] for kind in ("7z", "zip", "rar5")}) | cut("x.log.gz", gz(b"x"), 9))
    printed = shell(f"""{PROGRAM} run 7z/* -- ls
                        {PROGRAM} run zip/* rar5/t.part03.rar x.log.gz.* -- wc -c t/a t~zip/a x.log""",
                    plainfs.source, env=plainfs.env)
    size = b"%d" % len(FILES["a"])
    assert printed.split()[:-2] == [b"a", b"big", b"empty", b"z", size, b"t/a", size, b"t~zip/a", b"1", b"x.log"]


def test_the_arrival_or_change_of_any_piece_shows(plainfs):
    pieces = dict(sets()["tgz"])
    last = {"t.tar.gz.004": pieces.pop("t.tar.gz.004")}
    plainfs.write(pieces)
    mount = plainfs.mount()
    assert mount.snapshot() == {"t": Unreadable("unsupported")}
    plainfs.write(last)
    wait_until(lambda: (mount / "t").is_dir(), "the set is whole")
    assert mount.snapshot() == below("t")
    plainfs.write({"t.tar.gz.002": flipped(pieces["t.tar.gz.002"], 999)})
    wait_until(lambda: (mount / "t").is_file(), "the change shows")
    assert error_of(mount / "t").startswith("checksum")


@pytest.mark.parametrize("piece", ["t.tgz.002", "t.tgz.003"])
def test_a_process_inside_a_set_sees_a_later_piece_change_or_arrive(plainfs, piece):
    plainfs.write({"t.tgz.001": tgz({f"m{number}": b"" for number in range(40)}), "t.tgz.002": tgz({"old": b""})})
    inside = os.open(plainfs.mount() / "t", os.O_RDONLY)
    try:
        assert "old" in os.listdir(inside)
        plainfs.write({piece: tgz({"new": b""})})
        wait_until(lambda: "new" in os.listdir(inside), "the new member shows")
    finally:
        os.close(inside)


def test_an_open_member_never_gives_the_bytes_of_a_changed_piece(plainfs):
    plainfs.write(sets()["tar"])
    with open(plainfs.mount() / "t/big", "rb", buffering=0) as member:
        plainfs.write({"t.tar.003": bytes(STEP)})
        with pytest.raises(OSError):
            os.pread(member.fileno(), 100, 150_000)


def test_check_and_compact_leave_every_piece_where_it_is(plainfs):
    damaged = {name: flipped(data, 30) for name, data in sets()["rar5"].items()}
    text = cut("part-0.txt.tar", tar({"a": rows(9000)}), 2048)
    entries = in_folders({"rar": damaged, "text": text, "zip": sets()["zip"] | {"t.zip": b""},
                          "gz": cut("x.gz", flipped(gz(rows(999)), 99), 200) | cut("e.gz", gz(b""), 9)})
    plainfs.write(entries)
    checked = plainfs.run("check", "--quarantine", plainfs.home / "q", "--delete-empty", "--min-age", "0",
                          plainfs.source)
    assert b"x.gz.001: it is one of a set of pieces" in checked.stdout
    compacted = plainfs.run("compact", "--include", "*", "-o", "header=no", plainfs.source)
    assert b"one of a set of pieces" in compacted.stdout, compacted
    assert snapshot(plainfs.source) == entries


def test_merge_and_flat_take_a_set_as_one_file(plainfs):
    entries = cut("a.json.gz", gz(b'{"a":1}\n'), 9) | cut("t.tgz", tgz({"d/b.json": b'{"b":2}\n'}), 50)
    entries |= {"c.json.gz.002": b"rest"}
    assert plainfs.view(entries, "flat,merge") == {"merged.json": b'{"a":1}\n{"b":2}\n',
                                                   "c.json": Unreadable("unsupported")}


@needs_root
def test_under_allow_other_a_closed_piece_closes_the_set(plainfs):
    plainfs.write({f"{name}.gz.00{number}": gz(b"x") for name in ("open", "mode", "acl") for number in (1, 2)})
    shell("chmod 755 .; chmod 644 *; chmod 600 mode.gz.002; setfacl -m u:nobody:- acl.gz.002", plainfs.source)
    assert readable(plainfs.mount("allow_other").point, ["open", "mode", "acl"]) == {"open"}


@pytest.mark.parametrize("style", [Rar4(), Rar5()], ids=["rar4", "rar5"])
def test_no_cut_or_flipped_bit_in_a_volume_gives_wrong_bytes(plainfs, style):
    files = {"a": b"first", "b": b"second one", "c": b"3"}
    parts = {f"t.part{number}.rar": data for number, data in enumerate(volumes(style, files, 6), 1)}
    harmed = [parts | {name: change} for name, data in parts.items() for at in range(len(data))
              for change in (data[:at], flipped(data, at, at % 8))]
    plainfs.write(in_folders({str(number): pieces for number, pieces in enumerate(harmed)}))
    mount = plainfs.mount("index=none")
    for number in range(len(harmed)):
        shown = snapshot(mount / str(number))
        sound = {path: body for path, body in shown.items() if isinstance(body, bytes)}
        assert shown == below("t", files) or (len(sound) < len(shown) and sound.items() <= below("t", files).items())


@pytest.mark.parametrize("name, pack", [("t.tar.gz", tgz), ("t.zip", zipped)])
def test_an_open_member_outlasts_a_new_ctime_of_its_pieces(plainfs, name, pack):
    data = rows(600_000)
    whole = pack({"m": data})
    plainfs.write({f"{name}.001": whole[:100_000], f"{name}.002": whole[100_000:]})
    with open(plainfs.mount("memory=128K,spill=0") / "t/m", "rb") as file:
        shell("chmod 600 *", plainfs.source)
        assert file.read() == data
