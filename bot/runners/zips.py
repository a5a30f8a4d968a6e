"""The reading of one run's zips, which starts on each as it arrives. It needs no database."""

import asyncio
import contextlib
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Any, Self

from bot.background import stop
from bot.errors import MemberError
from bot.models.outcomes import Outline, ShapeResult
from bot.models.runs import Capture
from bot.workers.crew import Turn
from bot.workers.pool import Workers, is_heavy
from bot.workers.tasks import SourceRef

Scratch = Callable[[], AbstractAsyncContextManager[Path]]


class Zips:
    """Each zip is outlined at most once and read at most once. Leaving it ends what is left."""

    def __init__(self, workers: Workers, scratch: Scratch, source: SourceRef, turn: Turn) -> None:
        self._workers, self._scratch, self._source, self._turn = workers, scratch, source, turn
        self._outlines: dict[tuple[Path, Capture], asyncio.Task[Outline | None]] = {}
        self._reads: dict[tuple[Path, Capture], asyncio.Task[ShapeResult]] = {}
        self._ahead: list[asyncio.Task[None]] = []
        self._slowest: tuple[float, Path] | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.drop()

    async def drop(self) -> None:
        """Forget all, as after a reply that was cut short."""
        tasks: list[asyncio.Task[Any]] = [*self._ahead, *self._outlines.values()]
        tasks += self._reads.values()
        self._ahead, self._outlines, self._reads, self._slowest = [], {}, {}, None
        try:
            await stop(tasks)
        except asyncio.CancelledError:
            await stop(tasks)  # their scratch files are to be gone when the run is
            raise
        finally:
            for task in tasks:
                if task.done() and not task.cancelled():
                    task.exception()  # whoever needed its answer has had the error

    def arrived(self, path: Path, capture: Capture) -> None:
        """Outline the zip, and read it too if it is the slowest so far and no one else waits."""
        self._ahead.append(asyncio.create_task(self._look_ahead(path, capture)))

    def outline(self, path: Path, capture: Capture) -> asyncio.Task[Outline | None]:
        if (key := (path, capture)) not in self._outlines:
            outlining = self._workers.outline(path, capture, self._turn)
            self._outlines[key] = asyncio.create_task(outlining)
        return self._outlines[key]

    def read(self, path: Path, capture: Capture) -> asyncio.Task[ShapeResult]:
        if (key := (path, capture)) not in self._reads:
            self._reads[key] = asyncio.create_task(self._read(path, capture))
        return self._reads[key]

    def is_begun(self, path: Path, capture: Capture) -> bool:
        return (path, capture) in self._reads

    async def stop_looking_ahead(self) -> None:
        """What has been begun goes on."""
        await stop(self._ahead)

    async def _look_ahead(self, path: Path, capture: Capture) -> None:
        outline = await asyncio.shield(self.outline(path, capture))
        if outline is None or (self._slowest and outline.total_ns <= self._slowest[0]):
            return
        self._slowest = outline.total_ns, path
        if under_way := [task for task in self._reads.values() if not task.done()]:
            await asyncio.wait(under_way)
        if self._slowest[1] == path and self._workers.has_free_reader and not is_heavy(path):
            with contextlib.suppress(MemberError):
                await asyncio.shield(self.read(path, capture))

    async def _read(self, path: Path, capture: Capture) -> ShapeResult:
        async with self._scratch() as scratch:
            shapes = await self._workers.shapes(
                path, scratch, uploaded=False, source=self._source, capture=capture, turn=self._turn
            )
        return shapes[0]
