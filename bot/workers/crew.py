"""Several workers of one role, and the order in which they take their tasks."""

import asyncio
import contextlib
import weakref
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import NamedTuple, TypeVar

from bot.workers.calls import Call
from bot.workers.process import Worker

T = TypeVar("T")

# The member whose command, click or run the present task serves.
current_member: ContextVar[int | None] = ContextVar("current_member", default=None)


class Urgency(IntEnum):
    CLICK = auto()
    RESULT = auto()
    BACKGROUND = auto()  # starts only while the whole pool is idle


class Priority(NamedTuple):
    """The least goes first, so an earlier run is finished before a later one is begun."""

    urgency: Urgency
    run: int = 0


CLICK = Priority(Urgency.CLICK)


@dataclass(eq=False)
class _Claim:
    priority: Priority
    heavy: bool
    worker: Worker | None = None
    granted: asyncio.Event = field(default_factory=asyncio.Event)


class WorkerPool:
    def __init__(self, workers: Sequence[Worker]) -> None:
        self.workers = workers
        self._claims: list[_Claim] = []
        self._member_locks = weakref.WeakValueDictionary[object, asyncio.Lock]()

    @property
    def has_free_worker(self) -> bool:
        """Whether a task that is not heavy would start at once."""
        return sum(bool(x.worker) for x in self._claims) < len(self.workers)

    async def call(
        self,
        call: Call[T],
        priority: Priority = CLICK,
        *,
        heavy: bool = False,
        singly: bool = False,
        seconds: float | None = None,
    ) -> T:
        """Heavy tasks, those of huge files, always leave one worker to the rest.

        Clicks go first, so a member's clicks of one kind join the line one at a time. With
        `singly`, so do their other tasks.
        """
        member = current_member.get()
        async with (
            self._member_locks.setdefault((member, call.task), asyncio.Lock())
            if member and (singly or priority.urgency is Urgency.CLICK)
            else contextlib.nullcontext()
        ):
            return await self._by_priority(call, priority, heavy, seconds)

    async def _by_priority(
        self, call: Call[T], priority: Priority, heavy: bool, seconds: float | None
    ) -> T:
        claim = _Claim(priority, heavy)
        self._claims.append(claim)
        try:
            self._hand_out()
            await claim.granted.wait()
            assert claim.worker
            return await claim.worker.call(call, seconds)
        finally:
            self._claims.remove(claim)
            self._hand_out()

    def _hand_out(self) -> None:
        busy = {claim.worker: claim for claim in self._claims if claim.worker}
        most_heavy = max(1, len(self.workers) - 1)
        for claim in sorted((x for x in self._claims if not x.worker), key=lambda x: x.priority):
            idle = [worker for worker in self.workers if worker not in busy]
            if not idle or (busy and claim.priority.urgency is Urgency.BACKGROUND):
                return
            if not claim.heavy or sum(x.heavy for x in busy.values()) < most_heavy:
                claim.worker = max(idle, key=lambda worker: worker.is_ready)
                busy[claim.worker] = claim
                claim.granted.set()
