"""Text as editors, shells and spreadsheets save it."""

import math
from typing import NamedTuple

from charset_normalizer import CharsetMatch, from_bytes

_ENCODINGS = {
    "utf_8": "UTF-8",
    "cp1252": "Windows-1252",
    **dict.fromkeys(("utf_16", "utf_16_le", "utf_16_be"), "UTF-16"),
    **dict.fromkeys(("utf_32", "utf_32_le", "utf_32_be"), "UTF-32"),
}


class Decoded(NamedTuple):
    text: str  # without its byte order mark
    encoding: str  # as people call it


def _match(data: bytes) -> CharsetMatch | None:
    """Valid UTF-8 has to stay UTF-8. Left to its own scores, the library takes some for cp1252."""
    matches = from_bytes(
        data, threshold=math.inf, cp_isolation=list(_ENCODINGS), preemptive_behaviour=False
    )
    utf8 = (match for match in matches if match.encoding == "utf_8" and b"\0" not in data)
    return next(utf8, matches.best())


def decode(data: bytes) -> Decoded | None:
    """None if the data is binary."""
    match = _match(data)
    if match is None or "\0" in (text := str(match)):
        return None
    return Decoded(text.removeprefix("\ufeff"), _ENCODINGS[match.encoding])


def decode_text(data: bytes) -> str | None:
    return decoded.text if (decoded := decode(data)) else None


def detect_encoding(head: bytes) -> str | None:
    """The codec for a file that starts with these bytes, which may end inside a character."""
    match = _match(head.rstrip(bytes(range(0x80, 0x100))))
    return match.encoding.replace("_", "-") if match else None
