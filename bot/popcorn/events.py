"""Takes an event reply apart as it comes, in constant memory: its zips become files."""

import binascii
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from bot.popcorn.models import ErrorEvent, ResultEvent, mended

_BLOCK = 1 << 18
_MAX_TEXT_BYTES = 64 << 20  # the reply without its zips; a shape's logs come to about 70 kB
_TRACE_START = re.compile(rb'(?<!\\)"trace" ?: ?"')
_LONGEST_START = 12
_FINAL_EVENT = re.compile(rb"^event: ?(result|error)\r?\ndata: ?", re.MULTILINE)


class Piece(NamedTuple):
    """A part of a zip."""

    name: str
    offset: int
    data: bytes
    is_last: bool


class Splitter:
    """`text` is the reply so far, in which each `trace` is its zip's name, or empty."""

    def __init__(self) -> None:
        self._text, self._pending = bytearray(), b""
        self._traces = self._offset = 0
        self._in_trace, self._is_sound = False, True

    @property
    def text(self) -> bytes:
        return bytes(self._text + self._pending)

    def feed(self, block: bytes) -> Iterator[Piece]:
        self._pending += block
        while len(self._text) <= _MAX_TEXT_BYTES:
            if self._in_trace:
                yield from self._decode()
                if self._in_trace:
                    return
            elif start := _TRACE_START.search(self._pending):
                self._keep(start.end())
                self._in_trace, self._is_sound, self._offset = True, True, 0
            else:
                self._keep(-_LONGEST_START)  # the rest may be half of a match
                return
        self._pending = b""

    def _keep(self, end: int) -> None:
        self._text += self._pending[:end]
        self._pending = self._pending[end:]

    def _decode(self) -> Iterator[Piece]:
        encoded, quote, rest = self._pending.partition(b'"')
        if b"\\" in encoded:  # some JSON writers escape the slash, some wrap lines
            encoded = encoded.replace(b"\\/", b"/").replace(b"\\n", b"")
        whole = len(encoded) if quote else len(encoded.rstrip(b"\\")) // 4 * 4
        try:
            data = binascii.a2b_base64(encoded[:whole])
        except binascii.Error:
            data, self._is_sound = b"", False
        name, offset = f"trace-{self._traces}.zip", self._offset
        self._pending, self._offset = encoded[whole:] + quote + rest, offset + len(data)
        is_whole = bool(quote and self._is_sound and self._offset)
        if quote:
            self._in_trace, self._traces = False, self._traces + 1
            self._text += name.encode() if is_whole else b""
        if data or is_whole:
            yield Piece(name, offset, data, is_whole)


def write_pieces(folder: Path, pieces: Iterable[Piece]) -> None:
    """It can be repeated, as after a full disk."""
    for name, offset, data, is_last in pieces:
        with (folder / name).open("r+b" if offset else "wb") as file:
            file.seek(offset)
            file.write(data)
            if is_last:
                file.flush()
                os.fsync(file.fileno())


def unpack_events(reply: Path) -> ResultEvent | ErrorEvent | None:
    """The final event of a reply that was stored as it came. Its zips are put beside it."""
    splitter = Splitter()
    with reply.open("rb") as file:
        while block := file.read(_BLOCK):
            write_pieces(reply.parent, splitter.feed(block))
    return final_event(splitter.text)


def final_event(text: bytes) -> ResultEvent | ErrorEvent | None:
    """None for a reply that was cut short."""
    if not (event := _FINAL_EVENT.search(text)):
        return None
    data = mended(text[event.end() :].partition(b"\n")[0])
    try:
        return (ResultEvent if event[1] == b"result" else ErrorEvent).model_validate_json(data)
    except ValidationError as error:
        if error.errors()[0]["type"] == "json_invalid":
            return None
        return ErrorEvent(detail="The reply has a form that the bot does not know.")
