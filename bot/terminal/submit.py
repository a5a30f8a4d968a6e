"""`popcorn-bot submit`: a test, a benchmark or a ranked run, with what Discord shows of it."""

import argparse
import asyncio
import contextlib
import json
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from bot.background import Background
from bot.models.outcomes import Failure, Outcome, Printed, SubmissionResult
from bot.models.runs import BareRun, Cause, Request
from bot.models.scores import Benchmarked, hold_against
from bot.popcorn.source import parse_source
from bot.popcorn.transport import new_client
from bot.render.emitters import as_text
from bot.render.layout.run import printed_section
from bot.render.layout.score import case_sections, success_rows
from bot.render.sections import Section
from bot.render.text import joined, printable
from bot.runs.runners.reading import ReportReader
from bot.settings import Settings
from bot.store.files import DataFolder
from bot.terminal.output import failure_json, failure_text
from bot.terminal.probe import read_source
from bot.terminal.running import Sender, TerminalJob, beat, tell
from bot.terminal.session import Stopped, Stopper, censored, failure_of, stored_cli_id
from bot.wording import PROFILE_COMMAND
from bot.workers.pool import Workers

_MOST_FETCHED = 8  # of the member's earlier submissions


@dataclass
class _Submitted:
    run: BareRun
    outcome: Outcome = field(default_factory=Outcome)
    cli_id: str | None = field(default=None, repr=False)
    signal: int | None = None  # that stopped it


async def _submit(settings: Settings, flags: argparse.Namespace, asked: Request) -> _Submitted:
    done, stopper = _Submitted(BareRun(request=asked)), Stopper()
    try:
        source = read_source(flags.file)
        parse_source(flags.file.name, source)  # a bad file is refused without the network
        done.cli_id = stored_cli_id()
        async with contextlib.AsyncExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="popcorn-submit-"))
            (files := DataFolder(Path(folder), reserve=0)).tidy(kept=())
            http = await stack.enter_async_context(new_client())
            stack.push_async_callback((background := Background()).close)
            reader = ReportReader(Workers(settings, is_shared=False), files, None)
            sender = Sender(settings, http, reader, background)
            admitting = sender.admit(done.cli_id, asked, flags.file.name, source, flags.wait)
            job, _ = await stopper.run(admitting)
            done.run, request = job.run, job.run.request
            tell(
                f"Sending {request.file_name}: {request.leaderboard}, {request.gpu}, "
                f"{request.mode}."
            )
            background.spawn(beat())
            done.outcome = await stopper.run(sender.outcome(job))
            _keep(done.outcome, job, flags.out)
            with contextlib.suppress(Stopped):  # the verdict is worth having alone
                await stopper.run(_relate(sender, job, done.outcome))
    except Exception as error:
        is_open = isinstance(error, Stopped) and done.run.uploads
        done.outcome.failure = _left_running(done.run) if is_open else failure_of(error)
    done.signal = stopper.signal
    return done


def _left_running(run: BareRun) -> Failure:
    if run.remote_id and not run.sending.is_guess:
        advice = (
            f"Submission {run.remote_id} is not cancelled: Popcorn still runs and counts it. See "
            f"its verdict with `popcorn-cli submissions show {run.remote_id}`, or /submissions in "
            f"Discord."
        )
    else:
        advice = (
            f"The file was on its way, so the submission may have arrived. If "
            f"{PROFILE_COMMAND.submissions} "
            "has it, Popcorn runs and counts it. Look there before you submit it again."
        )
    return Failure(cause=Cause.CANCELLED, title="Stopped", advice=advice)


def _keep(outcome: Outcome, job: TerminalJob, out: Path) -> None:
    """Takes the program's output and a failure's log out of the job's folder, which is deleted."""
    if (result := outcome.submission) and (printed := result.printed) and printed.file:
        text = (job.folder / printed.file).read_text("utf-8")
        result.printed = Printed(text=text.rstrip(), lines=printed.lines)
    if outcome.log:
        name = f"{Path(job.run.request.file_name).stem}-submission{job.run.remote_id}-log.txt"
        try:
            out.mkdir(parents=True, exist_ok=True)
            outcome.log = str(shutil.copyfile(job.folder / outcome.log, out / name))
        except OSError as error:
            tell(f"The log cannot be saved to {out}: {error.strerror}. Here it is.")
            tell((job.folder / (outcome.log or "")).read_text("utf-8"))
            outcome.log = None


async def _relate(sender: Sender, job: TerminalJob, outcome: Outcome) -> None:
    run, request, result = job.run, job.run.request, outcome.submission
    if result and result.benchmarks and not outcome.failure:
        cli_id = await job.cli_id()
        past = await sender.past.timed(cli_id, request.leaderboard, _MOST_FETCHED, [run.remote_id])
        history = sorted((x.run for x in past if x.gpu == request.gpu), key=lambda x: x.at)
        hold_against(Benchmarked(0, request.source_digest, result), history)


def _text(outcome: Outcome) -> str:
    result, failure = outcome.submission, outcome.failure
    sections = []
    if result:
        opening = Section(None, [] if failure else success_rows(result, PROFILE_COMMAND))
        sections = [opening, *case_sections(result, failure), printed_section(result.printed)]
    return joined(
        failure_text(failure, None, outcome.log) if failure else None, as_text(sections), by="\n\n"
    )


def _json(done: _Submitted) -> str:
    outcome, run = done.outcome, done.run
    result = outcome.submission or SubmissionResult()
    score, ranked = result.score, result.score_seconds
    facts = {
        "ok": not outcome.failure,
        "score_ns": ranked * 1e9 if ranked is not None else score and score.ns,
        "submission": int(run.remote_id) if run.remote_id else None,
        "failure": failure_json(outcome.failure),
        "log": outcome.log,
        "request": run.request.model_dump(include={"file_name", "leaderboard", "gpu", "mode"}),
    }
    shown = {"tests", "benchmarks", "score", "placing", "printed"}
    return json.dumps(facts | result.model_dump(mode="json", include=shown), indent=2)


def run_submit(settings: Settings, flags: argparse.Namespace) -> int:
    mode = "ranked" if flags.mode == "leaderboard" else flags.mode
    asked = Request(kind="submit", mode=mode, leaderboard=flags.leaderboard, gpu=flags.gpu)
    done = asyncio.run(_submit(settings, flags, asked))
    outcome = done.outcome
    text = printable(censored(_json(done) if flags.json else _text(outcome), done.cli_id))
    if flags.json or outcome.submission:
        print(text, flush=True)
        if outcome.failure:
            tell(censored(outcome.failure.title, done.cli_id))
    else:
        tell(text)
    if flags.output:
        try:
            flags.output.write_text(f"{text}\n", "utf-8")
        except OSError as error:
            tell(f"Cannot write to {flags.output}: {error.strerror}.")
            return 1
    return 128 + done.signal if done.signal else int(bool(outcome.failure))
