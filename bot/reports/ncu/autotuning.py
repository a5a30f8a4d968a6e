"""Triton's autotuner, at work inside a capture."""

import math
from collections.abc import Sequence
from itertools import pairwise

from bot.reports.models import Launch

# Before each trial it zeroes 256 MB of int32, to clear L2. A block fills at most 8 kB of that.
_FLUSH, _FEWEST_BLOCKS = "FillFunctor<int>", 30_000


def _is_flush(launch: Launch) -> bool:
    return _FLUSH in launch.name and math.prod(launch.grid or (0,)) >= _FEWEST_BLOCKS


def discount_trials(launches: Sequence[Launch]) -> None:
    """The flushes then stand for no launch of the call, and all trials together for one."""
    flushed = [after.name for before, after in pairwise(launches) if _is_flush(before)]
    tuned = {name for name in flushed if flushed.count(name) > 1 and "(" not in name}
    for name in tuned:
        trials = [launch for launch in launches if launch.name == name]
        for launch in trials:
            launch.repeats = 1 / len(trials)
    for launch in filter(_is_flush, launches if tuned else []):
        launch.repeats = 0
