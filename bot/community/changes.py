"""What was last seen of a leaderboard, and the news in each new poll. The API keeps no history."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime
from enum import IntEnum
from typing import Self

from pydantic import BaseModel

from bot.models.news import Item, ItemKind, Move, Standing
from bot.popcorn.boards import Board
from bot.popcorn.models import UNKNOWN_SUBMISSION, AnyRow, StandingsRow, timed

DEPTH = 25  # enough to tell a new entry from an old one that moved up
PODIUM = 3
_REMEMBERED = 200

_HOUR = 3600
_MOST_EMPTY_REPLIES = 30  # at the end; after that, every entry has really been removed


class Top(BaseModel):
    entries: list[Standing]
    seen: list[int] = []  # submissions that have been on the podium

    @classmethod
    def of(cls, entries: Sequence[StandingsRow], earlier: "Top | None" = None) -> "Top":
        rows = [
            Standing(
                submission_id=x.submission_id,
                user_id=x.user_id,
                name=x.user_name,
                seconds=x.submission_score,
            )
            for x in sorted(entries, key=lambda entry: entry.rank)[:DEPTH]
        ]
        seen = [*(earlier.seen if earlier else []), *(x.submission_id for x in rows[:PODIUM])]
        return cls(entries=rows, seen=list(dict.fromkeys(seen))[-_REMEMBERED:])


def moves_between(old: Top, new: Top) -> list[Move]:
    now = {entry.user_id: entry for entry in new.entries}
    pushed_out = new.entries[-1].seconds if len(new.entries) == DEPTH else None

    def is_removed(entry: Standing) -> bool:
        """Whether its member is gone, or is left with an older and slower submission."""
        if current := now.get(entry.user_id):
            return current.seconds > entry.seconds
        return pushed_out is None or entry.seconds < pushed_out

    removed = [
        Move(kind="removed", entry=entry, place=place)
        for place, entry in enumerate(old.entries[:PODIUM], 1)
        if is_removed(entry)
    ]
    standing = [entry for entry in old.entries if not is_removed(entry)]
    arrivals = (
        _arrival(entry, place, old, standing) for place, entry in enumerate(new.entries[:PODIUM], 1)
    )
    return [*filter(None, arrivals), *removed]


def _arrival(entry: Standing, place: int, old: Top, standing: list[Standing]) -> Move | None:
    own = next((x for x in old.entries if x.user_id == entry.user_id), None)
    was_below_sight = len(old.entries) == DEPTH and entry.seconds >= old.entries[-1].seconds
    if (own and entry.seconds >= own.seconds) or was_below_sight:
        return None  # it only moved up, because another went
    if entry.submission_id != UNKNOWN_SUBMISSION and entry.submission_id in old.seen:
        return Move(kind="restored", entry=entry, place=place)
    leader = next(iter(old.entries), None)
    if place == 1 and (leader is None or entry.seconds < leader.seconds):
        return Move(kind="record", entry=entry, place=1, passed=leader)
    passed = next((x for x in standing if x.seconds > entry.seconds), None)
    if passed and passed is own:
        return None  # a better time that passes nobody
    return Move(kind="climb", entry=entry, place=place, passed=passed)


class Stage(IntEnum):
    OPEN = 0
    LAST_DAY = 1
    LAST_HOUR = 2
    FINISHING = 3  # past the deadline, while accepted jobs still run
    OVER = 4

    @classmethod
    def of(cls, board: Board) -> Self:
        left = board.ends_at - time.time()
        return cls(sum(left <= mark for mark in (24 * _HOUR, _HOUR, 0, -_HOUR)))


_REMINDERS: dict[Stage, ItemKind] = {Stage.LAST_DAY: "day", Stage.LAST_HOUR: "hour"}


def item_of(kind: ItemKind, board: Board, gpu: str | None = None) -> Item:
    gpus = [gpu] if gpu else board.gpus
    deadline = board.ends_at if board.deadline else 0
    return Item(kind=kind, board=board.name, gpus=gpus, deadline=deadline)


def _is_same(old: Standing, row: AnyRow) -> bool:
    if row.user_id:
        return row.user_id == old.user_id
    return row.submission_id == old.submission_id != UNKNOWN_SUBMISSION


class GpuWatch(BaseModel):
    top: Top | None = None  # None: not seen yet, so the first reply is no news
    empty_at: float = 0  # when the first reply came, if that was empty
    empty_replies: int = 0
    finished: bool = False

    @property
    def best_seconds(self) -> float | None:
        return self.top.entries[0].seconds if self.top and self.top.entries else None

    def completed(self, rows: list[AnyRow]) -> list[StandingsRow]:
        """Fills in a row that lacks its time or its member as last seen, so it is no news."""
        seen = self.top.entries if self.top else []
        entries = []
        for row in rows:
            is_whole = isinstance(row, StandingsRow) and row.user_id
            if not is_whole and (old := next((x for x in seen if _is_same(x, row)), None)):
                row = StandingsRow(
                    submission_id=old.submission_id,
                    rank=row.rank,
                    submission_time=datetime.now(UTC),
                    submission_score=old.seconds,
                    user_id=old.user_id,
                    user_name=old.name,
                )
            entries.append(row)
        return timed(entries)

    def see(self, board: Board, gpu: str, entries: list[StandingsRow], *, over: bool) -> list[Item]:
        if not entries:
            self._see_nothing(over)
            return []
        old, new = self.top, Top.of(entries, self.top)
        # An entry from long before an empty reply shows that the reply was a glitch.
        was_glitch = min(x.submission_time.timestamp() for x in entries) < self.empty_at - _HOUR
        moves = moves_between(old, new) if old and not was_glitch else []
        self.top, self.empty_at, self.finished = new, 0, over
        top = {"top": new.entries[:PODIUM]}
        changed = item_of("standings", board, gpu).model_copy(update=top | {"moves": moves})
        podium = item_of("podium", board, gpu).model_copy(update=top)
        items = [changed] if moves else []
        return [*items, podium] if over else items

    def _see_nothing(self, over: bool) -> None:
        """Takes an empty table for a glitch, unless nobody has submitted yet."""
        if self.top is None:
            self.top, self.empty_at = Top(entries=[]), time.time()
        self.empty_replies += over
        self.finished = over and (not self.top.entries or self.empty_replies >= _MOST_EMPTY_REPLIES)


class Watch(BaseModel):
    stage: Stage
    gpus: dict[str, GpuWatch] = {}

    @classmethod
    def from_now(cls, board: Board, *, is_new: bool) -> Self:
        """Starts a watch.

        A new leaderboard's entries are news, and one long over gets no podium.
        """
        stage = Stage.of(board)
        start = GpuWatch(top=Top(entries=[]) if is_new else None, finished=stage is Stage.OVER)
        return cls(stage=stage, gpus={gpu: start.model_copy() for gpu in board.gpus})

    def move_on(self, board: Board) -> list[Item]:
        """Moves to the stage that the deadline says: an earlier one, if that was extended."""
        earlier, self.stage = self.stage, Stage.of(board)
        if self.stage is not Stage.OVER:
            for watch in self.gpus.values():
                watch.finished, watch.empty_replies = False, 0
        is_due = self.stage > earlier and self.stage in _REMINDERS
        return [item_of(_REMINDERS[self.stage], board)] if is_due else []
