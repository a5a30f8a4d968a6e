"""Tells members how their runs stand: in the first reply, and once more if a run is held up."""

import asyncio
import contextlib
import math
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field

from bot.background import Background, stop
from bot.delivery.outbox import Outbox
from bot.delivery.requests import ANY_FAULT, Undeliverable, is_passing
from bot.delivery.routes import Routes
from bot.models.runs import Note
from bot.render.messages.runs import (
    ended_status,
    held_up_card,
    progress_text,
    running_status,
    waiting_status,
)
from bot.render.notes import note_text
from bot.render.text import lines
from bot.runs.execution import Admitted, Job
from bot.runs.scheduler import Scheduler

TICK_SECONDS = 0.5
_EDITS_IN_A_TICK = 10
_SECONDS_BETWEEN_EDITS = 3
_FLUSH_SECONDS = 2
_TOKEN_SECONDS = 14 * 60  # Discord takes edits for fifteen minutes
_LAST_WORDS = "⏳ Still in progress. You will be pinged with the result, and /runs shows its state."
Edit = Callable[[str], Awaitable[object]]

NOTICE_SECONDS = 1
_QUIET_TICKS = 20


@dataclass(eq=False)
class _Reply:
    job: Job
    notes: Sequence[str]
    edit: Edit
    status: str = ""
    edited: float = 0
    made: float = field(default_factory=time.monotonic)


class Progress:
    def __init__(self, jobs: Scheduler) -> None:
        self._jobs = jobs
        self._replies: set[_Reply] = set()

    def status(self, job: Job, positions: Mapping[Job, int] | None = None) -> str:
        if job.over:
            return ended_status(job.run, job.link)
        if job.waiting:
            position = (self._jobs.positions() if positions is None else positions).get(job)
            return waiting_status(position, self._jobs.hold_up(job))
        now = time.time()
        return running_status(now - (job.run.started_at or now), job.note)

    async def confirm(self, admitted: Admitted, edit: Edit) -> None:
        """Makes the first edit of the reply. If that fails, the run goes on all the same."""
        reply = _Reply(admitted.job, admitted.notes, edit)
        if await self._show(reply, self.status(reply.job), last=reply.job.over):
            self._replies.add(reply)

    async def tick(self) -> None:
        if not self._replies:
            return
        positions, now = self._jobs.positions(), time.monotonic()
        due = []
        for reply in sorted(self._replies, key=lambda x: (not x.job.over, x.edited)):
            status, last = self.status(reply.job, positions), reply.job.over
            if not last and now - reply.made > _TOKEN_SECONDS:
                status, last = lines(_LAST_WORDS, note_text(self._jobs.hold_up(reply.job))), True
            if last or (status != reply.status and now - reply.edited > _SECONDS_BETWEEN_EDITS):
                due.append((reply, status, last))
        await asyncio.gather(*(self._update(*each) for each in due[:_EDITS_IN_A_TICK]))

    async def _update(self, reply: _Reply, status: str, last: bool) -> None:
        if not await self._show(reply, status, last=last):
            self._replies.discard(reply)

    async def _show(self, reply: _Reply, status: str, *, last: bool) -> bool:
        """Whether the reply is to be edited again."""
        reply.edited = time.monotonic()
        try:
            await reply.edit(progress_text(reply.job.run, status, reply.notes))
        except ANY_FAULT as error:
            return is_passing(error) and reply.edited - reply.made < _TOKEN_SECONDS
        reply.status = status
        return not last

    async def flush(self) -> None:
        """Makes the last edits before the bot stops, as its next process cannot edit them."""
        for reply in self._replies:
            reply.made = -math.inf
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_FLUSH_SECONDS):
                while self._replies:
                    await self.tick()


# Tells a member where their result will come that it is held up, once that has lasted a while. The
# run's first reply says so at once, but it is ephemeral, and cannot be edited after 15 minutes.


class HoldUpNotices:
    def __init__(
        self, jobs: Scheduler, outbox: Outbox, routes: Routes, background: Background
    ) -> None:
        self._jobs, self._outbox, self._routes, self._background = jobs, outbox, routes, background
        self._ticks = Counter[Job]()
        self._told: dict[Job, asyncio.Task[None]] = {}

    async def tick(self) -> None:
        """Sends the notices that are due.

        Of a member's runs of one kind, only the first gets one.
        """
        first: dict[object, Job] = {}
        for job in self._jobs.jobs():
            if job.run.ending is None:
                first.setdefault((job.run.origin.member_id, job.run.request.kind), job)
        self._ticks = Counter({job: self._ticks[job] for job in first.values()})
        for job in first.values():
            if job not in self._told and (hold_up := self._jobs.hold_up(job)):
                self._ticks[job] += 1
                if self._ticks[job] >= _QUIET_TICKS:
                    self._told[job] = self._background.spawn(self._tell(job, hold_up))
        await self._drop([job for job in self._told if job.run.ending])

    async def abandon(self, member_id: int) -> None:
        await self._drop([job for job in self._told if job.run.origin.member_id == member_id])

    async def _drop(self, jobs: list[Job]) -> None:
        await stop([self._told.pop(job) for job in jobs])

    async def _tell(self, job: Job, hold_up: Note) -> None:
        run, route = job.run, self._routes.private(job.run.origin)
        with contextlib.suppress(Undeliverable):
            name, card = f"held up {run.number}", held_up_card(run, hold_up)
            await self._outbox.send(name, route, card, run=run.number)
