"""Symbolic links keep pointing at the same thing."""
import os

import pytest

from inputs import Link, gz, tgz, write_tree

SOURCE = {
    "a.1.gz": gz(b"a"), "b.1.gz": Link("a.1.gz"), "chain.gz": Link("b.1.gz"), "latest": Link("a.1.gz"),
    "d/up.gz": Link("../a.1.gz"), "via": Link("d/../d/up.gz"), "to folder": Link("d"),
    "x": b"plain", "x.gz": gz(b"packed"), "to loser": Link("x.gz"), "to winner": Link("x"),
    "t.tgz": tgz({"f": b"f"}), "u.tgz": Link("t.tgz"), "dangling.gz": Link("gone.gz"),
    "self.gz": Link("self.gz"), "ping": Link("pong"), "pong": Link("ping"),
}
SHOWN = {
    "a.1": b"a", "b.1": Link("a.1"), "chain": Link("b.1"), "latest": Link("a.1"),
    "d/up": Link("../a.1"), "via": Link("d/../d/up"), "to folder": Link("d"),
    "x": b"plain", "x~gz": b"packed", "to loser": Link("x~gz"), "to winner": Link("x"),
    "t/f": b"f", "u": Link("t"), "dangling.gz": Link("gone.gz"),
    "self.gz": Link("self.gz"), "ping": Link("pong"), "pong": Link("ping"),
}


@pytest.mark.parametrize("source, prefix", [(SOURCE, ""), ({"t.tgz": tgz(SOURCE)}, "t/")], ids=["folder", "archive"])
def test_links_follow_the_new_names(plainfs, source, prefix):
    assert plainfs.view(source) == {prefix + name: body for name, body in SHOWN.items()}


def test_a_link_out_of_the_source_still_gets_there_and_one_back_in_is_decoded(plainfs):
    (plainfs.home / "outside").write_bytes(b"out")
    plainfs.write({"a.gz": gz(b"a"), "d/relative": Link("../../outside"), "absolute": Link(f"{plainfs.home}/outside"),
                   "d/back": Link(f"{plainfs.source}/a.gz"), "round": Link("../source/a.gz")})
    mount = plainfs.mount(point=plainfs.home / "some/where/else")
    assert [(mount / name).read_bytes() for name in ("d/relative", "absolute", "d/back", "round")] == [
        b"out", b"out", b"a", b"a"]


def test_a_decodable_link_to_a_blob_is_followed(plainfs):
    write_tree(plainfs.home, {"store/9f": gz(b"far"), "store/7c": tgz({"f": b"f"}), "store/named.gz": gz(b"named")})
    assert plainfs.view({"blob": gz(b"near"), "near.gz": Link("blob"), "far.json.gz": Link("../store/9f"),
                         "t.tgz": Link("../store/7c"), "named.gz": Link("../store/named.gz")}) == {
        "blob": gz(b"near"), "near": b"near", "far.json": b"far", "t/f": b"f", "named": b"named"}


def test_links_in_an_archive_are_never_followed(plainfs):
    (plainfs.home / "secret.gz").write_bytes(gz(b"secret"))
    members = {"a.gz": Link(f"{plainfs.home}/secret.gz"), "b.gz": Link("../../secret.gz"), "c.gz": Link("../beside.gz")}
    assert plainfs.view({"t.tgz": tgz(members), "beside.gz": gz(b"")}) == {"beside": b""} | {
        f"t/{name}": link for name, link in members.items()}


def test_a_member_below_a_link_does_not_pass_through_it(plainfs):
    assert plainfs.view({"t.tgz": tgz({"d": Link("/elsewhere"), "d/f": b"f"})}) == {
        "t/d~file": Link("/elsewhere"), "t/d/f": b"f"}


@pytest.mark.parametrize("route", ["mnt", "alias", "source/../mnt", "source/hop"])
def test_a_link_into_the_mount_is_not_followed_by_the_daemon(plainfs, route):
    write_tree(plainfs.home, {"alias": Link("mnt")})
    plainfs.write({"a.gz": gz(b"a"), "b.gz": Link(f"{plainfs.home}/{route}/a"), "hop": Link("../mnt")})
    mount = plainfs.mount(point=plainfs.home / "mnt")
    assert sorted(os.listdir(mount.point)) == ["a", "b.gz", "hop"]
    assert (mount / "b.gz").read_bytes() == b"a"
