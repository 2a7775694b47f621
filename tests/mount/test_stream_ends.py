"""Deflate64 in a zip, and what may follow a file's last stream."""
import random

from harness import Bad, Odd, shell
from inputs import flipped, gz, rows


def test_deflate64_in_a_zip_is_read_and_verified(plainfs):
    # The repeat lies beyond the window of deflate.
    data = 2 * random.Random(1).randbytes(50_000) + rows(99_000)
    packed = shell("cat >m; 7z a -bso0 -tzip -mm=Deflate64 o.zip m; cat o.zip", plainfs.home, input=data)
    assert packed[8] == 9 and len(packed) < 99_000
    assert plainfs.view({"t.zip": packed, "bad.zip": flipped(packed, 999)}) == {"t/m": data, "bad/m": Bad("checksum")}


def test_padding_gets_the_same_verdict_on_any_number_of_threads(plainfs):
    parts = [random.Random(seed).randbytes(100_000) for seed in range(20)]
    data, packed = b"".join(parts), b"".join(gz(part, 1) for part in parts)
    plainfs.write({"zeros.gz": packed + bytes(999), "junk.gz": packed + b"junk" * 9,
                   "both.gz": packed + bytes(999) + b"junk" * 9})
    for threads in (1, 4):
        assert plainfs.mount(f"threads={threads},index=none").snapshot() == {
            "zeros": data, "junk": Odd("trailer", data), "both": Bad("trailing-data")}
