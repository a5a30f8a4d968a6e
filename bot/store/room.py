"""Room on the disk: setting it aside for replies to come, and waiting for it."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable, Iterator

from bot.errors import is_disk_full
from bot.models.notes import NO_SPACE, Note
from bot.threads import in_thread

Notify = Callable[[Note | None], None]

_LOOK_SECONDS = 1.0
_WORTH_A_TRY_BYTES = 10_000_000


class DiskSpace:
    def __init__(self, free_bytes: Callable[[], int], reserve: int) -> None:
        """With no reserve, nothing is set aside: only a write that fails is waited for."""
        self._free_bytes, self._reserve = free_bytes, reserve
        self._set_aside = self._waiting = 0

    @property
    def is_short(self) -> bool:
        return bool(self._waiting) or self._free_bytes() < self._reserve

    @contextlib.asynccontextmanager
    async def set_aside(self, size: int, notify: Notify) -> AsyncIterator[None]:
        """Waits until `size` fits beside the reserve and what is set aside for others."""
        while self._reserve and self._free_bytes() < self._reserve + self._set_aside + size:
            with self._waited_for(notify):
                await asyncio.sleep(_LOOK_SECONDS)
        self._set_aside += size
        try:
            yield
        finally:
            self._set_aside -= size

    async def wait_for_more(self, most_seconds: float, notify: Notify) -> None:
        """After a write failed. The time is capped, as a quota can be full on a disk with room."""
        enough, end = self._free_bytes() + _WORTH_A_TRY_BYTES, time.monotonic() + most_seconds
        with self._waited_for(notify):
            while self._free_bytes() < enough and (left := end - time.monotonic()) > 0:
                await asyncio.sleep(min(left, _LOOK_SECONDS))

    async def retry_write(self, write: Callable[[], None], notify: Notify) -> None:
        """Repeat a write, in a thread, until there is room for it."""
        while True:
            try:
                return await in_thread(write)
            except OSError as error:
                if not is_disk_full(error):
                    raise
            await self.wait_for_more(_LOOK_SECONDS, notify)

    @contextlib.contextmanager
    def _waited_for(self, notify: Notify) -> Iterator[None]:
        notify(NO_SPACE)
        self._waiting += 1
        try:
            yield
        finally:
            self._waiting -= 1
            notify(None)
