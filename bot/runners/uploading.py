"""Sends a run's file under its member's identity, and counts each upload that may have arrived."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

import tenacity

from bot.identity.links import Links
from bot.models.causes import Cause
from bot.models.outcomes import Failure, RunFailed
from bot.models.runs import Request
from bot.popcorn.errors import NotConnected, Unavailable
from bot.runners.runner import Assignment
from bot.store.files import PROBED_SOURCE, SOURCE
from bot.store.store import Store

T = TypeVar("T")
Send = Callable[[str, Request, bytes], Awaitable[T]]  # a client's method: CLI id, request, source

_MOST_PROFILE_UPLOADS, _MOST_CONNECTIONS = 2, 6
_LOST = Failure(
    cause=Cause.LOST,
    title="The connection was lost twice",
    advice=(
        "The file was sent twice and neither reply arrived whole. Each try may have counted "
        "toward your hourly limit, so the bot stops here. Run it again when you like."
    ),
)
_PROBE_OFF = Failure(
    cause=Cause.PROBE_OFF,
    title="The operator turned the probe off while this run waited",
    advice="The file was not sent with it. Run it again.",
)
_UNREACHABLE = Failure(
    cause=Cause.UNREACHABLE,
    title="The service cannot be reached",
    advice="The bot could not connect, so this try did not count. Try again in a few minutes.",
)


class Uploader:
    def __init__(
        self, store: Store, links: Links, pause: float, *, allows_probe: bool = True
    ) -> None:
        self._store, self._links, self._pause = store, links, pause
        self._allows_probe = allows_probe

    async def send(self, job: Assignment, upload: Send[T]) -> T | None:
        """None: the answer was lost, and the service may or may not have the file."""
        run = job.run
        if run.request.probe and not self._allows_probe:
            raise RunFailed(_PROBE_OFF)
        path = self._store.folder_of(run) / (PROBED_SOURCE if run.request.probe else SOURCE)
        source = await asyncio.to_thread(path.read_bytes)
        reconnecting = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(NotConnected),
            wait=tenacity.wait_exponential(self._pause, max=self._pause * 4),
            stop=tenacity.stop_after_attempt(_MOST_CONNECTIONS),
            before_sleep=lambda _: job.say("The service cannot be reached. The bot keeps trying."),
        )
        try:
            return await reconnecting(self._send_once, job, upload, source)
        except tenacity.RetryError:
            raise RunFailed(_UNREACHABLE) from None
        except Unavailable:
            return None

    async def _send_once(self, job: Assignment, upload: Send[T], source: bytes) -> T:
        cli_id = await self._links.cli_id(job.run.origin.member_id)
        await self._count(job, +1)  # first, so that a crash cannot hide an upload
        job.say(None)
        try:
            return await upload(cli_id, job.run.request, source)
        except NotConnected:
            await self._count(job, -1)
            raise

    async def send_profile(self, job: Assignment, upload: Send[T]) -> T | None:
        """For each try at a profile, of which a lost one gets a second."""
        if job.run.uploads >= _MOST_PROFILE_UPLOADS:
            raise RunFailed(_LOST)
        if job.run.uploads:
            await asyncio.sleep(self._pause)
            if job.closing:  # the last try is the next start's, which will not cut it short
                raise asyncio.CancelledError
        return await self.send(job, upload)

    async def _count(self, job: Assignment, change: int) -> None:
        job.run.uploads += change
        try:
            await self._store.runs.save_progress(job.run)
        except Exception:
            job.run.uploads -= change
            raise
