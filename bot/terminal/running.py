"""Takes a file through the checks and the runner that /profile uses."""

import asyncio

import httpx

from bot.admission.defaults import Defaults, choose
from bot.admission.probe_plan import NEEDS_PROBE, plan_probe
from bot.background import Background
from bot.identity.links import Links
from bot.models.causes import Cause
from bot.models.outcomes import Failure, Outcome, RunFailed
from bot.models.runs import Origin, Request
from bot.popcorn.boards import Board
from bot.popcorn.catalogue import Catalogue
from bot.popcorn.client import Popcorn
from bot.popcorn.refusals import NO_BREV
from bot.popcorn.source import Source
from bot.popcorn.transport import Transport
from bot.runners.polling import poll
from bot.runners.reading import ReportReader
from bot.runners.table import Runners
from bot.settings import Settings
from bot.store.files import PROBED_SOURCE, SOURCE, write_durably
from bot.store.store import Store
from bot.terminal.progress import TerminalJob, tell
from bot.terminal.wording import reworded
from bot.workers.pool import Workers

_NOBODY = Origin(member_id=0, guild_id=0, channel_id=0)
_EVERY_SHAPE = 10_000  # nothing is read later, so all are read in full
_LISTING_RETRIES = 2
_NO_LISTING = Failure(
    cause=Cause.UNREACHABLE,
    title="Popcorn is not answering",
    advice="Nothing was sent. Check your connection and POPCORN_API_URL, or try again later.",
)
_OUTAGE = Failure(
    cause=Cause.UNREACHABLE,
    title="The service is not answering",
    advice="Run it again later, or give it longer with --wait SECONDS.",
)


class Profiler:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        http: httpx.AsyncClient,
        workers: Workers,
        background: Background,
    ) -> None:
        self._settings, self._store = settings, store
        transport = Transport(http, settings.api_url, "Popcorn")
        api = Popcorn(transport, settings.silence_seconds, settings.poll_seconds)
        self._catalogue = Catalogue(api, background, None, lambda _: asyncio.sleep(0))
        links, reader = Links(api, store.members), ReportReader(store, workers, _EVERY_SHAPE)
        self._runners = Runners(settings, store, http, api, self._catalogue, links, reader)

    async def admit(
        self, cli_id: str, wish: Request, source: Source, patience: float
    ) -> tuple[TerminalJob, Board]:
        """Refuses what /profile refuses, and sends nothing."""
        if wish.provider == "brev" and not self._settings.brev_url:
            raise RunFailed(NO_BREV)
        pause = min(self._settings.poll_seconds, 1)
        await poll(self._catalogue.refresh, pause, pause * _LISTING_RETRIES, _NO_LISTING)
        choice = await choose(wish, source, Defaults(None, None), self._catalogue)
        board, allowed = choice.board, self._settings.probe
        assert board
        plan = plan_probe(
            choice.request, choice.data, board, wanted=bool(wish.probe), allowed=allowed
        )
        if plan.must_ask:
            raise RunFailed(NEEDS_PROBE)
        for note in (*choice.notes, *plan.notes):
            tell(reworded(note))
        settled = {
            "probe": plan.probed is not None,
            "can_probe": plan.possible,
            "only_scored_shape": board.only_scored_shape,
        }
        folder = self._store.files.new_run_folder(len(choice.data))
        await write_durably(folder / SOURCE, choice.data)
        if plan.probed:
            await write_durably(folder / PROBED_SOURCE, plan.probed)
        await self._store.members.set_link(_NOBODY.member_id, cli_id)
        request = choice.request.model_copy(update=settled)
        run = await self._store.runs.add(_NOBODY, request, "", folder.name, 0)
        return TerminalJob(run, patience), board

    async def outcome(self, job: TerminalJob) -> Outcome:
        try:
            return await self._runners.for_request(job.run.request).outcome(job)
        except asyncio.CancelledError:
            task = asyncio.current_task()
            if task and not task.cancelling():  # the runner gave up, as the job told it to
                raise RunFailed(_OUTAGE) from None
            raise
