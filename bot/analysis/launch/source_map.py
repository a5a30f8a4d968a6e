"""From the lines that a report names to the lines of the member's own file."""

import difflib
import re
from collections.abc import Mapping
from typing import NamedTuple

from bot.reports.models import SourceFile

# What the Popcorn runner calls the member's file.
_SUBMISSION_NAMES = ("submission.py", "submission.cu")
_LIBRARY_PATH = re.compile(r"/(?:include|(?:site|dist)-packages)/")
# A shorter line, such as a brace, stands in any file by chance.
_DISTINCTIVE_CHARS = 12
# Aligning is quadratic at worst, and no kernel's source is this long.
_MOST_ALIGNED_LINES = 20_000


class SourceLine(NamedTuple):
    file: str
    line: int
    text: str  # empty where no file has it


def _lines(text: str) -> list[str]:
    """As a compiler counts them: `splitlines` would also break at a form feed."""
    return [line.strip() for line in text.split("\n")]


def _line(lines: list[str], number: int) -> str:
    return lines[number - 1] if 0 < number <= len(lines) else ""


def _align(generated: list[str], own: list[str]) -> dict[int, int]:
    """Line numbers of a generated file, to those of the string in which the member wrote them."""
    if max(len(generated), len(own)) > _MOST_ALIGNED_LINES:
        return {}
    aligned: dict[int, int] = {}
    trusted = False
    steps = difflib.SequenceMatcher(None, generated, own).get_opcodes()
    for step, start, end, own_start, own_end in steps:
        if step == "equal":
            trusted = sum(map(len, generated[start:end])) >= _DISTINCTIVE_CHARS
        # Lines that an f-string or an escape changed keep their place between those that match.
        if trusted and end - start == own_end - own_start:
            aligned |= {start + i + 1: own_start + i + 1 for i in range(end - start)}

    # Strings may be joined in another order than they were written in.
    numbers: dict[str, int | None] = {}
    for number, text in enumerate(own, 1):
        numbers[text] = None if text in numbers else number
    for number, text in enumerate(generated, 1):
        if len(text) >= _DISTINCTIVE_CHARS and (only := numbers.get(text)):
            aligned[number] = only
    return aligned


class SourceMap:
    def __init__(self, sources: Mapping[str, str], upload: SourceFile | None) -> None:
        self._sources = sources
        self._upload = upload
        self._own = _lines(upload.text) if upload else []
        self._files: dict[str, tuple[list[str], dict[int, int]]] = {}

    def place(self, path: str, line: int) -> SourceLine:
        path_with_slashes = path.replace("\\", "/")
        name = path_with_slashes.rpartition("/")[2]
        if path not in self._files:
            lines = _lines(self._sources.get(path, ""))
            is_library = _LIBRARY_PATH.search(path_with_slashes)
            self._files[path] = lines, {} if is_library else _align(lines, self._own)
        lines, aligned = self._files[path]

        if self._upload:
            is_upload = name in (self._upload.name, *_SUBMISSION_NAMES)
            if number := aligned.get(line, line if is_upload else None):
                return SourceLine(self._upload.name, number, _line(self._own, number))
        return SourceLine(name, line, _line(lines, line))
