"""Reads the shapes that a result only outlined, while no one waits for a reader.

Their findings then join the overview, and their figures outlast the run's files.
"""

import asyncio
import logging

from bot.background import stop
from bot.errors import is_storage_fault
from bot.logs import current_run
from bot.models.runs import Run
from bot.results.delivering import ResultDelivery
from bot.results.rereading import StoredReports
from bot.store.store import Store
from bot.workers.crew import Urgency

log = logging.getLogger(__name__)

LOOK_SECONDS = 1
_EDIT_SECONDS = 30


class UnreadShapes:
    def __init__(self, store: Store, reports: StoredReports, delivery: ResultDelivery) -> None:
        self._store, self._reports, self._delivery = store, reports, delivery
        self._under_way: tuple[Run, asyncio.Task[None]] | None = None

    async def work_off(self) -> None:
        """Newest first, as that is the result that someone is looking at."""
        while not self._store.files.space.is_short and (
            run := await self._store.runs.latest_unread()
        ):
            task = asyncio.create_task(self._complete(run))
            self._under_way = run, task
            try:
                await asyncio.wait([task])
            finally:
                await stop([task])
                self._under_way = None
            if not task.cancelled():
                task.result()

    async def abandon(self, member_id: int) -> None:
        if self._under_way and self._under_way[0].origin.member_id == member_id:
            await stop([self._under_way[1]])

    async def _complete(self, run: Run) -> None:
        current_run.set(run.number)
        try:
            if run.folder and (outcome := await self._store.outcomes.get(run.number)):
                everything = range(len(outcome.shapes))
                await self._reports.read_later(run, outcome, everything, Urgency.BACKGROUND)
                async with asyncio.timeout(_EDIT_SECONDS):
                    await self._delivery.renew_overview(run, outcome)
        except Exception as error:
            if is_storage_fault(error):
                raise
            log.exception("The other shapes are left until they are asked for")
        await self._store.runs.note_all_read(run.number)
