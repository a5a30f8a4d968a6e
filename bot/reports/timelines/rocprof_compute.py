"""rocprof-compute's analysis database and its pmc_perf.csv.

It runs the program once for each set of counters, one kernel at a time, and may average the runs'
timestamps. So the kernels' times hold, but the gaps between them mean nothing: there are no lanes.
"""

import math
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from bot.reports import limits
from bot.reports.models import Format, Report
from bot.reports.text_file import Export, Start
from bot.reports.timelines import rocprof
from bot.reports.timelines.builder import Interval, TimelineBuilder, interval
from bot.reports.timelines.database import open_database
from bot.reports.timelines.names import kernel_name

_DISPATCHES, _KERNELS = "compute_dispatch", "compute_kernel"
_COUNTER = re.compile(r"(?:SQC?|TC[ACP]|T[AD]|SPI|CP[CF]|GRBM|GL[12]C)[_ -]|Counter.?Name", re.I)
_NO_COUNTERS = (
    "These times were taken while counters were collected, one kernel at a time, so there is no "
    "timeline. The counters' values are not shown."
)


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
    """The first workload. The database's description of the machine is never read."""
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
