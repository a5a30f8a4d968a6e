"""The bot's workers. Each kind of job has its own crew, so that none waits for another's."""

import base64
import json
import logging
import os
import sys
from pathlib import Path

import psutil
from pydantic import TypeAdapter

from bot.analysis.models import Analysis
from bot.background import Background
from bot.errors import DiskFull, MemberError
from bot.models.outcomes import Outline, ShapeResult
from bot.models.runs import Capture
from bot.render.charts.plots import Plot
from bot.reports.models import Detail
from bot.settings import Settings
from bot.workers.crew import CLICK, Crew, Turn
from bot.workers.process import Worker

log = logging.getLogger(__name__)

_SHAPES = TypeAdapter(list[ShapeResult])
_OUTLINE = TypeAdapter[Outline | None](Outline | None)
_RESTART_SECONDS = 1
_FEWEST_READERS, _MOST_READERS = 2, 8  # with one, a huge report would hold up all others
_BYTES_FOR_A_READER = 1 << 30  # with its share of the other workers
_HEAVY_BYTES = 10_000_000  # a zip of this size takes about a second to read
_HEAVY_TO_PACK_BYTES = 40_000_000
SourceRef = tuple[str, Path]  # the member's file: its name, and where its UTF-8 text lies


def _source(source: SourceRef | None) -> list[str] | None:
    return list(map(str, source)) if source else None


def is_heavy(path: Path) -> bool:
    return path.stat().st_size > _HEAVY_BYTES


def _readers_that_fit() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    by_memory = psutil.virtual_memory().available // _BYTES_FOR_A_READER
    return max(_FEWEST_READERS, min(cores, by_memory, _MOST_READERS))


class Workers:
    def __init__(self, settings: Settings) -> None:
        def crew(role: str, size: int, *, warm: bool) -> Crew:
            seconds, mib = settings.worker_seconds, settings.worker_mib
            module = "bot.workers.tasks"
            return Crew(
                [Worker(module, role, warm=warm, seconds=seconds, mib=mib) for _ in range(size)]
            )

        size = settings.readers or _readers_that_fit()
        self._readers = crew("reader", size, warm=True)
        self._outliners = crew("outliner", min(size, 2), warm=True)
        self._painter = crew("painter", 1, warm=True)
        # A process that has parsed one member's upload never sees another's file.
        self._uploads = crew("uploads", size, warm=False)
        self._packers = crew("packer", size, warm=False)
        self._warm = [*self._readers.workers, *self._outliners.workers, *self._painter.workers]

    @property
    def healthy(self) -> bool:
        return all(worker.healthy for worker in self._warm)

    @property
    def readers_are_idle(self) -> bool:
        return self._readers.is_idle

    def keep_warm(self, background: Background) -> None:
        for worker in self._warm:
            background.repeat(worker.keep_warm, _RESTART_SECONDS)

    async def aclose(self) -> None:
        for worker in (*self._warm, *self._uploads.workers, *self._packers.workers):
            await worker.close()

    async def shapes(
        self,
        path: Path,
        scratch: Path,
        *,
        uploaded: bool,
        source: SourceRef | None = None,
        detail: Detail = "lead",
        only: int | None = None,
        capture: Capture | None = None,
        turn: Turn = CLICK,
    ) -> list[ShapeResult]:
        crew = self._uploads if uploaded else self._readers
        places = {"path": str(path), "scratch": str(scratch), "source": _source(source)}
        answer = await crew.call(
            turn,
            "shapes",
            heavy=is_heavy(path),
            **places,
            detail=detail,
            only=only,
            capture=capture,
        )
        return _SHAPES.validate_json(answer)

    async def outline(self, path: Path, capture: Capture, turn: Turn) -> Outline | None:
        """None where only reading the report itself can tell the shape's time."""
        try:
            answer = await self._outliners.call(
                turn, "outline", heavy=is_heavy(path), path=str(path), capture=capture
            )
        except MemberError:
            log.warning("A zip could not be outlined")
            return None
        return _OUTLINE.validate_json(answer)

    async def whole(
        self, path: Path, scratch: Path, source: SourceRef | None, detail: Detail
    ) -> list[Analysis]:
        """With every launch and kernel, for the command line."""
        answer = await self._uploads.call(
            CLICK,
            "whole",
            path=str(path),
            scratch=str(scratch),
            source=_source(source),
            detail=detail,
        )
        return TypeAdapter(list[Analysis]).validate_json(Path(json.loads(answer)).read_bytes())

    async def has_ncu_reader(self) -> bool:
        return bool(json.loads(await self._readers.call(CLICK, "has_ncu_reader")))

    async def chart(self, plot: Plot | None, turn: Turn = CLICK) -> bytes | None:
        """None where there is nothing to draw, or drawing fails: no message fails for its chart."""
        if plot is None:
            return None
        try:
            return base64.b64decode(
                await self._painter.call(turn, "draw", plot=plot.model_dump_json())
            )
        except MemberError:
            log.warning("A %s chart could not be drawn", plot.kind)
            return None

    async def recompress(self, archive: Path, to: Path) -> bool:
        """Whether `to` now holds the same files in less space."""
        size = archive.stat().st_size
        heavy = size > _HEAVY_TO_PACK_BYTES
        try:
            await self._packers.call(
                CLICK, "recompress", heavy=heavy, source=str(archive), target=str(to)
            )
        except DiskFull:
            raise  # parts that were sent before a restart have to be made the same again
        except MemberError:
            log.warning("A zip could not be recompressed")
            return False
        return to.stat().st_size < size * 0.9
