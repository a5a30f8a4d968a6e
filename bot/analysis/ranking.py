"""Ranks findings by the time that they save. One launch's and the whole call's go the same way."""

from collections.abc import Sequence

from bot.analysis.kinds import KINDS
from bot.analysis.models import Finding

MOST_FINDINGS = 3
# The estimates are not good enough to tell a smaller saving from none.
WORTH_SAYING = 0.12
# A cost this large goes before the limit that it would leave behind. A saturated unit is still
# named beside any cost under the second.
_WORTH_LEADING, _HIDES_SATURATION, _SATURATED = 0.2, 0.35, 0.8
# No fix makes a kernel free.
_MOST_SAVED = 0.99
# A limit names no particular waste, so it ranks by half of what tuning could save at most.
_TUNING_WINS = 0.5


def saved(finding: Finding) -> float:
    return finding.saved_ns or 0.0


def without_symptoms(found: Sequence[Finding], whole_ns: float) -> list[Finding]:
    """Leaves each of a launch's findings only the time that its causes do not explain."""
    parts = {finding.kind: saved(finding) / whole_ns for finding in found}

    def explained(finding: Finding) -> float:
        return max((parts.get(kind, 0) for kind in KINDS[finding.kind].caused_by), default=0)

    return [x.with_(saved_ns=saved(x) * (1 - explained(x))) for x in found]


def _with_share(cost: Finding, whole_ns: float, floor_ns: float) -> Finding:
    if cost.saved_ns is None:
        return cost
    ns = max(0.0, min(cost.saved_ns, _MOST_SAVED * whole_ns, whole_ns - floor_ns))
    return cost.with_(saved_ns=ns, share=None if cost.is_guess else ns / whole_ns)


def rank(
    costs: Sequence[Finding],
    limit: Finding | None,
    whole_ns: float,
    floor_ns: float = 0,
    least_ns: float | None = None,
) -> list[Finding]:
    """Returns the few that are worth saying, each with its share, the most important first."""
    by_kind = {cost.kind: saved(cost) for cost in costs}
    costs = [
        _with_share(cost, whole_ns, floor_ns)
        for cost in costs
        if not any(by_kind.get(kind, 0) >= saved(cost) > 0 for kind in KINDS[cost.kind].part_of)
    ]
    costs.sort(key=saved, reverse=True)
    least_ns = least_ns or WORTH_SAYING * whole_ns
    found = [x for x in costs if x.saved_ns is None or x.saved_ns >= least_ns]
    most = max(map(saved, found), default=0) / whole_ns
    if limit and most < _WORTH_LEADING:
        ahead = [x for x in found if saved(x) > _TUNING_WINS * saved(limit)]
        found.insert(len(ahead), limit)
    elif limit and most < _HIDES_SATURATION and limit.figures.get("busy", 0) >= _SATURATED:
        found.insert(1, limit)
    if found and found[0].needs_tolerance:
        # The task may not allow it, so the best fix that leaves the result as it is comes next.
        others = [*(x for x in costs if saved(x) >= WORTH_SAYING / 2 * whole_ns), limit]
        exact = [x for x in others if x and not x.needs_tolerance][:1]
        found = [found[0], *exact, *(x for x in found[1:] if x not in exact)]
    return found[:MOST_FINDINGS]
