"""Writes rar volumes of stored files, as no free program does."""
import struct
import zlib


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


class Rar4:
    @staticmethod
    def block(kind, flags, fields=b""):
        header = struct.pack("<BHH", kind, flags, 7 + len(fields)) + fields
        return struct.pack("<H", zlib.crc32(header) & 0xffff) + header

    def start(self, number):
        return b"Rar!\x1a\x07\0" + self.block(0x73, 0 if number is None else 0x11, bytes(6))

    def file(self, name, whole, part, began, goes_on):
        fields = struct.pack("<IIBIIBBHI", len(part), len(whole), 3, zlib.crc32(part if goes_on else whole),
                             0x50210000, 29, 0x30, len(name), 0o100644)
        return self.block(0x74, 0x8000 | began | goes_on << 1, fields + name.encode()) + part

    def end(self, goes_on):
        return self.block(0x7b, 0x4000 | goes_on)


class Rar5:
    @staticmethod
    def block(*numbers, rest=b""):
        fields = b"".join(map(varint, numbers)) + rest
        header = varint(len(fields)) + fields
        return struct.pack("<I", zlib.crc32(header)) + header

    def start(self, number):
        flags = [0] if number is None else [3, number] if number else [1]
        return b"Rar!\x1a\x07\x01\0" + self.block(1, 0, *flags)

    def file(self, name, whole, part, began, goes_on):
        rest = struct.pack("<IBBB", zlib.crc32(part if goes_on else whole), 0, 1, len(name)) + name.encode()
        return self.block(2, 2 | began << 3 | goes_on << 4, len(part), 4, len(whole), 0o100644, rest=rest) + part

    def end(self, goes_on):
        return self.block(5, 4, goes_on)


def whole_rar(style, files):
    members = b"".join(style.file(name, data, data, False, False) for name, data in files.items())
    return style.start(None) + members + style.end(False)


def volumes(style, files, size):
    """Each holds that many bytes of the files' data."""
    bodies, room = [b""], size
    for name, data in files.items():
        done, goes_on = 0, True
        while goes_on:
            if room == 0:
                bodies, room = bodies + [b""], size
            part = data[done:done + room]
            goes_on = done + len(part) < len(data)
            bodies[-1] += style.file(name, data, part, done > 0, goes_on)
            done, room = done + len(part), room - len(part)
    return [style.start(number) + body + style.end(number + 1 < len(bodies)) for number, body in enumerate(bodies)]
