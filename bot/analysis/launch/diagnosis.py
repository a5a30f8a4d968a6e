"""Ranks what the rules find, by time, and sums it up in a sentence."""

from collections.abc import Iterable

from bot.analysis.kinds import KINDS
from bot.analysis.launch.counters import Counters
from bot.analysis.launch.floor import floor, most_saved
from bot.analysis.launch.time_model import TimeModel
from bot.analysis.models import Finding, Floor

MOST_FINDINGS = 3
# The estimates are not good enough to tell a smaller cost from none.
_WORTH_SAYING_OF_LAUNCH = 0.12
# A cost this large goes before the limit that it would leave behind.
_WORTH_LEADING = 0.2
# No fix makes a kernel free.
_MOST_SAVED = 0.99

_COST_RULES = [kind.rule for kind in KINDS.values() if kind.rule and not kind.is_limit]
_LIMIT_RULES = list(
    dict.fromkeys(kind.rule for kind in KINDS.values() if kind.rule and kind.is_limit)
)


def _share(finding: Finding) -> float:
    return finding.share or 0.0


def launch_floor(counters: Counters, findings: Iterable[Finding]) -> Floor | None:
    """Where the doubles are a fault, the floor is that of the same arithmetic in floats."""
    in_doubles = any(
        x.kind == "fp64_pipe" and _share(x) >= _WORTH_SAYING_OF_LAUNCH for x in findings
    )
    return floor(counters, doubles_as_floats=in_doubles)


def _costs(counters: Counters, time: TimeModel, is_library: bool) -> list[Finding]:
    found = [finding for rule in _COST_RULES if (finding := rule(counters, time))]
    found = [x for x in found if not (is_library and KINDS[x.kind].only_own)]
    most = min(_MOST_SAVED, most_saved(counters, launch_floor(counters, found)))
    shares = {finding.kind: _share(finding) for finding in found}
    for finding in found:
        explained = max((shares.get(kind, 0) for kind in KINDS[finding.kind].caused_by), default=0)
        finding.share = min(most, _share(finding) * (1 - explained))
    return sorted(
        (x for x in found if _share(x) >= _WORTH_SAYING_OF_LAUNCH), key=_share, reverse=True
    )


def diagnose(counters: Counters, *, is_library: bool = False) -> tuple[str, list[Finding]]:
    """The verdict, and the findings with the most important first."""
    time = TimeModel(counters)
    if not time.is_measured:
        return "Too little was measured to say what limits this launch.", []
    costs = _costs(counters, time, is_library)
    if costs and _share(costs[0]) >= _WORTH_LEADING:
        return f"{costs[0].summary}.", costs[:MOST_FINDINGS]

    limit = next(filter(None, (rule(counters, time) for rule in _LIMIT_RULES)), None)
    if limit is None:
        return "No single limit stands out.", costs[:MOST_FINDINGS]
    return f"{limit.summary}.", [limit, *costs][:MOST_FINDINGS]
