"""The floor of the whole call: that of its launches, without the work that need not be done."""

from collections.abc import Sequence

from bot.analysis.call.steps import Call
from bot.analysis.models import CallFloor, Finding, Workload

# Launches that take this part of the call's GPU time speak for all of it.
_NEARLY_ALL = 0.9
_MEANINGFUL_DROP = 0.1


def _needless_ns(costs: Sequence[Finding]) -> float:
    saved = {finding.kind: finding.floor_saved_ns or 0 for finding in costs}
    # Fusing removes the copies among its passes too.
    return max(saved.pop("unfused", 0), saved.pop("needless_copy", 0)) + sum(saved.values())


def call_floor(call: Call, work: Workload) -> CallFloor | None:
    floors = [(step, floor) for step in call.steps if (floor := step.analysed.floor)]
    time_ns, floor_ns = (sum(step.ns for step, _ in floors), sum(x.floor_ns for x, _ in floors))
    if call.analysis.autotuning or time_ns < _NEARLY_ALL * sum(step.ns for step in call.steps):
        return None
    by_memory_ns = sum(step.floor_ns for step, floor in floors if floor.memory_ns == floor.ns)
    # However the work is arranged, the largest input has to be read once.
    least_ns = max(floor.memory_ns for _, floor in floors) / 2
    needed_ns = max(floor_ns - _needless_ns(work.costs), min(least_ns, floor_ns))
    is_whole = work.is_whole and time_ns >= _NEARLY_ALL * work.seen_ns
    return CallFloor(
        ns=needed_ns,
        time_ns=work.seen_ns if is_whole else time_ns,
        by_memory=by_memory_ns >= floor_ns / 2,
        is_whole=is_whole,
        is_lowered=needed_ns < (1 - _MEANINGFUL_DROP) * floor_ns,
    )
