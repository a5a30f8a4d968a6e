"""Turns bytes into text, as editors, shells and spreadsheets save it."""

from typing import NamedTuple

from bs4 import UnicodeDammit


class Decoded(NamedTuple):
    text: str  # without its byte order mark
    codec: str


def decode(data: bytes) -> Decoded:
    """A byte order mark decides. Without one it is UTF-8 if that is valid, and else Windows'."""
    found = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252", "latin-1"])
    return Decoded(found.unicode_markup or "", found.original_encoding or "utf-8")


def decode_text(data: bytes) -> str | None:
    """None if the data is binary."""
    text = decode(data).text
    return None if "\0" in text else text
