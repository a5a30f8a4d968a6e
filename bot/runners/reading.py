"""From a run's report files to its shapes, with the change since the member's previous run."""

from pathlib import Path

from bot.analysis.call.diagnosis import conclude
from bot.analysis.compare import compare
from bot.errors import MemberError
from bot.models.causes import Cause
from bot.models.outcomes import Change, Failure, ShapeResult
from bot.models.runs import Run
from bot.popcorn.boards import is_amd
from bot.popcorn.diagnosis import NO_NVTX, NO_TRACE
from bot.reports.models import Detail, UnreadableFile
from bot.runners.benchmarks import benchmark_of
from bot.store.files import SOURCE
from bot.store.store import Store
from bot.workers.pool import Workers

_EMPTY_ZIP_BYTES = 22


class ReportReader:
    def __init__(self, store: Store, workers: Workers) -> None:
        self._store, self._workers = store, workers

    async def fill_in(self, run: Run, shape: ShapeResult, launch_limit: int | None) -> None:
        """Read a profiled shape's zip. If that fails, the zip is still delivered."""
        if not (path := self._store.kept_file(run, shape.archive)):
            return
        nothing = NO_TRACE if is_amd(run.request.gpu or "") else NO_NVTX
        if path.stat().st_size <= _EMPTY_ZIP_BYTES:
            shape.archive, shape.failure = None, nothing
            return
        try:
            read = (await self.read(run, path))[0]
        except MemberError as error:
            cause = error.cause if isinstance(error, UnreadableFile) else str(error)
            shape.failure = Failure(
                cause=Cause.UNREADABLE,
                title="The bot could not read the report",
                advice=f"{cause} The zip is attached, to open on your own machine.",
            )
            return
        analysis = read.analysis
        if not analysis or not (analysis.kernels or analysis.timeline):
            shape.failure = nothing
            return
        shape.analysis, shape.launch_numbers = analysis, read.launch_numbers
        shape.spec, shape.wrong = shape.spec or read.spec, shape.wrong or read.wrong
        analysis.shape, analysis.label, analysis.passed = shape.index, shape.spec, not shape.wrong
        analysis.kernel_filter = run.request.kernel or ""
        if analysis.launches:
            analysis.launch_limit = analysis.launch_limit or run.request.launches or launch_limit
        if (
            analysis.workload
            and (analysis.kernel_filter or analysis.hit_launch_limit)
            and not analysis.call_ns
        ):
            analysis.workload.is_whole = False  # in case the report itself did not tell
        analysis.benchmark_ns = await benchmark_of(self._store, run, shape)
        conclude(analysis)
        if not shape.wrong and (
            earlier := await self._store.outcomes.earlier_shape(run, shape.index)
        ):
            number, before = earlier
            assert before.analysis
            told = compare(before.analysis, analysis).model_dump(include=set(Change.model_fields))
            shape.change = Change(since_run=number, **told)

    async def read(
        self, run: Run, path: Path, detail: Detail = "lead", only: int | None = None
    ) -> list[ShapeResult]:
        uploaded = run.request.kind == "analyze"
        source = None if uploaded else (run.request.file_name, path.with_name(SOURCE))
        async with self._store.files.scratch() as scratch:
            return await self._workers.shapes(
                path, scratch, uploaded=uploaded, source=source, detail=detail, only=only
            )
