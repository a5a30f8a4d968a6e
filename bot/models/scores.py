"""A submission's score, as its leaderboard computes it, and how it stands."""

import math
from collections.abc import Sequence
from statistics import fmean, geometric_mean
from typing import Literal, NamedTuple

from pydantic import BaseModel

# A smaller change than either is noise.
_NOISE, _STANDARD_ERRORS = 0.01, 3

Verdict = Literal["faster", "slower", "noise", "same file"]


class Time(BaseModel):
    ns: float
    error_ns: float = 0  # the standard error of the mean


class Earlier(Time):
    """A time of one of the member's earlier runs."""

    run: int
    is_same_file: bool = False


class Prospect(BaseModel):
    """Where a benchmark's score would stand if it were ranked."""

    rank: int
    entries: int
    next_ns: float | None = None  # of the place above; None for the first, or on a closed board
    own_ns: float | None = None  # the member's ranked best, where that is better still
    own_rank: int | None = None


class Score(Time):
    """Of the benchmark stage, so that a benchmark and a ranked run compare like with like."""

    ranking_by: str
    previous: Earlier | None = None
    best: Earlier | None = None
    prospect: Prospect | None = None


class Scored(NamedTuple):
    """One of a member's runs, with its score."""

    number: int
    digest: str | None  # of its file
    time: Time
    is_ranked: bool


def combined(times: Sequence[Time], ranking_by: str | None) -> Time | None:
    """Popcorn's rule. Each shape's error is its own, so they add as squares."""
    if not times or ranking_by not in ("geom", "mean", "last"):
        return None
    if ranking_by == "last":
        return times[-1]
    if ranking_by == "mean":
        error = math.hypot(*(x.error_ns for x in times)) / len(times)
        return Time(ns=fmean(x.ns for x in times), error_ns=error)
    ns = geometric_mean(x.ns for x in times)
    return Time(ns=ns, error_ns=ns * math.hypot(*(x.error_ns / x.ns for x in times)) / len(times))


def verdict(old: Earlier, new: Time, noise: float = _NOISE) -> Verdict:
    if old.is_same_file:
        return "same file"
    error = math.hypot(old.error_ns, new.error_ns)
    if abs(new.ns - old.ns) <= max(noise * old.ns, _STANDARD_ERRORS * error):
        return "noise"
    return "faster" if new.ns < old.ns else "slower"


def distance(ns: float, reachable_ns: float, ranking_by: str | None) -> float:
    """What a shape has to win. In a plain mean its µs count, and in a geometric one its ratio."""
    return ns - reachable_ns if ranking_by == "mean" else ns / reachable_ns
