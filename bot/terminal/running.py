"""Takes a file through the bot's checks and its runner, and says on stderr how it goes."""

import asyncio
import contextlib
import sys
import time
from pathlib import Path

import httpx

from bot.background import Background
from bot.models.outcomes import Failure, Outcome, RunFailed
from bot.models.runs import NO_SPACE, OUTAGE, UNSURE, BareRun, Cause, Note, Request
from bot.popcorn.boards import Board
from bot.popcorn.catalogue import Catalogue
from bot.popcorn.client import Popcorn, SubmissionRoutes
from bot.popcorn.history import PastSubmissions
from bot.popcorn.transport import Transport
from bot.render.notes import note_text
from bot.render.text import printable
from bot.runs.preparation import NEEDS_PROBE, Defaults, Preparer
from bot.runs.runners.reading import ReportReader
from bot.runs.runners.runner import poll
from bot.runs.runners.table import Runners
from bot.settings import Settings
from bot.store.files import SOURCE, write_durably
from bot.units import elapsed
from bot.wording import PROFILE_COMMAND, worded

_BEAT_SECONDS = 30
DISK_FULL = Failure(
    cause=Cause.DISK_FULL,
    title="The disk of --out is full",
    advice="Free some space, or name a folder on another disk.",
)
_SILENT = Failure(
    cause=Cause.UNREACHABLE,
    title="The service is not answering",
    advice="Run it again later, or give it longer with --wait SECONDS.",
)
_GIVING_UP: dict[Note | None, Failure] = {NO_SPACE: DISK_FULL, OUTAGE: _SILENT, UNSURE: _SILENT}

_LISTING_RETRIES = 2
_NO_LISTING = Failure(
    cause=Cause.UNREACHABLE,
    title="Popcorn is not answering",
    advice="Nothing was sent. Check your connection and POPCORN_API_URL, or try again later.",
)


def tell(text: str) -> None:
    with contextlib.suppress(OSError):  # a closed terminal must not cost the profile
        print(printable(text), file=sys.stderr, flush=True)


async def beat() -> None:
    """Says that the run goes on, in whole lines, which read the same in a terminal and a log."""
    start = time.monotonic()
    while True:
        await asyncio.sleep(_BEAT_SECONDS)
        tell(f"Still in progress, after {elapsed(time.monotonic() - start)}.")


class TerminalJob:
    """A runner's `JobHandle`. Someone waits for it, so it sits out only a short hold-up."""

    def __init__(self, run: BareRun, folder: Path, cli_id: str, patience: float) -> None:
        self.run, self.folder, self._cli_id = run, folder, cli_id
        self._patience, self._waited = patience, 0.0
        self._note: Note | None = None
        self._told: set[Note] = set()
        self._noted_at = time.monotonic()

    async def cli_id(self) -> str:
        return self._cli_id

    async def save(self) -> None:
        """Nothing outlasts the process."""

    async def is_anothers(self, submission_id: int) -> bool:
        return False

    async def note_account(self, account_id: str) -> None:
        """Nothing is kept."""

    async def check_may_send(self) -> None:
        """No server's rules hold here."""

    def free_slot(self) -> None:
        if self.run.request.kind == "profile":
            is_brev = self.run.request.provider == "brev"
            tell("Brev has the file." if is_brev else "The reply has arrived.")

    def notify(self, note: Note | None) -> None:
        now = time.monotonic()
        if self._note in _GIVING_UP:
            self._waited += now - self._noted_at
        self._note, self._noted_at = note, now
        if note in _GIVING_UP and self._waited >= self._patience:
            raise RunFailed(_GIVING_UP[note])
        if note and note not in self._told:
            self._told.add(note)
            limit = elapsed(self._patience)
            texts = {
                OUTAGE: f"The service is not answering. Trying for {limit}.",
                NO_SPACE: f"The disk of --out is full. Waiting {limit} for you to free some space.",
            }
            tell(texts.get(note) or note_text(note) or "")


class Sender:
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
        self.past = PastSubmissions(SubmissionRoutes(transport), api.polls, self._catalogue)

    async def admit(
        self, cli_id: str, asked: Request, name: str, data: bytes, patience: float
    ) -> tuple[TerminalJob, Board]:
        """Refuses what the bot refuses, and sends nothing."""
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
