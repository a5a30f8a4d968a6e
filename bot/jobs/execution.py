"""From a started run to its one stored ending, which an error of our own turns to a failure."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable

from bot.errors import DiskFull, MemberError
from bot.identity.links import Links
from bot.jobs.job import Job
from bot.jobs.relating import relate
from bot.models.causes import Cause
from bot.models.notes import Note
from bot.models.outcomes import Failure, Outcome, RunFailed, ShapeResult
from bot.models.runs import Request, Run
from bot.popcorn.diagnosis import with_probe_in
from bot.render.messages.runs import after_cancel, summary_of
from bot.render.plain.text import joined
from bot.runners.runner import Runner
from bot.store.store import Store
from bot.workers.pool import Workers

log = logging.getLogger(__name__)

DISK_FULL = Failure(
    cause=Cause.DISK_FULL,
    title="The bot's disk is full",
    advice="It could not keep this result. Tell a moderator, and run it again later.",
)
BOT_FAULT = Failure(
    cause=Cause.BOT_FAULT,
    title="The bot had an internal error",
    advice="Your code is not the cause. Run it again, and give a moderator this run's number.",
)


async def stored_outcome(store: Store, run: Run) -> Outcome | None:
    """The run's own row has the last word, as a fault may have come after its outcome or for it."""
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
    advice = joined(after_cancel(run), "Ask them if you wonder why.", by=" ")
    return Failure(cause=Cause.CANCELLED, title="A moderator cancelled this run", advice=advice)


class Execution:
    def __init__(
        self,
        store: Store,
        links: Links,
        workers: Workers,
        runner_for: Callable[[Request], Runner],
        ended: Callable[[Run, str | None], None],
    ) -> None:
        self._store, self._links, self._workers = store, links, workers
        self._runner_for, self._ended = runner_for, ended

    async def perform(self, job: Job) -> Outcome | None:
        """None if the run was given another ending meanwhile."""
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
        """For an error of the bot's own, before the run's ending or after."""
        had_ended = run.ending is not None
        await self._store.runs.fail(run, BOT_FAULT.cause, BOT_FAULT.title)
        if not had_ended:
            self._ended(run, run.cause)

    async def _outcome(self, job: Job) -> Outcome:
        try:
            handle = StoredJob(job, self._store, self._links)
            outcome = await self._runner_for(job.run.request).outcome(handle)
            await relate(self._store, self._workers, job.run, outcome)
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
