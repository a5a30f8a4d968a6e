"""From a run's report files to its shapes, with the change since the member's previous run."""

from pathlib import Path

from bot.analysis.compare import compare
from bot.analysis.models import Analysis
from bot.errors import DiskFull, MemberError
from bot.jobs.job import Job
from bot.outcomes import Change, Failure, Outcome, ShapeResult
from bot.popcorn.diagnosis import NO_NVTX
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

    def __init__(self, store: Store, workers: Workers) -> None:
        self._store, self._workers = store, workers

    async def outcome(self, job: Job) -> Outcome:
        try:
            shapes = await self._read(job.run, self._store.folder_of(job.run) / SOURCE)
        except DiskFull:
            raise
        except MemberError as error:
            return Outcome(failure=_unreadable("The file cannot be read", str(error)))
        return Outcome(shapes=shapes)

    async def fill_in(self, run: Run, shape: ShapeResult, launch_limit: int | None) -> None:
        """Read a profiled shape's zip. If that fails, the zip is still delivered."""
        if not (path := self._store.kept_file(run, shape.archive)):
            return
        if path.stat().st_size <= _EMPTY_ZIP_BYTES:
            shape.archive, shape.failure = None, NO_NVTX
            return
        try:
            read = (await self._read(run, path))[0]
        except MemberError as error:
            advice = f"{error} The zip is attached, to open on your own machine."
            shape.failure = _unreadable("The bot could not read the report", advice)
            return
        analysis = read.analysis
        if not analysis or not (analysis.kernels or analysis.timeline):
            shape.failure = NO_NVTX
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
