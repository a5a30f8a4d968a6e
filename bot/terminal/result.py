"""What `popcorn-bot profile` was asked for, and what came of it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from bot.analysis.models import Comparison
from bot.models.outcomes import Outcome
from bot.models.runs import Request
from bot.popcorn.boards import Board
from bot.render.plain.scores import by_possible_gain
from bot.reports.models import SourceFile

Form = Literal["text", "json", "brief"]


@dataclass(frozen=True)
class Options:
    file: Path
    asked: Request
    out: Path
    baselines: list[Path]
    patience: float  # seconds of an outage
    every_launch: bool
    form: Form


@dataclass(frozen=True)
class Compared:
    baseline: Path
    comparison: Comparison


@dataclass
class Result:
    request: Request
    outcome: Outcome = field(default_factory=Outcome)  # its files go by their saved paths
    board: Board | None = None
    description: str | None = None  # of the task, for a brief
    source: SourceFile | None = None
    compared: dict[int, Compared] = field(default_factory=dict)  # by the shape's position
    notes: list[str] = field(default_factory=list)
    signal: int | None = None  # that stopped it

    def comparison(self, position: int) -> Comparison | None:
        return self.compared[position].comparison if position in self.compared else None

    @property
    def is_ok(self) -> bool:
        outcome = self.outcome
        return not (outcome.failure or any(x.failure or x.wrong for x in outcome.shapes))

    @property
    def exit_status(self) -> int:
        return 128 + self.signal if self.signal else int(not self.is_ok)

    @property
    def ranking_by(self) -> str | None:
        return self.board.ranking_by if self.board else None

    @property
    def order(self) -> list[int]:
        """The positions of the shapes, from the one that matters most."""
        return by_possible_gain(
            self.outcome.shapes, self.ranking_by, self.request.only_scored_shape
        )

    @property
    def lead(self) -> int | None:
        """The position of the shape that is shown in full."""
        shapes = self.outcome.shapes
        read = [n for n in self.order if shapes[n].analysis]
        return next((n for n in read if n in self.compared), next(iter(read), None))
