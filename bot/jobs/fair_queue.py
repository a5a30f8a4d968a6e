"""Members take turns. The rows in SQLite are the truth; this is their order, kept in memory."""

from collections.abc import Collection
from itertools import zip_longest

from bot.jobs.job import Job


class FairQueue:
    def __init__(self, slots: int | None) -> None:
        """With no slots, everything starts at once, even several runs of one member."""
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
        """End the job's turn, if it has one. Its member goes to the back."""
        self.free_slot(job)
        member = job.run.origin.member_id
        if job in (turns := self._turns.get(member, set())):
            turns.remove(job)
            if not turns:
                del self._turns[member]
            if member in self._waiting:
                self._waiting[member] = self._waiting.pop(member)

    def line(self, paused: Collection[int]) -> list[Job]:
        """The waiting jobs, in the order in which they are expected to start."""
        members = sorted(self._waiting, key=lambda member: member in self._turns)
        rounds = zip_longest(*(self._waiting[member] for member in members))
        return [x for jobs in rounds for x in jobs if x and x.run.origin.guild_id not in paused]
