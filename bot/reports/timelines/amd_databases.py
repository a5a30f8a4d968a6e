"""AMD's databases: rocprofv3's rocpd, and rocprof-compute's analysis with its pmc_perf.csv."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from bot.reports import limits
from bot.reports.models import Format, Report
from bot.reports.text import Export, Start
from bot.reports.timelines import rocprof
from bot.reports.timelines.builder import (
    COLLECTIVE_CALL,
    Interval,
    TimelineBuilder,
    interval,
    kernel_name,
    range_name,
)
from bot.reports.timelines.database import Database, integer, open_database
from bot.reports.timelines.rocprof import COUNTER_WARNING, add_copy
from bot.reports.timelines.torch_trace import json_text

_ROCPD_DISPATCHES = "rocpd_kernel_dispatch"

_DISPATCHES, _KERNELS = "compute_dispatch", "compute_kernel"
_COUNTER = re.compile(r"(?:SQC?|TC[ACP]|T[AD]|SPI|CP[CF]|GRBM|GL[12]C)[_ -]|Counter.?Name", re.I)
_NO_COUNTERS = (
    "These times were taken while counters were collected, one kernel at a time, so there is no "
    "timeline. The counters' values are not shown."
)


# rocprofv3's default output, a rocpd database. Each process's tables end in an id of their own. It
# holds its author's host name, command and environment, whose tables are never read. Only the
# strings that name a copy, a range or a category are looked up.


def _message(extra: object) -> str:
    # A range's name is that of the roctx call, and its text is in the event's extra data.
    try:
        message = json.loads(extra)["message"] if isinstance(extra, str) else None
    except (ValueError, LookupError, TypeError, RecursionError):
        return ""
    return json_text(message)


class _Process:
    def __init__(self, database: Database, ending: str, builder: TimelineBuilder) -> None:
        self._database, self._ending, self._builder = database, ending, builder
        self._text = lru_cache(maxsize=limits.MAX_TOTALS)(self._look_up)

    def _table(self, name: str) -> str:
        return f"rocpd_{name}{self._ending}"

    def _look_up(self, table: str, row_id: object, *columns: str) -> str:
        return self._database.text(self._table(table), row_id, *columns)

    def _cell(self, table: str, row_id: object, column: str) -> object:
        return self._database.row(self._table(table), row_id, column)[0]

    def _timed(self, table: str, *columns: str) -> Iterator[tuple[Any, ...]]:
        """Returns each row's interval, and these columns.

        Schema 4 keeps times in a table of their own.
        """
        rows = self._database.rows(
            self._table(table), "start", "end", "start_id", "end_id", *columns
        )
        for start, end, start_id, end_id, *cells in rows:
            if start_id is not None:
                start, end = (self._cell("timestamp", x, "value") for x in (start_id, end_id))
            yield interval(start, end), *cells

    def _category(self, category_id: object) -> str:
        in_schema_4 = self._text("info_category", category_id, "name")
        return in_schema_4 or self._text("string", category_id, "string")

    def read_kernels(self) -> None:
        rows = self._timed("kernel_dispatch", "agent_id", "track_id", "kernel_id")
        for times, agent, track, kernel in rows:
            gpu = integer(self._cell("track", track, "agent_id") if agent is None else agent)
            name = self._text("info_kernel_symbol", kernel, "display_name", "kernel_name")
            self._builder.add_kernel(gpu or 0, kernel_name(name), times)

    def read_copies(self) -> None:
        rows = self._timed("memory_copy", "name_id", "src_agent_id", "dst_agent_id", "size")
        for times, name, source, target, size in rows:
            agents = integer(source) or 0, integer(target) or 0
            direction = self._text("string", name, "string")
            add_copy(self._builder, direction, agents, times, integer(size))

    def read_calls(self) -> None:
        for times, name_id, event in self._timed("region", "name_id", "event_id"):
            category = self._category(self._cell("event", event, "category_id"))
            if category.startswith(("MARKER_CORE", "RCCL")):
                name = self._text("string", name_id, "string")
                if category.startswith("MARKER"):
                    message = _message(self._cell("event", event, "extdata"))
                    self._builder.add_range(range_name(message or name), times)
                elif COLLECTIVE_CALL.match(name):
                    self._builder.add_collective_call(name, times)

    def devices(self) -> set[str]:
        names = (self._look_up("info_agent", gpu, "product_name") for gpu in self._builder.gpus)
        return {name[: limits.MAX_GPU_NAME_CHARS] for name in names if name}

    def has_counters(self) -> bool:
        return any(self._database.rows(self._table("pmc_event"), "id"))


def is_rocpd(path: Path) -> bool:
    with open_database(path) as database:
        return bool(database.endings(_ROCPD_DISPATCHES))


def read_rocpd(path: Path) -> Report:
    builder, has_counters = TimelineBuilder(), False
    devices: set[str] = set()
    with open_database(path) as database:
        for ending in database.endings(_ROCPD_DISPATCHES):
            process = _Process(database, ending, builder)
            process.read_kernels()
            process.read_copies()
            process.read_calls()
            devices |= process.devices()
            has_counters |= process.has_counters()
    report = builder.report("rocpd", "Agent", "Trace with: rocprofv3 --kernel-trace -- ./app")
    report.device = ", ".join(sorted(devices)[: limits.MAX_GPUS]) or None
    if has_counters:
        report.warnings.append(COUNTER_WARNING)
    return report


# rocprof-compute's analysis database and its pmc_perf.csv. It runs the program once for each set of
# counters, one kernel at a time, and may average the runs' timestamps. So the kernels' times hold,
# but the gaps between them mean nothing: there are no lanes.


def _report(builder: TimelineBuilder, file_format: Format) -> Report:
    report = builder.report(file_format, "GPU", "Check that the program ran on the GPU.")
    report.warnings.append(_NO_COUNTERS)
    return report


def _times(start: object, end: object) -> Interval:
    return interval(
        *(round(x) if isinstance(x, float) and math.isfinite(x) else x for x in (start, end))
    )


def is_compute_database(path: Path) -> bool:
    with open_database(path) as database:
        return _DISPATCHES in database.tables


def read_compute_database(path: Path) -> Report:
    """Reads the first workload. The database's description of the machine is never read."""
    builder, first, has_others = TimelineBuilder(), None, False
    with open_database(path) as database:

        @lru_cache(maxsize=limits.MAX_TOTALS)
        def kernel(uuid: object) -> tuple[object, ...]:
            return database.row(_KERNELS, uuid, "kernel_name", "workload_id", key="kernel_uuid")

        rows = database.rows(_DISPATCHES, "kernel_uuid", "start_timestamp", "end_timestamp")
        for uuid, start, end in rows:
            name, workload = kernel(uuid)
            first = workload if first is None else first
            if workload == first:
                text = name if isinstance(name, str) else ""
                builder.add_kernel(None, kernel_name(text), _times(start, end))
            has_others |= workload != first
    report = _report(builder, "rocprof-compute-db")
    if has_others:
        report.warnings.append("The database has several workloads, and this is the first.")
    return report


def find_start(line: str, following: Iterator[str]) -> Start | None:
    start = rocprof.find_start(line, following) if "gpu" in line.lower() else None
    header = start and start.header
    is_ours = header and header.has("gpuid") and any(map(_COUNTER.match, header.titles))
    return start if is_ours else None


def read_export(exports: Sequence[Export]) -> Report:
    builder, export = TimelineBuilder(), exports[0]
    for _, name, times in (
        rocprof.dispatches(export.header, export.lines()) if export.header else ()
    ):
        builder.add_kernel(None, name, times)
    return _report(builder, "rocprof-compute")
