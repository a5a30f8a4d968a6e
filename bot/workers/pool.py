"""The bot's workers. Each kind of task has a pool of its own, so that none waits for another."""

import asyncio
import contextlib
import logging
import os
import sys
import weakref
from asyncio.subprocess import Process
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from enum import IntEnum, auto
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

import psutil

from bot.analysis.compare import compare
from bot.analysis.models import Analysis, Comparison
from bot.background import Background
from bot.errors import DiskFull, MemberError
from bot.models.outcomes import Outline, ShapeResult
from bot.models.runs import Capture
from bot.render.charts.plots import Plot
from bot.reports.models import Detail
from bot.settings import Settings
from bot.workers import tasks
from bot.workers.child import MODULE
from bot.workers.process import Call, Worker
from bot.workers.reading import ANALYSES, SourceRef, read_whole

log = logging.getLogger(__name__)

T = TypeVar("T")
# The member whose command, click or run the present task serves.
current_member: ContextVar[int | None] = ContextVar("current_member", default=None)

_RESTART_SECONDS, _SPARE_IDLE_SECONDS = 1, 30
_FEWEST_READERS, _MOST_READERS = 2, 8  # with one, a huge report would hold up all others
_BYTES_FOR_A_READER = 1 << 30  # with its share of the other workers
_HEAVY_BYTES = 10_000_000  # a zip of this size takes about a second to read
_HEAVY_TO_PACK_BYTES = 40_000_000
_TEXT_SECONDS, _LONG_NAMES_CHARS = 30, 20_000
LARGE_TEXT_BYTES = 100_000  # Python of this size can take 0.2 s and 50 MB to parse


class Urgency(IntEnum):
    CLICK = auto()
    RESULT = auto()
    BACKGROUND = auto()  # starts only while the whole pool is idle


class Priority(NamedTuple):
    """The least goes first, so an earlier run is finished before a later one is begun."""

    urgency: Urgency
    run: int = 0


CLICK = Priority(Urgency.CLICK)


@dataclass(eq=False)
class _Claim:
    priority: Priority
    heavy: bool
    worker: Worker | None = None
    granted: asyncio.Event = field(default_factory=asyncio.Event)


class WorkerPool:
    def __init__(self, workers: Sequence[Worker], lender: Worker | None = None) -> None:
        """A task starts in the `lender`'s process, if that is unused."""
        self.workers, self._lender = workers, lender
        self._claims: list[_Claim] = []
        self._member_locks = weakref.WeakValueDictionary[object, asyncio.Lock]()

    @property
    def has_free_worker(self) -> bool:
        """Whether a task that is not heavy would start at once."""
        return sum(bool(x.worker) for x in self._claims) < len(self.workers)

    async def call(
        self,
        call: Call[T],
        priority: Priority = CLICK,
        *,
        heavy: bool = False,
        singly: bool = False,
        seconds: float | None = None,
    ) -> T:
        """Runs a call on the next free worker.

        Heavy tasks, those of huge files, always leave one worker to the rest.

        Clicks go first, so a member's clicks of one kind join the line one at a time. With
        `singly`, so do their other tasks.
        """
        member = current_member.get()
        async with (
            self._member_locks.setdefault((member, call.task), asyncio.Lock())
            if member and (singly or priority.urgency is Urgency.CLICK)
            else contextlib.nullcontext()
        ):
            return await self._by_priority(call, priority, heavy, seconds)

    async def _by_priority(
        self, call: Call[T], priority: Priority, heavy: bool, seconds: float | None
    ) -> T:
        claim = _Claim(priority, heavy)
        self._claims.append(claim)
        try:
            self._hand_out()
            await claim.granted.wait()
            assert claim.worker
            if self._lender:
                claim.worker.take_from(self._lender)
            return await claim.worker.call(call, seconds)
        finally:
            self._claims.remove(claim)
            self._hand_out()

    def _hand_out(self) -> None:
        busy = {claim.worker: claim for claim in self._claims if claim.worker}
        # A huge file wears its worker out, so the last one takes none, and stays warm for the rest.
        for_heavy = self.workers[:-1] or self.workers
        for claim in sorted((x for x in self._claims if not x.worker), key=lambda x: x.priority):
            idle = [worker for worker in self.workers if worker not in busy]
            if not idle or (busy and claim.priority.urgency is Urgency.BACKGROUND):
                return
            if fit := [worker for worker in idle if not claim.heavy or worker in for_heavy]:
                claim.worker = max(reversed(fit), key=lambda worker: worker.is_ready)
                busy[claim.worker] = claim
                claim.granted.set()


def is_heavy(path: Path) -> bool:
    return path.stat().st_size > _HEAVY_BYTES


def _readers_that_fit() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    by_memory = psutil.virtual_memory().available // _BYTES_FOR_A_READER
    return max(_FEWEST_READERS, min(cores, by_memory, _MOST_READERS))


class Workers:
    def __init__(
        self, settings: Settings, *, is_shared: bool = True, started: Process | None = None
    ) -> None:
        """Unless `is_shared` by several members, sources and logs are parsed in this process.

        `started` is a process that has just been spawned, for the first upload.
        """

        def pool(role: str, size: int, *, warm: bool, lender: Worker | None = None) -> WorkerPool:
            seconds, mib = settings.worker_seconds, settings.worker_mib
            return WorkerPool(
                [Worker(MODULE, role, warm=warm, seconds=seconds, mib=mib) for _ in range(size)],
                lender,
            )

        size = settings.readers or _readers_that_fit()
        self._readers = pool("reader", size, warm=True)
        self._texts, self._is_shared = pool("text", 2, warm=True), is_shared
        self._painter = pool("painter", 1, warm=True)
        # An upload gets a process that sees no other file. To be quick at no cost in memory, that
        # is the first reader's while it is unused, since profiles go to the last one first.
        self._spare = self._readers.workers[0] if size > 1 else None
        self._uploads = pool("uploads", size, warm=False, lender=self._spare)
        if started:
            self._uploads.workers[-1].adopt(started)
        self._packers = pool("packer", size, warm=False)
        self._warm = [*self._readers.workers, *self._texts.workers, *self._painter.workers]

    @property
    def healthy(self) -> bool:
        return all(worker.healthy for worker in self._warm)

    @property
    def has_free_reader(self) -> bool:
        return self._readers.has_free_worker

    def keep_warm(self, background: Background) -> None:
        for worker in self._warm:
            background.repeat(worker.keep_warm, _RESTART_SECONDS)
        if self._spare:
            background.repeat(partial(self._spare.renew, _SPARE_IDLE_SECONDS), _RESTART_SECONDS)

    async def warm_a_reader(self) -> None:
        """Starts the reader that the next report goes to, and returns when that has ended."""
        await self._readers.workers[-1].keep_warm()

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
        priority: Priority = CLICK,
    ) -> list[ShapeResult]:
        pool = self._uploads if uploaded else self._readers
        call = Call(tasks.read_shapes, path, scratch, source, detail, only, capture)
        return await pool.call(call, priority, heavy=is_heavy(path), singly=uploaded)

    async def outline(self, path: Path, capture: Capture, priority: Priority) -> Outline | None:
        """Returns the zip's outline, or None where only the report itself can tell its time."""
        call = Call(tasks.outline_zip, path, capture)
        try:
            return await self._texts.call(call, priority, heavy=is_heavy(path))
        except MemberError:
            log.warning("A zip could not be outlined")
            return None

    async def whole(
        self,
        path: Path,
        scratch: Path,
        source: SourceRef | None,
        detail: Detail,
        capture: Capture | None,
        kernel: str | None = None,
    ) -> list[Analysis]:
        """Reads every launch and kernel, for the command line. Only a profile has a `capture`."""
        answer = scratch / "analyses.json"
        pool = self._readers if capture else self._uploads
        await pool.call(Call(read_whole, path, scratch, source, detail, capture, kernel, answer))
        return ANALYSES.validate_json(answer.read_bytes())

    async def text(
        self,
        call: Call[T],
        priority: Priority = CLICK,
        *,
        heavy: bool,
        seconds: float = _TEXT_SECONDS,
    ) -> T:
        """Runs what parses, searches or matches a member's source or logs."""
        if not self._is_shared:
            return await asyncio.to_thread(call.run_here)
        return await self._texts.call(call, priority, heavy=heavy, singly=True, seconds=seconds)

    async def compare(self, before: Analysis, after: Analysis) -> Comparison:
        """Compares two analyses. Matching kernels takes time by their names' length."""
        call = Call(compare, before, after)
        if sum(len(x.name) for x in (*before.kernels, *after.kernels)) < _LONG_NAMES_CHARS:
            return call.run_here()
        return await self.text(call, heavy=True)

    async def has_ncu_reader(self) -> bool:
        return await self._readers.call(Call(tasks.has_ncu_reader))

    async def has_cjk_font(self) -> bool:
        return await self._painter.call(Call(tasks.has_cjk_font))

    async def chart(self, plot: Plot | None, priority: Priority = CLICK) -> bytes | None:
        """Returns the PNG, or None if there is no plot or drawing fails. Its message goes on."""
        if plot is None:
            return None
        try:
            return await self._painter.call(Call(tasks.draw_chart, plot), priority)
        except MemberError:
            log.warning("A %s chart could not be drawn", plot.kind)
            return None

    async def recompress(self, archive: Path, to: Path) -> bool:
        """Whether `to` now holds the same files in less space."""
        size = archive.stat().st_size
        try:
            call = Call(tasks.recompress, archive, to)
            await self._packers.call(call, heavy=size > _HEAVY_TO_PACK_BYTES)
        except DiskFull:
            raise  # parts that were sent before a restart have to be made the same again
        except MemberError:
            log.warning("A zip could not be recompressed")
            return False
        return to.stat().st_size < size * 0.9
