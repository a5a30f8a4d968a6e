"""An unfinished run, with what only this process knows of it."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from bot.models.notes import Note
from bot.models.runs import Run


@dataclass(eq=False)
class Job:
    """Only the scheduler sets its fields."""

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
