"""Turns bytes into text, as editors, shells and spreadsheets save it."""

from typing import NamedTuple


class Decoded(NamedTuple):
    text: str  # without its byte order mark
    codec: str


def decode(data: bytes) -> Decoded:
    """Decodes by a byte order mark, or else as UTF-8 if that is valid, or else as Windows-1252."""
    from bs4 import UnicodeDammit  # it takes 30 ms, and a binary report does without

    found = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252", "latin-1"])
    return Decoded(found.unicode_markup or "", found.original_encoding or "utf-8")


def decode_text(data: bytes) -> str | None:
    """Returns the text, or None if the data is binary."""
    text = decode(data).text
    return None if "\0" in text else text
