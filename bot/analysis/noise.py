"""The one rule that tells a change in time from noise."""

from collections.abc import Iterable
from typing import Literal

Verdict = Literal["faster", "slower", "noise", "same file", "unsteady"]

# A score averages its shapes' noise, but not the drift of a runner.
ONE_SHAPE, _LEAST = 0.02, 0.01
_FAULT = 1.5  # two runs of one file that are further apart did different work
_LAST_REPEATS = 5
UNSTEADY = (
    "That is too much for noise. Look for autotuning that picks different configs, or for work "
    "that only some calls do, and run it again."
)


def usual_noise(shapes: int) -> float:
    return max(_LEAST, ONE_SHAPE / float(shapes**0.5))


def learnt_noise(times: Iterable[tuple[str | None, float]]) -> float:
    """Returns the most that a file has lately differed from itself.

    `times` are of one shape or score, oldest first, each with its file's digest.
    """
    latest: dict[str, float] = {}
    ratios = []
    for digest, ns in times:
        if digest:
            ratios += [_ratio(latest[digest], ns)] if digest in latest else []
            latest[digest] = ns
    return max([x for x in ratios if x < _FAULT][-_LAST_REPEATS:], default=1) - 1


def judged(old_ns: float, new_ns: float, noise: float, *, is_same_file: bool) -> Verdict:
    """`noise` is a part of the shorter time."""
    ratio = _ratio(old_ns, new_ns)
    if is_same_file:
        return "unsteady" if ratio >= max(_FAULT, 1 + noise) else "same file"
    if ratio <= 1 + noise:
        return "noise"
    return "faster" if new_ns < old_ns else "slower"


def _ratio(one: float, other: float) -> float:
    return max(one, other) / min(one, other)
