"""What the capture tells of the whole call: its GPU time, its floor, and the costs in it."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from bot.analysis.floor import is_far_above, most_saved
from bot.analysis.kinds import KINDS
from bot.analysis.models import CallFloor, Finding, HostLine, Workload
from bot.analysis.origin import COPY
from bot.analysis.steps import Call, Step
from bot.analysis.time_model import SATURATED

# Launches that take this part of the call's GPU time speak for all of it.
_NEARLY_ALL = 0.9
_MEANINGFUL_DROP = 0.1

_WAITS = re.compile(
    r"\bcuda(?:Malloc\w*|Free\w*|DeviceSynchronize|Memcpy)\s*\(|\.(?:item|cpu|tolist|numpy|nonzero)\("
    r"|\.synchronize\(|torch\.tensor\(.*device"
)
_MEMCPYS = re.compile(r"\.copy_\(|\.clone\(|\[(?:\.\.\.|:)\] *=|cudaMem(?:cpy|set)|\.to\(|\.cuda\(")
_COMMENT = re.compile(r"(?:#|//).*")
_MOST_SUSPECTS = 5
# An autotuning trial has some configuration or other. Only these hold for them all.
_IN_ANY_CONFIGURATION = ("uncoalesced", "no_tensor_cores", "fp64_pipe", "special_function_pipe")


def _needless_ns(costs: Sequence[Finding]) -> float:
    saved = {finding.kind: finding.floor_saved_ns or 0 for finding in costs}
    # Fusing removes the copies among its passes too.
    return max(saved.pop("unfused", 0), saved.pop("needless_copy", 0)) + sum(saved.values())


def call_floor(call: Call, work: Workload) -> CallFloor | None:
    floors = [(step, floor) for step in call.steps if (floor := step.analysed.floor)]
    time_ns, floor_ns = (sum(step.ns for step, _ in floors), sum(x.floor_ns for x, _ in floors))
    if call.analysis.autotuning or time_ns < _NEARLY_ALL * sum(step.ns for step in call.steps):
        return None
    by_memory_ns = sum(step.floor_ns for step, floor in floors if floor.memory_ns == floor.ns)
    # However the work is arranged, the largest input has to be read once.
    least_ns = max(floor.memory_ns for _, floor in floors) / 2
    needed_ns = max(floor_ns - _needless_ns(work.costs), min(least_ns, floor_ns))
    is_whole = work.is_whole and time_ns >= _NEARLY_ALL * work.seen_ns
    return CallFloor(
        ns=needed_ns,
        time_ns=work.seen_ns if is_whole else time_ns,
        by_memory=by_memory_ns >= floor_ns / 2,
        is_whole=is_whole,
        is_lowered=needed_ns < (1 - _MEANINGFUL_DROP) * floor_ns,
    )


def _code_lines(call: Call) -> list[tuple[int, str]]:
    lines = call.source.text.split("\n") if call.source else []
    return [(n, _COMMENT.sub("", line[:300]).strip()) for n, line in enumerate(lines, 1)]


def _launch_costs(step: Step, causes: list[Finding]) -> list[Finding]:
    """Returns its own findings, but for symptoms of a cause that a rule of the call has named."""
    named = {x.kind for x in causes if x.kernel == step.analysed.short_name}
    return [
        step.saving(finding, finding.share or 0)
        for finding in step.analysed.findings
        if not (kind := KINDS[finding.kind]).is_limit
        and not named.intersection(kind.caused_by)
        and (step.language != "library" or kind.for_library)
    ]


def _merged(findings: list[Finding]) -> list[Finding]:
    """Returns one of each kind, in the words of its costliest case.

    One fix often serves them all.
    """
    by_kind: defaultdict[str, list[Finding]] = defaultdict(list)
    for finding in sorted(findings, key=lambda x: -(x.saved_ns or 0)):
        if (finding.saved_ns or 0) > 0:
            by_kind[finding.kind].append(finding)
    return [
        cases[0].model_copy(
            update={
                "saved_ns": sum(x.saved_ns or 0 for x in cases),
                "floor_saved_ns": sum(x.floor_saved_ns or 0 for x in cases) or None,
                "lines": list(dict.fromkeys(line for x in cases for line in x.lines)),
            }
        )
        for cases in by_kind.values()
    ]


def _costs(call: Call) -> list[Finding]:
    causes = [x for kind in KINDS.values() if kind.call_rule for x in kind.call_rule(call)]
    blames_copies = any(finding.kind == "needless_copy" for finding in causes)
    steps = [x for x in call.steps if not (blames_copies and x.analysed.operation == COPY)]
    costs = _merged([*causes, *(x for step in steps for x in _launch_costs(step, causes))])
    if call.analysis.autotuning:
        return [finding for finding in costs if finding.kind in _IN_ANY_CONFIGURATION]
    # Deleting a copy is less work than fusing it, so fusing has to save clearly more.
    copies_ns = sum(x.saved_ns or 0 for x in costs if x.kind == "needless_copy")
    return [x for x in costs if x.kind != "unfused" or (x.saved_ns or 0) > 1.15 * copies_ns]


def _limit(call: Call, lead_ns: float) -> Finding | None:
    lead = call.analysis.launches[call.analysis.lead or 0]
    step = next((step for step in call.steps if step.analysed is lead), None)
    if step is None or not step.time.is_measured:
        return None
    limit = next((x for x in lead.findings if KINDS[x.kind].is_limit), None)
    if limit is None:
        return None
    finding = step.saving(limit, 1)
    part = most_saved(step.counters, lead.floor)
    # Far above the floor, the busy unit's work is itself what can go.
    if not is_far_above(step.counters):
        busiest = max(*step.time.busy.values(), step.time.dram_at_own_clock)
        part = min(part, max(0.0, 1 - busiest / SATURATED))
    finding.saved_ns = part * lead_ns
    return finding


def workload(call: Call) -> Workload | None:
    analysis, steps = call.analysis, call.steps
    if not (captured_ns := sum(step.ns for step in steps)):
        return None
    code = _code_lines(call)
    names = {step.launch.name for step in steps}
    launches = sum(step.launch.averaged for step in steps)
    lead = analysis.launches[analysis.lead or 0]
    lead_ns = sum(x.ns for x in steps if x.analysed.name == lead.name)
    work = Workload(
        seen_ns=captured_ns,
        is_whole=not (analysis.lacks_launches or analysis.kernel_filter or analysis.autotuning),
        launches=launches,
        typical_ns=captured_ns / launches,
        in_loop=len(names) <= launches / 2 and not (analysis.autotuning or analysis.kernel_filter),
        suspects=[HostLine(line=n, text=text) for n, text in code if _WAITS.search(text)][
            :_MOST_SUSPECTS
        ],
        costs=_costs(call),
        limit=_limit(call, lead_ns),
        lead_ns=lead_ns,
        overhead_ns=call.overhead_ns,
    )
    if analysis.lines and analysis.probe and analysis.probe.aimed:
        _add_lines(work, call)
    elif call.bytes_per_ns:
        # No memcpy is likely to be of more data than the largest kernel reads.
        copies = sum(bool(_MEMCPYS.search(text)) for _, text in code)
        largest = max(max(step.read_bytes, step.written_bytes) for step in steps)
        work.unseen_copies_ns = copies * 2 * largest / call.bytes_per_ns
    work.floor = call_floor(call, work)
    texts = {line.line: line.text for line in analysis.lines}
    for finding in filter(None, [*work.costs, work.limit]):
        finding.metrics = KINDS[finding.kind].cited(finding.metrics)
        if finding.lines and not finding.code:
            finding.code = texts.get(finding.lines[0])
    return work


def _add_lines(work: Workload, call: Call) -> None:
    # The probe knows the lines that ncu did not reach, and how often each ran.
    analysis = call.analysis
    made = Counter(step.launch.line for step in call.steps)
    untimed = [line for line in analysis.lines if line.time_ns is None]
    timed_ns = sum(line.time_ns or 0 for line in analysis.lines)
    untimed_ns = sum(x.ns for x in call.steps if x.launch.line in {line.line for line in untimed})
    work.seen_ns = analysis.call_ns or timed_ns + untimed_ns
    # A line that was not timed is known by its launches only if ncu has them all, from one run.
    work.is_whole = not untimed or not (
        analysis.hit_launch_limit or any(x.runs > 1 for x in untimed)
    )
    work.launches = sum(line.runs * max(1, made[line.line]) for line in analysis.lines)
    work.typical_ns = work.seen_ns / work.launches
    busiest = max(analysis.lines, key=lambda line: line.runs * max(1, made[line.line]))
    work.in_loop = busiest.runs > 1
    if work.in_loop:
        work.loop = HostLine(line=busiest.line, text=busiest.text, runs=busiest.runs)
    work.waits = [
        HostLine(line=x.line, text=x.text, runs=x.runs) for x in analysis.lines if x.waits
    ]
    if not work.waits:
        work.suspects = []  # they are outside the call
