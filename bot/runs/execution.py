"""Takes a started run to its one stored ending, held against the member's other runs."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bot.analysis.compare import is_baseline
from bot.analysis.kinds import KINDS
from bot.community.links import Links
from bot.errors import DiskFull, MemberError
from bot.models.outcomes import (
    Case,
    Change,
    Failure,
    Outcome,
    Revision,
    RunFailed,
    ShapeResult,
)
from bot.models.runs import Cause, Note, Request, Run
from bot.models.scores import Benchmarked, hold_against
from bot.popcorn.failures import with_probe_in
from bot.render.messages.runs import after_cancel, summary_of
from bot.render.text import joined
from bot.runs.benchmarks import Benchmarks
from bot.runs.runners.runner import Runner
from bot.specs import spec_key
from bot.store.store import Store
from bot.workers.pool import Workers

log = logging.getLogger(__name__)


_MOST_RUNS = 5  # of one file
_LAST_CAPTURES = 3
_MOST_FETCHED = 4  # of other clients' submissions, for one benchmark

DISK_FULL = Failure(
    cause=Cause.DISK_FULL,
    title="The bot's disk is full",
    advice="The bot could not save this result. Tell a moderator, and run it again later.",
)
BOT_FAULT = Failure(
    cause=Cause.BOT_FAULT,
    title="The bot had an internal error",
    advice="Your code is not the cause. Run it again, and give a moderator this run's number.",
)


@dataclass(eq=False)
class Job:
    """An unfinished run, with what only this process knows. Only the scheduler sets its fields."""

    run: Run
    task: asyncio.Task[None] | None = None
    note: Note | None = None
    link: str | None = None  # to its result
    over: bool = False
    closing: bool = False
    free_slot: Callable[[], None] = lambda: None
    steps_back: bool = False  # its server was paused before its file was sent
    abandoned: bool = False  # its rows are erased

    @property
    def waiting(self) -> bool:
        return self.task is None

    def notify(self, note: Note | None) -> None:
        self.note = note


@dataclass(frozen=True)
class Admitted:
    job: Job
    notes: list[str]  # for the first reply


async def relate_shapes(
    store: Store, workers: Workers, run: Run, shapes: Sequence[ShapeResult]
) -> None:
    """Gives each shape its file's benchmark, and its change since the run before."""
    cases = await _benchmarks_of(store, run) if shapes else []
    for shape in shapes:
        shape.take_benchmark(cases)
        if (later := shape.timed) and not (shape.wrong or shape.failure):
            async for number, before in store.outcomes.earlier_captures(run, shape):
                if is_baseline(before, later):
                    comparison = await workers.compare(before, later)
                    told = comparison.model_dump(include=set(Change.model_fields))
                    shape.change = Change(since_run=number, **told)
                    break


async def _note_earlier_captures(store: Store, run: Run, shapes: Sequence[ShapeResult]) -> None:
    """Notes which of an upload's reports have the same work in one of the member's last runs."""
    for number in await store.outcomes.measured_runs(
        run.origin.member_id, _LAST_CAPTURES, run.number
    ):
        earlier = await store.outcomes.get(number)
        captures = [x.timed for x in (earlier.shapes if earlier else []) if x.timed]
        for shape in shapes:
            if later := shape.timed:
                shape.has_earlier |= any(is_baseline(before, later) for before in captures)


async def _benchmarks_of(store: Store, run: Run) -> list[Case]:
    """Returns the benchmarked cases of this profile's file and GPU, the latest first."""
    cases = []
    for number in (await store.outcomes.of_same_file(run, "submit"))[:_MOST_RUNS]:
        if (outcome := await store.outcomes.get(number)) and outcome.submission:
            cases += outcome.submission.benchmarks
    return cases


async def _revise_profiles(store: Store, run: Run, cases: Sequence[Case]) -> list[Revision]:
    """Gives the file's profiles their benchmark times, and tells what changes in the latest."""
    revisions: dict[int | None, Revision] = {}
    for number in (await store.outcomes.of_same_file(run, "profile"))[:_MOST_RUNS]:
        outcome = await store.outcomes.get(number)
        for position, shape in enumerate(outcome.shapes if outcome else []):
            before = shape.analysis
            if not (before and before.workload and shape.take_benchmark(cases) and shape.analysis):
                continue
            await store.outcomes.update_shape(number, position, shape)
            if before.needs_benchmark:
                findings = shape.analysis.findings
                idle = next((x for x in findings if KINDS[x.kind].is_idle), None)
                leads = idle is not None and idle is findings[0]
                revision = Revision(run=number, shape=shape.index, finding=idle, leads=leads)
                revisions.setdefault(shape.index, revision)
    return list(revisions.values())


async def _add_floors(store: Store, run: Run, cases: Sequence[Case]) -> None:
    floors = {
        spec_key(spec): ns
        for spec, ns in sorted(await store.outcomes.floors(run), key=lambda x: -x[1])
    }
    for case in cases:
        case.floor_ns = floors.get(spec_key(case.spec))


async def stored_outcome(store: Store, run: Run) -> Outcome | None:
    """Returns the outcome. The run's own row has the last word, as a fault may have come later."""
    if run.cause != Cause.BOT_FAULT:
        return await store.outcomes.get(run.number)
    outcome = Outcome()
    with contextlib.suppress(Exception):  # reading it may be the very fault
        outcome = await store.outcomes.get(run.number) or outcome
    outcome.failure = BOT_FAULT
    if run.request.kind == "submit" and run.uploads:
        advice = f"{after_cancel(run)} Give a moderator this run's number."
        outcome.failure = BOT_FAULT.model_copy(update={"advice": advice})
    return outcome


class Paused(Exception):
    """The run's server was paused before its file could be sent."""


class StoredJob:
    """A queued run, as its runner sees it."""

    def __init__(self, job: Job, store: Store, links: Links) -> None:
        self._job, self._store, self._links = job, store, links
        self.run, self.folder = job.run, store.folder_of(job.run)

    async def cli_id(self) -> str:
        return await self._links.cli_id(self.run.origin.member_id)

    async def save(self) -> None:
        await self._store.runs.save_progress(self.run)

    async def is_anothers(self, submission_id: int) -> bool:
        return await self._store.runs.is_anothers(self.run, submission_id)

    async def note_account(self, account_id: str) -> None:
        await self._store.members.set_account(self.run.origin.member_id, account_id)

    async def check_may_send(self) -> None:
        if self._job.closing and (self.run.uploads or self._job.note):
            raise asyncio.CancelledError  # the next start carries on, and will not cut it short
        if await self._store.rules.block_reason(self.run.origin) is not None:
            raise RunFailed(cancelled_by_moderator(self.run))
        if (await self._store.rules.of(self.run.origin.guild_id)).pause_reason is not None:
            raise Paused

    def free_slot(self) -> None:
        self._job.free_slot()

    def notify(self, note: Note | None) -> None:
        self._job.notify(note)


def cancelled_by_moderator(run: Run) -> Failure:
    advice = joined(after_cancel(run), "Ask the moderators for the reason.", by=" ")
    return Failure(cause=Cause.CANCELLED, title="A moderator cancelled this run", advice=advice)


class Execution:
    def __init__(
        self,
        store: Store,
        links: Links,
        workers: Workers,
        benchmarks: Benchmarks,
        runner_for: Callable[[Request], Runner],
        ended: Callable[[Run, str | None], None],
    ) -> None:
        self._store, self._links, self._workers = store, links, workers
        self._benchmarks, self._runner_for, self._ended = benchmarks, runner_for, ended

    async def perform(self, job: Job) -> Outcome | None:
        """Returns the run's outcome, or None if it was given another ending meanwhile."""
        run = job.run
        run.state, run.started_at = "running", run.started_at or time.time()
        await self._store.runs.save_progress(run)
        log.info("Running a %s", run.request.kind)
        outcome = await self._outcome(job)
        if run.request.probe:
            parts: list[Outcome | ShapeResult] = [outcome, *outcome.shapes]
            for part in parts:
                part.failure = part.failure and with_probe_in(part.failure)
        outcome.resent = run.uploads > 1
        job.notify(None)
        return outcome if await self.conclude(run, outcome, deliver=True) else None

    async def conclude(self, run: Run, outcome: Outcome, *, deliver: bool) -> bool:
        size = await self._store.files.size_of(run.folder)
        concluded = await self._store.outcomes.conclude(
            run, outcome, summary=summary_of(outcome), stored_bytes=size, deliver=deliver
        )
        if concluded:
            log.info("Ended: %s", outcome.cause or "done", extra={"run": run.number})
            self._ended(run, outcome.cause)
        return concluded

    async def fail(self, run: Run) -> None:
        """Ends a run for an error of the bot's own, before the run's ending or after."""
        had_ended = run.ending is not None
        await self._store.runs.fail(run, BOT_FAULT.cause, BOT_FAULT.title)
        if not had_ended:
            self._ended(run, run.cause)

    async def _outcome(self, job: Job) -> Outcome:
        try:
            handle = StoredJob(job, self._store, self._links)
            outcome = await self._runner_for(job.run.request).outcome(handle)
            await self._relate(job.run, outcome)
            return outcome
        except Paused:
            await self._store.runs.save_progress(job.run, "waiting")
            raise
        except RunFailed as error:
            return Outcome(failure=error.failure)
        except DiskFull:
            # An upload that a disk with room cannot unpack would wait for ever.
            if job.run.request.kind == "analyze" and not self._store.files.space.is_short:
                return Outcome(failure=DISK_FULL)
            raise  # what the service sent is still on disk, so the run can wait for room
        except MemberError as error:
            return Outcome(failure=Failure(cause=Cause.ERROR, title="It failed", advice=str(error)))

    async def _relate(self, run: Run, outcome: Outcome) -> None:
        """Adds to an outcome what only the member's other runs can tell."""
        store, request, member_id = self._store, run.request, run.origin.member_id
        if request.kind == "profile":
            await relate_shapes(store, self._workers, run, outcome.shapes)
        elif request.kind == "analyze":
            await _note_earlier_captures(store, run, outcome.shapes)
        elif (result := outcome.submission) and result.benchmarks and not outcome.failure:
            # At a deadline the polls are needed for verdicts, so a ranked run fetches no others.
            most = _MOST_FETCHED if request.mode == "benchmark" else 0
            target = request.leaderboard or "", request.gpu or ""
            past = await self._benchmarks.elsewhere(member_id, target[0], most)
            history = await self._benchmarks.of(member_id, target, past)
            latest = Benchmarked(run.number, request.source_digest, result)
            await asyncio.to_thread(hold_against, latest, history)
            await _add_floors(store, run, result.benchmarks)
            result.revisions = await _revise_profiles(store, run, result.benchmarks)
