"""The call as a row of steps and of timed lines, in the form in which its rules ask for it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median

from bot.analysis.counters import SECTOR_BYTES, Counters
from bot.analysis.models import Analysis, Finding, LaunchAnalysis, LineTime, Probed
from bot.analysis.origin import Language, definition
from bot.analysis.time_model import LAUNCH_NS, SATURATED, TimeModel, Unit
from bot.reports.models import Launch, Report, SourceFile
from bot.reports.ncu.metrics import Metric
from bot.reports.probe import Measurement, TimedLine

# A launch leaves up to this much of what it wrote in L2, where DRAM's counters do not see it.
_LEFT_IN_L2 = 30e6

# Less than this is the jitter of the probe's events, and no kernel or memcpy.
_SHORTEST_WORK_NS = 1500


@dataclass
class Step:
    """A captured launch. In a loop it stands for every turn."""

    launch: Launch
    analysed: LaunchAnalysis
    language: Language
    source: SourceFile | None
    leaves_clocks: bool = False

    @cached_property
    def counters(self) -> Counters:
        return Counters(self.launch, leaves_clocks=self.leaves_clocks)

    @cached_property
    def time(self) -> TimeModel:
        return TimeModel(self.counters)

    @cached_property
    def code(self) -> str:
        """The source of the member's own kernel, where their file is known."""
        return definition(self.launch.name, self.source)

    @property
    def count(self) -> float:
        """How many of the call's launches it stands for."""
        return self.launch.repeats * self.launch.averaged

    @property
    def ns(self) -> float:
        return (self.launch.duration_ns or 0) * self.count

    @property
    def floor_ns(self) -> float:
        return (self.analysed.floor_ns or 0) * self.count

    @property
    def read_bytes(self) -> float:
        return self.counters[Metric.DRAM_READ_SECTORS] * SECTOR_BYTES

    @property
    def written_bytes(self) -> float:
        stored = self.counters.total(Metric.STORE_SECTORS, Metric.TMA_STORE_SECTORS)
        in_dram = self.counters[Metric.DRAM_WRITE_SECTORS] * SECTOR_BYTES
        return min(stored * SECTOR_BYTES, in_dram + _LEFT_IN_L2)

    @property
    def moved_bytes(self) -> float:
        return self.read_bytes + self.written_bytes

    @property
    def dram_load(self) -> float:
        """The part of its time that its DRAM traffic needs, which no fix of the kernel saves."""
        return min(1.0, self.time.busy[Unit.DRAM] / SATURATED)

    @property
    def first_kind(self) -> str | None:
        return next((finding.kind for finding in self.analysed.findings), None)

    def part_of_instructions(self, *opcodes: str) -> float:
        return self.counters.executed(*opcodes) / max(
            1, self.counters.executed(*self.launch.opcodes)
        )

    def saving(self, finding: Finding, part: float) -> Finding:
        """Returns the finding as the call's, with its saving, its place and its metrics."""
        hot = next((x for x in self.analysed.hot_lines if x.line), None)
        own = hot if hot and self.source and hot.file == self.source.name else None
        line = own.line if own else self.launch.line
        place = {"lines": [line] if line else [], "code": own and own.text}
        above_floor_ns = self.ns - self.floor_ns + (finding.floor_saved_ns or 0)
        saved_ns = max(0.0, min(part * self.ns, above_floor_ns))
        kernel = {
            "kernel": self.analysed.short_name,
            "saved_ns": saved_ns,
            "metrics": self.launch.metrics,
        }
        return finding.model_copy(update=place | kernel)


@dataclass
class Call:
    analysis: Analysis
    steps: Sequence[Step]  # in capture order
    source: SourceFile | None
    sequence: Sequence[int] = ()  # the lines as they ran

    @property
    def has_order(self) -> bool:
        """Whether the launches are in order.

        Those of ncu's summary, with longest times, are not.
        """
        return all(step.launch.longest_ns is None for step in self.steps)

    def turn_of(self, line: int | None) -> int:
        """Returns a key that sorts lines into the program's order."""
        return self.sequence.index(line) if line in self.sequence else line or 0

    @cached_property
    def bytes_per_ns(self) -> float:
        """What DRAM sustains on this GPU. Zero where the file does not tell."""
        peaks = (
            x.counters[Metric.DRAM_PEAK_BYTES] * x.counters[Metric.DRAM_CLOCK] for x in self.steps
        )
        return next(filter(None, peaks), 0.0) * SATURATED / 1e9

    @cached_property
    def overhead_ns(self) -> float:
        """The overhead of a typical launch."""
        return median(step.time.overhead_ns for step in self.steps) if self.steps else LAUNCH_NS

    @cached_property
    def weighty_steps(self) -> list[Step]:
        """The steps that are worth judging one by one, and were measured well enough."""
        least = sum(step.ns for step in self.steps) / 200
        return [x for x in self.steps if x.ns > least and x.launch.opcodes and x.time.is_measured]


CallRule = Callable[[Call], list[Finding]]


def for_each_step(rule: Callable[[Step], Finding | None]) -> CallRule:
    return lambda call: [found for step in call.weighty_steps if (found := rule(step))]


def line_times(
    report: Report, measured: Measurement, labels: Mapping[str, str]
) -> tuple[list[LineTime], Probed]:
    limit = report.launch_limit
    holds_all = measured.aimed and limit is not None and len(report.launches) < limit
    found: list[tuple[float, float, LineTime]] = []
    for timed in measured.lines:
        launches = [launch for launch in report.launches if launch.line == timed.line]
        if not launches and _is_idle(timed, holds_all):
            continue
        captured_ns = min(timed.ns, sum((x.duration_ns or 0) * x.repeats for x in launches))
        is_timed = timed.state == "timed"
        line = LineTime(
            line=timed.line,
            text=timed.text,
            time_ns=timed.ns if is_timed else None,
            runs=timed.runs,
            waits=timed.state == "waits",
            kernels=list(dict.fromkeys(labels[launch.name] for launch in launches)),
            only_copies=is_timed and holds_all and not launches,
        )
        found.append((timed.ns if is_timed else captured_ns, captured_ns, line))

    lines = [line for *_, line in sorted(found, key=lambda each: -each[0])]
    probed = Probed(aimed=measured.aimed, failure=measured.failed)
    if lines and all(line.time_ns for line in lines):
        probed.total_ns = total = sum(ns for ns, *_ in found) + measured.other_ns
        probed.coverage = sum(captured_ns for _, captured_ns, _ in found) / total
        for line in lines:
            line.share = (line.time_ns or 0) / total
    return lines, probed


def _is_idle(timed: TimedLine, holds_all: bool) -> bool:
    """Whether a line without a captured launch gives the GPU nothing to do."""
    if timed.state == "timed":
        return timed.ns < _SHORTEST_WORK_NS * math.sqrt(timed.runs)
    return timed.state == "untimed" and holds_all
