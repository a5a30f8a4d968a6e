"""The command from start to end. However the run ends, the zips that arrived are saved."""

import contextlib
import logging
from pathlib import Path

from bot.analysis.compare import compare
from bot.background import Background
from bot.errors import MemberError, is_disk_full
from bot.models.causes import Cause
from bot.models.outcomes import Failure, Outcome, RunFailed, ShapeResult
from bot.models.runs import BareRun, Request
from bot.popcorn.boards import Board
from bot.popcorn.diagnosis import with_probe_in
from bot.popcorn.errors import Unavailable
from bot.popcorn.tasks import Tasks
from bot.popcorn.transport import Transport, new_client
from bot.render.layout.run import MAYBE_THE_PROBE, RESENT
from bot.render.plain.text import joined
from bot.reports.models import SourceFile
from bot.runners.reading import ReportReader
from bot.settings import Settings
from bot.store.files import SOURCE, DataFolder
from bot.terminal.baseline import Baseline, baseline_of, read_baselines
from bot.terminal.progress import DISK_FULL, beat, tell
from bot.terminal.result import Compared, Options, Result
from bot.terminal.running import Profiler
from bot.terminal.saving import arrived_shapes, incoming_folder, save
from bot.terminal.stopping import Stopped, Stopper
from bot.units import counted
from bot.workers.pool import Workers

log = logging.getLogger(__name__)

_OWN_FAULT = Failure(
    cause=Cause.BOT_FAULT,
    title="popcorn-bot had an internal error",
    advice="Your code is not the cause. Run it again, and report the traceback if it persists.",
)


async def profile(settings: Settings, options: Options, cli_id: str, source: bytes) -> Result:
    result, stopper, background = Result(options.asked), Stopper(), Background()
    try:
        async with contextlib.AsyncExitStack() as stack:
            folder = stack.enter_context(incoming_folder(options.out))
            (files := DataFolder(folder, reserve=0)).tidy(kept=())
            http = await stack.enter_async_context(new_client())
            workers = await stack.enter_async_context(
                contextlib.aclosing(Workers(settings, is_shared=False))
            )
            stack.push_async_callback(background.close)
            every_launch = options.every_launch or options.form == "json"
            reader = ReportReader(workers, files, None, every_launch=every_launch)
            profiler = Profiler(settings, http, reader, background)

            admitting = profiler.admit(
                cli_id, options.asked, options.file.name, source, options.patience
            )
            job, result.board = await stopper.run(admitting)
            result.request = job.run.request
            sent = (job.folder / SOURCE).read_bytes().decode()
            result.source = SourceFile(name=result.request.file_name, text=sent)
            reading = read_baselines(options.baselines, result.request, workers, files)
            baselines = await stopper.run(reading)

            tell(_opening(job.run, result.board))
            background.spawn(beat())
            try:
                result.outcome = await stopper.run(profiler.outcome(job))
            except Exception as error:
                result.outcome.failure = _failure(error, was_sent=job.run.uploads > 0)
            _keep(result, job.run, job.folder, options.out)

            _compare(result, baselines, options)
            if options.form == "brief" and result.lead is not None:
                with contextlib.suppress(
                    MemberError, Stopped
                ):  # the brief is worth having without it
                    tasks = Tasks(Transport(http, settings.api_url, "Popcorn"))
                    result.description = (
                        await stopper.run(tasks.fetch(result.board.name))
                    ).description
    except Exception as error:
        result.outcome.failure = _failure(error, was_sent=False)
    result.signal = stopper.signal
    failed: list[Outcome | ShapeResult] = [result.outcome, *result.outcome.shapes]
    for each in failed:
        each.failure = each.failure and _with_probe_hint(each.failure, result.request)
    return result


def _opening(run: BareRun, board: Board) -> str:
    request = run.request
    every = counted(len(board.shapes), "shape") if board.shapes else None
    what = joined(
        request.leaderboard,
        f"{request.gpu} on Brev" if request.provider == "brev" else request.gpu,
        every if request.shape is None else f"shape {request.shape}",
        "with the probe" if request.probe else None,
        by=", ",
    )
    return f"Profiling {request.file_name}: {what}."


def _failure(error: Exception, *, was_sent: bool) -> Failure:
    if isinstance(error, Stopped):
        sent = "The file was sent, so the run may count toward your hourly limit."
        advice = sent if was_sent else "Nothing was sent."
        return Failure(cause=Cause.CANCELLED, title="Stopped", advice=advice)
    if is_disk_full(error):
        return DISK_FULL
    if isinstance(error, MemberError):
        return failure_of(error)
    log.error("The profile failed", exc_info=error)
    return _OWN_FAULT


def failure_of(error: MemberError) -> Failure:
    if isinstance(error, RunFailed):
        return error.failure
    cause = Cause.UNREACHABLE if isinstance(error, Unavailable) else Cause.ERROR
    return Failure(cause=cause, title=error.cause.removesuffix("."), advice=error.advice)


def _with_probe_hint(failure: Failure, request: Request) -> Failure:
    """Adds what Discord offers as buttons."""
    if request.probe:
        failure = with_probe_in(failure)
    if failure.cause == Cause.NO_NVTX and request.can_probe:
        return failure.adding("Add --probe, which opens the range for you.")
    if request.probe and failure.cause in MAYBE_THE_PROBE:
        return failure.adding("The file carried the probe: leave --probe out to rule that out.")
    return failure


def _keep(result: Result, run: BareRun, folder: Path, out: Path) -> None:
    outcome = result.outcome
    outcome.resent = run.uploads > 1
    if outcome.resent and outcome.cause != Cause.LOST:
        result.notes.append(RESENT)
    if not outcome.shapes:
        outcome.shapes = arrived_shapes(folder, run.request)
    for spare in save(outcome, run.request, folder, out):
        result.notes.append(f"{spare} arrived whole, and went unused.")


def _compare(result: Result, baselines: list[Baseline], options: Options) -> None:
    shapes = result.outcome.shapes
    for position, shape in enumerate(shapes):
        if not shape.analysis or shape.wrong:
            continue
        if earlier := baseline_of(shape.analysis, baselines, alone=len(shapes) == 1):
            comparison = compare(earlier.analysis, shape.analysis)
            result.compared[position] = Compared(earlier.path, comparison)
    if (
        options.baselines
        and not result.compared
        and any(x.analysis and not x.wrong for x in shapes)
    ):
        result.notes.append(
            "Nothing was compared: --baseline has no correct report of the same leaderboard, GPU, "
            "shape and filter. "
            "`popcorn-bot report NEW --baseline OLD` compares any two."
        )
