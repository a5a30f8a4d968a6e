"""Leaderboards: their lists, shapes, tasks and standings."""

import hashlib
import re
import textwrap
from collections.abc import Iterator, Sequence

from bot.popcorn.boards import Board
from bot.popcorn.catalogue import FILES_BYTES, Task
from bot.popcorn.models import AnyRow, StandingsRow
from bot.render.messages.cards import (
    MENU_OPTIONS,
    Act,
    Attachment,
    Button,
    Card,
    Menu,
    Page,
    action,
    card,
    embed,
    option,
)
from bot.render.messages.heading import safe_file_name
from bot.render.text import block, escape, joined, lines, moment, prose, shortened
from bot.units import byte_size, counted, duration, gap

ROWS = 10

_ATTACHMENTS = 10  # Discord's limit
_SHOWN = 1500  # about two screens of a phone
_WRAPPED_LINE = 60  # a line this long was broken by its author's editor, not by its meaning
_ITEM = re.compile(r"(\s*)(?:[-*•]|(\d{1,2}[.)]))\s+")
_FENCED = re.compile(r"^[ \t]*```.*\n((?s:.*?))^[ \t]*```[ \t]*$", re.MULTILINE)
_WHOLE = "description.md"


def board_key(board: str, gpu: str | None = None) -> str:
    """Returns a key that is short enough for a custom id, however long the names are."""
    return hashlib.sha256(f"{board}\n{gpu}".encode()).hexdigest()[:16]


def board_remarks(board: Board) -> str:
    return joined(
        "invite only" if board.closed else None,
        _profiling_remark(board),
    )


def _profiling_remark(board: Board) -> str | None:
    if board.cannot_be_profiled:
        why = "no profile mode" if board.lacks_profile_mode else "several GPUs"
        return f"⚠️ cannot be profiled ({why})"
    needing = [gpu for gpu in board.gpus if board.needs_probe(gpu)]
    if not needing:
        return None
    where = "" if needing == board.gpus else " on NVIDIA"
    return f"profiles need the probe{where} (no NVTX range)"


def scoring_text(board: Board) -> str | None:
    if (scored := board.only_scored_shape) is not None:
        return f"Only the last, shape {scored}, is benchmarked and scored."
    mean = {"geom": "geometric mean", "mean": "mean"}.get(board.ranking_by or "")
    return mean and f"Every shape counts: the score is the {mean} of their times."


def shape_remark(board: Board, index: int) -> str | None:
    if board.only_scored_shape is None:
        return board.ranking_by and "scored"
    return "the only one scored" if index == board.only_scored_shape else "not scored"


def _deadline(board: Board) -> str:
    if not board.deadline:
        return "No deadline given"
    at = board.ends_at
    return f"Ended {moment(at)}" if board.ended else f"Ends {moment(at, 'f')}, {moment(at)}"


def boards_card(boards: Sequence[Board], number: int) -> Card:
    page = Page(number, len(boards), ROWS)
    rows = [
        lines(
            joined(f"**{escape(board.name, 70)}**", escape(", ".join(board.gpus), 70)),
            joined(_deadline(board), board_remarks(board)),
        )
        for board in boards[page.span]
    ]
    options = [option(board.name, board_key(board.name)) for board in boards[page.span]]
    menu = Menu("Show standings", action(Act.PICK_BOARD), options)
    body = embed("Leaderboards", lines(*rows), footer=page.label)
    return card(body, rows=[menu, page.buttons(Act.BOARDS)])


def which_gpu_card(board: Board) -> Card:
    options = [option(gpu, board_key(board.name, gpu)) for gpu in board.gpus[:MENU_OPTIONS]]
    return card(
        content=f"Which GPU? {escape(board.name)} has {escape(', '.join(board.gpus))}.",
        rows=[Menu("Show standings", action(Act.PICK_BOARD), options)],
    )


def shapes_card(board: Board) -> Card:
    rows = [f"`{index}` {escape(spec, 160)}" for index, spec in enumerate(board.shapes)]
    if (scored := board.only_scored_shape) is not None:
        rows[scored] = f"**{rows[scored]}** · scored"
    text = (
        lines(scoring_text(board), *rows)
        if rows
        else "Popcorn lists no shapes for this leaderboard."
    )
    footer = "Give the number to /profile as its shape. Without one, all are profiled."
    return card(embed(f"Shapes of {escape(board.name)}", text, footer=footer))


def standings_card(
    board: Board,
    gpu: str,
    entries: Sequence[AnyRow],
    page: Page,
    account: str | None,
    *,
    is_watched: bool = False,
) -> Card:
    first = next((x.submission_score for x in entries if isinstance(x, StandingsRow)), 0)

    def row(entry: AnyRow) -> str:
        own = entry.user_id == account
        name = escape(entry.user_name, 32) or "?"
        who = f"`{entry.rank:>2}` " + (f"➡️ **{name} (you)**" if own else name)
        if not isinstance(entry, StandingsRow):
            return joined(who, "no time given")
        seconds = entry.submission_score
        behind = f"+{gap(seconds, first)}" if seconds > first else None
        return joined(who, f"**{duration(seconds * 1e9)}**", behind)

    shown = entries[page.span]
    elsewhere = [row(x) for x in entries if x.user_id == account and x not in shown]
    footer = joined(
        counted(len(entries), "entry", "entries"), "gaps are to first place", page.label
    )
    body = embed(
        f"{escape(board.name)} on {escape(gpu)}",
        lines(_deadline(board), *map(row, shown)) if entries else "Nobody has a ranked time yet.",
        [("Your place", lines(*elsewhere))],
        footer=footer if entries else "",
    )
    buttons = page.buttons(Act.STANDINGS, board_key(board.name, gpu))
    if any(x.user_id == account for x in entries) and not (board.closed or board.ended):
        buttons.append(watch_button(board.name, gpu, is_on=is_watched))
    return card(body, rows=[buttons])


def watch_button(board: str, gpu: str, *, is_on: bool) -> Button:
    label = "Stop telling me" if is_on else "Tell me if I am overtaken"
    return Button(label, action(Act.WATCH_RANK, board_key(board, gpu), int(not is_on)))


def watch_card(board: str, gpu: str, *, is_on: bool) -> Card:
    told = "will be told in private" if is_on else "will not be told"
    text = f"You {told} when you are overtaken in {escape(board, 90)} on {escape(gpu, 30)}."
    return card(content=text, rows=[[watch_button(board, gpu, is_on=is_on)]])


def overtaken_card(board: str, gpu: str, own: StandingsRow, rival: StandingsRow) -> Card:
    text = (
        f"{escape(rival.user_name, 40) or 'Someone'} has overtaken you in {escape(board, 90)} on "
        f"{escape(gpu, 30)}, with {duration(rival.submission_score * 1e9)}. Your "
        f"{duration(own.submission_score * 1e9)} is now at rank **{own.rank}**."
    )
    return card(content=text, rows=[[watch_button(board, gpu, is_on=True)]])


def _unwrapped(text: str) -> list[str]:
    # A phone would wrap each broken line again.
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
        shown or "Popcorn has no description of this task.",
        [
            ("Score", scoring_text(task.board) or ""),
            ("Left out", lines(escape(", ".join(left_out), 400), limits)) if left_out else None,
        ],
        footer=joined(
            None if is_whole else f"The whole description is in {_WHOLE}.",
            None if files or left_out else "Popcorn lists no files for this task.",
            "/leaderboard shapes lists the shapes.",
            by=" ",
        ),
    )
    whole = [] if is_whole else [Attachment(_WHOLE, task.description.encode())]
    return card(body).with_files(*whole, *files[:room])
