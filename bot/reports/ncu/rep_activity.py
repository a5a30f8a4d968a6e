"""A launch's PM-sampling series, cut to the launch and put into equal steps."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from bot.reports.models import Activity, Launch
from bot.reports.ncu.metrics import Metric
from bot.reports.ncu.rep_instructions import correlation_ids

# A series is named after its counter, behind a prefix that differs by GPU and by version.
_SAMPLED = r"(?:pmsampling:|\w+\.Triage\w*\.)"
_PERCENT = r"\.avg\.pct_of_peak_sustained_elapsed"
_SMS = re.compile(_SAMPLED + r"sm__cycles_active\.avg")
_TENSOR = re.compile(_SAMPLED + r"sm__pipe_tensor_cycles_active\w*_realtime" + _PERCENT)
_DRAM = [re.compile(f"{_SAMPLED}dramc?__{way}_throughput{_PERCENT}") for way in ("read", "write")]
# Each pass of the profiler has its own series, and its own end.
_END = re.compile(r"profiler__timestamp_workload_end_\d+")
ACTIVITY_METRICS = re.compile("|".join(x.pattern for x in (_SMS, _TENSOR, *_DRAM, _END)))
_FEWEST_STEPS, _MOST_STEPS = 8, 100

_Series = list[tuple[int, float]]  # when each sample ended, and its value


def _series(action: Any, name: str) -> _Series:
    metric = action.metric_by_name(name)
    with correlation_ids(metric) as times:
        count = 0 if times is None else metric.num_instances()
        samples = ((times.as_uint64(i), metric.as_double(i)) for i in range(count))
        return [(time, value) for time, value in samples if time and math.isfinite(value)]


def _in_steps(
    series: _Series, ends: Sequence[int], duration_ns: float, steps: int, per_ns: float | None
) -> list[float] | None:
    """The values are percentages, or with `per_ns` counts of cycles."""
    end = next((x for x in ends if series and series[0][0] < x <= series[-1][0]), None)
    if end is None:
        return None
    step_ns, shares = duration_ns / steps, [0.0] * steps
    for (earlier, _), (later, value) in pairwise(series):
        # In steps since the launch began.
        start, stop = (earlier - end) / step_ns + steps, (later - end) / step_ns + steps
        if stop > start:
            share = value / ((later - earlier) * per_ns if per_ns else 100)
            for step in range(max(0, math.floor(start)), min(steps, math.ceil(stop))):
                shares[step] += share * (min(stop, step + 1) - max(start, step))
    return [round(min(1.0, max(0.0, share)), 3) for share in shares]


def read_activity(action: Any, launch: Launch) -> Activity | None:
    """None where there are no series, or too few samples to show a shape."""
    names = list(filter(ACTIVITY_METRICS.fullmatch, action.metric_names()))
    ends = [time for name in filter(_END.fullmatch, names) for time, _ in _series(action, name)]
    duration_ns, clock = launch.duration_ns, launch.metrics.get(Metric.CLOCK)

    def named(pattern: re.Pattern[str]) -> _Series:
        return next((_series(action, name) for name in filter(pattern.fullmatch, names)), [])

    if not (duration_ns and clock and (cycles := named(_SMS))):
        return None
    within = sum(any(0 <= end - time < duration_ns for end in ends) for time, _ in cycles)
    steps = min(_MOST_STEPS, within)
    if steps < _FEWEST_STEPS:
        return None
    sms = _in_steps(cycles, ends, duration_ns, steps, clock / 1e9)
    tensor, read, write = (
        _in_steps(named(pattern), ends, duration_ns, steps, None) for pattern in (_TENSOR, *_DRAM)
    )
    dram = read and write and [min(1.0, round(a + b, 3)) for a, b in zip(read, write, strict=True)]
    if not sms or not any(sms):
        return None
    return Activity(step_ns=duration_ns / steps, sms=sms, tensor=tensor, dram=dram)
