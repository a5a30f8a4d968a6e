"""A text file in which a profiler's output was found, and where in it that starts."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from bot.reports.delimited import Header
from bot.reports.log_prefix import without_prefix
from bot.reports.models import Format
from bot.reports.text import Opener, lines_of


@dataclass(frozen=True)
class Export:
    format: Format
    open_file: Opener
    header: Header | None = None  # of a CSV
    lines_to_skip: int = 0
    log_prefix: str = ""

    def lines(self) -> Iterator[str]:
        lines = islice(lines_of(self.open_file), self.lines_to_skip, None)
        return without_prefix(lines, self.log_prefix) if self.log_prefix else lines


@dataclass(frozen=True)
class Start:
    """What a format makes of the line on which its output starts."""

    header: Header | None = None  # of a CSV, whose rows follow that line
    log_prefix: str = ""
