"""An unfinished run, with what only this process knows of it."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from bot.outcomes import Outcome
from bot.runs import Run


@dataclass(eq=False)
class Job:
    run: Run
    task: asyncio.Task[None] | None = None  # None while it waits
    note: str | None = None  # for the member, on what is holding it up
    link: str | None = None  # to its result
    over: bool = False
    closing: bool = False  # the bot is about to stop
    free_slot: Callable[[], None] = lambda: None  # for a runner that needs its slot no longer


class Runner(Protocol):
    async def outcome(self, job: Job) -> Outcome:
        """Carry on from wherever the stored run stands. May raise RunFailed."""
        ...
