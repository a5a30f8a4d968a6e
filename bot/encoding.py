"""Text as editors, shells and spreadsheets save it."""

import codecs
import re

_HEAD_BYTES = 8192
# UTF-32's little-endian mark starts with UTF-16's, so it has to be tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_WIDE = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
# Bell, backspace and escape are left out, because terminal logs are full of them.
_CONTROL = re.compile(r"[\x00-\x06\x0e-\x1a\x1c-\x1f\x7f]")
_MOST_CONTROLS = 0.01
_LEAST_ASCII = 0.3


def _start_of_text(head: bytes, encoding: str) -> str | None:
    """The head decoded, if it reads as text. It may end in the middle of a character."""
    try:
        text = codecs.getincrementaldecoder(encoding)().decode(head)
    except UnicodeError:
        return None
    return text if len(_CONTROL.findall(text)) <= len(text) * _MOST_CONTROLS else None


def _is_wide_text(head: bytes, encoding: str) -> bool:
    """Almost any bytes decode as UTF-16, but only the right byte order gives ASCII."""
    text = _start_of_text(head, encoding)
    return bool(text and sum(map(str.isascii, text)) >= len(text) * _LEAST_ASCII)


def detect_encoding(head: bytes) -> str | None:
    """The codec for a file that starts with these bytes, or None if it is binary."""
    head = head[:_HEAD_BYTES]
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return None if _start_of_text(head, encoding) is None else encoding
    if b"\0" in head and (wide := next((x for x in _WIDE if _is_wide_text(head, x)), None)):
        return wide
    if _start_of_text(head, "utf-8") is not None:
        return "utf-8"
    return None if _start_of_text(head, "latin-1") is None else "cp1252"


def _decoded(data: bytes, encoding: str) -> str | None:
    try:
        text = data.decode(encoding)
    except UnicodeError:
        return None
    return None if "\0" in text else text


def decode_text(data: bytes) -> str | None:
    """The text without its byte order mark, or None if the data is binary."""
    if (text := _decoded(data, "utf-8-sig")) is not None:
        return text
    encoding = detect_encoding(data)
    if encoding == "utf-8":  # only its head was
        encoding = "cp1252"
    return _decoded(data, encoding) if encoding else None
