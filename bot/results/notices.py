"""Tells a member where their result will come that it is held up, once that has lasted a while.

The run's first reply says so at once, but it is ephemeral, and cannot be edited after 15 minutes.
"""

import asyncio
import contextlib
from collections import Counter

from bot.background import Background, stop
from bot.delivery.errors import Undeliverable
from bot.delivery.outbox import Outbox
from bot.delivery.routes import Routes
from bot.jobs.job import Job
from bot.jobs.scheduler import Scheduler
from bot.models.notes import Note
from bot.render.messages.runs import held_up_card

NOTICE_SECONDS = 1
_QUIET_TICKS = 20


class HoldUpNotices:
    def __init__(
        self, jobs: Scheduler, outbox: Outbox, routes: Routes, background: Background
    ) -> None:
        self._jobs, self._outbox, self._routes, self._background = jobs, outbox, routes, background
        self._ticks = Counter[Job]()
        self._told: dict[Job, asyncio.Task[None]] = {}

    async def tick(self) -> None:
        """Of a member's runs of one kind, only the first gets a notice."""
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
