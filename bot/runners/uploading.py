"""Sends a run's file under its member's identity, and counts each upload that may have arrived."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import TypeVar, get_args

from bot.identity.links import Links
from bot.models.causes import Cause
from bot.models.outcomes import Failure, RunFailed
from bot.models.runs import Provider, Request
from bot.popcorn.errors import NotConnected, Refused, TurnedAway, Unavailable
from bot.popcorn.transport import MAX_REPLY_BYTES
from bot.runners.outage import LONGEST_SECONDS, Outage
from bot.runners.runner import Assignment
from bot.store.files import PROBED_SOURCE, SOURCE
from bot.store.store import Store

T = TypeVar("T")
Send = Callable[[str, Request, bytes], Awaitable[T]]  # a client's method: CLI id, request, source

MOST_UPLOADS = 2
_USUAL_SHAPES, _USUAL_LAUNCHES, _BYTES_OF_A_LAUNCH = 12, 10, 1_000_000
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
UNREACHABLE = Failure(
    cause=Cause.UNREACHABLE,
    title="The service cannot be reached",
    advice=f"The bot tried for {LONGEST_SECONDS // 3600} hours. Run it again when it is back.",
)


def _expected_bytes(request: Request, shapes: int | None) -> int:
    count = 1 if request.shape is not None else shapes or _USUAL_SHAPES
    launches = max(request.launches or 0, _USUAL_LAUNCHES)
    return min(count * launches * _BYTES_OF_A_LAUNCH, MAX_REPLY_BYTES)


class Uploader:
    def __init__(
        self, store: Store, links: Links, pause: float, *, allows_probe: bool = True
    ) -> None:
        self._store, self._links, self._pause = store, links, pause
        self._allows_probe = allows_probe
        self._outages = {provider: Outage(pause, 6 * pause) for provider in get_args(Provider)}

    async def send_profile(
        self, job: Assignment, upload: Send[T], shapes: int | None = None
    ) -> T | None:
        """For each try at a profile, of which a lost one gets a second."""
        if job.run.uploads >= MOST_UPLOADS:
            raise RunFailed(_LOST)
        if job.run.uploads:
            await asyncio.sleep(self._pause)
            if job.closing:  # the last try is the next start's, which will not cut it short
                raise asyncio.CancelledError
        return await self.send(job, upload, _expected_bytes(job.run.request, shapes))

    async def send(self, job: Assignment, upload: Send[T], reply_bytes: int = 0) -> T | None:
        """Through any outage. None: the answer was lost, and the service may have the file."""
        outage, give_up = self._outage_of(job), time.monotonic() + LONGEST_SECONDS
        while time.monotonic() < give_up:
            try:
                answer = await self.reach(job, upload, outage, reply_bytes)
            except TurnedAway as error:
                outage.begin()
                # Unless it was a 503 it may have run, which the result says. But it is no last try.
                if error.status == HTTPStatus.SERVICE_UNAVAILABLE or job.run.uploads > 1:
                    await self.uncount(job)
            except Unavailable:
                return None
            except Refused:
                outage.end()
                raise
            else:
                outage.end()
                return answer
        raise RunFailed(UNREACHABLE)

    def answered(self, job: Assignment) -> None:
        """For an upload whose answer is long: the service is up once that has begun."""
        self._outage_of(job).end()

    async def reach(
        self, job: Assignment, upload: Send[T], outage: Outage, reply_bytes: int = 0
    ) -> T:
        """Send the file once, when there is a connection, and room for the reply."""
        run, give_up = job.run, time.monotonic() + LONGEST_SECONDS
        if run.request.probe and not self._allows_probe:
            raise RunFailed(_PROBE_OFF)
        path = self._store.folder_of(run) / (PROBED_SOURCE if run.request.probe else SOURCE)
        source = await asyncio.to_thread(path.read_bytes)
        while time.monotonic() < give_up:
            await outage.turn(job)
            async with self._store.files.room.set_aside(reply_bytes, job.say):
                cli_id = await self._links.cli_id(run.origin.member_id)
                await self._count(job, +1)  # first, so that a crash cannot hide an upload
                job.say(None)
                try:
                    return await upload(cli_id, run.request, source)
                except (NotConnected, Refused) as error:
                    if isinstance(error, Refused) and not error.is_from_proxy:
                        raise
                    outage.begin()
                    await self.uncount(job)
        raise RunFailed(UNREACHABLE)

    async def uncount(self, job: Assignment) -> None:
        """Take back the last upload, which is known not to have arrived."""
        job.run.uploads -= 1
        await self._store.runs.save_progress(job.run)

    def _outage_of(self, job: Assignment) -> Outage:
        return self._outages[job.run.request.provider]

    async def _count(self, job: Assignment, change: int) -> None:
        job.run.uploads += change
        try:
            await self._store.runs.save_progress(job.run)
        except Exception:
            job.run.uploads -= change
            raise
