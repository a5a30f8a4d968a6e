"""Adds up a capture's events, whichever profiler traced them, and thins them out for a chart."""

from array import array
from collections import defaultdict

from bot.reports import limits
from bot.reports.models import Format, Lane, Report, Span, Timeline, UnreadableFile
from bot.reports.text import clipped
from bot.reports.timelines.tallies import SpanKind, Tallies, Tally, by_total_time, limit_warnings
from bot.units import counted

Interval = tuple[int, int] | None  # None where the profiler recorded no usable times

_GRAPH_REPLAY = "CUDA graph replay"
_LATEST_NS = 2**63
_SPAN_NAME_CHARS = 300


def interval(start: object, end: object) -> Interval:
    """Zero is what a profiler writes for a time that it missed."""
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
        """Its kernels take turns, so that over many stretches each is shown for its own time."""
        for name, ns in self._ns_by_name.items():
            owed_ns[name] += ns
        name = max(self._ns_by_name, key=owed_ns.__getitem__)
        owed_ns[name] -= sum(self._ns_by_name.values())
        return span_name(name)

    def span(self, kind: SpanKind, origin: int, owed_ns: dict[str, int]) -> Span:
        """No longer than its events together, so that a lane with many gaps does not look busy."""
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
        """Its time is the host's, which only queues the work, so it has no place in a lane."""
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
