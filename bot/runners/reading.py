"""From a run's report files to its shapes, with the change since the member's previous run."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from bot.analysis.baseline import is_baseline
from bot.analysis.call.diagnosis import conclude
from bot.analysis.models import Analysis
from bot.errors import DiskFull, MemberError
from bot.models.causes import Cause
from bot.models.outcomes import Case, Change, Failure, Outcome, ShapeResult
from bot.models.runs import Capture, Request, Run
from bot.popcorn.boards import is_amd
from bot.popcorn.diagnosis import NO_NVTX, NO_TRACE
from bot.reports.models import Detail, UnreadableFile
from bot.reports.stamps import Stamp, write_stamp
from bot.runners.benchmarks import benchmarks_of, time_of
from bot.runners.zips import Zips
from bot.store.files import EMPTY_ZIP_BYTES, SOURCE
from bot.store.store import Store
from bot.threads import in_thread
from bot.workers.crew import CLICK, Turn, Urgency
from bot.workers.pool import Workers


def _nothing_captured(run: Run) -> Failure:
    return NO_TRACE if is_amd(run.request.gpu or "") else NO_NVTX


def _unreadable(error: MemberError) -> Failure:
    cause = error.cause if isinstance(error, UnreadableFile) else str(error)
    return Failure(
        cause=Cause.UNREADABLE,
        title="The bot could not read the report",
        advice=f"{cause} The zip is attached, to open on your own machine.",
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
    def __init__(self, store: Store, workers: Workers, full_shapes: int) -> None:
        self._store, self._workers, self._full_shapes = store, workers, full_shapes

    def zips_of(self, run: Run, urgency: Urgency = Urgency.RESULT) -> Zips:
        source = run.request.file_name, self._store.folder_of(run) / SOURCE
        return Zips(self._workers, self._store.files.scratch, source, Turn(urgency, run.number))

    async def read_first(self, run: Run, outcome: Outcome, zips: Zips, capture: Capture) -> None:
        """Read the shapes that the result shows in full, and only outline the rest."""
        await zips.stop_looking_ahead()
        cases = await benchmarks_of(self._store, run)
        zipped = [(x, path) for x in outcome.shapes if (path := self._zip_of(run, x))]
        zipped = [(x, path) for x, path in zipped if not x.failure]
        if len(outcome.shapes) > self._full_shapes:
            outlines = [zips.outline(path, capture) for _, path in zipped]
            for (shape, _), outline in zip(zipped, outlines, strict=True):
                shape.outline = await outline
        wanted = [(x, path) for x, path in zipped if not x.outline or zips.is_begun(path, capture)]
        while True:
            slowest = outcome.shapes[outcome.slowest]
            wanted += [x for x in zipped if x[0] is slowest and x[0].is_unread and x not in wanted]
            if not wanted:  # the next slowest takes the place of one that could not be read
                break
            for _, path in wanted:
                zips.read(path, capture)
            while wanted:
                await self._take(run, *wanted.pop(0), zips, capture, cases)
        device = next((x.analysis.device for x in outcome.shapes if x.analysis), None)
        for shape in outcome.shapes:
            if shape.is_unread and shape.outline:
                shape.outline.analysis.device = device  # which the CSV does not name
                await self._relate(run, shape, shape.outline.analysis, cases)
        await in_thread(stamp_zips, self._store.folder_of(run), run.request, outcome.shapes)

    async def read_later(
        self, run: Run, outcome: Outcome, positions: Sequence[int], urgency: Urgency = Urgency.CLICK
    ) -> None:
        """Read those of these shapes of an ended run that were only outlined, and store them.

        One whose zip is no longer kept stays as it is.
        """
        if not (unread := [n for n in positions if outcome.shapes[n].is_unread]):
            return
        outlined = outcome.shapes[unread[0]].timed
        assert outlined
        capture = Capture(outlined.kernel_filter or "", outlined.launch_limit)
        paths = {n: self._store.kept_file(run, outcome.shapes[n].archive) for n in unread}
        if not (kept := {position: path for position, path in paths.items() if path}):
            return
        async with self.zips_of(run, urgency) as zips:
            for path in kept.values():
                await asyncio.wait([zips.read(path, capture)])
            cases = await benchmarks_of(self._store, run)  # only now: the wait can be long
            for position, path in kept.items():
                await self._take(run, outcome.shapes[position], path, zips, capture, cases)
                await self._store.outcomes.update_shape(
                    run.number, position, outcome.shapes[position]
                )

    async def read(
        self,
        run: Run,
        path: Path,
        detail: Detail = "lead",
        only: int | None = None,
        turn: Turn = CLICK,
    ) -> list[ShapeResult]:
        uploaded = run.request.kind == "analyze"
        source = None if uploaded else (run.request.file_name, path.with_name(SOURCE))
        async with self._store.files.scratch() as scratch:
            return await self._workers.shapes(
                path, scratch, uploaded=uploaded, source=source, detail=detail, only=only, turn=turn
            )

    def _zip_of(self, run: Run, shape: ShapeResult) -> Path | None:
        path = self._store.kept_file(run, shape.archive)
        if shape.archive and (path is None or path.stat().st_size <= EMPTY_ZIP_BYTES):
            shape.archive, shape.failure = None, shape.failure or _nothing_captured(run)
            return None
        return path

    async def _take(
        self,
        run: Run,
        shape: ShapeResult,
        path: Path,
        zips: Zips,
        capture: Capture,
        cases: Sequence[Case],
    ) -> None:
        """If the zip cannot be read, it is still delivered."""
        try:
            read = await zips.read(path, capture)
        except DiskFull:
            raise
        except MemberError as error:
            shape.failure, shape.outline, shape.change = _unreadable(error), None, None
            return
        analysis = read.analysis
        if not analysis or not (analysis.kernels or analysis.timeline):
            shape.failure, shape.outline, shape.change = _nothing_captured(run), None, None
            return
        shape.analysis, shape.launch_numbers = analysis, read.launch_numbers
        shape.spec, shape.wrong = shape.spec or read.spec, shape.wrong or read.wrong
        await self._relate(run, shape, analysis, cases)

    async def _relate(
        self, run: Run, shape: ShapeResult, analysis: Analysis, cases: Sequence[Case]
    ) -> None:
        """Add what the report cannot know: the verdict, the benchmark and the run before."""
        shape.note_origin(run.request)
        analysis.benchmark_ns = time_of(shape, cases)
        conclude(analysis)
        if shape.wrong:
            return
        later = shape.timed or analysis
        async for number, before in self._store.outcomes.earlier_captures(run, shape):
            if is_baseline(before, later):
                comparison = await self._workers.compare(before, later)
                told = comparison.model_dump(include=set(Change.model_fields))
                shape.change = Change(since_run=number, **told)
                return
