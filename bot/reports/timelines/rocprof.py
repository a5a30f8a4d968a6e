"""rocprofv3's CSVs. It writes one for each process and kind of event; together they are a run."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Literal

from bot.reports import limits
from bot.reports.models import Report, UnreadableFile
from bot.reports.signatures import ROCPROF_EXPORT
from bot.reports.text import (
    Export,
    Header,
    Start,
    could_be_header,
    csv_header,
    damaged,
    header_from,
    quoted,
    readings,
    rows_below,
    whole_number,
)
from bot.reports.timelines.builder import (
    COLLECTIVE_CALL,
    Interval,
    TimelineBuilder,
    amd_copy_name,
    interval,
    kernel_name,
)

Content = Literal["kernels", "counters", "copies", "calls", "agents"]
_START, _END = "starttimestamp", "endtimestamp"
_COLUMNS: dict[Content, tuple[str, ...]] = {
    "counters": ("kernelname", "countername", "dispatchid"),
    "kernels": ("kernelname", _START, _END),
    "copies": ("direction", _START, _END),
    "calls": ("domain", "function", _START, _END),
    "agents": ("agenttype", "productname"),
}
# As rocprof-compute and the rocprof before v3 call the columns.
_ALIASES = {"beginns": _START, "endns": _END, "gpuid": "agentid"}
_FEWEST_DIGITS = 13  # of a timestamp with an exponent; a spreadsheet shows six
_FEWEST_VALUES = 3
COUNTER_WARNING = (
    "This is a counter collection, during which kernels run one at a time with gaps between them, "
    "so the idle share is too high. The counters' values are not shown."
)


def content_of(header: Header) -> Content | None:
    return next((content for content, keys in _COLUMNS.items() if header.has(*keys)), None)


@lru_cache(maxsize=256)
def _agent(text: str) -> int:
    """Reads the number from "Agent 2", or the bare number of older versions."""
    return whole_number(text.rpartition(" ")[2]) or 0


def _aliased(header: Header) -> Header:
    known = {_ALIASES[key]: at for key, at in header.columns.items() if key in _ALIASES}
    return replace(header, columns=known | header.columns)


def _mean_timestamp(text: str) -> int | None:
    # rocprof-compute averages those of several runs.
    values = set(readings(text).values())
    is_exact = len(values) == 1 and len(min(values).as_tuple().digits) >= _FEWEST_DIGITS
    return round(min(values)) if is_exact else None


def _timestamp(text: str, row_number: int, may_be_mean: bool) -> int | None:
    value = whole_number(text)
    if value is None and may_be_mean:
        value = _mean_timestamp(text)
    if value is None and any(map(str.isdigit, text)):
        raise UnreadableFile(
            f"The timestamp {quoted(text)} in row {row_number:,} is not a whole number of "
            "nanoseconds; a spreadsheet may have rounded it.",
            "Send the CSV as the profiler wrote it.",
        )
    return value


def _is_noise(header: Header, row: list[str]) -> bool:
    """Whether it is a log line, a blank row, or the header of a second file that was joined on."""
    if content_of(again := _aliased(header_from(row, header.delimiter))):
        if again.columns != header.columns:
            raise UnreadableFile(
                "This file joins CSVs that have different columns.",
                "Send them as files of one zip.",
            )
        return True
    return sum(any(map(str.isalnum, cell)) for cell in row) < _FEWEST_VALUES


def _events(header: Header, lines: Iterable[str]) -> Iterator[tuple[list[str], Interval]]:
    width, has_means = len(header.titles), header.has("gpuid")
    for number, row in rows_below(header, lines):
        start, end = header.cell(row, _START), header.cell(row, _END)
        if not (start.isdecimal() and end.isdecimal()) and _is_noise(header, row):
            continue
        if len(row) < width or any(row[width:]):
            raise damaged(number)
        yield (
            row,
            interval(_timestamp(start, number, has_means), _timestamp(end, number, has_means)),
        )


def dispatches(header: Header, lines: Iterable[str]) -> Iterator[tuple[int, str, Interval]]:
    """Returns each one's agent, kernel and times.

    A counter collection has a row for each counter.
    """
    seen: set[int] | None = set() if content_of(header) == "counters" else None
    for row, times in _events(header, lines):
        if seen is not None:
            keys = ("processid", "agentid", "dispatchid")
            if (dispatch := hash(tuple(header.cell(row, key) for key in keys))) in seen:
                continue
            seen.add(dispatch)
        name = header.cell(row, "kernelname")
        if name or header.cell(row, "kind") == "KERNEL_DISPATCH":  # not a spreadsheet's totals
            yield _agent(header.cell(row, "agentid")), kernel_name(name), times


def add_copy(
    builder: TimelineBuilder,
    direction: str,
    agents: tuple[int, int],
    times: Interval,
    size: int | None,
) -> None:
    """Adds a copy in the lane of the GPU that takes part.

    `agents` are the source and the destination.
    """
    name = amd_copy_name(direction)
    gpu = agents[name.startswith("Host")] if "device" in name.lower() else None
    builder.add_copy(gpu, name, times, size)


class _Run:
    def __init__(self) -> None:
        self.builder = TimelineBuilder()
        self.device: str | None = None

    def _read_copies(self, header: Header, lines: Iterable[str]) -> None:
        for row, times in _events(header, lines):
            source, target = (
                header.cell(row, "sourceagentid"),
                header.cell(row, "destinationagentid"),
            )
            agents, size = (_agent(source), _agent(target)), whole_number(header.cell(row, "bytes"))
            add_copy(self.builder, header.cell(row, "direction"), agents, times, size)

    def _read_agents(self, header: Header, lines: Iterable[str]) -> None:
        for row, _ in _events(header, lines):
            if header.cell(row, "agenttype") == "GPU":
                self.device = header.cell(row, "productname")[: limits.MAX_GPU_NAME_CHARS] or None

    def _read_calls(self, header: Header, lines: Iterable[str]) -> None:
        for row, times in _events(header, lines):
            domain, function = header.cell(row, "domain"), header.cell(row, "function")
            if domain.startswith("MARKER"):
                self.builder.add_range(function, times)
            elif not domain.startswith("RCCL"):
                return  # a file has one domain, and HIP's and HSA's are by far the longest
            elif COLLECTIVE_CALL.match(function):
                self.builder.add_collective_call(function, times)

    def read(self, header: Header, lines: Iterable[str]) -> None:
        content = content_of(header)
        if content == "calls":
            self._read_calls(header, lines)
        elif content == "copies":
            self._read_copies(header, lines)
        elif content == "agents":
            self._read_agents(header, lines)
        else:
            for dispatch in dispatches(header, lines):
                self.builder.add_kernel(*dispatch)


def read_rocprof(files: Sequence[tuple[Header, Iterable[str]]]) -> Report:
    """Returns one timeline from each file's header and the lines below it."""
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
        report.warnings.append(COUNTER_WARNING)
    return report


def find_start(line: str, _following: Iterator[str]) -> Start | None:
    if not could_be_header(line):
        return None
    header = _aliased(csv_header(line)[0])
    return Start(header) if content_of(header) else None


def has_dispatches(export: Export) -> bool:
    return export.header is not None and content_of(export.header) in ("kernels", "counters")


def read_export(exports: Sequence[Export]) -> Report:
    return read_rocprof([(x.header, x.lines()) for x in exports if x.header])
