"""Polls the subscribed leaderboards, and turns what changed into announcements that are due."""

import asyncio
import contextlib
import logging
import time
from enum import IntEnum
from itertools import count
from typing import Literal

from pydantic import BaseModel

from bot.errors import MemberError
from bot.news import Item, News
from bot.popcorn.boards import Board
from bot.popcorn.catalogue import Catalogue
from bot.popcorn.client import Popcorn
from bot.popcorn.models import Entry
from bot.standings.changes import DEPTH, PODIUM, Top, moves_between
from bot.store.news import NewsStore, Subscription

log = logging.getLogger(__name__)

_HOUR = 3600
_PACE_SECONDS = 0.5
_LONGEST_BACKOFF = 10  # in poll intervals
_ROUNDS_PER_CATALOGUE = 5  # it carries the source of every task
_ITEMS_IN_A_MESSAGE = 10


class Stage(IntEnum):
    OPEN = 0
    LAST_DAY = 1
    LAST_HOUR = 2
    FINISHING = 3  # past the deadline, while accepted jobs still run
    OVER = 4

    @classmethod
    def of(cls, board: Board) -> "Stage":
        left = board.deadline.timestamp() - time.time()
        return cls(sum(left <= mark for mark in (24 * _HOUR, _HOUR, 0, -_HOUR)))


_REMINDERS: dict[Stage, Literal["day", "hour"]] = {Stage.LAST_DAY: "day", Stage.LAST_HOUR: "hour"}


class Watch(BaseModel):
    """What was last seen of a leaderboard."""

    stage: Stage
    tops: dict[str, Top] = {}  # by GPU
    empty_at: dict[str, float] = {}  # when a GPU's standings were first seen, if they were empty


class Watcher:
    def __init__(self, api: Popcorn, catalogue: Catalogue, store: NewsStore, pause: float) -> None:
        self._api, self._catalogue, self._store, self._pause = api, catalogue, store, pause
        self._rounds = count()
        self._backoff: dict[tuple[str, str], tuple[float, float]] = {}  # its length, and its end
        self._turn = asyncio.Lock()

    async def poll(self) -> None:
        async with self._turn:
            subscriptions, saved = await self._store.subscriptions(), await self._store.watched()
            if subscriptions:
                await self._round(subscriptions, saved)
            else:  # so that a later subscription does not replay what happens meanwhile
                self._rounds = count()
                await self._store.advance(dict.fromkeys(saved), [], [])

    async def _round(self, subscriptions: list[Subscription], saved: dict[str, str]) -> None:
        if next(self._rounds) % _ROUNDS_PER_CATALOGUE == 0:
            with contextlib.suppress(MemberError):
                await self._catalogue.refresh()
        states: dict[str, str] = {}
        items: list[Item] = []
        records: list[tuple[str, str, float]] = []
        for board in await self._catalogue.boards():
            if board.closed:
                continue
            if board.name in saved:
                watch = Watch.model_validate_json(saved[board.name])
            else:
                watch = Watch(stage=Stage.of(board))
                items += [_item("new", board)] if saved and not board.ended else []
            if any(subscription.covers(board.name) for subscription in subscriptions):
                leaders = _leaders(watch)
                items += await self._follow(board, watch)
                changed = _leaders(watch).items() - leaders.items()
                records += [(board.name, gpu, seconds) for gpu, seconds in changed]
            else:
                watch = Watch(stage=Stage.of(board))
            if (state := watch.model_dump_json()) != saved.get(board.name):
                states[board.name] = state
        await self._store.advance(states, records, _addressed(items, subscriptions))

    async def _follow(self, board: Board, watch: Watch) -> list[Item]:
        stage, items = Stage.of(board), []
        if stage is watch.stage is Stage.OVER:
            return []
        answered = True
        for gpu in board.gpus:
            entries = await self._standings(board.name, gpu)
            answered = answered and entries is not None
            if entries is not None and (item := _compare(board, gpu, watch, entries)):
                items.append(item)
        if stage is Stage.OVER:
            if not answered:
                return items
            podiums = {gpu: top.entries[:PODIUM] for gpu, top in watch.tops.items() if top.entries}
            items += [
                _item("podium", board, gpu).model_copy(update={"top": top})
                for gpu, top in podiums.items()
            ]
        elif stage > watch.stage and stage in _REMINDERS:
            items.append(_item(_REMINDERS[stage], board))
        watch.stage = stage  # it goes back when the deadline is extended
        return items

    async def _standings(self, board: str, gpu: str) -> list[Entry] | None:
        length, until = self._backoff.get((board, gpu), (self._pause, 0))
        if time.monotonic() < until:
            return None
        try:
            entries = await self._api.standings(board, gpu, limit=DEPTH)
        except MemberError:
            length = min(length * 2, self._pause * _LONGEST_BACKOFF)
            # The pause before the next round counts toward it.
            self._backoff[board, gpu] = length, time.monotonic() + length - self._pause
            log.warning("The standings of %s on %s could not be fetched", board, gpu)
            entries = None
        else:
            self._backoff.pop((board, gpu), None)
        await asyncio.sleep(_PACE_SECONDS)
        return entries


def _item(
    kind: Literal["standings", "new", "day", "hour", "podium"], board: Board, gpu: str = ""
) -> Item:
    gpus = [gpu] if gpu else board.gpus
    return Item(kind=kind, board=board.name, gpus=gpus, deadline=board.deadline.timestamp())


def _leaders(watch: Watch) -> dict[str, float]:
    return {gpu: top.entries[0].seconds for gpu, top in watch.tops.items() if top.entries}


def _compare(board: Board, gpu: str, watch: Watch, entries: list[Entry]) -> Item | None:
    old = watch.tops.get(gpu)
    if not entries:  # a glitch, unless nobody has submitted yet
        if old is None:
            watch.tops[gpu], watch.empty_at[gpu] = Top(entries=[]), time.time()
        return None
    new = watch.tops[gpu] = Top.of(entries, old)
    # An entry from long before the empty reply shows that the reply was a glitch after all.
    oldest = min(entry.submission_time.timestamp() for entry in entries)
    if old is None or oldest < watch.empty_at.pop(gpu, 0) - _HOUR:
        return None
    moves = moves_between(old, new)
    changes = {"moves": moves, "top": new.entries[:PODIUM]}
    return _item("standings", board, gpu).model_copy(update=changes) if moves else None


def _addressed(items: list[Item], subscriptions: list[Subscription]) -> list[tuple[int, str]]:
    messages = []
    for channel_id in dict.fromkeys(subscription.channel_id for subscription in subscriptions):
        own = [x for x in subscriptions if x.channel_id == channel_id]
        wanted = [item for item in items if any(x.covers(item.board) for x in own)]
        messages += [
            (channel_id, News(items=wanted[start : start + _ITEMS_IN_A_MESSAGE]).model_dump_json())
            for start in range(0, len(wanted), _ITEMS_IN_A_MESSAGE)
        ]
    return messages
