"""What a runner does, and what it needs from whoever asked for the run."""

from pathlib import Path
from typing import Protocol

from bot.models.notes import Note
from bot.models.outcomes import Outcome
from bot.models.runs import BareRun


class JobHandle(Protocol):
    @property
    def run(self) -> BareRun: ...

    @property
    def folder(self) -> Path:
        """It holds the run's file, and takes what the service sends."""
        ...

    async def cli_id(self) -> str: ...

    async def save(self) -> None:
        """Stores how far the run has come, for a restart to carry on from."""
        ...

    async def is_anothers(self, submission_id: int) -> bool:
        """Whether this submission is known to be that of another run."""
        ...

    async def note_account(self, account_id: str) -> None:
        """Takes Popcorn's id for the member, which only a submission tells."""
        ...

    async def check_may_send(self) -> None:
        """Raises if the file may not be sent now. It is asked before each try."""
        ...

    def free_slot(self) -> None:
        """Says that the run needs its place among the running no longer."""
        ...

    def notify(self, note: Note | None) -> None:
        """Tells what the run is waiting for. Raises RunFailed if nobody waits any longer."""
        ...


class Runner(Protocol):
    async def outcome(self, job: JobHandle) -> Outcome:
        """Carry on from wherever the stored run stands. May raise RunFailed."""
        ...
