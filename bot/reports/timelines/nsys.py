"""Nsight Systems' SQLite export.

Its metadata and its string table hold the author's environment. Only the strings that name a
kernel or a range are looked up, and no metadata is read.
"""

import re
from collections.abc import Iterator
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

from bot.reports import limits
from bot.reports.models import Report, UnreadableFile
from bot.reports.signatures import NSYS_EXPORT
from bot.reports.text import UNNAMED_KERNEL
from bot.reports.timelines.builder import TimelineBuilder, interval, range_name
from bot.reports.timelines.database import Database, integer, open_database
from bot.units import counted

_ACTIVITY = "CUPTI_ACTIVITY_KIND_"
_PLACE = ("start", "end", "deviceId", "globalPid")
_COPY_KINDS = {
    1: "Host to device",
    2: "Device to host",
    3: "Host to array",
    4: "Array to host",
    5: "Array to array",
    6: "Array to device",
    7: "Device to array",
    8: "Device to device",
    9: "Host to host",
    10: "Peer to peer",
    11: "Unified, host to device",
    12: "Unified, device to host",
    13: "Unified, device to device",
}
_RANGE_TYPES = (59, 60, 70, 71)  # push/pop and start/end, live or from an NVTXT file
_PID_SHIFT, _PID_MASK = 24, 0xFFFFFF
_TRACE_COMMAND = "nsys profile --trace=cuda,nvtx --cuda-graph-trace=node --export=sqlite ./app"


def _newest(database: Database, table: str) -> str:
    """Returns the table of this name, or else its latest version, such as NAME_V3."""
    versions = [x for x in database.endings(table) if re.fullmatch(r"_V\d{1,3}", x)]
    if table in database.tables and (not versions or any(database.rows(table, "id"))):
        return table
    return table + max(versions, key=lambda ending: int(ending[2:]), default="")


class _Export:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.builder = TimelineBuilder()
        self._string = lru_cache(maxsize=limits.MAX_TOTALS)(self._look_up_string)
        self._gpu = lru_cache(maxsize=limits.MAX_TOTALS)(self._look_up_gpu)
        self._table = cache(partial(_newest, database))

    def _rows(self, table: str, *columns: str) -> Iterator[tuple[Any, ...]]:
        return self._database.rows(self._table(table), *columns)

    def _look_up_string(self, string_id: object) -> str:
        return self._database.text(self._table("StringIds"), string_id, "value")

    def _look_up_gpu(self, device_id: object, global_pid: object) -> int:
        # CUDA_VISIBLE_DEVICES lets each process call another GPU its device 0.
        pid = (integer(global_pid) or 0) >> _PID_SHIFT & _PID_MASK
        devices = self._rows("TARGET_INFO_CUDA_DEVICE", "gpuId", "cudaId", "pid")
        gpu = next((row[0] for row in devices if row[1:] == (device_id, pid)), device_id)
        return integer(gpu) or 0

    def read_kernels(self) -> None:
        columns = (*_PLACE, "demangledName", "shortName", "graphNodeId")
        rows = self._rows(_ACTIVITY + "KERNEL", *columns)
        for start, end, device, pid, demangled, short, graph_node in rows:
            name = self._string(demangled) or self._string(short) or UNNAMED_KERNEL
            gpu = self._gpu(device, pid)
            self.builder.add_kernel(gpu, name, interval(start, end), bool(graph_node))
        for start, end, device, pid in self._rows(_ACTIVITY + "GRAPH_TRACE", *_PLACE):
            self.builder.add_graph_replay(self._gpu(device, pid), interval(start, end))

    def read_copies(self) -> None:
        for table, other_name in (("MEMCPY", "Other copy"), ("MEMSET", "Memset")):
            rows = self._rows(_ACTIVITY + table, *_PLACE, "copyKind", "bytes")
            for start, end, device, pid, kind, size in rows:
                name, gpu = _COPY_KINDS.get(kind, other_name), self._gpu(device, pid)
                self.builder.add_copy(gpu, name, interval(start, end), integer(size))

    def read_ranges(self) -> None:
        rows = self._rows("NVTX_EVENTS", "start", "end", "eventType", "text", "textId")
        for start, end, event_type, text, text_id in rows:
            if event_type in _RANGE_TYPES:
                name = text if isinstance(text, str) else self._string(text_id)
                self.builder.add_range(range_name(name), interval(start, end))

    def device(self) -> str | None:
        """Returns the GPUs that were used. The export lists every GPU of the machine."""
        used = self.builder.gpus
        rows = self._rows("TARGET_INFO_GPU", "id", "name")
        names = {gpu: name for gpu, name in rows if gpu in used and isinstance(name, str)}
        return (
            ", ".join(sorted({name[: limits.MAX_GPU_NAME_CHARS] for name in names.values()}))
            or None
        )


def _check_origin(database: Database) -> None:
    if _newest(database, "StringIds") not in database.tables:
        raise UnreadableFile(
            "This SQLite file is not an Nsight Systems export, nor a database of rocprofv3 or "
            "rocprof-compute.",
            f"From an older rocprof, send results.stats.csv. For NVIDIA, run: {NSYS_EXPORT}",
        )


def read_nsys(path: Path) -> Report:
    with open_database(path) as database:
        _check_origin(database)
        export = _Export(database)
        export.read_kernels()
        export.read_copies()
        export.read_ranges()
        device = export.device()
    advice = f"Check that the program ran on the GPU, and trace it with: {_TRACE_COMMAND}"
    report = export.builder.report("nsys", "GPU", advice)
    report.device = device
    if report.timeline and (replays := report.timeline.graph_replays):
        report.warnings.insert(
            0,
            f"The kernels inside {counted(replays.launches, 'CUDA graph replay')} are hidden, "
            f"because each graph was traced as a whole. To see them, trace with: {_TRACE_COMMAND}",
        )
    return report
