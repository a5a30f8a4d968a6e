"""What all rules share."""

from collections.abc import Callable

from bot.analysis.launch.counters import Counters
from bot.analysis.launch.time_model import TimeModel
from bot.analysis.models import Finding

Rule = Callable[[Counters, TimeModel], Finding | None]

_COUNT_UNITS = ((1e9, " billion"), (1e6, " million"))


def count(number: float) -> str:
    for scale, unit in _COUNT_UNITS:
        if number >= scale:
            return f"{number / scale:,.1f}{unit}"
    return f"{number:,.0f}"
