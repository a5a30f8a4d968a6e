"""Splits a launch into ramp-up, steady state and tail."""

from collections.abc import Sequence
from statistics import fmean

from bot.analysis.models import Phase
from bot.reports.models import Activity

STEADY, TAIL = "steady state", "tail"
# Of the level that a series holds. The tensor cores pause between tiles, and the SMs do not.
_SMS_AT_WORK, _TENSOR_AT_WORK = 0.8, 0.4
_LEAST_TENSOR_ACTIVITY = 0.005


def _at_work(series: Sequence[float], part: float) -> range:
    """From the first step that reaches this part of the series' level to the last."""
    level = fmean(sorted(series)[-max(2, len(series) // 10) :])
    steps = [step for step, value in enumerate(series) if value >= part * level]
    return range(steps[0], steps[-1] + 1)


def phases(activity: Activity | None, uses_tensor_cores: bool) -> list[Phase]:
    """A kernel that multiplies is in its steady state only while it does."""
    if activity is None:
        return []
    steady = _at_work(activity.sms, _SMS_AT_WORK)
    if uses_tensor_cores and activity.tensor and max(activity.tensor) >= _LEAST_TENSOR_ACTIVITY:
        products = _at_work(activity.tensor, _TENSOR_AT_WORK)
        steady = range(max(steady.start, products.start), min(steady.stop, products.stop)) or steady
    bounds = {
        "ramp-up": slice(0, steady.start),
        STEADY: slice(steady.start, steady.stop),
        TAIL: slice(steady.stop, None),
    }
    return [
        Phase(
            name=name,
            duration_ns=len(activity.sms[steps]) * activity.step_ns,
            sms=fmean(activity.sms[steps]),
            tensor=fmean(activity.tensor[steps]) if activity.tensor else None,
            dram=fmean(activity.dram[steps]) if activity.dram else None,
        )
        for name, steps in bounds.items()
        if activity.sms[steps]
    ]
