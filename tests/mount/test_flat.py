"""The option flat."""
import os

from harness import Bad, needs_root, wait_until
from inputs import FOLDER, Link, gz, tgz


def test_members_come_up_and_source_folders_stay(plainfs):
    inner = tgz({"in.json": b"i"})
    source = {"d/t.tgz": tgz({"s/a.json.gz": gz(b"a"), "s/u.tgz": inner, "none": FOLDER, "1:2": b"c"}),
              "d/own:1": b"o", "e": FOLDER, "bad.tgz": b"", ".x.crc": b"crc"}
    assert plainfs.view(source, "flat") == {"d/t__s__a.json": b"a", "d/t__s__u__in.json": b"i", "d/t__1%3A2": b"c",
                                            "d/own%3A1": b"o", "e": FOLDER, "bad": Bad("truncated")}


def test_what_spark_would_skip_stays_skipped(plainfs):
    members = {"_temporary/dt=1/p": b"1", "s/.hidden": b"2", "s/.a.crc": b"3", "_tmp/a=b": b"4", "_SUCCESS": b""}
    assert plainfs.view({"t.tgz": tgz(members), "_SUCCESS": b""}, "flat") == {
        "dt=1/_t___temporary__p": b"1", "_t__s__.hidden": b"2", "_t___tmp__a%3Db": b"4", "_t___SUCCESS": b"",
        "_SUCCESS": b""}


def test_partitions_flow_together(plainfs):
    source = {"a.tgz": tgz({"out/dt=1/h=0:0/p": b"a"}), "dt=1/own": b"o", "dt=1/h=0:0/own": b"h",
              "dt=1/b.tgz": tgz({"p": b"b"}), "c.tgz": tgz({"dt=2/p": b"c"})}
    assert plainfs.view(source, "flat") == {"dt=1/h=0%3A0/a__out__p": b"a", "dt=1/h=0%3A0/own": b"h",
                                            "dt=1/own": b"o", "dt=1/b__p": b"b", "dt=2/c__p": b"c"}


def test_nothing_is_shadowed(plainfs):
    long = "/".join(["x" * 100] * 3)
    members = {"a__b.json": b"1", "a/b.json": b"2", "k=v/p": b"3", f"{long}/1.json": b"4", f"{long}/2.json": b"5"}
    shown = plainfs.view({"t.tgz": tgz(members), "t__a__b.json": b"own", "k=v": b"file"}, "flat")
    shortened = {name: shown.pop(name) for name in list(shown) if len(name) > 200}
    assert shown == {"t__a__b.json": b"own", "t__a__b~flat.json": b"1", "t__a__b~flat-2.json": b"2",
                     "k=v/t__p": b"3", "k=v~flat": b"file"}
    assert sorted(shortened.values()) == [b"4", b"5"] and all(name.endswith(".json") for name in shortened)


def test_links_keep_their_meaning(plainfs):
    members = {"d/a.gz": gz(b"a"), "l": Link("d/a.gz"), "ld": Link("d"), "up": Link("../plain"), "loop": Link("loop")}
    source = {"t.tgz": tgz(members), "plain": b"p", "latest": Link("plain"), "cur": Link("t.tgz")}
    assert plainfs.view(source, "flat") == {"t__d__a": b"a", "t__l": b"a", "t__up": Link("../plain"), "plain": b"p",
                                            "t__loop": Link("loop"), "latest": Link("plain")}


def test_it_combines_with_merge_and_hide_empty(plainfs):
    source = {"a.tgz": tgz({"dt=1/p.json": b"1", "dt=1/l.json": Link("p.json"), "dt=1/e.bin": b""}),
              "b.tgz": tgz({"dt=1/p.json.gz": gz(b"2\n")})}
    assert plainfs.view(source, "flat,merge,hide_empty") == {"dt=1/merged.json": b"1\n2\n", "dt=1/a__l.json": b"1"}


def test_a_single_archive(plainfs):
    plainfs.write({"t.tgz": tgz({"a": b"a", "s/b": b"b", "dt=1/c": b"c"})})
    assert plainfs.mount("flat", plainfs.source / "t.tgz").snapshot() == {"a": b"a", "s__b": b"b", "dt=1/c": b"c"}


def test_changes_show_in_an_open_partition(plainfs):
    plainfs.write({"a.tgz": tgz({"dt=1/p": b"old"})})
    mount = plainfs.mount("flat")
    partition = os.open(mount / "dt=1", os.O_RDONLY)
    try:
        assert os.listdir(partition) == ["a__p"]
        plainfs.write({"a.tgz": tgz({"dt=1/q": b"new"}), "b.tgz": tgz({"dt=1/p": b"b"})})
        wait_until(lambda: sorted(os.listdir(partition)) == ["a__q", "b__p"], "the change shows")
    finally:
        os.close(partition)
    assert mount.snapshot() == {"dt=1/a__q": b"new", "dt=1/b__p": b"b"}


@needs_root
def test_other_users_do_not_see_the_names_in_a_private_archive(plainfs):
    plainfs.write({"open.tgz": tgz({"s/a": b"a"}), "private.tgz": tgz({"s/secret": b"s"})})
    for name, mode in ((".", 0o755), ("open.tgz", 0o644), ("private.tgz", 0o600)):
        (plainfs.source / name).chmod(mode)
    mount = plainfs.mount("flat,allow_other")
    assert mount.snapshot() == {"open__s__a": b"a", "private/s__secret": b"s"}
    assert (mount / "private").stat().st_mode & 0o777 == 0o700


def test_an_equals_sign_in_an_archives_name_makes_no_partition(plainfs):
    inner = tgz({"dt=1/c.json": b"3"})
    assert plainfs.view({"id=2.tar.gz": tgz({"b.json": b"2", "k=v.tgz": inner})}, "flat") == {
        "id%3D2__b.json": b"2", "dt=1/id%3D2__k%3Dv__c.json": b"3"}
