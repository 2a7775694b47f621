"""A gzip file that decodes to itself, after the Lempel-Ziv quine in Russ Cox's "Zip Files All The Way Down"."""
import itertools
import struct
import zlib

STEP = 5  # the size of every instruction


def literal(size, last=False):
    return struct.pack("<BHH", last, size, size ^ 0xffff)


def repeat(size):
    """A block of fixed codes that repeats the last `size` bytes, 13 to 20, in two matches."""
    code, extra, width = (7, size - 13, 2) if size < 17 else (8, size - 17, 3)
    distance = f"{code:05b}" + f"{extra:0{width}b}"[::-1]
    bits = "010" + "".join(f"{length - 2:07b}{distance}" for length in (size // 2, size - size // 2))
    return int(bits[::-1], 2).to_bytes(STEP, "little")


def assemble(mtime, crc, size):
    head = b"\x1f\x8b\x08\0" + struct.pack("<IH", mtime, 0)
    tail = literal(0, last=True) + struct.pack("<II", crc, size)
    l_head, l_tail, l0, l1, l4 = map(literal, (len(head) + STEP, len(tail) + STEP, 0, STEP, 4 * STEP))
    r_head, r_tail, r4 = map(repeat, (len(head) + STEP, len(tail) + STEP, 4 * STEP))
    return b"".join([head, l_head, head, l_head, r_head, l1, r_head, l1, l1, l4, r_head, l1, l1, l4, r4,
                     l4, r4, l4, r4, l4, r4, l4, r4, l0, l0, l_tail, r4, l0, l0, l_tail, r_tail, tail, r_tail, tail])


def gzip_quine():
    size = len(assemble(0, 0, 0))
    for mtime in itertools.count():
        def mismatch(crc, mtime=mtime):
            return zlib.crc32(assemble(mtime, crc, size)) ^ crc

        # The mismatch is affine in the CRC's bits. A row holds an effect, above the bits that cause it.
        basis = []
        for row in [(mismatch(1 << bit) ^ mismatch(0)) << 32 | 1 << bit for bit in range(32)] + [mismatch(0) << 32]:
            for other in basis:
                row = min(row, row ^ other)
            basis.append(row)
        if row >> 32 == 0:
            return assemble(mtime, row, size)
