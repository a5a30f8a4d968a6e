"""Ranks what the rules find in a launch and in the whole call, and sums it up in a verdict."""

from collections.abc import Iterable

from bot.analysis.counters import Counters
from bot.analysis.floor import FAR_ABOVE, floor, most_saved
from bot.analysis.kinds import KINDS
from bot.analysis.models import Analysis, CallFloor, Finding, Floor, Workload
from bot.analysis.origin import Language
from bot.analysis.rules.idle import least_call_ns
from bot.analysis.time_model import TimeModel
from bot.units import percent

MOST_FINDINGS = 3
# The estimates are not good enough to tell a smaller cost from none.
_WORTH_SAYING_OF_LAUNCH = 0.12
# A cost this large goes before the limit that it would leave behind.
_WORTH_LEADING = 0.2
# No fix makes a kernel free.
_MOST_SAVED = 0.99

_LIBRARY = (
    "This kernel is a library's, so only the call can change: remove it, batch it, give it a "
    "narrower type, or replace it with a kernel of your own."
)
_ONE_ATOMIC_ALREADY = (
    "It already issues about one atomic for each block, so give each block more of the "
    "work, and launch fewer."
)
_NO_ROOM_FOR_TILES = (
    "Its registers are used up, so the tiles cannot grow. Try smaller ones or more warps, and skip "
    "work that is masked out."
)
_LARGER_WARP_TILES = (
    "Give each warp a larger part of the output tile, so that what it reads from shared memory "
    "feeds more matrix instructions."
)
_LESS_BESIDE = "Do less arithmetic beside the matrix products: move scaling out of the inner loop."
_FEED_TL_DOT = "Raise `num_stages` or the tile sizes, so that loads overlap the `tl.dot`s."
_TRITON_EPILOGUE = (
    "Do less after the loop, or make the kernel persistent with `tl.range(…, flatten=True)`, so "
    "that the next tile's loads overlap it."
)
_GROWS_TILES = ("tensor_bound", "l2_bound", "latency_bound", "shared_memory_bound")
_FITTED = ("instruction_bound",)  # its step fits the opcodes, in any language

_NEEDS_BENCHMARK = "The profiler cannot see whether the GPU idles, so that is unknown."
_WRONG_RESULT = "The result is wrong, so fix that before the speed."
# The estimates are not good enough to tell a smaller saving from none.
_WORTH_SAYING = 0.1
# A limit names no particular waste, so tuning is credited with half of what it could save at most.
_TUNING_WINS = 0.5
# A kernel's limit is the call's only if it takes this part of it.
_SPEAKS_FOR_THE_CALL, _ALL_OF_THE_CALL = 0.3, 0.9
_ALL_LIBRARY = (
    "The time goes to a library's {}. Only another call, or a kernel of your own, changes it."
)


_COST_RULES = [kind.rule for kind in KINDS.values() if kind.rule and not kind.is_limit]
_LIMIT_RULES = list(
    dict.fromkeys(kind.rule for kind in KINDS.values() if kind.rule and kind.is_limit)
)


def _share(finding: Finding) -> float:
    return finding.share or 0.0


def launch_floor(counters: Counters, findings: Iterable[Finding]) -> Floor | None:
    """Returns the launch's floor. Where doubles are a fault, it is that of the same in floats."""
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
    """Returns the verdict, and the findings with the most important first."""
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


def advise(finding: Finding, counters: Counters, language: Language) -> Finding:
    kind, advice = KINDS[finding.kind], finding.advice
    if language == "library":
        advice = kind.for_library or _LIBRARY
    elif finding.kind == "atomic_contention" and counters.has_closing_atomic:
        advice = _ONE_ATOMIC_ALREADY
    elif finding.kind == "pipeline_starved" and language == "triton":
        advice = _TRITON_EPILOGUE if finding.is_in_epilogue else kind.for_triton or advice
    elif finding.kind in _GROWS_TILES and counters.is_out_of_registers:
        advice = _NO_ROOM_FOR_TILES
    elif finding.kind in ("shared_memory_bound", "fma_bound") and counters.uses_tensor_cores:
        advice = _LARGER_WARP_TILES if finding.kind == "shared_memory_bound" else _LESS_BESIDE
    elif finding.kind == "latency_bound" and counters.uses_tensor_cores and language == "triton":
        advice = _FEED_TL_DOT
    elif language == "triton" and not (finding.kind in _FITTED and counters.launch.opcodes):
        advice = kind.for_triton or advice
    return finding.model_copy(
        update={"advice": advice, "metrics": kind.cited(counters.launch.metrics)}
    )


def diagnosed(analysis: Analysis, benchmark_ns: float | None) -> Analysis:
    """Returns the analysis with the call's verdict and findings, given this benchmark's time."""
    analysis = analysis.with_(benchmark_ns=benchmark_ns)
    if work := analysis.workload:
        whole_ns = _whole_ns(work, benchmark_ns)
        findings = _ranked(work, benchmark_ns, whole_ns)
        analysis = analysis.with_(
            findings=findings,
            floor=_floor(work, benchmark_ns),
            verdict=_verdict(analysis, findings, work, whole_ns),
            unknown=_unknown(analysis, work),
        )
    return analysis.with_(verdict=_WRONG_RESULT) if analysis.passed is False else analysis


def _whole_ns(work: Workload, benchmark_ns: float | None) -> float:
    # A part of the call is taken to be typical of the rest.
    if benchmark_ns and work.is_whole:
        return max(benchmark_ns, work.seen_ns)
    return least_call_ns(work)


def _floor(work: Workload, benchmark_ns: float | None) -> CallFloor | None:
    # A benchmark is the truer time, unless it found its data in L2 and so beat the floor.
    floor = work.floor
    if floor and floor.is_whole and benchmark_ns and benchmark_ns >= floor.ns:
        return floor.model_copy(update={"time_ns": benchmark_ns})
    return floor


def _with_share(finding: Finding, work: Workload, whole_ns: float) -> Finding:
    most_ns = min(_MOST_SAVED * whole_ns, whole_ns - (work.floor.ns if work.floor else 0))
    saved_ns = finding.saved_ns and max(0.0, min(most_ns, finding.saved_ns))
    return finding.model_copy(
        update={"saved_ns": saved_ns, "share": saved_ns and saved_ns / whole_ns}
    )


def _ranked(work: Workload, benchmark_ns: float | None, whole_ns: float) -> list[Finding]:
    idle = [
        x for kind in KINDS.values() if kind.idle_rule and (x := kind.idle_rule(work, benchmark_ns))
    ]
    saved = {finding.kind: finding.saved_ns or 0 for finding in (*idle, *work.costs)}
    costs = [
        x for x in work.costs if all(saved.get(k, 0) < saved[x.kind] for k in KINDS[x.kind].part_of)
    ]
    shared = [_with_share(finding, work, whole_ns) for finding in (*idle, *costs)]
    found = [x for x in shared if x.share is None or x.share >= _WORTH_SAYING]
    has_limit = work.lead_ns >= _SPEAKS_FOR_THE_CALL * whole_ns
    if work.limit and has_limit and not any((x.share or 0) >= 2 * _WORTH_SAYING for x in found):
        tuned = work.limit.model_copy(
            update={"saved_ns": (work.limit.saved_ns or 0) * _TUNING_WINS}
        )
        found.append(_with_share(tuned, work, whole_ns))
    return sorted(found, key=lambda x: -1 if x.share is None else x.share, reverse=True)[
        :MOST_FINDINGS
    ]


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
    left = (work.limit.saved_ns or 0) / whole_ns
    it = "it" if part > _ALL_OF_THE_CALL else f"that kernel, {percent(part)} of the call,"
    if lead.floor_ns and (lead.duration_ns or 0) >= FAR_ABOVE * lead.floor_ns:
        of_call = "" if part > _ALL_OF_THE_CALL else f" That kernel is {percent(part)} of the call."
        return f"{work.limit.summary}.{of_call}"
    if left < _WORTH_SAYING / 2:
        return f"{work.limit.summary}. Tuning {it} has almost nothing to gain; only less work has."
    gain = f"can gain at most about {percent(left)}; only less work gains more"
    return f"{work.limit.summary}. Tuning {it} {gain}."


def _unknown(analysis: Analysis, work: Workload) -> str | None:
    if not work.is_whole and not analysis.lines:
        return "The capture is only a part of the call, so each saving is a share of that part."
    if not work.is_whole:
        return "Some lines could not be timed, so the savings are rough."
    return _NEEDS_BENCHMARK if analysis.benchmark_ns is None else None
