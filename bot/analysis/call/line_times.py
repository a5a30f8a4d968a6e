"""The probe's time for each line, set beside the launches that were captured."""

import math
from collections.abc import Mapping

from bot.analysis.models import LineTime, Probed
from bot.probe.reading import Measurement, TimedLine
from bot.reports.models import Report

# Less than this is the jitter of the probe's events, and no kernel or memcpy.
_SHORTEST_WORK_NS = 1500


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
    """Of a line without a captured launch: whether it gives the GPU nothing to do."""
    if timed.state == "timed":
        return timed.ns < _SHORTEST_WORK_NS * math.sqrt(timed.runs)
    return timed.state == "untimed" and holds_all
