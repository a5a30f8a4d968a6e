"""A leaderboard's task: its description as text, and its files."""

import re
import textwrap
from collections.abc import Iterator

from bot.popcorn.tasks import FILES_BYTES, Task
from bot.render.messages.cards import Attachment, Card
from bot.render.messages.embeds import card, embed
from bot.render.messages.file_names import safe_file_name
from bot.render.messages.standings import scoring_text
from bot.render.plain.text import block, escape, joined, lines, prose, shortened
from bot.units import byte_size

_ATTACHMENTS = 10  # Discord's limit
_SHOWN = 1500  # about two screens of a phone
_WRAPPED_LINE = 60  # a line this long was broken by its author's editor, not by its meaning
_ITEM = re.compile(r"(\s*)(?:[-*•]|(\d{1,2}[.)]))\s+")
_FENCED = re.compile(r"^[ \t]*```.*\n((?s:.*?))^[ \t]*```[ \t]*$", re.MULTILINE)
_WHOLE = "description.md"


def _unwrapped(text: str) -> list[str]:
    """A phone would wrap each broken line again."""
    rows, is_broken = list[str](), False
    for line in text.strip("\n").splitlines():
        if is_broken and line.strip() and not _ITEM.match(line):
            rows[-1] += f" {line.strip()}"
        else:
            rows.append(line)
        is_broken = len(line) >= _WRAPPED_LINE and not line.endswith("|")  # a table's row is whole
    return rows


def _markup(description: str) -> Iterator[str]:
    """Lists and code keep their look. All else is text."""
    for number, part in enumerate(_FENCED.split(description)):
        if number % 2:
            yield block(textwrap.dedent(part).splitlines(), 2 * _SHOWN)
            continue
        for row in _unwrapped(part):
            if item := _ITEM.match(row):
                mark = item[2] or ("◦" if item[1] else "•")
                row = f"{mark} {row[item.end() :]}"
            yield prose(row, 2 * _SHOWN)


def task_card(task: Task) -> Card:
    start = task.description[: 2 * _SHOWN]
    markup = "\n".join(_markup(start)).strip()
    shown = shortened(markup, _SHOWN)
    # An address is shown so that it is no link, and would not work if copied from there.
    is_whole = shown == markup and start == task.description and "://" not in start
    files = [Attachment(safe_file_name(name), data) for name, data in task.files.items()]
    room = _ATTACHMENTS if is_whole else _ATTACHMENTS - 1
    left_out = [*list(task.files)[room:], *task.left_out]
    limits = f"At most {_ATTACHMENTS} files and {byte_size(FILES_BYTES)} are attached."
    body = embed(
        f"Task of {escape(task.board.name)}",
        shown or "Popcorn has no description of it.",
        [
            ("Score", scoring_text(task.board) or ""),
            ("Left out", lines(escape(", ".join(left_out), 400), limits)) if left_out else None,
        ],
        footer=joined(
            None if is_whole else f"The whole description is in {_WHOLE}.",
            None if files or left_out else "Popcorn lists no files for it.",
            "/leaderboard shapes lists the shapes.",
            by=" ",
        ),
    )
    whole = [] if is_whole else [Attachment(_WHOLE, task.description.encode())]
    return card(body).with_files(*whole, *files[:room])
