"""The bot's workers. Each job has its own, so that none waits for another's."""

import base64
import json
import logging
from pathlib import Path

from pydantic import TypeAdapter

from bot.analysis.models import Analysis
from bot.background import Background
from bot.errors import MemberError
from bot.models.outcomes import ShapeResult
from bot.render.charts.plots import Plot
from bot.reports.models import Detail
from bot.settings import Settings
from bot.workers.process import Worker

log = logging.getLogger(__name__)

_SHAPES = TypeAdapter(list[ShapeResult])
_RESTART_SECONDS = 1
SourceRef = tuple[str, Path]  # the member's file: its name, and where its UTF-8 text lies


def _source(source: SourceRef | None) -> list[str] | None:
    return list(map(str, source)) if source else None


class Workers:
    def __init__(self, settings: Settings) -> None:
        def worker(role: str, *, warm: bool) -> Worker:
            seconds, mib = settings.worker_seconds, settings.worker_mib
            return Worker("bot.workers.tasks", role, warm=warm, seconds=seconds, mib=mib)

        self._reader = worker("reader", warm=True)
        self._painter = worker("painter", warm=True)
        # A process that has parsed one member's upload never sees another's file.
        self._uploads = worker("uploads", warm=False)
        self._packer = worker("packer", warm=False)

    @property
    def healthy(self) -> bool:
        return self._reader.healthy and self._painter.healthy

    def keep_warm(self, background: Background) -> None:
        for worker in (self._reader, self._painter):
            background.repeat(worker.keep_warm, _RESTART_SECONDS)

    async def aclose(self) -> None:
        for worker in (self._reader, self._painter, self._uploads, self._packer):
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
    ) -> list[ShapeResult]:
        worker = self._uploads if uploaded else self._reader
        places = {"path": str(path), "scratch": str(scratch), "source": _source(source)}
        return _SHAPES.validate_json(
            await worker.call("shapes", **places, detail=detail, only=only)
        )

    async def whole(
        self, path: Path, scratch: Path, source: SourceRef | None, detail: Detail
    ) -> list[Analysis]:
        """With every launch and kernel, for the command line."""
        places = {"path": str(path), "scratch": str(scratch), "source": _source(source)}
        written = Path(json.loads(await self._uploads.call("whole", **places, detail=detail)))
        return TypeAdapter(list[Analysis]).validate_json(written.read_bytes())

    async def has_ncu_reader(self) -> bool:
        return bool(json.loads(await self._reader.call("has_ncu_reader")))

    async def chart(self, plot: Plot | None) -> bytes | None:
        """None where there is nothing to draw, or drawing fails: no message fails for its chart."""
        if plot is None:
            return None
        try:
            return base64.b64decode(await self._painter.call("draw", plot=plot.model_dump_json()))
        except MemberError:
            log.warning("A %s chart could not be drawn", plot.kind)
            return None

    async def recompress(self, archive: Path, to: Path) -> bool:
        """Whether `to` now holds the same files in less space."""
        try:
            await self._packer.call("recompress", source=str(archive), target=str(to))
        except MemberError:
            log.warning("A zip could not be recompressed")
            return False
        return to.stat().st_size < archive.stat().st_size * 0.9
