"""What is said on stderr while a run goes on."""

import asyncio
import contextlib
import sys
import time

from bot.models.hold_ups import NO_ROOM, OUTAGE
from bot.models.runs import Run
from bot.render.plain.text import printable
from bot.terminal.wording import reworded
from bot.units import elapsed

_BEAT_SECONDS = 30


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
    """A runner's `Assignment`. Someone waits for it, so it sits out only a short outage."""

    def __init__(self, run: Run, patience: float) -> None:
        self.run = run
        self._patience, self._waited = patience, 0.0
        self._note: str | None = None
        self._told: set[str] = set()
        self._noted_at = time.monotonic()

    @property
    def closing(self) -> bool:
        return self._note == OUTAGE and self._waited >= self._patience

    def free_slot(self) -> None:
        is_brev = self.run.request.provider == "brev"
        tell("Brev has the file." if is_brev else "The reply has arrived.")

    def say(self, note: str | None) -> None:
        now = time.monotonic()
        if self._note == OUTAGE:
            self._waited += now - self._noted_at
        self._note, self._noted_at = note, now
        if note and note not in self._told and not self.closing:
            self._told.add(note)
            hold_ups = {
                OUTAGE: f"The service is not answering. Trying for {elapsed(self._patience)}.",
                NO_ROOM: "The disk of --out is nearly full. The run goes on once you make room.",
            }
            tell(hold_ups.get(note) or reworded(note))
