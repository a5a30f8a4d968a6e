"""The Brief button."""

import asyncio
import contextlib

from bot.errors import MemberError
from bot.models.outcomes import Outcome
from bot.models.runs import Run
from bot.popcorn.catalogue import Catalogue
from bot.render.messages.archives import file_name
from bot.render.messages.cards import Attachment, Card
from bot.render.plain.brief import brief
from bot.reports.models import SourceFile
from bot.results.launches import Launches
from bot.standings.tasks import TaskViewer
from bot.store.files import SOURCE
from bot.store.store import Store
from bot.workers.calls import Call
from bot.workers.pool import LARGE_TEXT_BYTES, Workers

_FOR_WHOM = "The brief, for you or a coding agent. It holds your code."
_TASK_SECONDS = 5
_EXPIRED = "The run's files are no longer kept, so this brief has neither its source nor its SASS."


class Briefs:
    def __init__(
        self,
        store: Store,
        launches: Launches,
        tasks: TaskViewer,
        catalogue: Catalogue,
        workers: Workers,
    ) -> None:
        self._workers = workers
        self._store, self._launches = store, launches
        self._tasks, self._catalogue = tasks, catalogue

    async def card(self, run: Run, outcome: Outcome, position: int, launch: int) -> Card:
        """The report is read again, since no listing of the member's code is stored."""
        shape, uploaded = outcome.shapes[position], run.request.kind == "analyze"
        own_file = self._store.kept_file(run, SOURCE)
        if shape.analysis and shape.analysis.format == "ncu-rep":
            await self._launches.read_again(run, shape, position, launch)
        analysis = shape.analysis
        assert analysis
        source = None
        if own_file and not uploaded:
            source = SourceFile(name=run.request.file_name, text=own_file.read_bytes().decode())
        call = Call(
            brief,
            analysis,
            source=source,
            task=run.request.leaderboard,
            description=await self._description(run),
            launch=launch,
        )
        text = await self._workers.text(
            call, heavy=len(source.text if source else "") > LARGE_TEXT_BYTES
        )
        file = Attachment(
            file_name(run, shape, "-brief.md", position), text.encode(errors="replace")
        )
        return Card(_FOR_WHOM if own_file else _EXPIRED, files=[file])

    async def _description(self, run: Run) -> str | None:
        """The brief is worth having without it."""
        if board := self._catalogue.cached(run.request.leaderboard or ""):
            with contextlib.suppress(MemberError, TimeoutError):
                async with asyncio.timeout(_TASK_SECONDS):
                    return (await self._tasks.task(run.origin.member_id, board)).description
        return None
