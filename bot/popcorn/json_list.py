"""Cuts a JSON list into its items as it arrives, so that it is never in memory whole.

Streaming parsers hold each string whole, and give up on the entire list at one NaN.
"""

import re

_ITEM_BYTES = 1_000_000  # past this, the rest of an item's long strings become null
_SHORT_BYTES = 4000
_UP_TO_QUOTE = re.compile(rb'(?:[^"\\]++|\\.)*+', re.DOTALL)
_MARK = re.compile(rb'["\[\]{}]')


class ListSplitter:
    """Gives the text of each item that is an object or a list, and skips any other."""

    def __init__(self) -> None:
        self._item = bytearray()
        self._string: bytearray | None = None  # the one that is open
        self._held = b""  # a backslash whose partner is in the next block
        self._depth = 0
        self._is_whole = False

    def feed(self, block: bytes) -> list[bytes]:
        """The items that end in this block. Raises ValueError if this is no list."""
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
