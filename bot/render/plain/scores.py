"""Plain words about a score and its changes."""

from collections.abc import Sequence

from bot.models.outcomes import ShapeResult
from bot.models.scores import distance
from bot.units import counted, factor

_RULES = {"geom": "the geometric mean of {}", "mean": "the mean of {}"}


def score_rule(ranking_by: str, shapes: int) -> str | None:
    if ranking_by == "last":
        return "only the last shape counts"
    return _RULES[ranking_by].format(counted(shapes, "shape")) if shapes > 1 else None


def amount(old_ns: float, new_ns: float) -> str:
    """Such as "1.5%" of the earlier time, or "2.4×"."""
    if max(old_ns, new_ns) >= 1.995 * min(old_ns, new_ns):
        return factor(old_ns, new_ns)
    return f"{abs(new_ns - old_ns) / old_ns:.1%}"


def change(old_ns: float, new_ns: float) -> str:
    return f"{amount(old_ns, new_ns)} {'faster' if new_ns < old_ns else 'slower'}"


def floor_figure(shape: ShapeResult) -> str | None:
    """Such as "4.1× its floor"."""
    if (floor := shape.floor) is None:
        return None
    at_least = "" if shape.analysis else "≥ "
    return f"{at_least}{factor(max(floor.time_ns, floor.ns), floor.ns)} its floor"


def by_possible_gain(
    shapes: Sequence[ShapeResult], ranking_by: str | None, only_scored: int | None
) -> list[int]:
    """The shapes' positions: those that failed, and then where the score can be won the most."""

    def room(position: int) -> tuple[bool, bool, float]:
        shape, floor = shapes[position], shapes[position].floor
        counts = only_scored in (None, shape.index)
        is_broken = bool(shape.failure or shape.wrong)
        return counts, is_broken, distance(floor.time_ns, floor.ns, ranking_by) if floor else 0

    return sorted(range(len(shapes)), key=room, reverse=True)
