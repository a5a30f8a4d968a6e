"""Takes a spooled event reply apart in constant memory: its zips become files."""

import binascii
import os
import re
from pathlib import Path
from typing import BinaryIO

from pydantic import ValidationError

from bot.popcorn.models import ErrorEvent, ResultEvent

_BLOCK = 1 << 18
_MAX_TEXT_BYTES = 64 << 20  # the reply without its zips; a shape's logs come to about 70 kB
_TRACE_START = re.compile(rb'(?<!\\)"trace" ?: ?"')
_LONGEST_START = 12
_FINAL_EVENT = re.compile(rb"^event: ?(result|error)\r?\ndata: ?", re.MULTILINE)


def unpack_events(reply: Path) -> ResultEvent | ErrorEvent | None:
    """The final event, or None for a reply that was cut short.

    Each `trace` in it names a file beside the reply, or is empty.
    """
    text, pending, traces = bytearray(), b"", 0
    with reply.open("rb") as file:
        while len(text) <= _MAX_TEXT_BYTES:
            if start := _TRACE_START.search(pending):
                target = reply.with_name(f"trace-{traces}.zip")
                traces += 1
                text += pending[: start.end()]
                pending = _divert(pending[start.end() :], file, target)
                text += target.name.encode() if target.exists() else b""
            elif block := file.read(_BLOCK):
                text += pending[:-_LONGEST_START]  # the rest may be half of a match
                pending = pending[-_LONGEST_START:] + block
            else:
                return _final_event(bytes(text + pending))
    return None


def _divert(block: bytes, file: BinaryIO, target: Path) -> bytes:
    """Decode a base64 string into `target`, and return what follows, from its closing quote."""
    carried, sound = b"", True
    with target.open("wb") as out:
        while True:
            encoded, quote, rest = block.partition(b'"')
            carried += encoded
            if b"\\" in carried:  # some JSON writers escape the slash, some wrap lines
                carried = carried.replace(b"\\/", b"/").replace(b"\\n", b"")
            whole = len(carried) if quote else len(carried.rstrip(b"\\")) // 4 * 4
            try:
                out.write(binascii.a2b_base64(carried[:whole]))
            except binascii.Error:
                sound = False
            carried = carried[whole:]
            if quote or not (block := file.read(_BLOCK)):
                break
        size = out.tell()
        out.flush()
        os.fsync(out.fileno())
    if not (sound and size):
        target.unlink()
    return quote + rest


def _final_event(text: bytes) -> ResultEvent | ErrorEvent | None:
    if not (event := _FINAL_EVENT.search(text)):
        return None
    data = text[event.end() :].partition(b"\n")[0]
    try:
        return (ResultEvent if event[1] == b"result" else ErrorEvent).model_validate_json(data)
    except ValidationError as error:
        if error.errors()[0]["type"] == "json_invalid":
            return None
        return ErrorEvent(detail="The reply has a form that the bot does not know.")
