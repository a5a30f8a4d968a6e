"""Tells which profiler wrote a text file, wherever in it the profiler's output starts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from bot.reports import limits, ncu_csv, ncu_text, rocprof
from bot.reports.delimited import Header, header_in
from bot.reports.models import Format, Report, UnreadableFile
from bot.reports.ncu_figures import NO_LAUNCHES, report_from
from bot.reports.signatures import NSYS_EXPORT, ROCPROF_EXPORT, Kind, refusal
from bot.reports.text import Opener, lines_of

_NEAR_MISS_CHARS = 100_000
_NCU_LOG = re.compile(r"^==(PROF|ERROR|WARNING)== ", re.MULTILINE)
_NEAR_MISSES = {
    r"\A\s*\Z": str(refusal(Kind.EMPTY)),
    r"ERR_NVGPUCTRPERM": (
        "ncu was not allowed to read the GPU's counters (ERR_NVGPUCTRPERM), so it measured "
        "nothing. Run it with administrator rights, and send its output again."
    ),
    r"Address\W{1,200}Source\W": (
        "This is ncu's source page, which has none of the tables. Send the .ncu-rep, or the "
        "output of: ncu --import report.ncu-rep --print-details all"
    ),
    r"Total Time \(ns\)": (
        f"This is a summary by nsys stats. Send the .sqlite file that this makes: {NSYS_EXPORT}"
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

    def lines(self) -> Iterator[str]:
        yield from islice(lines_of(self.open_file), self.lines_to_skip, None)


def recognise(open_file: Opener) -> Export | None:
    chars = 0
    for number, line in enumerate(lines_of(open_file), 1):
        if header := header_in(line):
            if ncu_csv.is_ncu(header):
                return Export("ncu-csv", open_file, header, number)
            if rocprof.content_of(header):
                return Export("rocprof", open_file, header, number)
        if ncu_text.starts_output(line):
            return Export("ncu-text", open_file)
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
