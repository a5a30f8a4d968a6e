"""Asks a service again and again until it has an answer, through its passing faults."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from bot.models.outcomes import Failure, RunFailed
from bot.popcorn.errors import Refused, Unavailable

T = TypeVar("T")


async def poll(
    ask: Callable[[], Awaitable[T | None]], pause: float, seconds: float, too_late: Failure
) -> T:
    """Only the pauses count toward `seconds`, so a slow service gets no fewer tries."""
    while True:
        try:
            if (answer := await ask()) is not None:
                return answer
        except Unavailable:
            pass
        except Refused as error:
            if not error.is_passing:
                raise
        if seconds <= 0:
            raise RunFailed(too_late)
        seconds -= pause
        await asyncio.sleep(pause)
