"""The cap that all polls share.

Popcorn serves ten requests a second, of all its clients together, and the rest wait in line. An
upload at a deadline is never to stand in that line behind the bot's own polls.
"""

import asyncio
import contextlib
import time
import weakref
from collections.abc import AsyncIterator, Hashable

_POLLS_IN_A_PAUSE = 25  # five a second, by default
_MOST_AT_ONCE = 3  # so that polls slow down when Popcorn does


class Pace:
    def __init__(self, poll_seconds: float) -> None:
        self._gap, self._next = poll_seconds / _POLLS_IN_A_PAUSE, 0.0
        self._under_way, self._crowd = asyncio.Semaphore(_MOST_AT_ONCE), asyncio.Lock()
        self._members = weakref.WeakValueDictionary[Hashable, asyncio.Lock]()

    @contextlib.asynccontextmanager
    async def slot(self, *, member: Hashable | None = None) -> AsyncIterator[None]:
        """Routine polls name their `member`, and each member has one of them in line at a time.

        However many of those wait, any other request has at most one of them ahead of it.
        """
        async with contextlib.AsyncExitStack() as held:
            async with contextlib.AsyncExitStack() as line:
                if member is not None:
                    await line.enter_async_context(self._members.setdefault(member, asyncio.Lock()))
                    await line.enter_async_context(self._crowd)
                await held.enter_async_context(self._under_way)
                start = max(self._next, time.monotonic())
                self._next = start + self._gap
                await asyncio.sleep(start - time.monotonic())
            yield
