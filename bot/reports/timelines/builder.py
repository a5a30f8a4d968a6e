"""Adds up a capture's events, whichever profiler traced them, and thins them out for a chart."""

import re
from array import array
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from bot.reports import limits
from bot.reports.models import Format, Lane, Report, Span, Timeline, Total, UnreadableFile
from bot.reports.text import clipped
from bot.units import counted

SpanKind = Literal["kernel", "copy", "collective", "graph"]
Interval = tuple[int, int] | None  # None where the profiler recorded no usable times

_OTHERS = "(all others)"
_GRAPH_REPLAY = "CUDA graph replay"
_LATEST_NS = 2**63
_SPAN_NAME_CHARS = 300
_COLLECTIVE_KERNEL = re.compile(r"(void )?(nccl|rccl|msccl)", re.IGNORECASE)


def interval(start: object, end: object) -> Interval:
    """Zero is what a profiler writes for a time that it missed."""
    if isinstance(start, int) and isinstance(end, int):
        return (start, end) if -_LATEST_NS < start <= end < _LATEST_NS and end else None
    return None


@dataclass(slots=True)
class _Tally:
    name: str
    kind: SpanKind
    launches: int = 0
    total_ns: int | None = None
    longest_ns: int | None = None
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


class _Tallies:
    def __init__(self, kind: SpanKind) -> None:
        self._kind = kind
        self.by_name: dict[str, _Tally] = {}

    def _first(self, name: str) -> _Tally:
        name = clipped(name) if len(self.by_name) < limits.MAX_TOTALS else _OTHERS
        is_collective = self._kind == "kernel" and _COLLECTIVE_KERNEL.match(name)
        tally = _Tally(name, "collective" if is_collective else self._kind)
        return self.by_name.setdefault(name, tally)

    def add(self, name: str, times: Interval) -> _Tally:
        tally = self.by_name.get(name) or self._first(name)
        tally.launches += 1
        if times:
            ns = times[1] - times[0]
            tally.total_ns = (tally.total_ns or 0) + ns
            tally.longest_ns = max(tally.longest_ns or 0, ns)
        return tally


def _by_total_time(*groups: _Tallies, kind: SpanKind | None = None) -> list[Total]:
    tallies = (tally for group in groups for tally in group.by_name.values())
    totals = (tally.total() for tally in tallies if kind in (None, tally.kind))
    return sorted(totals, key=lambda total: (-(total.total_ns or 0), total.name))


class _Stretch:
    """Events of one kind that start too close together for a chart to tell apart."""

    def __init__(self, start: int) -> None:
        self._start = self._end = start
        self._ns_by_name: dict[str, int] = defaultdict(int)

    def add(self, name: str, start: int, end: int) -> None:
        self._end = max(self._end, end)
        self._ns_by_name[name] += end - start

    def span(self, kind: SpanKind, origin: int) -> Span:
        """No longer than its events together, so that a lane with many gaps does not look busy."""
        end = min(self._end, self._start + sum(self._ns_by_name.values()))
        name = max(self._ns_by_name, key=self._ns_by_name.__getitem__)[:_SPAN_NAME_CHARS]
        return Span(start_ns=self._start - origin, end_ns=end - origin, kind=kind, name=name)


class _Events:
    """What ran on one GPU, in arrays because there may be millions."""

    def __init__(self) -> None:
        self.starts, self.ends = array("q"), array("q")
        self.tallies: list[_Tally] = []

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
        return Lane(
            device=device,
            idle_share=1 - busy_ns / span_ns if span_ns else None,
            spans=[stretch.span(kind, origin) for (_, kind), stretch in stretches.items()],
        )


class TimelineBuilder:
    def __init__(self) -> None:
        self._kernels, self._copies = _Tallies("kernel"), _Tallies("copy")
        self._calls, self._ranges = _Tallies("collective"), _Tallies("graph")
        self._graphs = _Tallies("graph")
        self._lanes: dict[int, _Events] = defaultdict(_Events)
        self._events = self._untimed = 0

    @property
    def gpus(self) -> list[int]:
        return sorted(self._lanes)

    def _place(self, gpu: int | None, tally: _Tally, times: Interval) -> None:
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

    def add_kernel(self, gpu: int, name: str, times: Interval, replayed: bool = False) -> None:
        tally = self._kernels.add(name, times)
        tally.replayed += replayed
        self._place(gpu, tally, times)

    def add_copy(self, gpu: int | None, name: str, times: Interval, size: int | None) -> None:
        tally = self._copies.add(name, times)
        if size is not None:
            tally.size = (tally.size or 0) + size
        self._place(gpu, tally, times)

    def add_graph_replay(self, gpu: int, times: Interval) -> None:
        self._place(gpu, self._graphs.add(_GRAPH_REPLAY, times), times)

    def add_collective_call(self, name: str, times: Interval) -> None:
        """Its time is the host's, which only queues the work, so it has no place in a lane."""
        self._calls.add(f"{name} (host call)", times)

    def add_range(self, name: str, times: Interval) -> None:
        if times:
            self._ranges.add(name, times)

    def _timeline(self, lane_prefix: str) -> Timeline:
        lanes = self._lanes
        origin = min((min(events.starts) for events in lanes.values()), default=0)
        span_ns = max((max(events.ends) for events in lanes.values()), default=0) - origin
        return Timeline(
            kernels=_by_total_time(self._kernels),
            copies=_by_total_time(self._copies),
            collectives=_by_total_time(self._kernels, self._calls, kind="collective"),
            ranges=_by_total_time(self._ranges)[: limits.MAX_RANGES],
            graph_replays=next(iter(_by_total_time(self._graphs)), None),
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
        if _OTHERS in self._kernels.by_name:
            warnings.append(f"Kernels past the first {limits.MAX_TOTALS:,} are listed as one.")
        if len(self._ranges.by_name) > limits.MAX_RANGES:
            warnings.append(f"Only the {limits.MAX_RANGES} ranges with the most time are listed.")
        return Report(format=file_format, timeline=self._timeline(lane_prefix), warnings=warnings)
