"""A text file as a stream of clean lines, however it was saved."""

import io
import re
import zlib
from collections.abc import Callable, Iterator
from functools import partial

from bot.encoding import decode
from bot.reports import limits

Opener = Callable[[], io.BufferedReader]
UNNAMED_KERNEL = "(unnamed kernel)"

# Colours and cursor moves, window titles and links, character sets, and stray zero bytes.
_TERMINAL_CODE = re.compile(
    r"\x1b(?:\[[0-9;:?]*+[A-Za-z]|\][^\a\x1b]*+(?:\a|\x1b\\)|[()][A-Z0-9])|\x00"
)
_SAMPLE_BYTES = 1 << 20


def text_of(open_file: Opener) -> io.TextIOWrapper:
    with open_file() as file:
        sample = file.read(_SAMPLE_BYTES)
    end = len(sample)
    while len(sample) == _SAMPLE_BYTES and end and not sample[end - 1 : end].isascii():
        end -= 4  # the sample is not to end inside a character
    return io.TextIOWrapper(open_file(), decode(sample[:end]).codec, errors="replace")


def lines_of(open_file: Opener) -> Iterator[str]:
    with text_of(open_file) as text:
        for line in iter(partial(text.readline, limits.MAX_LINE_CHARS), ""):
            has_codes = "\x1b" in line or "\0" in line
            yield (_TERMINAL_CODE.sub("", line) if has_codes else line).lstrip("\ufeff")


def cost_of(line: str) -> int:
    """In characters. A line costs time however short it is."""
    return max(len(line), 16)


def clipped(name: str, most_chars: int = limits.MAX_NAME_CHARS) -> str:
    """A name of bounded length that still differs from other names."""
    if len(name) <= most_chars:
        return name
    return f"{name[:most_chars]}… {zlib.crc32(name.encode(errors='replace')):08x}"


def quoted(value: str) -> str:
    """A value from a file, short enough for a one-line message."""
    words = " ".join(value[:200].split())
    return f'"{words[:40]}…"' if len(words) > 40 else f'"{words}"'
