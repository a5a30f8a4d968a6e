"""Ranks what the rules find, by time, and sums it up in a sentence."""

from bot.analysis.kinds import KINDS
from bot.analysis.launch.counters import Counters
from bot.analysis.launch.time_model import TimeModel
from bot.analysis.models import Finding

MOST_FINDINGS = 3
# The estimates are not good enough to tell a smaller cost from none.
_WORTH_SAYING = 0.12
# A fault that costs this much goes before the limit that it would leave behind.
_WORTH_LEADING = 0.2
# No repair makes a kernel free.
_MOST_SAVED = 0.99

_COST_RULES = [kind.rule for kind in KINDS.values() if not kind.is_limit]
_LIMIT_RULES = list(dict.fromkeys(kind.rule for kind in KINDS.values() if kind.is_limit))


def _share(finding: Finding) -> float:
    return finding.share or 0.0


def _faults(counters: Counters, time: TimeModel) -> list[Finding]:
    found = [finding for rule in _COST_RULES if (finding := rule(counters, time))]
    shares = {finding.kind: _share(finding) for finding in found}
    for finding in found:
        explained = max((shares.get(kind, 0) for kind in KINDS[finding.kind].caused_by), default=0)
        finding.share = min(_MOST_SAVED, _share(finding) * (1 - explained))
    return sorted((x for x in found if _share(x) >= _WORTH_SAYING), key=_share, reverse=True)


def diagnose(counters: Counters) -> tuple[str, list[Finding]]:
    """The verdict, and the findings with the most important first."""
    time = TimeModel(counters)
    if not time.is_measured:
        return "Too little was measured to say what limits this launch.", []
    faults = _faults(counters, time)
    if faults and _share(faults[0]) >= _WORTH_LEADING:
        return f"{faults[0].summary}.", faults[:MOST_FINDINGS]

    limit = next(filter(None, (rule(counters, time) for rule in _LIMIT_RULES)), None)
    if limit is None:
        return "No single limit stands out.", faults[:MOST_FINDINGS]
    # Without the instructions' counters, a busy unit may be busy with waste.
    is_healthy = not faults and limit.kind != "latency_bound" and counters.launch.opcodes
    verdict = f"{limit.summary}, and no waste was found." if is_healthy else f"{limit.summary}."
    return verdict, [limit, *faults][:MOST_FINDINGS]
