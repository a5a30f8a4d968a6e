"""Sends a profile's file through any outage, and at most twice where it may have run."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import TypeVar

from bot.models.outcomes import Failure, RunFailed
from bot.models.runs import OUTAGE, Cause, Request
from bot.popcorn.errors import NotConnected, Refused, TurnedAway, Unavailable
from bot.popcorn.transport import MAX_REPLY_BYTES
from bot.runs.runners.runner import JobHandle
from bot.store.files import PROBED_SOURCE, SOURCE, DiskSpace

T = TypeVar("T")
Send = Callable[[str, Request, bytes], Awaitable[T]]  # a client's method: CLI id, request, source
# Gives the ids under which the service may have stored the file, or None if it has no such list.
Look = Callable[[], Awaitable[set[int] | None]]

LONGEST_SECONDS = 6 * 3600  # that a run waits for the service
_LOOK_SECONDS = 1
_MOST_UPLOADS = 2
_USUAL_SHAPES, _USUAL_LAUNCHES, _BYTES_OF_A_LAUNCH = 12, 10, 1_000_000
_LOST = Failure(
    cause=Cause.LOST,
    title="The connection was lost twice",
    advice=(
        "The file was sent twice and neither reply arrived complete. Each try may have counted "
        "toward your hourly limit, so it is not sent again. Run it again when you like."
    ),
)
_PROBE_OFF = Failure(
    cause=Cause.PROBE_OFF,
    title="The operator turned the probe off while this run waited",
    advice="The file was not sent with the probe. Run it again.",
)
UNREACHABLE = Failure(
    cause=Cause.UNREACHABLE,
    title="The service cannot be reached",
    advice=f"The bot tried for {LONGEST_SECONDS // 3600} hours. Run it again when the service is "
    f"back.",
)


def _expected_bytes(request: Request, shapes: int | None) -> int:
    count = 1 if request.shape is not None else shapes or _USUAL_SHAPES
    launches = max(request.launches or 0, _USUAL_LAUNCHES)
    return min(count * launches * _BYTES_OF_A_LAUNCH, MAX_REPLY_BYTES)


class Outage:
    """While a service is down, one upload at a time tries it, ever more rarely."""

    def __init__(self, first_wait: float, longest_wait: float) -> None:
        self._first_wait, self._longest_wait = first_wait, longest_wait
        self._wait = self._next_try = 0.0
        self._over = asyncio.Event()
        self._over.set()

    def begin(self) -> None:
        if self._over.is_set():
            self._over.clear()
            self._wait = self._first_wait
            self._next_try = time.monotonic() + self._wait

    def end(self) -> None:
        self._over.set()

    async def wait(self, job: JobHandle) -> None:
        """Returns when the service is back, or it is this job's turn to find out."""
        while not self._over.is_set():
            job.notify(OUTAGE)
            await job.check_may_send()
            if (left := self._next_try - time.monotonic()) <= 0:
                self._wait = min(2 * self._wait, self._longest_wait)
                self._next_try = time.monotonic() + self._wait
                return
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(min(left, _LOOK_SECONDS)):
                    await self._over.wait()


class _Doubts:
    """Counts the uploads that a proxy answered, by what the service lists afterwards."""

    def __init__(self, job: JobHandle, look: Look) -> None:
        self._job, self._look = job, look
        self._listed: set[int] | None = None
        self._is_uncounted = self._is_open = False
        self._has_list = True

    async def turned_away(self, status: int | None) -> None:
        """Notes a try that a proxy answered.

        A 503 is most likely from a proxy with no server behind it. Others may have run.

        Where a list can tell, none of them is the last try until it has.
        """
        is_last = self._job.run.uploads >= _MOST_UPLOADS and self._has_list
        self._is_open = True
        self._is_uncounted = status == HTTPStatus.SERVICE_UNAVAILABLE or is_last
        if self._is_uncounted:
            await _count(self._job, -1)

    async def settle(self) -> None:
        """Raises Unavailable until the service answers, so that nothing is sent blindly."""
        if not self._is_open:
            return
        before, self._listed = self._listed, await self._look()
        self._is_open, self._has_list = False, self._listed is not None
        if self._is_uncounted and before is not None and (self._listed or set()) - before:
            await _count(self._job, +1)


async def _count(job: JobHandle, change: int) -> None:
    job.run.uploads += change
    try:
        await job.save()
    except Exception:
        job.run.uploads -= change
        raise


class Uploader:
    """Sends profiles to one service, through the outages that they share."""

    def __init__(self, space: DiskSpace, pause: float, *, allows_probe: bool) -> None:
        self._space, self._pause, self._allows_probe = space, pause, allows_probe
        self.outage = Outage(pause, 6 * pause)

    async def send(
        self, job: JobHandle, upload: Send[T], look: Look, shapes: int | None = None
    ) -> T | None:
        """Makes one try that reaches the service. None: its answer was lost."""
        run, doubts = job.run, _Doubts(job, look)
        if run.request.probe and not self._allows_probe:
            raise RunFailed(_PROBE_OFF)
        if 0 < run.uploads < _MOST_UPLOADS:
            await asyncio.sleep(self._pause)
        give_up = time.monotonic() + LONGEST_SECONDS
        while run.uploads < _MOST_UPLOADS:
            if time.monotonic() > give_up:
                raise RunFailed(UNREACHABLE)
            await self.outage.wait(job)
            try:
                await doubts.settle()
            except (Unavailable, Refused) as error:
                if isinstance(error, Refused) and not error.is_passing:
                    raise
                self.outage.begin()
                continue
            if run.uploads >= _MOST_UPLOADS:
                break
            try:
                answer = await self._try(job, upload, _expected_bytes(run.request, shapes))
            except TurnedAway as error:
                await doubts.turned_away(error.status)
            except NotConnected:
                await _count(job, -1)
            except Unavailable:
                return None
            except Refused as error:
                if not error.is_from_proxy:
                    self.outage.end()
                    raise
                await _count(job, -1)
            else:
                self.outage.end()
                return answer
            self.outage.begin()
        raise RunFailed(_LOST)

    async def _try(self, job: JobHandle, upload: Send[T], reply_bytes: int) -> T:
        request = job.run.request
        source = (job.folder / (PROBED_SOURCE if request.probe else SOURCE)).read_bytes()
        async with self._space.set_aside(reply_bytes, job.notify):
            await job.check_may_send()
            cli_id = await job.cli_id()
            await _count(job, +1)  # first, so that a crash cannot hide an upload
            job.notify(None)
            return await upload(cli_id, request, source)
