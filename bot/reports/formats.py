"""The table of the formats that are read, and what to send in place of a file in none of them."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bot.reports.models import Detail, Format, Report, UnreadableFile
from bot.reports.ncu import csv_export, rep, text_export
from bot.reports.signatures import NSYS_EXPORT, NSYS_STATS, ROCPROF_EXPORT, FileKind
from bot.reports.text import Export, Start
from bot.reports.timelines import amd_databases, nsys, rocprof, stats, torch_table, torch_trace
from bot.reports.timelines.amd_databases import (
    find_start,
    is_compute_database,
    read_compute_database,
    read_export,
)
from bot.specs import shape_in

_NCU, _NSYS, _TORCH, _AMD = "Nsight Compute", "Nsight Systems", "torch.profiler", "rocPROF"
_COMPUTE = "rocprof-compute"
_NCU_TEXT, _NSYS_FILES = "ncu's text or CSV", "nsys's SQLite export or stats"
_TORCH_FILES, _AMD_FILES = "torch.profiler's trace or table", "rocprof's CSV or database"

_PRINT_DETAILS = "Send the .ncu-rep, or the output of: ncu --import FILE --print-details all"
_SEND_TRACE = f"Send the CSV that this makes: {ROCPROF_EXPORT}"
_SEND_SQLITE = f"Send the .sqlite file that this makes: {NSYS_EXPORT}"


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
        lambda path, _: amd_databases.read_rocpd(path),
        claims=amd_databases.is_rocpd,
    ),
    BinaryFormat(
        "rocprof-compute-db",
        _COMPUTE,
        _AMD_FILES,
        FileKind.SQLITE,
        lambda path, _: read_compute_database(path),
        claims=is_compute_database,
    ),
    BinaryFormat("nsys", _NSYS, _NSYS_FILES, FileKind.SQLITE, lambda path, _: nsys.read_nsys(path)),
    TextFormat(
        "rocprof-compute",
        _COMPUTE,
        _AMD_FILES,
        find_start,
        read_export,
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

_FILES = dict.fromkeys(row.description for row in FORMATS)
ACCEPTED = f"Send {', '.join(_FILES)}, or a zip of these."

_BY_KIND = {
    FileKind.EMPTY: (
        "The file is empty.",
        "Check that the profiler finished, and send its output again.",
    ),
    FileKind.OTHER_ARCHIVE: (
        "This is a tar, 7z or similar archive, and only zips and single gzipped files are opened.",
        "Unpack it and send the report itself, or a zip.",
    ),
    FileKind.NSYS_REP: ("An Nsight Systems report has to be exported first.", _SEND_SQLITE),
    FileKind.PERFETTO: (
        "This looks like a Perfetto trace (.pftrace), which opens at ui.perfetto.dev.",
        f"For an analysis here, send the kernel trace CSV that this makes: {ROCPROF_EXPORT}",
    ),
    FileKind.PICTURE: ("This is a picture or a PDF, whose numbers cannot be read.", ACCEPTED),
    FileKind.DOCUMENT: (
        "This is a spreadsheet's or a word processor's own format.",
        "Save it as CSV or plain text, or send the file that the profiler wrote.",
    ),
    FileKind.TEXT: ("This is not a profiler's file: it holds no profiler output.", ACCEPTED),
}
_NEAR_MISSES = {
    r"\A\s*\Z": _BY_KIND[FileKind.EMPTY],
    r"ERR_NVGPUCTRPERM": (
        "ncu was not allowed to read the GPU's counters (ERR_NVGPUCTRPERM), so it measured "
        "nothing.",
        "Run it with administrator rights, and send its output again.",
    ),
    r"Address\W{1,200}Source\W|Session Attribute": (
        "This is ncu's source or session page, which has none of the tables.",
        _PRINT_DETAILS,
    ),
    r'"rocprofiler-sdk-tool"': ("This is rocprofv3's JSON, which is not read.", _SEND_TRACE),
    r'"traceEvents"|\A\s*\[\s*\{[^{}]{0,2000}"ph"': (
        "This is a Chrome trace, but it has no events of torch.profiler.",
        ACCEPTED,
    ),
    r'\A\s*\[\s*\{\s*"(children|frame)"': (
        "This is a profile of Proton, Triton's own profiler (.hatchet), which is not read.",
        "For the kernels' times, send a trace of torch.profiler. For what limits a kernel, send "
        "the report that this makes: ncu --set full -o report python app.py",
    ),
    r'\A\s*[{\[]\s*["{]': ("This is JSON, such as a notebook, which is not read.", ACCEPTED),
    r"Self (CPU|CUDA) (%|total|time total)|Self CUDA\s": (
        "This looks like torch.profiler's table, but its lines are wrapped or it lacks columns.",
        "Write the whole table to a file, and send that.",
    ),
    r'"",""Kernel.Name"",""': (
        "Each row of this CSV is in a single cell, as a spreadsheet saves it when it expects "
        "another separator.",
        "Send the file as the profiler wrote it.",
    ),
    r"Process ID\W{1,5}Process Name": (
        "This looks like ncu's CSV, but lacks some of its columns.",
        _PRINT_DETAILS,
    ),
    r"(Start|End)_Timestamp|Dispatch_Id": (
        "This looks like a rocprofv3 CSV, but lacks one of the columns Kernel_Name, "
        "Start_Timestamp and End_Timestamp.",
        _SEND_TRACE,
    ),
    r"Total Time \(\w{1,2}\)|Start \(\w{1,2}\)\W{1,200}Duration|SKIPPED: .{1,500} not contain": (
        "This is output of nsys stats, but it has no complete summary of kernels.",
        f"Send the output of: {NSYS_STATS}",
    ),
    r"NVPROF is profiling": (
        "This is nvprof's output, which is not read.",
        "Send the report that this makes: ncu --set full -o report ./app",
    ),
    r"TotalDurationNs|BeginNs|KernelName\W{1,3}gpu-id|Dispatch_ID": (
        "This looks like a CSV of rocprof, but lacks the kernels' names, counts or times.",
        _SEND_TRACE,
    ),
}


def refusal(kind: FileKind) -> UnreadableFile:
    return UnreadableFile(*_BY_KIND.get(kind, ("This is not a profiler's file.", ACCEPTED)))


def near_miss(head: str) -> UnreadableFile | None:
    """Returns a refusal for text that is a profiler's, but in a form that is not read."""
    found = (said for pattern, said in _NEAR_MISSES.items() if re.search(pattern, head))
    return UnreadableFile(*said) if (said := next(found, None)) else None
