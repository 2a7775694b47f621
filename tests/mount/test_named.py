"""What is named as SOURCE: files opened by their content, several side by side, and -o union."""
import bz2
import lzma
import os
import signal
import zlib

import pytest

from commands import paths, report
from harness import PROGRAM, Bad, Mount, shell, wait_until
from inputs import Link, gz, rows, tar, tgz, zipped
from terminal import Terminal

MEMBERS = {"d/m": b"m", "in.jar": zipped({"x": b"x"})}


def mount(plainfs, *sources, options="defaults"):
    point = plainfs.home / f"mnt{len(plainfs.mounts)}"
    plainfs.mounts.append(Mount([PROGRAM, "-f", "-o", options, *sources, point], point, plainfs.home / "log",
                                env=plainfs.env, cwd=plainfs.source))
    return plainfs.mounts[-1]


def test_a_named_file_is_opened_by_its_content(plainfs):
    archives = {"app.whl": zipped(MEMBERS), "run.jar": b"#!/bin/sh\n" + zipped(MEMBERS), "layer": tgz(MEMBERS),
                "plain": tar(MEMBERS), "backup.1": bz2.compress(tar(MEMBERS)), "twice": gz(zipped(MEMBERS))}
    files = {"x.gz.1": gz(b"text"), "blob": lzma.compress(b"text"), "object": zlib.compress(b"text")}
    others = {"sum": b"x^2 + y^2 is no zlib stream\n", "nothing": b"", "kept.bin": gz(b"raw")}
    plainfs.write(archives | files | others | {"cut": gz(rows(9000))[:-9]})
    assert mount(plainfs, *os.listdir(plainfs.source), options="raw=bin").snapshot() == (
        {f"{name}/{member}": body for name in archives for member, body in MEMBERS.items()}
        | dict.fromkeys(files, b"text") | others | {"cut": Bad("truncated")})
    assert mount(plainfs, "layer").snapshot() == MEMBERS
    assert mount(plainfs, "blob").snapshot() == {"blob": b"text"}
    assert paths(report(plainfs, "check", plainfs.source / "cut", status=1)["corrupt"]) == ["cut"]


def test_lazy_lists_a_named_file_without_a_scan(plainfs):
    data = rows(900_000)
    plainfs.write({"blob": gz(data, 1), "layer": tgz({"m": data})})
    mounted = mount(plainfs, "blob", options="lazy")
    assert (mounted / "blob").is_file() and report(plainfs, "status", mounted.point)["counters"]["scans"] == 0
    assert mounted.snapshot() == {"blob": data}
    assert mount(plainfs, "layer", options="lazy").snapshot() == {"m": data}


def test_a_named_file_that_is_replaced_is_looked_at_again(plainfs):
    plainfs.write({"layer": gz(b"text"), "next": tgz({"m": b"m"})})
    mounted = mount(plainfs, "layer")
    assert mounted.snapshot() == {"layer": b"text"}
    os.replace(plainfs.source / "next", plainfs.source / "layer")
    wait_until(lambda: os.listdir(mounted.point) == ["m"], "the archive shows")


def test_sources_show_side_by_side_and_nothing_else_does(plainfs):
    plainfs.write({"a/logs/x.gz": gz(b"a"), "b/logs/x.gz": gz(b"b"), "a/t.tgz": tgz({"m": b"m"}), "a/n.log": b"n",
                   "a/n.log.gz": gz(b"z"), "b/n.log.gz": gz(b"2"), "a/unnamed.gz": b"\x1f\x8b",
                   "a/logs/near": Link("x.gz"), "a/logs/absolute": Link(f"{plainfs.source}/a/logs/x.gz"),
                   "a/logs/out": Link("../n.log")})
    mounted = mount(plainfs, "a/logs", "b/logs/", "a/t.tgz", "a/t.tgz", "a/n.log", "a/n.log.gz", "b/n.log.gz",
                    options="prescan")
    assert mounted.snapshot() == {"logs/x": b"a", "logs~2/x": b"b", "t/m": b"m", "n.log": b"n", "n~gz.log": b"z",
                                  "n~2.log": b"2", "logs/near": Link("x"), "logs/absolute": Link("x"),
                                  "logs/out": Link(f"{plainfs.source}/a/n.log")}
    assert not (mounted / "a").exists() and not (mounted / "unnamed").exists()
    wait_until(lambda: report(plainfs, "status", mounted.point)["prescan"]["finished"], "all is scanned")


PARTS = {"1.zip": zipped({"top/a": b"a", "top/same": b"1", "top/deep/x.gz": gz(b"x"), "clash": b"file", "z/y": b"y"}),
         "2.tgz": tgz({"top/b": b"b", "top/same": b"2", "top/deep/y": b"y", "clash/in": b"in", "z": b"late"}),
         "3.zip": zipped({"top/c": b"c"})[:-30]}
UNITED = {"top/a": b"a", "top/b": b"b", "top/same": b"2", "top/deep/x": b"x", "top/deep/y": b"y", "clash/in": b"in",
          "clash~file": b"file", "z/y": b"y", "z~file": b"late", "3": Bad("truncated")}


def test_union_lays_archives_over_each_other_in_the_order_given(plainfs):
    plainfs.write(PARTS | {"patch/top/a": b"patched"})
    mounted = mount(plainfs, *PARTS, options="union")
    assert (mounted / "clash~file").read_bytes() == b"file" and not (mounted / "1").exists()
    assert mounted.snapshot() == UNITED
    assert mount(plainfs, *reversed(PARTS), "patch", options="union").snapshot() == UNITED | {
        "top/same": b"1", "top/a": b"patched"}
    assert mount(plainfs, "1.zip", "2.tgz", options="union,merge,hide_empty").snapshot().keys() > {"top/a", "z/y"}


def test_union_of_a_folder_takes_its_archives_and_follows_them(plainfs):
    plainfs.write(PARTS | {"notes/n": b"n", "top/own": b"o"})
    mounted = mount(plainfs, ".", options="union")
    assert mounted.snapshot() == UNITED | {"notes/n": b"n", "top/own": b"o"}
    plainfs.write({"4.zip": zipped({"top/deep/new": b"new"})})
    wait_until(lambda: sorted(os.listdir(mounted / "top/deep")) == ["new", "x", "y"], "the new archive shows")


@pytest.fixture(params=["zip -qP sesame locked.zip m", "7z a -psesame locked.7z m", "7z a -psesame -mhe locked.7z m"])
def locked(plainfs, request):
    shell(f"seq 1000 >m; echo secret >>m; {request.param}", plainfs.home)
    return request.param.split()[-2]


def test_a_terminal_is_asked_for_the_password(plainfs, locked):
    with Terminal(plainfs, "run", "--strict", locked, "--", "tail", "-1", "m") as terminal:
        terminal.expect(f"Password for {locked}:")
        terminal.type("wrong\n")
        terminal.expect("That was wrong")
        terminal.type("sesame\n")
        terminal.expect("secret")
        assert terminal.wait() == 0 and "sesame" not in terminal.shown


def test_nobody_is_asked_without_need_or_a_terminal_and_ctrl_c_restores_the_echo(plainfs):
    shell("echo open >m; zip -q open.zip m; zip -qP sesame locked.zip m", plainfs.home)
    with Terminal(plainfs, "run", "open.zip", "--", "cat", "m") as terminal:
        assert terminal.wait() == 0
    assert b"is unreadable: encrypted" in plainfs.run("run", plainfs.home / "locked.zip", "--", "cat", "m").stderr
    with Terminal(plainfs, "locked.zip") as terminal:
        terminal.expect("Password")
        assert not terminal.echoes()
        terminal.type("\x03")
        assert terminal.wait() == -signal.SIGINT and terminal.echoes()
    assert not (plainfs.home / "locked").exists()
