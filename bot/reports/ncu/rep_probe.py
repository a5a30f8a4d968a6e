"""What the probe left in a report: its figures, and each launch's line."""

from collections.abc import Sequence
from typing import Any

from bot.probe.reading import line_in, measurement_in
from bot.reports.models import Report


def _ranges(action: Any) -> list[str]:
    if (state := action.nvtx_state()) is None:
        return []
    return [x for domain in state.domains() for x in state.domain_by_id(domain).push_pop_ranges()]


def add_probe(report: Report, actions: Sequence[Any]) -> None:
    apply_probe(report, [_ranges(action) for action in actions])


def apply_probe(report: Report, stacks: Sequence[Sequence[str]]) -> None:
    """`stacks` has the NVTX ranges around each launch."""
    # The evaluator may launch something in its own range before the probe starts.
    report.probe = next(filter(None, map(measurement_in, stacks)), None)
    if report.probe is None:
        return
    for launch, stack in zip(report.launches, stacks, strict=True):
        launch.line = line_in(stack)
    for timed in report.probe.lines if report.probe.aimed else []:
        launches = [launch for launch in report.launches if launch.line == timed.line]
        captured_ns = sum(launch.duration_ns or 0 for launch in launches)
        for launch in launches:
            # The longest turn was captured, so the others may be shorter.
            launch.repeats = max(1, min(timed.runs, timed.ns / max(captured_ns, 1)))
