"""rocprofv3's CSVs. It writes one for each process and kind of event; together they are a run."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Literal

from bot.reports import limits
from bot.reports.delimited import Header, could_be_header, damaged, header_from, rows_below
from bot.reports.log_prefix import csv_header
from bot.reports.models import Report, UnreadableFile
from bot.reports.numbers import whole_number
from bot.reports.signatures import ROCPROF_EXPORT
from bot.reports.text import UNNAMED_KERNEL, quoted
from bot.reports.text_file import Export, Start
from bot.reports.timelines.builder import Interval, TimelineBuilder, interval

Content = Literal["kernels", "counters", "copies", "calls", "agents"]
_START, _END = "starttimestamp", "endtimestamp"
_COLUMNS: dict[Content, tuple[str, ...]] = {
    "counters": ("kernelname", "countername", "dispatchid"),
    "kernels": ("kernelname", _START, _END),
    "copies": ("direction", _START, _END),
    "calls": ("domain", "function", _START, _END),
    "agents": ("agenttype", "productname"),
}
_COLLECTIVE = re.compile(r"nccl(All|Reduce|Broadcast|Bcast|Gather|Scatter|Send|Recv)")
_FEWEST_VALUES = 3
_COUNTER_WARNING = (
    "This is a counter collection, during which kernels run one at a time with gaps between them, "
    "so the idle share is too high. The counters' values are not shown."
)


def content_of(header: Header) -> Content | None:
    return next((content for content, keys in _COLUMNS.items() if header.has(*keys)), None)


@lru_cache(maxsize=256)
def _agent(text: str) -> int:
    """From "Agent 2", or the bare number of older versions."""
    return whole_number(text.rpartition(" ")[2]) or 0


def _timestamp(text: str, row_number: int) -> int | None:
    value = whole_number(text)
    if value is None and any(map(str.isdigit, text)):
        raise UnreadableFile(
            f"The timestamp {quoted(text)} in row {row_number:,} is not a whole number of "
            "nanoseconds; a spreadsheet may have rounded it.",
            "Send the CSV as rocprofv3 wrote it.",
        )
    return value


def _is_noise(header: Header, row: list[str]) -> bool:
    """A log line, a blank row, or the header of a second file that was joined to the first."""
    if content_of(again := header_from(row, header.delimiter)):
        if again.columns != header.columns:
            raise UnreadableFile(
                "This joins CSVs that have different columns.", "Send them as files of one zip."
            )
        return True
    return sum(any(map(str.isalnum, cell)) for cell in row) < _FEWEST_VALUES


@lru_cache(maxsize=1024)
def _kernel_name(text: str) -> str:
    name = " ".join(text.split()).removesuffix(".kd").removesuffix(" [clone .kd]")
    return name or UNNAMED_KERNEL


def _events(header: Header, lines: Iterable[str]) -> Iterator[tuple[list[str], Interval]]:
    width = len(header.titles)
    for number, row in rows_below(header, lines):
        start, end = header.cell(row, _START), header.cell(row, _END)
        if not (start.isdecimal() and end.isdecimal()) and _is_noise(header, row):
            continue
        if len(row) < width or any(row[width:]):
            raise damaged(number)
        yield row, interval(_timestamp(start, number), _timestamp(end, number))


class _Run:
    def __init__(self) -> None:
        self.builder = TimelineBuilder()
        self.device: str | None = None

    def _add_kernel(self, header: Header, row: list[str], times: Interval) -> None:
        name = header.cell(row, "kernelname")
        if name or header.cell(row, "kind") == "KERNEL_DISPATCH":  # not a spreadsheet's totals
            self.builder.add_kernel(_agent(header.cell(row, "agentid")), _kernel_name(name), times)

    def _add_copy(self, header: Header, row: list[str], times: Interval) -> None:
        direction = header.cell(row, "direction").lower().removeprefix("memory_copy_")
        side = "destinationagentid" if direction.startswith("host") else "sourceagentid"
        gpu = _agent(header.cell(row, side)) if "device" in direction else None
        size = whole_number(header.cell(row, "bytes"))
        self.builder.add_copy(gpu, direction.replace("_", " ").capitalize(), times, size)

    def _read_calls(self, header: Header, lines: Iterable[str]) -> None:
        for row, times in _events(header, lines):
            domain, function = header.cell(row, "domain"), header.cell(row, "function")
            if domain.startswith("MARKER"):
                self.builder.add_range(function, times)
            elif not domain.startswith("RCCL"):
                return  # a file has one domain, and HIP's and HSA's are by far the longest
            elif _COLLECTIVE.match(function):
                self.builder.add_collective_call(function, times)

    def read(self, header: Header, lines: Iterable[str]) -> None:
        content = content_of(header)
        if content == "calls":
            return self._read_calls(header, lines)
        dispatches: set[int] = set()
        for row, times in _events(header, lines):
            if content == "kernels":
                self._add_kernel(header, row, times)
            elif content == "copies":
                self._add_copy(header, row, times)
            elif content == "agents":
                if header.cell(row, "agenttype") == "GPU":
                    self.device = (
                        header.cell(row, "productname")[: limits.MAX_GPU_NAME_CHARS] or None
                    )
            else:  # a row for each counter of a dispatch
                keys = ("processid", "agentid", "dispatchid")
                dispatch = hash(tuple(header.cell(row, key) for key in keys))
                if dispatch not in dispatches:
                    dispatches.add(dispatch)
                    self._add_kernel(header, row, times)
        return None


def read_rocprof(files: Sequence[tuple[Header, Iterable[str]]]) -> Report:
    """One timeline from each file's header and the lines below it."""
    contents = {content_of(header) for header, _ in files}
    run = _Run()
    for header, lines in files:
        # A counter collection repeats the dispatches of the kernel trace beside it.
        if content_of(header) != "counters" or "kernels" not in contents:
            run.read(header, lines)
    advice = f"Send the kernel trace CSV that this makes: {ROCPROF_EXPORT}"
    report = run.builder.report("rocprof", "Agent", advice)
    report.device = run.device
    if "counters" in contents and "kernels" not in contents:
        report.warnings.append(_COUNTER_WARNING)
    return report


def find_start(line: str, _following: Iterator[str]) -> Start | None:
    if not could_be_header(line):
        return None
    header, _ = csv_header(line)
    return Start(header) if content_of(header) else None


def read_export(exports: Sequence[Export]) -> Report:
    return read_rocprof([(x.header, x.lines()) for x in exports if x.header])
