"""The queue: starts each member's runs in turn, sees them through, and recovers after a crash."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection, Iterable
from functools import partial
from itertools import zip_longest
from typing import Protocol

from bot.background import Background, stop
from bot.errors import is_disk_full, is_storage_fault
from bot.logs import current_run
from bot.models.outcomes import Failure, Outcome
from bot.models.runs import HOLD_UPS, Note, Run, RunKind
from bot.runs.execution import Execution, Job, Paused
from bot.store.store import Store
from bot.workers.pool import current_member

log = logging.getLogger(__name__)


_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 5, 60
_TURN_SECONDS = 30


class FairQueue:
    def __init__(self, slots: int | None) -> None:
        # With no slots, everything starts at once, even several runs of one member.
        self._slots = slots
        self._waiting: dict[int, list[Job]] = {}  # by member, in the order of their turns
        self._turns: dict[int, set[Job]] = {}  # a member's turn lasts until the result is delivered
        self._in_slots: set[Job] = set()

    @property
    def in_slots(self) -> Collection[Job]:
        return self._in_slots

    def add(self, job: Job, *, first: bool = False) -> None:
        waiting = self._waiting.setdefault(job.run.origin.member_id, [])
        waiting.insert(0 if first else len(waiting), job)

    def drop(self, job: Job) -> None:
        member = job.run.origin.member_id
        if job in (waiting := self._waiting.get(member, [])):
            waiting.remove(job)
            if not waiting:
                del self._waiting[member]

    def next(self, paused: Collection[int]) -> Job | None:
        if self._slots and len(self._in_slots) >= self._slots:
            return None
        turns = (
            jobs for x, jobs in self._waiting.items() if not (self._slots and x in self._turns)
        )
        startable = (job for jobs in turns for job in jobs if job.run.origin.guild_id not in paused)
        return next(startable, None)

    def enter(self, job: Job) -> None:
        self.drop(job)
        self._turns.setdefault(job.run.origin.member_id, set()).add(job)
        self._in_slots.add(job)

    def free_slot(self, job: Job) -> None:
        self._in_slots.discard(job)

    def leave(self, job: Job) -> None:
        """Ends the job's turn, if it has one. Its member goes to the back."""
        self.free_slot(job)
        member = job.run.origin.member_id
        if job in (turns := self._turns.get(member, set())):
            turns.remove(job)
            if not turns:
                del self._turns[member]
            if member in self._waiting:
                self._waiting[member] = self._waiting.pop(member)

    def line(self, paused: Collection[int]) -> list[Job]:
        """Returns the waiting jobs, in the order in which they are expected to start."""
        members = sorted(self._waiting, key=lambda member: member in self._turns)
        rounds = zip_longest(*(self._waiting[member] for member in members))
        return [x for jobs in rounds for x in jobs if x and x.run.origin.guild_id not in paused]


class Delivery(Protocol):
    async def prepare(self, run: Run) -> None: ...
    async def deliver(self, job: Job, outcome: Outcome | None) -> str | None: ...


class Scheduler:
    def __init__(
        self,
        store: Store,
        execution: Execution,
        delivery: Delivery,
        background: Background,
        max_running: int,
    ) -> None:
        self._store, self._execution, self._delivery = store, execution, delivery
        self._background = background
        # The server checks the deadline at upload, so a submission waits for nothing.
        self._queues: dict[RunKind, FairQueue] = {
            "profile": FairQueue(max_running),
            "submit": FairQueue(None),
            "analyze": FairQueue(max_running),  # the workers have a line of their own
        }
        self._jobs: dict[int, Job] = {}
        self._paused: set[int] = set()
        self.closing = False

    async def recover(self) -> None:
        self._paused = await self._store.rules.paused_guilds()
        for run in await self._store.runs.unfinished():
            job = self._jobs[run.number] = Job(run)
            if run.state == "waiting":
                self._queue(job).add(job)
            else:
                self._start(job)
        self._advance()

    def enqueue(self, run: Run) -> Job:
        job = self._jobs[run.number] = Job(run)
        self._queue(job).add(job)
        self._advance()
        return job

    def jobs(self) -> list[Job]:
        """Returns the jobs, oldest first, those being delivered included."""
        return list(self._jobs.values())

    def unended_of(self, member_id: int) -> list[Job]:
        mine = (job for job in self._jobs.values() if job.run.origin.member_id == member_id)
        return [job for job in mine if job.run.ending is None]

    def job(self, number: int) -> Job | None:
        return self._jobs.get(number)

    def positions(self) -> dict[Job, int]:
        """Returns each job's place in its queue, from 1. A paused server's jobs have none."""
        lines = (queue.line(self._paused) for queue in self._queues.values())
        return {job: position for line in lines for position, job in enumerate(line, 1)}

    def is_paused(self, job: Job) -> bool:
        return job.waiting and job.run.origin.guild_id in self._paused

    def hold_up(self, job: Job) -> Note | None:
        """Returns what keeps this run, or those ahead of it, from going on."""
        if self.is_paused(job):
            return None
        ahead = self._queue(job).in_slots if job.waiting else [job]
        return next((x.note for x in ahead if x.note in HOLD_UPS), None)

    def set_paused(self, guild_id: int, paused: bool) -> None:
        self._paused = self._paused | {guild_id} if paused else self._paused - {guild_id}
        self._advance()

    async def cancel(self, job: Job, reason: Failure, *, tell: bool) -> bool:
        """Cancels a run. Returns False if it ended first: the stored ending decides that race."""
        if not await self._execution.conclude(job.run, Outcome(failure=reason), deliver=tell):
            return False
        await self._halt([job])
        if job.abandoned:
            return True
        self._spawn(job)  # to tidy its files, and to deliver the notice if there is one
        return True

    async def abandon(self, member_id: int) -> None:
        """Stops a member's jobs without an ending, since their rows are erased.

        When it returns, no thread or worker writes a file for them any more.
        """
        jobs = [job for job in self._jobs.values() if job.run.origin.member_id == member_id]
        for job in jobs:
            job.abandoned, job.run.ending = True, job.run.ending or "cancelled"
        await self._halt(jobs)
        for job in jobs:
            self._finish(job)
        self._advance()

    async def close(self, grace_seconds: float) -> None:
        """Stops the queue. What is cut off stays stored as it is, and the next start carries on."""
        self.closing = True
        for job in self._jobs.values():
            job.closing = True
        if tasks := [job.task for job in self._jobs.values() if job.task]:
            await asyncio.wait(tasks, timeout=grace_seconds)
            await stop(tasks)

    def _queue(self, job: Job) -> FairQueue:
        return self._queues[job.run.request.kind]

    def _advance(self) -> None:
        for queue in self._queues.values():
            while not self.closing and (job := queue.next(self._paused)):
                self._start(job)

    def _start(self, job: Job) -> None:
        self._queue(job).enter(job)
        self._spawn(job)

    def _spawn(self, job: Job) -> None:
        self._jobs[job.run.number], job.over = job, False
        job.free_slot = partial(self._free_slot, job)
        job.task = self._background.spawn(self._work(job))
        job.task.add_done_callback(lambda _: self._task_ended(job))

    def _task_ended(self, job: Job) -> None:
        if job.steps_back and job.run.ending is None:
            job.task, job.note, job.steps_back = None, None, False
            self._queue(job).add(job, first=True)
        self._end_turn(job)

    def _free_slot(self, job: Job) -> None:
        self._queue(job).free_slot(job)
        self._advance()

    def _end_turn(self, job: Job) -> None:
        self._queue(job).leave(job)
        self._advance()

    async def _halt(self, jobs: Iterable[Job]) -> None:
        tasks = []
        for job in jobs:
            self._queue(job).drop(job)
            tasks += [job.task] if job.task else []
        await stop(tasks)

    async def _work(self, job: Job) -> None:
        # After an error of our own, each next way asks less of the code that failed.
        current_run.set(job.run.number)
        current_member.set(job.run.origin.member_id)
        for way in (self._steps, self._fail_and_tell, self._park):
            try:
                await self._through_storage_faults(way, job)
                break
            except Paused:  # it waits in line again, and leaves its slot to other servers' runs
                job.steps_back = True
                return
            except Exception:
                log.exception("A run had an internal error")
        job.run.ending = job.run.ending or "failed"
        self._finish(job)

    async def _through_storage_faults(
        self, way: Callable[[Job], Awaitable[None]], job: Job
    ) -> None:
        # Every step can be repeated.
        pause: float = _RETRY_SECONDS
        while True:
            try:
                return await way(job)
            except Exception as error:
                if not is_storage_fault(error):
                    raise
                log.warning("A run waits, since the disk is full or the database is locked")
                is_full = is_disk_full(error)
            if is_full:
                await self._store.files.space.wait_for_more(pause, job.notify)
                pause = min(2 * pause, _LONGEST_RETRY_SECONDS)
            else:
                await asyncio.sleep(_RETRY_SECONDS)

    async def _steps(self, job: Job) -> None:
        if job.run.ending is not None:
            return await self._deliver(job, None)
        preparing = self._background.spawn(self._delivery.prepare(job.run))
        try:
            await self._deliver(job, await self._execution.perform(job))
        except asyncio.CancelledError:
            await stop([preparing])  # or it could store a thread for a member who is erased
            raise

    async def _fail_and_tell(self, job: Job) -> None:
        await self._execution.fail(job.run)
        await self._deliver(job, None)

    async def _park(self, job: Job) -> None:
        if job.run.ending:
            await self._store.runs.set_state(job.run, "parked")

    async def _deliver(self, job: Job, outcome: Outcome | None) -> None:
        self._free_slot(job)
        # Results come in order, unless Discord holds one up.
        patience = asyncio.get_running_loop().call_later(_TURN_SECONDS, self._end_turn, job)
        try:
            job.link = await self._delivery.deliver(job, outcome)
        finally:
            patience.cancel()

    def _finish(self, job: Job) -> None:
        self._jobs.pop(job.run.number, None)
        job.over = True
