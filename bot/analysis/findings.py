"""Ranks what the rules find, by time, and sums it up in a sentence."""

from bot.analysis.counters import Counters
from bot.analysis.models import Finding
from bot.analysis.rules import compute, limits, memory, parallelism
from bot.analysis.rules.base import Rule
from bot.analysis.time_model import TimeModel

MOST_FINDINGS = 3
# The estimates are not good enough to tell a smaller cost from none.
_WORTH_SAYING = 0.12
# A fault that costs this much goes before the limit that it would leave behind.
_WORTH_LEADING = 0.2
# No repair makes a kernel free.
_MOST_SAVED = 0.99

_FAULTS: tuple[Rule, ...] = (
    memory.uncoalesced,
    memory.bank_conflicts,
    memory.register_spills,
    memory.atomic_contention,
    compute.divergence,
    compute.fp64_pipe,
    compute.special_function_pipe,
    parallelism.small_grid,
    parallelism.low_occupancy,
    parallelism.barrier_wait,
    parallelism.partial_wave,
    parallelism.load_imbalance,
    parallelism.launch_overhead,
)
# A symptom keeps only the part of its time that its causes do not explain.
_CAUSES = {
    "divergence": ("atomic_contention",),  # lanes that win a compare-and-swap leave the loop
    "barrier_wait": ("atomic_contention", "bank_conflicts", "uncoalesced", "register_spills"),
    "load_imbalance": ("atomic_contention",),
    "partial_wave": ("atomic_contention",),
}


def _share(finding: Finding) -> float:
    return finding.share or 0.0


def _faults(counters: Counters, time: TimeModel) -> list[Finding]:
    found = [finding for rule in _FAULTS if (finding := rule(counters, time))]
    shares = {finding.kind: _share(finding) for finding in found}
    for finding in found:
        explained = max((shares.get(kind, 0) for kind in _CAUSES.get(finding.kind, ())), default=0)
        finding.share = min(_MOST_SAVED, _share(finding) * (1 - explained))
    return sorted((x for x in found if _share(x) >= _WORTH_SAYING), key=_share, reverse=True)


def _lower_first(text: str) -> str:
    return text[0].lower() + text[1:]


def diagnose(counters: Counters) -> tuple[str, list[Finding]]:
    """The verdict, and the findings with the most important first."""
    time = TimeModel(counters)
    if not time.is_measured:
        return "Too little was measured to say what limits this launch.", []
    faults = _faults(counters, time)
    if faults and _share(faults[0]) >= _WORTH_LEADING:
        return f"{faults[0].summary}.", faults[:MOST_FINDINGS]

    limit = limits.roof(counters, time) or limits.latency_bound(counters, time)
    if limit is None:
        return "No single limit stands out.", faults[:MOST_FINDINGS]
    # Without the instructions' counters, a busy unit may be busy with waste.
    is_healthy = not faults and limit.kind != "latency_bound" and counters.launch.opcodes
    verdict = (
        f"No fault found: {_lower_first(limit.summary)}." if is_healthy else f"{limit.summary}."
    )
    return verdict, [limit, *faults][:MOST_FINDINGS]
