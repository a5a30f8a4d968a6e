"""Tells which profiler wrote a text file, wherever in it the profiler's output starts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from bot.reports import limits, ncu_csv, ncu_text, rocprof
from bot.reports.delimited import Header, could_be_header, header_of
from bot.reports.log_prefix import prefix_of_csv, prefix_of_tables, without_prefix
from bot.reports.models import Format, Report, UnreadableFile
from bot.reports.ncu_figures import NO_LAUNCHES, report_from
from bot.reports.signatures import ACCEPTED, NSYS_EXPORT, ROCPROF_EXPORT, Kind, refusal
from bot.reports.text import Opener, lines_of

_NEAR_MISS_CHARS = 100_000
_LINES_TO_FIRST_TABLE = 200
_NCU_LOG = re.compile(r"==(PROF|ERROR|WARNING)== ")
_PRINT_DETAILS = "Send the .ncu-rep, or the output of: ncu --import FILE --print-details all"
_NEAR_MISSES = {
    r"\A\s*\Z": str(refusal(Kind.EMPTY)),
    r"ERR_NVGPUCTRPERM": (
        "ncu was not allowed to read the GPU's counters (ERR_NVGPUCTRPERM), so it measured "
        "nothing. Run it with administrator rights, and send its output again."
    ),
    r"Address\W{1,200}Source\W|Session Attribute": (
        f"This is ncu's source or session page, which has none of the tables. {_PRINT_DETAILS}"
    ),
    r'\A\s*[{\[]\s*["{]': (
        f"This is JSON, such as a notebook or a trace for a browser, which is not read. {ACCEPTED}"
    ),
    r'"",""Kernel.Name"",""': (
        "Each row of this CSV is in a single cell, as a spreadsheet saves it when it expects "
        "another separator. Send the file as the profiler wrote it."
    ),
    r"Process ID\W{1,5}Process Name": (
        f"This looks like ncu's CSV, but lacks some of its columns. {_PRINT_DETAILS}"
    ),
    r"(Start|End)_Timestamp|Dispatch_Id": (
        "This looks like a rocprofv3 CSV, but lacks one of the columns Kernel_Name, "
        f"Start_Timestamp and End_Timestamp. Send the CSV that this makes: {ROCPROF_EXPORT}"
    ),
    r"Total Time \(\w{1,2}\)|Start \(\w{1,2}\)\W{1,200}Duration": (
        f"This is a summary by nsys stats. Send the .sqlite file that this makes: {NSYS_EXPORT}"
    ),
    r"Function Name.{1,2000}__[\w.]{1,200} \[": (
        f"This CSV comes from Nsight Compute's window, not its command line. {_PRINT_DETAILS}"
    ),
    r"NVPROF is profiling": (
        "This is nvprof's output, which is not read. Send the report that this makes: "
        "ncu --set full -o report ./app"
    ),
    r"TotalDurationNs|BeginNs": (
        f"This is not a rocprofv3 kernel trace. Send the CSV that this makes: {ROCPROF_EXPORT}"
    ),
}


@dataclass(frozen=True)
class Export:
    format: Format
    open_file: Opener
    header: Header | None = None  # of a CSV
    lines_to_skip: int = 0
    log_prefix: str = ""

    def lines(self) -> Iterator[str]:
        lines = islice(lines_of(self.open_file), self.lines_to_skip, None)
        return without_prefix(lines, self.log_prefix) if self.log_prefix else lines


def recognise(open_file: Opener) -> Export | None:
    chars, lines = 0, lines_of(open_file)
    for number, line in enumerate(lines, 1):
        if could_be_header(line):
            prefix = prefix_of_csv(line)
            header = header_of(line.lstrip().removeprefix(prefix).lstrip() if prefix else line)
            if ncu_csv.is_ncu(header):
                return Export("ncu-csv", open_file, header, number, prefix)
            if rocprof.content_of(header):
                return Export("rocprof", open_file, header, number)
        if ncu_text.starts_output(line):
            prefix = prefix_of_tables(islice(lines, _LINES_TO_FIRST_TABLE))
            return Export("ncu-text", open_file, log_prefix=prefix)
        # A line costs time however short it is.
        if (chars := chars + max(len(line), 16)) > limits.MAX_PREAMBLE_CHARS:
            break
    return None


def read_exports(exports: Sequence[Export]) -> Report:
    """One report, from one of ncu's exports or from all the files of a rocprofv3 run."""
    first = exports[0]
    header = first.header
    if header is None:
        return report_from(first.format, lambda: ncu_text.printed_launches(first.lines()))
    if first.format == "ncu-csv":
        return report_from(first.format, lambda: ncu_csv.printed_launches(header, first.lines()))
    return rocprof.read_rocprof([(x.header, x.lines()) for x in exports if x.header])


def read_text(open_file: Opener) -> Report:
    if export := recognise(open_file):
        return read_exports([export])
    head = ""
    for line in lines_of(open_file):
        if len(head := head + line) > _NEAR_MISS_CHARS:
            break
    for pattern, message in _NEAR_MISSES.items():
        if re.search(pattern, head):
            raise UnreadableFile(message)
    if _NCU_LOG.search(head):
        return Report(format="ncu-text", warnings=[NO_LAUNCHES])
    raise refusal(Kind.TEXT)
