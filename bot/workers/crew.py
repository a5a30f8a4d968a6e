"""Several workers of one role, and the order in which they take their tasks."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import Any, NamedTuple

from bot.workers.process import Worker


class Urgency(IntEnum):
    CLICK = auto()
    RESULT = auto()
    BACKGROUND = auto()  # starts only while the whole crew is idle


class Turn(NamedTuple):
    """The least goes first, so an earlier run is finished before a later one is begun."""

    urgency: Urgency
    run: int = 0


CLICK = Turn(Urgency.CLICK)


@dataclass(eq=False)
class _Claim:
    turn: Turn
    heavy: bool
    worker: Worker | None = None
    granted: asyncio.Event = field(default_factory=asyncio.Event)


class Crew:
    def __init__(self, workers: Sequence[Worker]) -> None:
        self.workers = workers
        self._claims: list[_Claim] = []

    @property
    def is_idle(self) -> bool:
        return not self._claims

    async def call(self, turn: Turn, task: str, *, heavy: bool = False, **arguments: Any) -> str:
        """Heavy tasks, those of huge files, always leave one worker to the rest."""
        claim = _Claim(turn, heavy)
        self._claims.append(claim)
        try:
            self._hand_out()
            await claim.granted.wait()
            assert claim.worker
            return await claim.worker.call(task, **arguments)
        finally:
            self._claims.remove(claim)
            self._hand_out()

    def _hand_out(self) -> None:
        busy = {claim.worker: claim for claim in self._claims if claim.worker}
        most_heavy = max(1, len(self.workers) - 1)
        for claim in sorted((x for x in self._claims if not x.worker), key=lambda x: x.turn):
            idle = [worker for worker in self.workers if worker not in busy]
            if not idle or (busy and claim.turn.urgency is Urgency.BACKGROUND):
                return
            if not claim.heavy or sum(x.heavy for x in busy.values()) < most_heavy:
                claim.worker = max(idle, key=lambda worker: worker.is_ready)
                busy[claim.worker] = claim
                claim.granted.set()
