"""Takes long replies apart as they arrive, so that none is ever in memory whole."""

import binascii
import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError
from pydantic_core import from_json

from bot.popcorn.models import ErrorEvent, ResultEvent, repair_surrogates

_MAX_TEXT_BYTES = 64 << 20  # the reply without its zips; a shape's logs come to about 70 kB
_TRACE_START = re.compile(rb'(?<!\\)"trace" ?: ?"')
_LONGEST_START = 12
_FINAL_EVENT = re.compile(rb"^event: ?(result|error)\r?\ndata: ?", re.MULTILINE)

_ITEM_BYTES = 1_000_000  # past this, the rest of an item's long strings become null
_SHORT_BYTES = 4000
_UP_TO_QUOTE = re.compile(rb'(?:[^"\\]++|\\.)*+', re.DOTALL)
_MARK = re.compile(rb'["\[\]{}]')


class Piece(NamedTuple):
    """A part of a zip, or of the reply's text."""

    name: str
    offset: int
    data: bytes
    is_zip: bool
    is_last: bool = False

    @property
    def ends_zip(self) -> bool:
        return self.is_zip and self.is_last


class Splitter:
    """Cuts a reply into its zips and its text, in which each `trace` is its zip's name or empty."""

    def __init__(self, text_name: str, zip_prefix: str) -> None:
        self._text_name, self._zip_prefix, self._pending = text_name, zip_prefix, b""
        self._text_bytes = self._traces = self._offset = 0
        self._in_trace, self._is_sound = False, True

    def feed(self, block: bytes) -> Iterator[Piece]:
        self._pending += block
        while self._text_bytes <= _MAX_TEXT_BYTES:
            if self._in_trace:
                yield from self._decode()
                if self._in_trace:
                    return
            elif start := _TRACE_START.search(self._pending):
                yield self._keep(start.end())
                self._in_trace, self._is_sound, self._offset = True, True, 0
            else:
                yield self._keep(-_LONGEST_START)  # the rest may be half of a match
                return
        self._pending = b""

    def finish(self) -> Iterator[Piece]:
        if self._text_bytes or self._pending:
            yield self._text(b"" if self._in_trace else self._pending)._replace(is_last=True)

    def _text(self, data: bytes) -> Piece:
        self._text_bytes += len(data)
        return Piece(self._text_name, self._text_bytes - len(data), data, is_zip=False)

    def _keep(self, end: int) -> Piece:
        kept, self._pending = self._pending[:end], self._pending[end:]
        return self._text(kept)

    def _decode(self) -> Iterator[Piece]:
        encoded, quote, rest = self._pending.partition(b'"')
        if b"\\" in encoded:  # some JSON writers escape the slash, some wrap lines
            encoded = encoded.replace(b"\\/", b"/").replace(b"\\n", b"")
        whole = len(encoded) if quote else len(encoded.rstrip(b"\\")) // 4 * 4
        try:
            data = binascii.a2b_base64(encoded[:whole])
        except binascii.Error:
            data, self._is_sound = b"", False
        name, offset = f"{self._zip_prefix}{self._traces}.zip", self._offset
        self._pending, self._offset = encoded[whole:] + rest, offset + len(data)
        is_whole = bool(quote and self._is_sound and self._offset)
        if quote:
            self._in_trace, self._traces = False, self._traces + 1
            yield self._text((name.encode() if is_whole else b"") + quote)
        if data or is_whole:
            yield Piece(name, offset, data, is_zip=True, is_last=is_whole)


def write_pieces(folder: Path, pieces: Iterable[Piece]) -> None:
    """Writes zips' pieces, and can be repeated. A zip gets its name when it is whole."""
    for piece in pieces:
        path = folder / piece.name
        if piece.is_zip and path.exists():
            continue
        draft = path.with_suffix(".part") if piece.is_zip else path
        with draft.open("r+b" if piece.offset else "wb") as file:
            file.seek(piece.offset)
            file.write(piece.data)
            if piece.is_last:
                file.flush()
                os.fsync(file.fileno())
        if piece.ends_zip:
            draft.replace(path)


def partial_result(text: bytes) -> ResultEvent | None:
    """Returns what a result that was cut short says up to the cut."""
    event = _FINAL_EVENT.search(text)
    if event and event[1] == b"result":
        with contextlib.suppress(ValueError):
            data = from_json(
                repair_surrogates(text[event.end() :].partition(b"\n")[0]), allow_partial=True
            )
            return ResultEvent.model_validate(data)
    return None


def final_event(text: bytes) -> ResultEvent | ErrorEvent | None:
    """Returns the result or the error, or None for a reply that was cut short."""
    if not (event := _FINAL_EVENT.search(text)):
        return None
    data = repair_surrogates(text[event.end() :].partition(b"\n")[0])
    try:
        return (ResultEvent if event[1] == b"result" else ErrorEvent).model_validate_json(data)
    except ValidationError as error:
        if error.errors()[0]["type"] == "json_invalid":
            return None
        return ErrorEvent(detail="The reply has an unknown form.")


# Cuts a JSON list into its items as it arrives, so that it is never in memory whole. Streaming
# parsers hold each string whole, and give up on the entire list at one NaN.


class ListSplitter:
    """Gives the text of each item that is an object or a list, and skips any other."""

    def __init__(self) -> None:
        self._item = bytearray()
        self._string: bytearray | None = None  # the one that is open
        self._held = b""  # a backslash whose partner is in the next block
        self._depth = 0
        self._is_whole = False

    def feed(self, block: bytes) -> list[bytes]:
        """Returns the items that end in this block. Raises ValueError if this is no list."""
        data, at, items = self._held + block, 0, []
        self._held = b""
        while at < len(data):
            if self._string is not None:
                at = self._read_string(self._string, data, at)
                continue
            mark = _MARK.search(data, at)
            self._item += data[at : mark.start() if mark else None]
            if mark is None:
                break
            at = mark.end()
            if item := self._take(mark[0]):
                items.append(item)
        return items

    def finish(self) -> None:
        if not self._is_whole:
            raise ValueError("not a whole list")

    def _take(self, mark: bytes) -> bytes | None:
        if self._depth == 0 and (mark != b"[" or self._is_whole):
            raise ValueError("not a list")
        if self._depth <= 1:
            self._item.clear()
        if mark == b'"':
            self._string = bytearray()
            return None
        self._item += mark
        if mark in b"[{":
            self._depth += 1
            return None
        self._depth -= 1
        self._is_whole = self._depth == 0
        return bytes(self._item) if self._depth == 1 else None

    def _read_string(self, string: bytearray, data: bytes, at: int) -> int:
        text = _UP_TO_QUOTE.match(data, at)
        assert text
        room = max(_ITEM_BYTES - len(self._item), _SHORT_BYTES)
        if len(string) <= room:
            string += text[0]
        if not data.startswith(b'"', text.end()):
            self._held = data[text.end() :]
            return len(data)
        self._item += b'"' + string + b'"' if len(string) <= room else b"null"
        self._string = None
        return text.end() + 1
