"""`popcorn-bot profile` from start to end. However it ends, the zips that arrived are saved."""

import argparse
import asyncio
import contextlib
from pathlib import Path

from bot.analysis.compare import compare
from bot.background import Background
from bot.errors import MemberError
from bot.models.outcomes import Failure, Outcome, ShapeResult
from bot.models.runs import BareRun, Cause, Request
from bot.popcorn.boards import Board
from bot.popcorn.catalogue import Tasks
from bot.popcorn.failures import with_probe_in
from bot.popcorn.source import parse_source
from bot.popcorn.transport import Transport, new_client
from bot.render.brief import brief
from bot.render.layout.run import MAYBE_THE_PROBE, RESENT
from bot.render.text import joined, printable
from bot.reports.models import SourceFile
from bot.runs.runners.reading import ReportReader
from bot.settings import Settings
from bot.store.files import SOURCE, DataFolder
from bot.terminal.files import (
    Baseline,
    arrived_shapes,
    baseline_of,
    incoming_folder,
    read_baselines,
    save,
)
from bot.terminal.output import Compared, Options, Result, failure_texts, result_json, result_text
from bot.terminal.probe import read_source
from bot.terminal.report import first_patch, write_exactly
from bot.terminal.running import Sender, beat, tell
from bot.terminal.session import Stopped, Stopper, censored, failure_of, stored_cli_id
from bot.units import counted
from bot.wording import PROFILE_COMMAND
from bot.workers.pool import Workers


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
            background.spawn(workers.warm_a_reader())
            every_launch = options.every_launch or options.form == "json"
            reader = ReportReader(workers, files, None, every_launch=every_launch)
            sender = Sender(settings, http, reader, background)

            admitting = sender.admit(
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
                result.outcome = await stopper.run(sender.outcome(job))
            except Exception as error:
                result.outcome.failure = failure_of(error, was_sent=job.run.uploads > 0)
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
        result.outcome.failure = failure_of(error, was_sent=False)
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


def _with_probe_hint(failure: Failure, request: Request) -> Failure:
    """Adds what Discord offers as buttons."""
    if request.probe:
        failure = with_probe_in(failure)
    if failure.cause == Cause.NO_NVTX and request.can_probe:
        return failure.adding("Add --probe, which opens the range for you.")
    if request.probe and failure.cause in MAYBE_THE_PROBE:
        return failure.adding(
            "The probe was added to your file. Run without --probe to rule it out."
        )
    return failure


def _keep(result: Result, run: BareRun, folder: Path, out: Path) -> None:
    outcome = result.outcome
    outcome.resent = run.uploads > 1
    if outcome.resent and outcome.cause != Cause.LOST:
        result.notes.append(RESENT)
    if not outcome.shapes:
        outcome.shapes = arrived_shapes(folder, run.request)
    for spare in save(outcome, run.request, folder, out):
        result.notes.append(f"{spare} arrived complete but went unused.")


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


def _options(flags: argparse.Namespace) -> Options:
    given = {name: value for name, value in vars(flags).items() if name in Request.model_fields}
    return Options(
        file=flags.file,
        asked=Request(kind="profile", **given),
        out=flags.out,
        baselines=flags.baseline,
        patience=flags.wait,
        every_launch=flags.all,
        form="json"
        if flags.json
        else "brief"
        if flags.brief
        else "patch"
        if flags.patch
        else "text",
    )


def run_profile(settings: Settings, flags: argparse.Namespace) -> int:
    options, cli_id = _options(flags), None
    try:
        source = read_source(options.file)
        parse_source(options.file.name, source)  # a bad file is refused without the network
        cli_id = stored_cli_id()
    except MemberError as error:
        result = Result(options.asked, Outcome(failure=failure_of(error)))
    else:
        result = asyncio.run(profile(settings, options, cli_id, source))

    said, printed = _streams(result, options)
    if said:
        tell(censored(said, cli_id))
    if options.form == "patch" and result.source and result.lead is not None:
        analyses = [x for n in result.order if (x := result.outcome.shapes[n].analysis)]
        write_exactly(first_patch(analyses, options.file, result.source.text))
    elif printed:
        print(printable(censored(printed, cli_id)), flush=True)
    return result.exit_status


def _streams(result: Result, options: Options) -> tuple[str, str | None]:
    """Returns the texts for stderr, which always names a failure, and for stdout."""
    failures = "\n".join(text.partition("\n")[0] for text in failure_texts(result))
    if options.form == "json":
        return failures, result_json(result)
    text = result_text(result, options)
    if options.form == "brief":
        return text, _brief(result)
    if options.form == "patch":
        return text, None
    has_profile = any(shape.archive or shape.download_url for shape in result.outcome.shapes)
    return (failures, text) if has_profile else (text, None)


def _brief(result: Result) -> str | None:
    if result.lead is None or not (analysis := result.outcome.shapes[result.lead].analysis):
        return None
    return brief(
        analysis,
        comparison=result.comparison(result.lead),
        source=result.source,
        task=result.request.leaderboard,
        board=result.board,
        wrong=result.outcome.shapes[result.lead].wrong,
        description=result.description,
        words=PROFILE_COMMAND,
    ).rstrip()
