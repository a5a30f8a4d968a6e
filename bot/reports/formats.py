"""The one table of the formats that are read. A new format is one module and one row."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bot.reports.models import Detail, Format, Report
from bot.reports.ncu import csv_export, rep, text_export
from bot.reports.signatures import FileKind
from bot.reports.text_file import Export, Start
from bot.reports.timelines import (
    nsys,
    rocpd,
    rocprof,
    rocprof_compute,
    stats,
    torch_table,
    torch_trace,
)
from bot.specs import shape_in


@dataclass(frozen=True)
class _Row:
    name: Format  # it is stored, and stands in `report --json`
    profiler: str
    description: str  # in the list of what to send


@dataclass(frozen=True)
class BinaryFormat(_Row):
    kind: FileKind
    read: Callable[[Path, Detail], Report]
    suffix: str = ""  # that its reader insists on
    # Of several formats of one kind, such as SQLite, the first that claims a file reads it.
    claims: Callable[[Path], bool] = lambda _: True


@dataclass(frozen=True)
class TextFormat(_Row):
    # Is asked about each line. Only if its output starts there may it read the following ones.
    find_start: Callable[[str, Iterator[str]], Start | None]
    read: Callable[[Sequence[Export]], Report]
    joins_files: bool = False  # all of a zip's files of one run make one report
    run_of: Callable[[str], object] = shape_in  # tells a file's run from its name
    # A program may print a summary before the output of the profiler that it ran under.
    is_summary: bool = False


_NCU, _NSYS, _TORCH, _AMD = "Nsight Compute", "Nsight Systems", "torch.profiler", "rocPROF"
_COMPUTE = "rocprof-compute"
_NCU_TEXT, _NSYS_FILES = "ncu's text or CSV", "nsys's SQLite export or stats"
_TORCH_FILES, _AMD_FILES = "torch.profiler's trace or table", "rocprof's CSV or database"
FORMATS = (
    BinaryFormat("ncu-rep", _NCU, "an .ncu-rep", FileKind.NCU_REP, rep.read_ncu_rep, ".ncu-rep"),
    TextFormat("ncu-csv", _NCU, _NCU_TEXT, csv_export.find_start, csv_export.read_export),
    TextFormat("ncu-text", _NCU, _NCU_TEXT, text_export.find_start, text_export.read_export),
    TextFormat(
        "torch-trace", _TORCH, _TORCH_FILES, torch_trace.find_start, torch_trace.read_export
    ),
    BinaryFormat(
        "rocpd",
        _AMD,
        _AMD_FILES,
        FileKind.SQLITE,
        lambda path, _: rocpd.read_rocpd(path),
        claims=rocpd.is_rocpd,
    ),
    BinaryFormat(
        "rocprof-compute-db",
        _COMPUTE,
        _AMD_FILES,
        FileKind.SQLITE,
        lambda path, _: rocprof_compute.read_compute_database(path),
        claims=rocprof_compute.is_compute_database,
    ),
    BinaryFormat("nsys", _NSYS, _NSYS_FILES, FileKind.SQLITE, lambda path, _: nsys.read_nsys(path)),
    TextFormat(
        "rocprof-compute",
        _COMPUTE,
        _AMD_FILES,
        rocprof_compute.find_start,
        rocprof_compute.read_export,
    ),
    TextFormat(
        "rocprof", _AMD, _AMD_FILES, rocprof.find_start, rocprof.read_export, joins_files=True
    ),
    TextFormat(
        "nsys-stats",
        _NSYS,
        _NSYS_FILES,
        stats.find_nsys,
        stats.read_nsys,
        joins_files=True,
        run_of=stats.nsys_run,
        is_summary=True,
    ),
    TextFormat(
        "rocprof-stats",
        _AMD,
        _AMD_FILES,
        stats.find_rocprof,
        stats.read_rocprof,
        joins_files=True,
        run_of=stats.rocprof_run,
        is_summary=True,
    ),
    TextFormat(
        "torch-table",
        _TORCH,
        _TORCH_FILES,
        torch_table.find_start,
        torch_table.read_export,
        is_summary=True,
    ),
)
BINARY_FORMATS = [row for row in FORMATS if isinstance(row, BinaryFormat)]
TEXT_FORMATS = {row.name: row for row in FORMATS if isinstance(row, TextFormat)}
