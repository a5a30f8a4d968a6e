"""From a run's report files to its shapes, with the change since the member's previous run."""

from pathlib import Path

from bot.analysis.compare import compare
from bot.analysis.models import Analysis
from bot.errors import DiskFull, MemberError
from bot.jobs.gate import Gate
from bot.jobs.job import Job
from bot.outcomes import Change, Failure, Outcome, ShapeResult
from bot.popcorn.boards import is_amd
from bot.popcorn.diagnosis import NO_NVTX, NO_TRACE
from bot.reports.archive_notes import shape_in
from bot.reports.models import Detail
from bot.runs import Run
from bot.store.files import SOURCE
from bot.store.store import Store
from bot.workers.pool import Workers

_EMPTY_ZIP_BYTES = 22


def _unreadable(title: str, advice: str) -> Failure:
    return Failure(cause="unreadable", title=title, advice=advice)


class Reading:
    """It is also the runner of /analyze."""

    def __init__(self, store: Store, workers: Workers, gate: Gate) -> None:
        self._store, self._workers, self._gate = store, workers, gate

    async def outcome(self, job: Job) -> Outcome:
        try:
            shapes = await self._read(job.run, self._store.folder_of(job.run) / SOURCE)
        except DiskFull:
            raise
        except MemberError as error:
            return Outcome(failure=_unreadable("The file cannot be read", str(error)))
        if len(shapes) == 1 and shapes[0].index is None and shapes[0].analysis:
            shapes[0].index = shapes[0].analysis.shape = shape_in(job.run.request.file_name)
        return Outcome(shapes=shapes)

    async def fill_in(self, run: Run, shape: ShapeResult, launch_limit: int | None) -> None:
        """Read a profiled shape's zip. If that fails, the zip is still delivered."""
        if not (path := self._store.kept_file(run, shape.archive)):
            return
        nothing = NO_TRACE if is_amd(run.request.gpu or "") else NO_NVTX
        if path.stat().st_size <= _EMPTY_ZIP_BYTES:
            shape.archive, shape.failure = None, nothing
            return
        try:
            read = (await self._read(run, path))[0]
        except MemberError as error:
            # What follows the cause is advice for someone who made the file themselves.
            cause = str(error).partition(". ")[0].rstrip(".")
            advice = f"{cause}. The zip is attached, to open on your own machine."
            shape.failure = _unreadable("The bot could not read the report", advice)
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
        if earlier := await self._store.outcomes.earlier_shape(run, shape.index):
            number, before = earlier
            assert before.analysis
            told = compare(before.analysis, analysis).model_dump(include=set(Change.model_fields))
            shape.change = Change(since_run=number, **told)

    async def detailed(self, run: Run, outcome: Outcome, position: int, launch: int) -> Analysis:
        """Only the leading launch's instructions are read at first, since that takes the time."""
        shape, uploaded = outcome.shapes[position], run.request.kind == "analyze"
        path = self._store.kept_file(run, SOURCE if uploaded else shape.archive)
        assert shape.analysis
        if path and not shape.analysis.launches[launch].detailed:
            if uploaded:  # that takes the worker which everyone's uploads wait for
                await self._gate.check_start(run.origin)
            only = position if uploaded else 0
            (read,) = await self._read(run, path, shape.launch_number(launch), only)
            assert read.analysis
            shape.analysis.launches[launch] = read.analysis.launches[launch]
            await self._store.outcomes.update_shape(run.number, position, shape)
        return shape.analysis

    async def _read(
        self, run: Run, path: Path, detail: Detail = "lead", only: int | None = None
    ) -> list[ShapeResult]:
        uploaded = run.request.kind == "analyze"
        source = None if uploaded else (run.request.file_name, path.with_name(SOURCE))
        async with self._store.files.scratch() as scratch:
            return await self._workers.shapes(
                path, scratch, uploaded=uploaded, source=source, detail=detail, only=only
            )
