"""An unfinished run, with what only this process knows of it."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from bot.models.runs import Run


@dataclass(eq=False)
class Job:
    """Only the scheduler sets its fields. A runner sees it as an `Assignment`."""

    run: Run
    task: asyncio.Task[None] | None = None
    note: str | None = None
    link: str | None = None  # to its result
    over: bool = False
    closing: bool = False
    free_slot: Callable[[], None] = lambda: None
    abandoned: bool = False  # its rows are erased

    @property
    def waiting(self) -> bool:
        return self.task is None

    def say(self, note: str | None) -> None:
        self.note = note


@dataclass(frozen=True)
class Admitted:
    job: Job
    notes: list[str]  # for the first reply
