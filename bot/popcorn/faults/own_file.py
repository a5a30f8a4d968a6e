"""Finds the line of the member's file that a compiler means.

load_inline compiles files that it puts together from the member's strings, and Triton counts from
a kernel's `def`. A line is named only where that is certain.
"""

import re
from collections.abc import Sequence
from functools import cached_property

from bot.popcorn.faults.inline_layout import Origin, layouts
from bot.probe.insertion import lines_of

_PLACEHOLDER = re.compile(r"(?<!\{)\{[^{}]+\}(?!\})")
_DISTINCTIVE_CHARS = 12  # a shorter line, such as a brace, matches by chance


def _squeezed(text: str) -> str:
    """Without what a Python string's escapes and a compiler's quoting change."""
    return re.sub(r"[\s\\{}]", "", text)


def _is_written_as(quoted: str, own: str) -> bool:
    """Perhaps by an f-string, or inside a string of one line."""
    rest, own = _squeezed(quoted), own.strip()
    if rest and rest in _squeezed(own):
        return True
    parts = [_squeezed(part) for part in _PLACEHOLDER.split(own)]
    for part in parts:
        _, found, rest = rest.partition(part) if part else ("", " ", rest)
        if not found:
            return False
    return len(parts) > 1 and sum(map(len, parts)) >= _DISTINCTIVE_CHARS


class OwnFile:
    def __init__(self, source: str) -> None:
        self._source = source
        self._lines = [line.strip() for line in lines_of(source)]

    def text(self, number: int) -> str:
        return self._lines[number - 1] if 0 < number <= len(self._lines) else ""

    def compiled_line(self, file: str, number: int, quoted: str) -> int | None:
        if file.startswith("submission."):
            return number
        layout = self._layouts.get(file, [])
        own, is_certain = layout[number - 1] if 0 < number <= len(layout) else Origin(None)
        if own and (_is_written_as(quoted, self.text(own)) if quoted else is_certain):
            return own
        if len(wanted := _squeezed(quoted)) < _DISTINCTIVE_CHARS:
            return None
        same = [n for n, line in enumerate(self._squeezed_lines, 1) if line == wanted]
        return same[0] if len(same) == 1 else None

    def triton_line(self, number: int, quoted: Sequence[str]) -> int | None:
        """`quoted` ends with line `number` of a kernel."""
        wanted = [line.strip() for line in quoted]
        found = [
            start + number - 1
            for start, line in enumerate(self._lines, 1)
            if line.startswith("def ")
            and self._lines[start + number - 1 - len(wanted) : start + number - 1] == wanted
        ]
        return found[0] if len(found) == 1 else None

    @cached_property
    def _squeezed_lines(self) -> list[str]:
        return list(map(_squeezed, self._lines))

    @cached_property
    def _layouts(self) -> dict[str, list[Origin]]:
        return layouts(self._source)
