"""Makes a timeline of any profiler's events, or of its own totals."""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from bot.reports import limits
from bot.reports.models import Format, Lane, Report, Span, Timeline, Total, UnreadableFile
from bot.reports.text import UNNAMED_KERNEL, clipped, cost_of
from bot.units import counted

_UNNAMED_RANGE = "(unnamed range)"
TORCH_COPY = re.compile(r"Mem(?:cpy|set)\b|Copy(?:Host|Device)To(?:Host|Device)\b|FillBuffer\b")
COLLECTIVE_CALL = re.compile(r"nccl(All|Reduce|Broadcast|Bcast|Gather|Scatter|Send|Recv)")
# PyTorch numbers each of its ranges, which would make every one a row of its own.
_SERIAL_NUMBER = re.compile(r", (?:op_id|seq) = \d+|(?<=^ProfilerStep)#\d+")
_DESCRIPTOR = re.compile(r"(?:\.kd| \[clone \.kd\]| \(\.kd\))$")

SpanKind = Literal["kernel", "copy", "collective", "graph"]
_OTHERS = "(all others)"
_COLLECTIVE_KERNEL = re.compile(r"(void )?(nccl|rccl|msccl)", re.IGNORECASE)

Interval = tuple[int, int] | None  # None where the profiler recorded no usable times
_GRAPH_REPLAY = "CUDA graph replay"
_LATEST_NS = 2**63
_SPAN_NAME_CHARS = 300

_NO_BREAK_SPACE = re.compile(r"(?<!\d)\xa0|\xa0(?!\d{3})")


def range_name(text: str | None) -> str:
    return _SERIAL_NUMBER.sub("", text or _UNNAMED_RANGE)


@lru_cache(maxsize=1024)
def kernel_name(text: str) -> str:
    """Returns the name without the mark of a kernel descriptor, which AMD's tools leave on it."""
    return _DESCRIPTOR.sub("", " ".join(text.split())) or UNNAMED_KERNEL


def amd_copy_name(direction: str) -> str:
    """Returns a name such as "Host to device", from MEMORY_COPY_HOST_TO_DEVICE."""
    return direction.lower().removeprefix("memory_copy_").replace("_", " ").capitalize()


@dataclass(slots=True)
class Tally:
    name: str
    kind: SpanKind
    launches: int = 0
    total_ns: float | None = None
    longest_ns: float | None = None
    replayed: int = 0
    size: int | None = None

    def total(self) -> Total:
        return Total(
            name=self.name,
            launches=self.launches,
            total_ns=self.total_ns,
            longest_ns=self.longest_ns,
            replayed=self.replayed,
            bytes=self.size,
        )


class Tallies:
    def __init__(self, kind: SpanKind) -> None:
        self._kind = kind
        self.by_name: dict[str, Tally] = {}
        self._cut_names: Counter[str] = Counter()

    def _first(self, name: str) -> Tally:
        name = clipped(name) if len(self.by_name) < limits.MAX_TOTALS else _OTHERS
        is_collective = self._kind == "kernel" and _COLLECTIVE_KERNEL.match(name)
        tally = Tally(name, "collective" if is_collective else self._kind)
        return self.by_name.setdefault(name, tally)

    def add(self, name: str, ns: float | None) -> Tally:
        tally = self.by_name.get(name) or self._first(name)
        tally.launches += 1
        if ns is not None:
            tally.total_ns = (tally.total_ns or 0) + ns
            tally.longest_ns = max(tally.longest_ns or 0, ns)
        return tally

    def add_row(self, name: str, launches: int, ns: float, longest_ns: float | None = None) -> None:
        """Adds a summary's row.

        Different names may have been cut to the same, so those are numbered.
        """
        if name.endswith(("...", "…")):
            self._cut_names[name] += 1
            name += f" #{number}" if (number := self._cut_names[name]) > 1 else ""
        tally = self.by_name.get(name) or self._first(name)
        tally.launches += launches
        tally.total_ns = (tally.total_ns or 0) + ns
        if longest_ns is not None:
            tally.longest_ns = max(tally.longest_ns or 0, longest_ns)


def by_total_time(*groups: Tallies, kind: SpanKind | None = None) -> list[Total]:
    tallies = (tally for group in groups for tally in group.by_name.values())
    totals = (tally.total() for tally in tallies if kind in (None, tally.kind))
    return sorted(totals, key=lambda total: (-(total.total_ns or 0), total.name))


def limit_warnings(kernels: Tallies, ranges: Tallies) -> Iterator[str]:
    if _OTHERS in kernels.by_name:
        yield f"Kernels past the first {limits.MAX_TOTALS:,} are listed as one."
    if len(ranges.by_name) > limits.MAX_RANGES:
        yield f"Only the {limits.MAX_RANGES} ranges with the most time are listed."


def interval(start: object, end: object) -> Interval:
    """Returns the two times. Zero is what a profiler writes for a time that it missed."""
    if isinstance(start, int) and isinstance(end, int):
        return (start, end) if -_LATEST_NS < start <= end < _LATEST_NS and end else None
    return None


def span_name(name: str) -> str:
    return clipped(name, _SPAN_NAME_CHARS)


def _length(times: Interval) -> int | None:
    return times[1] - times[0] if times else None


class _Stretch:
    """Events of one kind that start too close together for a chart to tell apart."""

    def __init__(self, start: int) -> None:
        self._start = self._end = start
        self._ns_by_name: dict[str, int] = defaultdict(int)

    def add(self, name: str, start: int, end: int) -> None:
        self._end = max(self._end, end)
        self._ns_by_name[name] += end - start

    def _name(self, owed_ns: dict[str, int]) -> str:
        # Its kernels take turns, so that over many stretches each is shown for its own time.
        for name, ns in self._ns_by_name.items():
            owed_ns[name] += ns
        name = max(self._ns_by_name, key=owed_ns.__getitem__)
        owed_ns[name] -= sum(self._ns_by_name.values())
        return span_name(name)

    def span(self, kind: SpanKind, origin: int, owed_ns: dict[str, int]) -> Span:
        """Returns a span as long as its events, so that a lane of gaps does not look busy."""
        start, end = self._start, min(self._end, self._start + sum(self._ns_by_name.values()))
        name = self._name(owed_ns)
        return Span(start_ns=start - origin, end_ns=end - origin, kind=kind, name=name)


def thinned(spans: list[Span], most: int) -> list[Span]:
    """Merges neighbours until at most `most` are left, which add up to the same time."""
    if len(spans) <= most:
        return spans
    slots = most // len({span.kind for span in spans})
    stretches: dict[tuple[int, SpanKind], _Stretch] = {}
    for place, span in enumerate(spans):
        start, end = round(span.start_ns), round(span.end_ns)
        key = place * slots // len(spans), span.kind
        stretches.setdefault(key, _Stretch(start)).add(span.name, start, end)
    owed_ns: dict[str, int] = defaultdict(int)
    return [stretch.span(kind, 0, owed_ns) for (_, kind), stretch in stretches.items()]


class _Events:
    """What ran on one GPU, in arrays because there may be millions."""

    def __init__(self) -> None:
        self.starts, self.ends = array("q"), array("q")
        self.tallies: list[Tally] = []

    def lane(self, device: str, origin: int, span_ns: int) -> Lane:
        is_crowded = len(self.starts) > limits.MAX_SPANS
        slots = limits.MAX_SPANS // len({tally.kind for tally in self.tallies})
        stretches: dict[tuple[int, SpanKind], _Stretch] = {}
        busy_ns, busy_until = 0, origin
        for index in sorted(range(len(self.starts)), key=self.starts.__getitem__):
            start, end, tally = self.starts[index], self.ends[index], self.tallies[index]
            if end > busy_until:
                busy_ns += end - max(start, busy_until)
                busy_until = end
            key = (start - origin) * slots // (span_ns + 1) if is_crowded else index, tally.kind
            if key not in stretches:
                stretches[key] = _Stretch(start)
            stretches[key].add(tally.name, start, end)
        owed_ns: dict[str, int] = defaultdict(int)
        return Lane(
            device=device,
            idle_share=1 - busy_ns / span_ns if span_ns else None,
            spans=[stretch.span(kind, origin, owed_ns) for (_, kind), stretch in stretches.items()],
        )


class TimelineBuilder:
    def __init__(self) -> None:
        self._kernels, self._copies = Tallies("kernel"), Tallies("copy")
        self._calls, self._ranges = Tallies("collective"), Tallies("graph")
        self._graphs = Tallies("graph")
        self._lanes: dict[int, _Events] = defaultdict(_Events)
        self._events = self._untimed = 0

    @property
    def gpus(self) -> list[int]:
        return sorted(self._lanes)

    def _place(self, gpu: int | None, tally: Tally, times: Interval) -> None:
        self._events += 1
        if self._events > limits.MAX_EVENTS or len(self._lanes) > limits.MAX_GPUS:
            raise UnreadableFile(
                f"The timeline has more than {limits.MAX_EVENTS:,} kernels and copies, or more "
                f"than {limits.MAX_GPUS} GPUs.",
                "Trace a shorter part of the run.",
            )
        if not times:
            self._untimed += 1
        elif gpu is not None:
            events = self._lanes[gpu]
            events.starts.append(times[0])
            events.ends.append(times[1])
            events.tallies.append(tally)

    def add_kernel(
        self, gpu: int | None, name: str, times: Interval, replayed: bool = False
    ) -> None:
        tally = self._kernels.add(name, _length(times))
        tally.replayed += replayed
        self._place(gpu, tally, times)

    def add_copy(self, gpu: int | None, name: str, times: Interval, size: int | None) -> None:
        tally = self._copies.add(name, _length(times))
        if size is not None:
            tally.size = (tally.size or 0) + size
        self._place(gpu, tally, times)

    def add_graph_replay(self, gpu: int, times: Interval) -> None:
        self._place(gpu, self._graphs.add(_GRAPH_REPLAY, _length(times)), times)

    def add_collective_call(self, name: str, times: Interval) -> None:
        """Adds a call of the host's, which only queues the work and so has no place in a lane."""
        self._calls.add(f"{name} (host call)", _length(times))

    def add_range(self, name: str, times: Interval) -> None:
        if times:
            self._ranges.add(name, _length(times))

    def _timeline(self, lane_prefix: str) -> Timeline:
        lanes = self._lanes
        origin = min((min(events.starts) for events in lanes.values()), default=0)
        span_ns = max((max(events.ends) for events in lanes.values()), default=0) - origin
        return Timeline(
            kernels=by_total_time(self._kernels),
            copies=by_total_time(self._copies),
            collectives=by_total_time(self._kernels, self._calls, kind="collective"),
            ranges=by_total_time(self._ranges)[: limits.MAX_RANGES],
            graph_replays=next(iter(by_total_time(self._graphs)), None),
            lanes=[lanes[gpu].lane(f"{lane_prefix} {gpu}", origin, span_ns) for gpu in self.gpus],
            span_ns=span_ns if lanes else None,
        )

    def report(self, file_format: Format, lane_prefix: str, how_to_trace: str) -> Report:
        warnings = []
        if not self._kernels.by_name and not self._graphs.by_name:
            warnings.append(f"The capture holds no kernel launches. {how_to_trace}")
        if self._untimed:
            events = counted(self._untimed, "event")
            warnings.append(f"The totals count {events} with no usable start and end time.")
        warnings += limit_warnings(self._kernels, self._ranges)
        timeline, is_partial = self._timeline(lane_prefix), bool(self._untimed)
        return Report(
            format=file_format, timeline=timeline, warnings=warnings, is_partial=is_partial
        )


def too_many_rows() -> UnreadableFile:
    return UnreadableFile(
        f"The summary has more than {limits.MAX_SUMMARY_ROWS:,} rows.",
        "Send one summary, with a row for each kernel.",
    )


def plain_spaces(line: str) -> str:
    """Undoes a web page's no-break spaces, but for those between thousands."""
    return _NO_BREAK_SPACE.sub(" ", line) if "\xa0" in line else line


def summary_lines(lines: Iterable[str]) -> Iterator[str]:
    chars = 0
    for line in lines:
        if (chars := chars + cost_of(line)) > limits.MAX_SUMMARY_CHARS:
            raise UnreadableFile(
                "The log around the summary is too long to search.", "Send the summary alone."
            )
        yield plain_spaces(line)


class Summary:
    def __init__(self) -> None:
        self.kernels, self.copies = Tallies("kernel"), Tallies("copy")
        self.ranges, self.operators = Tallies("graph"), Tallies("graph")
        self.unlisted_ns: float | None = None

    def timeline(self) -> Timeline:
        return Timeline(
            kernels=by_total_time(self.kernels),
            copies=by_total_time(self.copies),
            collectives=by_total_time(self.kernels, kind="collective"),
            ranges=by_total_time(self.ranges)[: limits.MAX_RANGES],
            operators=by_total_time(self.operators)[: limits.MAX_RANGES],
            unlisted_ns=self.unlisted_ns,
        )

    def warnings(self) -> list[str]:
        return list(limit_warnings(self.kernels, self.ranges))
