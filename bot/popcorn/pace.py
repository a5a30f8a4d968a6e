"""The cap that all polls share.

Popcorn serves ten requests a second, of all its clients together, and the rest wait in line. An
upload at a deadline is never to stand in that line behind the bot's own polls.
"""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator

_POLLS_IN_A_PAUSE = 25  # five a second, by default
_MOST_AT_ONCE = 3  # so that polls slow down when Popcorn does


class Pace:
    def __init__(self, poll_seconds: float) -> None:
        self._gap, self._next = poll_seconds / _POLLS_IN_A_PAUSE, 0.0
        self._under_way, self._crowd = asyncio.Semaphore(_MOST_AT_ONCE), asyncio.Lock()

    @property
    def is_free(self) -> bool:
        """Whether a turn would start at once."""
        return not self._under_way.locked() and time.monotonic() >= self._next

    @contextlib.asynccontextmanager
    async def turn(self, *, in_crowd: bool = False) -> AsyncIterator[None]:
        """However many polls of the crowd wait, any other has at most one of them ahead of it."""
        async with contextlib.AsyncExitStack() as held:
            async with self._crowd if in_crowd else contextlib.nullcontext():
                await held.enter_async_context(self._under_way)
                start = max(self._next, time.monotonic())
                self._next = start + self._gap
                await asyncio.sleep(start - time.monotonic())
            yield
