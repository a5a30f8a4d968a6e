"""Takes a file through the checks and the runner that /profile uses."""

import asyncio

import httpx

from bot.admission.defaults import Defaults
from bot.admission.prepare import Preparer
from bot.admission.probe_plan import NEEDS_PROBE
from bot.background import Background
from bot.models.causes import Cause
from bot.models.outcomes import Failure, Outcome, RunFailed
from bot.models.runs import BareRun, Request
from bot.popcorn.boards import Board
from bot.popcorn.catalogue import Catalogue
from bot.popcorn.client import Popcorn
from bot.popcorn.transport import Transport
from bot.runners.polling import poll
from bot.runners.reading import ReportReader
from bot.runners.table import Runners
from bot.settings import Settings
from bot.store.files import SOURCE, write_durably
from bot.terminal.progress import TerminalJob, tell
from bot.wording import PROFILE_COMMAND, worded

_LISTING_RETRIES = 2
_NO_LISTING = Failure(
    cause=Cause.UNREACHABLE,
    title="Popcorn is not answering",
    advice="Nothing was sent. Check your connection and POPCORN_API_URL, or try again later.",
)


class Profiler:
    def __init__(
        self,
        settings: Settings,
        http: httpx.AsyncClient,
        reader: ReportReader,
        background: Background,
    ) -> None:
        self._settings, self._files = settings, reader.files
        transport = Transport(http, settings.api_url, "Popcorn")
        api = Popcorn(transport, settings.silence_seconds, settings.poll_seconds)
        self._catalogue = Catalogue(api, background, None, lambda _: asyncio.sleep(0))
        self._preparer = Preparer(settings, self._catalogue, reader.workers)
        self._runners = Runners(settings, http, api, self._catalogue, reader)

    async def admit(
        self, cli_id: str, asked: Request, name: str, data: bytes, patience: float
    ) -> tuple[TerminalJob, Board]:
        """Refuses what /profile refuses, and sends nothing."""
        self._preparer.check_provider(asked)
        pause = min(self._settings.poll_seconds, 1)
        await poll(self._catalogue.refresh, pause, pause * _LISTING_RETRIES, _NO_LISTING)
        (folder := self._files.runs / "profile").mkdir()
        await write_durably(folder / SOURCE, data)
        prepared = await self._preparer.prepare(
            asked, name, folder, Defaults(None, None), wants_probe=bool(asked.probe)
        )
        if prepared.needs_probe:
            raise RunFailed(NEEDS_PROBE)
        for note in prepared.notes:
            tell(worded(note, PROFILE_COMMAND))
        run = BareRun(request=prepared.request)
        return TerminalJob(run, folder, cli_id, patience), prepared.board

    async def outcome(self, job: TerminalJob) -> Outcome:
        return await self._runners.for_request(job.run.request).outcome(job)
