"""The framing of a .ncu-rep, as Nsight Compute's `extras/FileFormat/*.proto` describe it.

NVIDIA's reader takes a report that is cut short for a whole one, and spends nine tenths of its
time on section layouts and metrics that nobody asks for. Walking the blocks first cures both.
"""

from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from typing import BinaryIO

MAGIC = b"NVR\0"
_KNOWN_VERSION = 7
_SIZE_BYTES = 4

# Protocol buffer wire types, and the sizes of those that have a fixed one.
_VARINT, _DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
# Field numbers: of a block's header, of its session details, and of a launch's result.
_SOURCES, _RESULTS, _SESSION, _STRINGS, _PAYLOAD_SIZE = 1, 2, 3, 4, 5
_METRIC, _SECTION = 13, 17
_NAME_ID_KEY = 1 << 3 | _VARINT


class BrokenFraming(Exception):
    """A size points past the end of the file, or of its message."""


@dataclass
class Contents:
    launches: int = 0  # all of them, whether copied or not
    session: bytearray = field(default_factory=bytearray)  # holds ncu's version and command line
    is_newer: bool = False  # its blocks could be walked, but the copy is not to be trusted


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        byte = data[at]
        at += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, at
    raise BrokenFraming


def _varint_bytes(value: int) -> bytes:
    return (
        bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint_bytes(value >> 7)
    )


def _fields(message: bytes) -> Iterator[tuple[int, int, int, int]]:
    """Returns each field's number, its value or where its content begins, and its start and end."""
    at = 0
    while at < len(message):
        start = at
        key = message[at]
        key, at = (key, at + 1) if key < 0x80 else _varint(message, at)
        if key & 7 == _DELIMITED:
            size = message[at]
            size, value = (size, at + 1) if size < 0x80 else _varint(message, at)
            at = value + size
        elif key & 7 == _VARINT:
            value, at = _varint(message, at)
        else:
            value, at = at, at + _FIXED_SIZES[key & 7]
        yield key >> 3, value, start, at
    if at > len(message):
        raise BrokenFraming


def _sized(message: bytes) -> bytes:
    return len(message).to_bytes(_SIZE_BYTES, "little") + message


class _Copier:
    def __init__(
        self, source: BinaryIO, target: BinaryIO, wanted: Container[str], most_launches: int
    ) -> None:
        self.source, self.target = source, target
        self.wanted, self.most_launches = wanted, most_launches
        self.size = source.seek(0, 2)
        self.is_wanted: list[bool] = []  # by name id, which counts through all string tables
        self.contents = Contents()

    def take(self, count: int) -> bytes:
        if not 0 <= count <= self.size - self.source.tell():
            raise BrokenFraming
        return self.source.read(count)

    def take_message(self) -> bytes:
        return self.take(int.from_bytes(self.take(_SIZE_BYTES), "little"))

    def copy(self) -> Contents | None:
        self.source.seek(len(MAGIC))
        header = self.take_message()
        versions = [value for number, value, *_ in _fields(header) if number == 1]
        self.contents.is_newer = any(version > _KNOWN_VERSION for version in versions)
        self.target.write(MAGIC + _sized(header))
        blocks = 0
        while self.source.tell() < self.size:
            try:
                self.copy_block()
            except (BrokenFraming, IndexError, KeyError):
                if self.contents.is_newer and not blocks:
                    return None
                raise
            blocks += 1
        return self.contents

    def copy_block(self) -> None:
        header = self.take_message()
        counts = {_SOURCES: 0, _RESULTS: 0, _PAYLOAD_SIZE: 0}
        rest = []
        for number, value, start, end in _fields(header):
            if number in counts:
                counts[number] = value
                continue
            rest.append(header[start:end])
            if number == _STRINGS:
                self.learn_names(header[value:end])
            elif number == _SESSION:
                self.contents.session += header[value:end] + b"\0"

        end = self.source.tell() + counts[_PAYLOAD_SIZE]
        sources = [_sized(self.take_message()) for _ in range(counts[_SOURCES])]
        results = []
        for _ in range(counts[_RESULTS]):
            result = self.take_message()
            self.contents.launches += 1
            if self.contents.launches <= self.most_launches and not self.contents.is_newer:
                results.append(_sized(self.slim_result(result)))
        payload = [*sources, *results, self.take(end - self.source.tell())]

        counts |= {_RESULTS: len(results), _PAYLOAD_SIZE: sum(map(len, payload))}
        rest += [bytes([number << 3]) + _varint_bytes(value) for number, value in counts.items()]
        self.target.writelines([_sized(b"".join(rest)), *payload])

    def learn_names(self, table: bytes) -> None:
        names = (table[at:end].decode(errors="replace") for _, at, _, end in _fields(table))
        self.is_wanted += [name in self.wanted for name in names]

    def slim_result(self, result: bytes) -> bytes:
        kept = []
        for number, at, start, end in _fields(result):
            if number == _METRIC and result[at] == _NAME_ID_KEY:
                name_id = _varint(result, at + 1)[0]
                if name_id < len(self.is_wanted) and not self.is_wanted[name_id]:
                    continue
            if number != _SECTION:
                kept.append(result[start:end])
        return b"".join(kept)


def copy_slim(
    source: BinaryIO, target: BinaryIO, wanted: Container[str], most_launches: int
) -> Contents | None:
    """Copies a report with only the wanted metrics. None: it is newer, and framed otherwise."""
    try:
        return _Copier(source, target, wanted, most_launches).copy()
    except (IndexError, KeyError) as error:
        raise BrokenFraming from error
