"""Turns sections into Discord's markup, a terminal's text, or Markdown."""

import re
import textwrap
import time
from collections.abc import Iterable, Sequence

from tabulate import simple_separated_format, tabulate

from bot.render.sections import (
    Block,
    Bold,
    Caution,
    Code,
    Entries,
    Excerpt,
    Grid,
    Join,
    Moment,
    Prose,
    Quote,
    Row,
    Section,
    Span,
)
from bot.render.text import (
    block,
    code,
    escape,
    joined,
    lines,
    moment,
    one_line,
    printable,
    prose,
    shortened,
)
from bot.units import elapsed

_TERMINAL_WIDTH = 100


def _padded(grid: Grid) -> list[str]:
    if not grid.cells:
        return []
    table = tabulate(
        grid.cells,
        tablefmt=simple_separated_format(" " * grid.gap),
        colalign=("left", *[grid.align] * (len(grid.cells[0]) - 1)),
        disable_numparse=True,
        preserve_whitespace=True,
    )
    return table.split("\n")


def _side_by_side(table: Entries) -> list[str]:
    cells = [[text_span(span) for span in (*x.first, *x.below)] for x in table.entries]
    used = [column for column in zip(*cells, strict=True) if any(column)]
    return _padded(Grid(list(zip(*used, strict=True)), gap=2))


def _captioned(section: Section) -> Span:
    return Join(section.title, section.caption and f"({section.caption})", by=" ")


def discord_span(span: Span) -> str:
    match span:
        case Quote(text, length):
            return escape(text, length)
        case Code(text, length):
            return code(text, length)
        case Prose(text, length):
            return prose(text, length)
        case Bold(inner):
            return (text := discord_span(inner)) and f"**{text}**"
        case Caution(inner):
            return f"⚠️ {discord_span(inner)}"
        case Moment(seconds):
            return moment(seconds)
        case Join():
            return joined(*map(discord_span, span.spans), by=span.by)
    return span or ""


def discord_rows(rows: Iterable[Row]) -> list[str]:
    """Returns pieces of markup, between which a field may end."""
    pieces = []
    for row in rows:
        match row:
            case Block(shown):
                pieces.append(block(shown))
            case Grid(cells):
                pieces.append(block(_padded(row), 950) if cells else "")
            case Excerpt(text):  # not as a block of code, which a phone would cut off
                kept = [line for line in text.splitlines() if line.strip(" ^~")]
                shown = [code(x, 200) if x[0].isspace() else escape(x, 700) for x in kept]
                pieces.append(shortened(lines(*(f"> {line}" for line in shown)), 1800) + "\n")
            case Entries(entries):
                pieces += [
                    discord_span(Join(Join(*x.first), Join(*x.below), by="\n")) for x in entries
                ]
            case _:
                pieces.append(discord_span(row))
    return [piece for piece in pieces if piece]


def as_discord(*rows: Row) -> str:
    return lines(*discord_rows(rows))


def text_span(span: Span) -> str:
    match span:
        case Quote(text, length) | Code(text, length):
            return one_line(text, length)
        case Prose(text):
            return one_line(text, len(text))
        case Bold(inner):
            return text_span(inner)
        case Caution(inner):
            return f"Warning: {text_span(inner)}"
        case Moment(seconds):
            return f"in {elapsed(seconds - time.time())}"
        case Join():
            return joined(*map(text_span, span.spans), by=span.by)
    return span or ""


def _text_lines(row: Row) -> Sequence[str]:
    match row:
        case Block(shown):
            return shown
        case Grid():
            return _padded(row)
        case Excerpt(text):
            return [f"  {line}" for line in text.splitlines()]
        case Entries():
            return _side_by_side(row)
    wrapper = textwrap.TextWrapper(
        _TERMINAL_WIDTH - 2, break_on_hyphens=False, break_long_words=False
    )
    first, *below = text_span(row).split("\n")
    return [*wrapper.wrap(first), *(f"  {line}" for line in below)]


def as_text(sections: Iterable[Section]) -> str:
    parts = []
    for section in sections:
        if body := [line for row in section.rows for line in _text_lines(row)]:
            title = text_span(_captioned(section))
            indent = "  " if title else ""
            parts.append(
                "\n".join([title, *(f"{indent}{line}".rstrip() for line in body)]).lstrip("\n")
            )
    return printable("\n\n".join(parts))


def markdown_span(span: Span) -> str:
    match span:
        case Quote(text, length) | Code(text, length):
            return code(text, length) if text else ""
        case Prose(text, length):
            return one_line(text, 2 * length)
        case Bold(inner):
            return (text := markdown_span(inner)) and f"**{text}**"
        case Caution(inner):
            return f"**Warning:** {markdown_span(inner)}"
        case Join():
            return joined(*map(markdown_span, span.spans), by=span.by)
    return text_span(span)


def fenced(rows: Iterable[str]) -> str:
    """Returns a block of code whose fence is longer than any run of backticks inside."""
    text = printable("\n".join(rows))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}" if text else ""


def as_markdown(section: Section) -> str:
    pieces = []
    for row in section.rows:
        if isinstance(row, Block | Grid | Excerpt | Entries):
            pieces.append(fenced(_text_lines(row)))
        elif text := markdown_span(row):
            pieces.append("- " + text.replace("\n", "\n  "))
    title = markdown_span(_captioned(section))
    return (body := lines(*pieces)) and joined(title and f"### {title}", body, by="\n\n")
