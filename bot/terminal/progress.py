"""What is said on stderr while a run goes on."""

import asyncio
import contextlib
import sys
import time
from pathlib import Path

from bot.models.causes import Cause
from bot.models.notes import NO_SPACE, OUTAGE, Note
from bot.models.outcomes import Failure, RunFailed
from bot.models.runs import BareRun
from bot.render.plain.text import printable
from bot.units import elapsed

_BEAT_SECONDS = 30
DISK_FULL = Failure(
    cause=Cause.DISK_FULL,
    title="The disk of --out is full",
    advice="Make room, or name a folder on another disk.",
)
_GIVING_UP: dict[Note | None, Failure] = {
    NO_SPACE: DISK_FULL,
    OUTAGE: Failure(
        cause=Cause.UNREACHABLE,
        title="The service is not answering",
        advice="Run it again later, or give it longer with --wait SECONDS.",
    ),
}


def tell(text: str) -> None:
    with contextlib.suppress(OSError):  # a closed terminal must not cost the profile
        print(printable(text), file=sys.stderr, flush=True)


async def beat() -> None:
    """Whole lines, as they read the same in a terminal, a log and an agent's transcript."""
    start = time.monotonic()
    while True:
        await asyncio.sleep(_BEAT_SECONDS)
        tell(f"Still under way, after {elapsed(time.monotonic() - start)}.")


class TerminalJob:
    """A runner's `JobHandle`. Someone waits for it, so it sits out only a short hold-up."""

    def __init__(self, run: BareRun, folder: Path, cli_id: str, patience: float) -> None:
        self.run, self.folder, self._cli_id = run, folder, cli_id
        self._patience, self._waited = patience, 0.0
        self._note: Note | None = None
        self._told: set[Note] = set()
        self._noted_at = time.monotonic()

    async def cli_id(self) -> str:
        return self._cli_id

    async def save(self) -> None:
        """Nothing outlasts the process."""

    async def is_anothers(self, submission_id: int) -> bool:
        return False

    async def note_account(self, account_id: str) -> None:
        """Nothing is kept."""

    async def check_may_send(self) -> None:
        """No server's rules hold here."""

    def free_slot(self) -> None:
        is_brev = self.run.request.provider == "brev"
        tell("Brev has the file." if is_brev else "The reply has arrived.")

    def notify(self, note: Note | None) -> None:
        now = time.monotonic()
        if self._note in _GIVING_UP:
            self._waited += now - self._noted_at
        self._note, self._noted_at = note, now
        if note in _GIVING_UP and self._waited >= self._patience:
            raise RunFailed(_GIVING_UP[note])
        if note and note not in self._told:
            self._told.add(note)
            limit = elapsed(self._patience)
            texts = {
                OUTAGE: f"The service is not answering. Trying for {limit}.",
                NO_SPACE: f"The disk of --out is full. Waiting {limit} for you to make room.",
            }
            tell(texts.get(note) or f"Brev has it, at position {note.count} in its queue.")
