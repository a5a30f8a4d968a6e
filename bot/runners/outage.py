"""While a service is down, one upload at a time tries it, ever more rarely, and the rest wait."""

import asyncio
import contextlib
import time

from bot.models.hold_ups import OUTAGE
from bot.runners.runner import Assignment

LONGEST_SECONDS = 6 * 3600  # that a run waits for the service
_LOOK_SECONDS = 1


class Outage:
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

    async def turn(self, job: Assignment) -> None:
        """Returns when the service is back, or it is this job's turn to find out."""
        while not self._over.is_set():
            job.say(OUTAGE)
            if job.closing:  # the next start carries on
                raise asyncio.CancelledError
            if (left := self._next_try - time.monotonic()) <= 0:
                self._wait = min(2 * self._wait, self._longest_wait)
                self._next_try = time.monotonic() + self._wait
                return
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(min(left, _LOOK_SECONDS)):
                    await self._over.wait()
