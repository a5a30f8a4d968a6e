"""What KernelBot and popcorn-cli put around ncu's tables: a heading for each shape and message."""

import re
from collections import Counter

from bot.reports import limits

_SPEC = r"\w{1,40}: [^;:()]{1,60}(?:; \w{1,40}: [^;:()]{1,60}){0,30}"
# Discord may copy the author and the time into the same line.
_SHAPE_HEADING = re.compile(
    rf"\bProfiling(?: ({_SPEC}|None))?(?: \((\d{{1,3}})/(\d{{1,3}})\))?:\**$|^Benchmark: ({_SPEC})$"
)
_GPU = re.compile(r"(?:[-*•] )?GPU: `?(NVIDIA [^`]{1,93})`?")
# KernelBot leaves this line out. Above it stands the program's own output, whatever it looks like.
_PROCESS = re.compile(r"\[\d+\] [^@]{1,200}@\S+")
_LONGEST_HEADING = 400


class Messages:
    """Follows the headings. KernelBot splits a shape's text at any line, and numbers the parts."""

    def __init__(self) -> None:
        self.gpu: str | None = None
        self.spec: str | None = None  # numbered if the same shape was profiled before
        self.goes_on = False  # the last heading's text continues that of the one before
        self._has_lost = False
        self._last: tuple[str, int, int] = "", 1, 1
        self._profiles: Counter[str] = Counter()

    @property
    def is_incomplete(self) -> bool:
        _, part, parts = self._last
        return self._has_lost or part < parts

    def read(self, text: str) -> bool:
        """Whether the line is a heading."""
        if "GPU: " in text and (gpu := _GPU.fullmatch(text)):
            self.gpu = gpu[1]
        if _PROCESS.fullmatch(text):
            self.spec = None
        if (
            ":" not in text
            or len(text) > _LONGEST_HEADING
            or not (found := _SHAPE_HEADING.search(text))
        ):
            return False
        spec = (found[1] or found[4] or "").removeprefix("None")
        part, parts = int(found[2] or 1), int(found[3] or 1)
        self.goes_on = part > 1 and self._last == (spec, part - 1, parts)
        if not self.goes_on:
            self._has_lost = self.is_incomplete or part > 1
        if part == 1 or (spec, parts) != self._last[::2]:
            count = self._profiles[spec] + 1
            if len(self._profiles) < limits.MAX_PRINTED_LAUNCHES:
                self._profiles[spec] = count
            self.spec = spec if spec and count == 1 else f"{spec or 'profile'} #{count}"
        self._last = spec, part, parts
        return True
