"""What the queue asks of a runner, and the little that a runner may ask of the queue."""

from collections.abc import Callable
from typing import Protocol

from bot.models.outcomes import Outcome
from bot.models.runs import Run


class Assignment(Protocol):
    @property
    def run(self) -> Run: ...

    @property
    def closing(self) -> bool:
        """The bot is about to stop."""
        ...

    @property
    def free_slot(self) -> Callable[[], None]:
        """For a runner that needs its place among the running no longer."""
        ...

    def say(self, note: str | None) -> None:
        """Tell the member what is holding the run up."""
        ...


class Runner(Protocol):
    async def outcome(self, job: Assignment) -> Outcome:
        """Carry on from wherever the stored run stands. May raise RunFailed."""
        ...
