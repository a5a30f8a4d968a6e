"""Sends a run's file under its member's identity, and counts each upload that may have arrived."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from bot.background import backoff
from bot.identity.links import Links
from bot.jobs.job import Job
from bot.outcomes import Failure, RunFailed
from bot.popcorn.errors import NotConnected, Unavailable
from bot.runs import Request
from bot.store.files import PROBED_SOURCE, SOURCE
from bot.store.store import Store

T = TypeVar("T")
Upload = Callable[[str, Request, bytes], Awaitable[T]]  # takes the CLI id and the source

_MOST_PROFILE_UPLOADS = 2
_LOST = Failure(
    cause="lost",
    title="The connection was lost twice",
    advice=(
        "The file was sent twice and neither reply arrived whole. Each try may have counted "
        "toward your hourly limit, so the bot stops here. Run it again when you like."
    ),
)
_PROBE_OFF = Failure(
    cause="probe_off",
    title="The operator turned the probe off while this run waited",
    advice="The file was not sent with it. Run it again.",
)
_UNREACHABLE = Failure(
    cause="unreachable",
    title="The service cannot be reached",
    advice="The bot could not connect, so this try did not count. Try again in a few minutes.",
)


class Uploader:
    def __init__(
        self, store: Store, links: Links, pause: float, *, allows_probe: bool = True
    ) -> None:
        self._store, self._links, self._pause = store, links, pause
        self._allows_probe = allows_probe

    async def send(self, job: Job, upload: Upload[T]) -> T | None:
        """None: the answer was lost, and the service may or may not have the file."""
        run = job.run
        if run.request.probe and not self._allows_probe:
            raise RunFailed(_PROBE_OFF)
        path = self._store.folder_of(run) / (PROBED_SOURCE if run.request.probe else SOURCE)
        source = await asyncio.to_thread(path.read_bytes)
        for pause in backoff(self._pause, self._pause * 4, self._pause * 16):
            cli_id = await self._links.cli_id(run.origin.member_id)
            await self._count(job, +1)  # first, so that a crash cannot hide an upload
            try:
                job.note = None
                return await upload(cli_id, run.request, source)
            except NotConnected:
                await self._count(job, -1)
                job.note = "The service cannot be reached. The bot keeps trying."
                await asyncio.sleep(pause)
            except Unavailable:
                return None
        raise RunFailed(_UNREACHABLE)

    async def send_profile(self, job: Job, upload: Upload[T]) -> T | None:
        """For each try at a profile, of which a lost one gets a second."""
        if job.run.uploads >= _MOST_PROFILE_UPLOADS:
            raise RunFailed(_LOST)
        if job.run.uploads:
            await asyncio.sleep(self._pause)
            if job.closing:  # the last try is the next start's, which will not cut it short
                raise asyncio.CancelledError
        return await self.send(job, upload)

    async def _count(self, job: Job, change: int) -> None:
        job.run.uploads += change
        try:
            await self._store.runs.save_progress(job.run)
        except Exception:
            job.run.uploads -= change
            raise
