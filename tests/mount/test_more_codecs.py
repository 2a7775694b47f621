"""compress, lzip, Brotli, and the long names of gzip and zstd, through a mount."""
from harness import Bad, Odd, Unreadable, shell
from inputs import rows, tar

TEXT = rows(300_000)
WRITERS = {"Z": "compress -c", "lz": "lzip -0", "br": "brotli -cq 2", "gzip": "gzip", "zstd": "zstd -c"}


def test_each_suffix_opens_alone_and_after_tar(plainfs):
    source, expected = {}, {}
    for suffix, writer in WRITERS.items():
        source[f"file-{suffix}.{suffix}"] = shell(writer, plainfs.home, input=TEXT)
        source[f"tar-{suffix}.tar.{suffix}"] = shell(writer, plainfs.home, input=tar({"a": TEXT}))
        expected |= {f"file-{suffix}": TEXT, f"tar-{suffix}/a": TEXT}
    assert plainfs.view(source) == expected


def test_a_suffix_alone_is_no_evidence_of_damage(plainfs):
    page, binary = b"<html>Demat</html>\n", bytes(range(256))
    cut = shell(WRITERS["br"], plainfs.home, input=TEXT)[:-9]
    assert plainfs.view({"index.html.br": page, "example.com.br": binary, "cut.br": cut, "packed.z": binary}) == {
        "index.html": Odd("not-compressed", page), "example.com": Unreadable("unsupported"), "cut": Bad("truncated"),
        "packed.z": binary}
