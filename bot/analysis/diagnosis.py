"""Sums the whole call up: its ranked findings, its verdict, and what stays unknown."""

from bot.analysis.floor import FAR_ABOVE
from bot.analysis.kinds import KINDS
from bot.analysis.models import Analysis, CallFloor, Finding, Workload
from bot.analysis.ranking import WORTH_SAYING, rank, saved
from bot.analysis.rules import idle
from bot.units import duration, percent

_NEEDS_BENCHMARK = "The GPU's idle time is unknown, because the profiler cannot see it."
_WRONG_RESULT = "The result is wrong, so fix that before the speed."
_OTHER_WORK = (
    "The profiled call took {}, but the benchmark only {}, so it is not what the benchmark ran. "
    "Look for work that only some calls do, such as filling a cache."
)
_FIRST_CALL = (
    "The benchmark takes far less time than these launches, so some may run only in the first call."
)
# A cold cache makes a short kernel up to twice as slow under the profiler.
_NOT_THE_SAME_WORK, _SLACK_NS = 2.5, 20_000
# A kernel's limit is the call's only if it takes this part of it.
_SPEAKS_FOR_THE_CALL, _ALL_OF_THE_CALL = 0.3, 0.9
_MOSTLY_NEEDLESS = 0.6
# The task sets the work of these units. That of any other changes with tuning.
_CAPS_TUNING = ("dram_bound", "tensor_bound", "fma_bound")
_ALL_LIBRARY = (
    "The time goes to a library's {}. Only a different library call, or your own kernel, can be "
    "faster."
)


def diagnosed(analysis: Analysis, benchmark_ns: float | None) -> Analysis:
    """Returns the analysis with the call's verdict and findings, given this benchmark's time."""
    analysis = analysis.with_(benchmark_ns=benchmark_ns)
    if (work := analysis.workload) and analysis.lines and _is_other_work(analysis, work):
        verdict = _OTHER_WORK.format(duration(work.seen_ns), duration(benchmark_ns))
        analysis = analysis.with_(
            verdict=verdict, findings=[], floor=None, unknown=None, outside=None
        )
    elif work:
        whole_ns = idle.call_ns(work, benchmark_ns)
        findings = _ranked(work, benchmark_ns, whole_ns)
        analysis = analysis.with_(
            findings=findings,
            floor=_floor(work, benchmark_ns),
            verdict=_verdict(analysis, findings, work, whole_ns),
            unknown=_unknown(analysis, work),
            outside=_FIRST_CALL
            if _is_other_work(analysis, work)
            else idle.outside(work, benchmark_ns, findings),
        )
    return analysis.with_(verdict=_WRONG_RESULT) if analysis.passed is False else analysis


def _is_other_work(analysis: Analysis, work: Workload) -> bool:
    if not (analysis.benchmark_ns and analysis.is_one_call) or analysis.autotuning:
        return False
    return work.seen_ns > _NOT_THE_SAME_WORK * analysis.benchmark_ns + _SLACK_NS


def _floor(work: Workload, benchmark_ns: float | None) -> CallFloor | None:
    # A benchmark is the truer time, unless it found its data in L2 and so beat the floor.
    floor = work.floor
    if floor and floor.is_whole and benchmark_ns and benchmark_ns >= floor.ns:
        return floor.model_copy(update={"time_ns": benchmark_ns})
    return floor


def _ranked(work: Workload, benchmark_ns: float | None, whole_ns: float) -> list[Finding]:
    limit = work.limit if work.lead_ns >= _SPEAKS_FOR_THE_CALL * whole_ns else None
    costs = [*idle.findings(work, benchmark_ns), *work.costs]
    floor_ns = work.floor.ns if work.floor else 0
    found = rank(costs, limit and limit.with_(share=None), whole_ns, floor_ns)
    # After a limit that needs a tolerance, `rank` puts an exact fix that may be too small to lead.
    if not limit or limit.needs_tolerance:
        return found
    if found[0].fix == limit.fix and saved(limit) >= _MOSTLY_NEEDLESS * work.lead_ns:
        # Far above its floor, a kernel's limit is a symptom, and a named waste is better advice.
        within = [cost for cost in costs if cost.kernel == limit.kernel]
        waste = (
            found[1:2] or rank(within, None, whole_ns, floor_ns, WORTH_SAYING * work.lead_ns)[:1]
        )
        found = [*waste, *(x for x in found if x not in waste)]
    return found


def _verdict(analysis: Analysis, findings: list[Finding], work: Workload, whole_ns: float) -> str:
    """Returns the first fix, or else what limits the call and how much is left to gain."""
    first, lead = next(iter(findings), None), analysis.launches[analysis.lead or 0]
    if first and not KINDS[first.kind].is_limit:
        return f"{first.summary}."
    part = min(1.0, work.lead_ns / whole_ns)
    if part < _SPEAKS_FOR_THE_CALL:
        return (
            f"No single fix stands out: the longest captured kernel is {percent(part)} of the call."
        )
    if work.limit is None:
        is_library = lead.origin == "library" and lead.findings
        return _ALL_LIBRARY.format(lead.operation or "kernel") if is_library else lead.verdict
    left = saved(work.limit) / whole_ns
    it = "it" if part > _ALL_OF_THE_CALL else f"that kernel, {percent(part)} of the call,"
    is_far_above = lead.floor_ns and (lead.duration_ns or 0) >= FAR_ABOVE * lead.floor_ns
    if is_far_above or work.limit.kind not in _CAPS_TUNING:
        of_call = "" if part > _ALL_OF_THE_CALL else f" That kernel is {percent(part)} of the call."
        return f"{work.limit.summary}.{of_call}"
    if lead.origin == "library":
        return f"{work.limit.summary}, in a library's {lead.operation or 'kernel'}."
    if left < WORTH_SAYING / 2:
        return (
            f"{work.limit.summary}. Tuning {it} has almost nothing to gain; only doing less work "
            f"helps."
        )
    gain = f"can gain at most about {percent(left)}; only doing less work gains more"
    return f"{work.limit.summary}. Tuning {it} {gain}."


def _unknown(analysis: Analysis, work: Workload) -> str | None:
    if not work.is_whole and not analysis.lines:
        return "The capture is only a part of the call, so each saving is a share of that part."
    if not work.is_whole:
        return "Some lines could not be timed, so the savings are rough."
    return _NEEDS_BENCHMARK if analysis.benchmark_ns is None else None
