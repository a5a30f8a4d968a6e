"""The parts that a result is laid out in. They say what a text is, and not how it is marked up."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Quote:
    """Someone else's words, on one line."""

    text: str
    length: int = 200


@dataclass(frozen=True)
class Code:
    text: str
    length: int = 200


@dataclass(frozen=True)
class Prose:
    """Sentences of ours that may quote others. Only Discord has to cut them to the length."""

    text: str
    length: int = 900


@dataclass(frozen=True)
class Bold:
    span: "Span"


@dataclass(frozen=True)
class Caution:
    span: "Span"


@dataclass(frozen=True)
class Moment:
    """A time to come, which is shown as the wait until then."""

    seconds: float


class Join:
    """Spans in a row. Empty ones are left out."""

    def __init__(self, *spans: "Span", by: str = " · ") -> None:
        self.spans, self.by = spans, by


# A bare string is ours alone, and is shown as it is.
Span = str | Quote | Code | Prose | Bold | Caution | Moment | Join | None


@dataclass(frozen=True)
class Block:
    """Lines that are shown as they are."""

    lines: Sequence[str]


@dataclass(frozen=True)
class Excerpt:
    """Lines of a log, of which the indented ones are code."""

    text: str


@dataclass(frozen=True)
class Grid:
    """A table that is narrow enough for a phone."""

    cells: Sequence[Sequence[str]]
    align: Literal["left", "right"] = "left"  # of all columns but the first
    gap: int = 1


@dataclass(frozen=True)
class Entries:
    """A table that is too wide for a phone, where each entry's `below` gets a line of its own."""

    entries: Sequence["Entry"]


@dataclass(frozen=True)
class Entry:
    first: Sequence[Span]
    below: Sequence[Span] = ()


Row = Span | Block | Excerpt | Grid | Entries


@dataclass(frozen=True)
class Section:
    """A title and its rows. One whose rows are all empty is not shown."""

    title: Span
    rows: Sequence[Row]
    caption: str | None = None


@dataclass(frozen=True)
class Depth:
    """How much of a result is shown."""

    totals: int  # rows of kernels, or of lines
    table_rows: int | None  # None: all, even those that are zero
    is_full: bool  # with all that Discord keeps under Details
    cites: bool = False  # with raw metrics and addresses


PHONE_ROWS = 6
CARD = Depth(totals=5, table_rows=PHONE_ROWS, is_full=False)
DETAILS = Depth(totals=12, table_rows=None, is_full=False)
TERMINAL = Depth(totals=20, table_rows=None, is_full=True)
BRIEF = Depth(totals=12, table_rows=30, is_full=True, cites=True)
