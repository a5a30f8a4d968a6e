"""Keeps each run's first reply up to date, well within Discord's rate limits."""

import asyncio
import contextlib
import math
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field

from bot.delivery.errors import ANY_FAULT, is_passing
from bot.jobs.job import Admitted, Job
from bot.jobs.scheduler import Scheduler
from bot.render.messages.runs import (
    ended_status,
    note_text,
    progress_text,
    running_status,
    waiting_status,
)
from bot.render.plain.text import lines

TICK_SECONDS = 0.5
_EDITS_IN_A_TICK = 10
_SECONDS_BETWEEN_EDITS = 3
_FLUSH_SECONDS = 2
_TOKEN_SECONDS = 14 * 60  # Discord takes edits for fifteen minutes
_LAST_WORDS = "⏳ Still under way. You will be pinged with the result, and /runs shows its state."

Edit = Callable[[str], Awaitable[object]]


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
        """If this first edit fails, the run goes on all the same."""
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
        """Before the bot stops, as the next process cannot edit these replies."""
        for reply in self._replies:
            reply.made = -math.inf
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_FLUSH_SECONDS):
                while self._replies:
                    await self.tick()
