"""Reads a profile's zips into its shapes, starting on each as it arrives."""

import asyncio
import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from bot.analysis.diagnosis import diagnosed
from bot.background import in_thread, stop
from bot.errors import DiskFull, MemberError
from bot.models.outcomes import Failure, Outcome, Outline, ShapeResult
from bot.models.runs import BareRun, Capture, Cause, Request
from bot.popcorn.boards import is_amd
from bot.popcorn.failures import NO_NVTX, NO_TRACE
from bot.reports.models import UnreadableFile
from bot.reports.stamps import Stamp, write_stamp
from bot.store.files import EMPTY_ZIP_BYTES, SOURCE, DataFolder
from bot.wording import phrase
from bot.workers.pool import Priority, Urgency, Workers, is_heavy
from bot.workers.tasks import shape_of


def _unreadable(error: MemberError) -> Failure:
    cause = error.cause if isinstance(error, UnreadableFile) else str(error)
    return Failure(
        cause=Cause.UNREADABLE,
        title="The report could not be read",
        advice=phrase("{cause} The zip is {attached}, to open on your own machine.", cause=cause),
    )


def stamp_zips(folder: Path, request: Request, shapes: Sequence[ShapeResult]) -> None:
    """Makes each zip say what it is of, so that no later comparison takes it for other work."""
    for shape in shapes:
        if shape.archive and (work := request.work):
            spec = shape.spec and shape.spec[:2000]
            stamp = Stamp(
                work=work,
                shape=shape.index,
                spec=spec,
                kernel=request.kernel,
                passed=not shape.wrong,
            )
            write_stamp(folder / shape.archive, stamp)


class ReportReader:
    def __init__(
        self,
        workers: Workers,
        files: DataFolder,
        full_shapes: int | None,
        *,
        every_launch: bool = False,
    ) -> None:
        # A run of more than `full_shapes` has only its slowest read, and the rest outlined. Without
        # `every_launch`, it keeps the launches that Discord shows, and reads one in full.
        self.workers, self.files = workers, files
        self.full_shapes, self.every_launch = full_shapes, every_launch

    def zips_of(
        self, run: BareRun, folder: Path, urgency: Urgency = Urgency.RESULT
    ) -> "ArrivingZips":
        return ArrivingZips(self, run.request, folder, Priority(urgency, run.number))


class ArrivingZips:
    """One run's zips. Each is outlined and read at most once. Leaving it ends what is left."""

    def __init__(
        self, reader: ReportReader, request: Request, folder: Path, priority: Priority
    ) -> None:
        self._reader, self._workers = reader, reader.workers
        self._request, self._folder, self._priority = request, folder, priority
        self._outlines: dict[tuple[Path, Capture], asyncio.Task[Outline | None]] = {}
        self._reads: dict[tuple[Path, Capture], asyncio.Task[ShapeResult]] = {}
        self._ahead: list[asyncio.Task[None]] = []
        self._slowest: tuple[float, Path] | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.drop()

    async def drop(self) -> None:
        """Forgets all, as after a reply that was cut short."""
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
        """Outlines the zip, and reads it too if it is the slowest so far and no one else waits."""
        self._ahead.append(asyncio.create_task(self._look_ahead(path, capture)))

    async def read_first(self, outcome: Outcome, capture: Capture) -> None:
        """Reads the shapes that the result shows in full, and only outlines the rest."""
        await stop(self._ahead)  # what it has begun goes on
        zipped = [(x, path) for x in outcome.shapes if (path := self._zip_of(x)) and not x.failure]
        if (most := self._reader.full_shapes) and len(outcome.shapes) > most:
            outlines = [self._outline(path, capture) for _, path in zipped]
            for (shape, _), outline in zip(zipped, outlines, strict=True):
                shape.outline = await outline
        wanted = [
            (x, path) for x, path in zipped if not x.outline or (path, capture) in self._reads
        ]
        while True:
            slowest = outcome.shapes[outcome.slowest]
            wanted += [x for x in zipped if x[0] is slowest and x[0].is_unread and x not in wanted]
            if not wanted:  # the next slowest takes the place of one that could not be read
                break
            for _, path in wanted:
                self._read(path, capture)
            while wanted:
                await self.read_into(*wanted.pop(0), capture)
        device = next((x.analysis.device for x in outcome.shapes if x.analysis), None)
        for shape in outcome.shapes:
            if shape.outline:  # a CSV does not name the device
                shape.outline.analysis = shape.outline.analysis.with_(device=device)
            shape.note_origin(self._request)
        await in_thread(stamp_zips, self._folder, self._request, outcome.shapes)

    async def read_into(self, shape: ShapeResult, path: Path, capture: Capture) -> None:
        """Reads a shape's zip. One that cannot be read is a failure, and is still delivered."""
        try:
            read = await self._read(path, capture)
        except DiskFull:
            raise
        except MemberError as error:
            shape.failure, shape.outline, shape.change = _unreadable(error), None, None
            return
        if not read.analysis or not (read.analysis.kernels or read.analysis.timeline):
            shape.failure, shape.outline, shape.change = self._nothing_captured(), None, None
            return
        shape.launch_numbers = read.launch_numbers
        shape.spec, shape.wrong = shape.spec or read.spec, shape.wrong or read.wrong
        benchmark_ns = shape.outline.analysis.benchmark_ns if shape.outline else None
        shape.analysis = diagnosed(read.analysis.with_(passed=not shape.wrong), benchmark_ns)
        shape.note_origin(self._request)

    def _nothing_captured(self) -> Failure:
        return NO_TRACE if is_amd(self._request.gpu or "") else NO_NVTX

    def _zip_of(self, shape: ShapeResult) -> Path | None:
        if not shape.archive:
            return None
        path = self._folder / shape.archive
        if path.exists() and path.stat().st_size > EMPTY_ZIP_BYTES:
            return path
        shape.archive, shape.failure = None, shape.failure or self._nothing_captured()
        return None

    def _outline(self, path: Path, capture: Capture) -> asyncio.Task[Outline | None]:
        if (key := (path, capture)) not in self._outlines:
            outlining = self._workers.outline(path, capture, self._priority)
            self._outlines[key] = asyncio.create_task(outlining)
        return self._outlines[key]

    def _read(self, path: Path, capture: Capture) -> asyncio.Task[ShapeResult]:
        if (key := (path, capture)) not in self._reads:
            self._reads[key] = asyncio.create_task(self._in_worker(path, capture))
        return self._reads[key]

    async def _look_ahead(self, path: Path, capture: Capture) -> None:
        outline = await asyncio.shield(self._outline(path, capture))
        if outline is None or (self._slowest and outline.total_ns <= self._slowest[0]):
            return
        self._slowest = outline.total_ns, path
        if under_way := [task for task in self._reads.values() if not task.done()]:
            await asyncio.wait(under_way)
        if self._slowest[1] == path and self._workers.has_free_reader and not is_heavy(path):
            with contextlib.suppress(MemberError):
                await asyncio.shield(self._read(path, capture))

    async def _in_worker(self, path: Path, capture: Capture) -> ShapeResult:
        source, warning = (self._request.file_name, self._folder / SOURCE), None
        async with self._reader.files.scratch() as scratch:
            if self._reader.every_launch:
                try:
                    whole = await self._workers.whole(path, scratch, source, "all", capture)
                    return shape_of(whole[0])
                except MemberError as error:
                    warning = f"Only the main launch could be read in full. {error}"
            shape, *_ = await self._workers.shapes(
                path,
                scratch,
                uploaded=False,
                source=source,
                capture=capture,
                priority=self._priority,
            )
        if warning and shape.analysis:
            shape.analysis = shape.analysis.with_(warnings=[*shape.analysis.warnings, warning])
        return shape
