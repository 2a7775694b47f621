"""7z through a mount: passwords, and what a member costs."""
import pytest

from harness import Unreadable, shell
from inputs import rows, write_tree


def pack(plainfs, tree, options):
    write_tree(plainfs.home / "tree", tree)
    shell(f"7z a -bso0 -mx1 {options} ../source/t.7z .", plainfs.home / "tree")


@pytest.mark.parametrize("options, size", [("", 2 << 20), ("-mhe", 2 << 20), ("-mhe", 0)])
def test_a_password_opens_a_7z_and_nothing_of_it_is_stored(plainfs, options, size):
    # So many names make an archive without data large enough to be worth an index.
    names = [line.split()[1].decode() for line in rows(24_000, 1).splitlines()]
    tree = dict.fromkeys(names, b"") | {"rows": rows(size) if size else b""}
    pack(plainfs, tree, f"-psecret {options}")
    shown = {f"t/{name}": body for name, body in tree.items()}
    locked = {"t": Unreadable("encrypted")} if options else shown | {"t/rows": Unreadable("encrypted")}

    password = plainfs.home / "password"
    for word, expected in [("wrong", locked), ("secret", shown), ("wrong", locked)]:
        password.write_text(word)
        mount = plainfs.mount(f"password_file={password}")
        assert mount.snapshot() == expected
        mount.unmount()
    assert plainfs.view({}) == locked


def test_a_member_costs_only_its_own_block(plainfs):
    tree = {name: rows(1 << 20, ord(name)) for name in "abcd"}
    pack(plainfs, tree, "-ms=off")
    first = plainfs.mount()
    assert first.snapshot() == {f"t/{name}": body for name, body in tree.items()}
    first.unmount()

    mount = plainfs.mount()
    with open(mount / "t/d", "rb", buffering=0) as file:
        assert file.read(100) == tree["d"][:100]
    assert 0 < mount.decoded_bytes() <= len(tree["d"])
