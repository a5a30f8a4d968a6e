"""What a runner does, what it needs from whoever asked for the run, and what all runners share."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Protocol, TypeVar

from bot.logs import without_cli_ids
from bot.models.outcomes import Failure, Outcome, Printed, RunFailed
from bot.models.runs import BareRun, Note
from bot.popcorn.errors import Refused, Unavailable
from bot.store.files import keep_log

T = TypeVar("T")

_SHORT_LINES, _SHORT_CHARACTERS = 8, 500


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
        """Carries on from wherever the stored run stands. May raise RunFailed."""
        ...


async def poll(
    ask: Callable[[], Awaitable[T | None]], pause: float, seconds: float, too_late: Failure
) -> T:
    """Asks until there is an answer. Only pauses count toward `seconds`, not a slow service."""
    while True:
        try:
            if (answer := await ask()) is not None:
                return answer
        except Unavailable:
            pass
        except Refused as error:
            if not error.is_passing:
                raise
        if seconds <= 0:
            raise RunFailed(too_late)
        seconds -= pause
        await asyncio.sleep(pause)


async def keep_printed(folder: Path, name: str, rows: Sequence[str]) -> Printed | None:
    if not rows:
        return None
    text = "\n".join(rows)
    if len(rows) <= _SHORT_LINES and len(text) <= _SHORT_CHARACTERS:
        return Printed(text=without_cli_ids(text), lines=len(rows))
    return Printed(file=await keep_log(folder, name, f"{text}\n"), lines=len(rows))
