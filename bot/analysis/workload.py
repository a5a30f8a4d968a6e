"""What the capture tells of the whole call: its GPU time, its floor, and the costs in it."""

import re
from collections import Counter, defaultdict

from bot.analysis.estimate import judged, whole_ns, with_patches
from bot.analysis.kinds import KINDS
from bot.analysis.line_times import MEMCPYS
from bot.analysis.models import CallFloor, Finding, HostLine, LineTime, Probed, Workload
from bot.analysis.origin import COPY
from bot.analysis.ranking import WORTH_SAYING, saved, without_symptoms
from bot.analysis.rules.idle import TINY_NS, host_times
from bot.analysis.rules.table import CALL_COSTS, DESIGN_COSTS
from bot.analysis.steps import Call, Step
from bot.reports.probe import Measurement

# Launches that take this part of the call's GPU time speak for all of it.
_NEARLY_ALL = 0.9
_MEANINGFUL_DROP = 0.1

_WAITS = re.compile(
    r"\bcuda(?:Malloc\w*|Free\w*|DeviceSynchronize|Memcpy)\s*\(|\.(?:item|cpu|tolist|numpy|nonzero)\("
    r"|\.synchronize\(|torch\.tensor\(.*device"
)
_GRAPHS = re.compile(r"CUDAGraph|cudaGraph|reduce-overhead")
_MOST_SUSPECTS = 5
# An autotuning trial has some configuration or other. Only these hold for them all, and what
# they save in the one that is picked is not known.
_IN_ANY_CONFIGURATION = ("uncoalesced", "no_tensor_cores", "fp64_pipe", "special_function_pipe")


def _needless_ns(work: Workload) -> float:
    saved = {x.kind: x.floor_saved_ns or 0 for x in (*work.costs, work.limit) if x}
    # Fusing removes the copies among its passes too.
    return max(saved.pop("unfused", 0), saved.pop("needless_copy", 0)) + sum(saved.values())


def call_floor(call: Call, work: Workload) -> CallFloor | None:
    floors = [(step, floor) for step in call.steps if (floor := step.floor)]
    time_ns, floor_ns = (sum(step.ns for step, _ in floors), sum(x.floor_ns for x, _ in floors))
    if call.analysis.autotuning or time_ns < _NEARLY_ALL * sum(step.ns for step in call.steps):
        return None
    by_memory_ns = sum(step.floor_ns for step, floor in floors if floor.memory_ns == floor.ns)
    # However the work is arranged, the largest input has to be read once.
    least_ns = max(floor.memory_ns for _, floor in floors) / 2
    needed_ns = max(floor_ns - _needless_ns(work), min(least_ns, floor_ns))
    copying_ns = sum(line.time_ns or 0 for line in call.analysis.lines if line.only_copies)
    is_whole = work.is_whole and time_ns + copying_ns >= _NEARLY_ALL * work.seen_ns
    return CallFloor(
        ns=needed_ns,
        time_ns=work.seen_ns if is_whole else time_ns,
        by_memory=by_memory_ns >= floor_ns / 2,
        is_whole=is_whole,
        is_lowered=needed_ns < (1 - _MEANINGFUL_DROP) * floor_ns,
    )


def _of_call(finding: Finding, step: Step) -> Finding:
    """Returns a launch's finding as the call's, in which the launch may stand for many."""
    line = step.launch.line
    return finding.with_(
        saved_ns=saved(finding) / whole_ns(step) * step.ns,
        floor_saved_ns=finding.floor_saved_ns and finding.floor_saved_ns * step.count,
        kernel=step.short_name,
        lines=finding.lines or ([line] if line else []),
    )


def _step_costs(step: Step, least_ns: float) -> list[Finding]:
    is_weighty = step.ns > least_ns and step.launch.opcodes and step.time.is_measured
    found = [*judged(step, DESIGN_COSTS if is_weighty else ()), *step.judged]
    costs = [x for x in found if x.is_for_caller and not KINDS[x.kind].is_limit]
    costs = without_symptoms(costs, whole_ns(step))
    return [_of_call(x, step) for x in costs if saved(x) >= WORTH_SAYING / 2 * whole_ns(step)]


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


def _patched(finding: Finding, call: Call) -> Finding:
    """Writes the patches of what may be shown, for the kernel in which it saves most."""
    steps = (x for x in call.steps if x.short_name == finding.kernel and finding.fix in x.remedies)
    step = max(steps, key=lambda x: x.ns, default=None)
    is_worth_it = saved(finding) >= WORTH_SAYING * sum(x.ns for x in call.steps)
    return with_patches(finding, step) if step and is_worth_it else finding


def _costs(call: Call) -> list[Finding]:
    causes = list(filter(None, (rule(call) for rule in CALL_COSTS)))
    blames_copies = any(finding.kind == "needless_copy" for finding in causes)
    steps = [x for x in call.steps if not (blames_copies and x.operation == COPY)]
    least_ns = sum(step.ns for step in call.steps) / 200
    costs = _merged([*causes, *(x for step in steps for x in _step_costs(step, least_ns))])
    if call.analysis.autotuning:
        return [x.with_(is_guess=True) for x in costs if x.kind in _IN_ANY_CONFIGURATION]
    # Deleting a copy is less work than fusing it, so fusing has to save clearly more.
    copies_ns = sum(x.saved_ns or 0 for x in costs if x.kind == "needless_copy")
    return [x for x in costs if x.kind != "unfused" or (x.saved_ns or 0) > 1.15 * copies_ns]


def _limit(lead: Step, lead_ns: float) -> Finding | None:
    limit = next((x for x in lead.judged if KINDS[x.kind].is_limit), None)
    if limit is None:
        return None
    return _of_call(limit, lead).with_(saved_ns=saved(limit) / whole_ns(lead) * lead_ns)


def workload(call: Call, measured: Measurement | None) -> Workload | None:
    analysis, steps = call.analysis, call.steps
    if not (captured_ns := sum(step.ns for step in steps)):
        return None
    code = list(enumerate(map(str.strip, call.file.lines if call.file else []), 1))
    names = {step.launch.name for step in steps}
    launches = sum(step.launch.averaged for step in steps)
    lead_ns = sum(x.ns for x in steps if x.launch.name == call.lead.launch.name)
    limit = _limit(call.lead, lead_ns)
    work = Workload(
        seen_ns=captured_ns,
        is_whole=not (analysis.lacks_launches or analysis.kernel_filter or analysis.autotuning),
        launches=launches,
        typical_ns=captured_ns / launches,
        tiny_launches=sum(
            x.launch.averaged for x in steps if (x.launch.duration_ns or 0) < TINY_NS
        ),
        in_loop=len(names) <= launches / 2 and not (analysis.autotuning or analysis.kernel_filter),
        suspects=[HostLine(line=n, text=text) for n, text in code if _WAITS.search(text)][
            :_MOST_SUSPECTS
        ],
        costs=[_patched(cost, call) for cost in _costs(call)],
        limit=limit and _patched(limit, call),
        lead_ns=lead_ns,
        overhead_ns=call.overhead_ns,
        has_graph=bool(call.file and _GRAPHS.search(call.file.code)),
    )
    if analysis.lines and analysis.probe and measured and measured.aimed:
        _add_lines(work, call, analysis.probe)
        work.host_ns, work.idle_ns = host_times(measured, work.seen_ns)
    elif call.bytes_per_ns:
        # No memcpy is likely to be of more data than the largest kernel reads.
        copies = sum(bool(MEMCPYS.search(text)) for _, text in code)
        largest = max(max(x.counters.read_bytes, x.counters.written_bytes) for x in steps)
        work.unseen_copies_ns = copies * 2 * largest / call.bytes_per_ns
    work.floor = call_floor(call, work)
    texts = {line.line: line.text for line in analysis.lines}
    for finding in filter(None, [*work.costs, work.limit]):
        if finding.lines and not finding.code:
            finding.code = (
                texts.get(finding.lines[0])
                or (call.file and call.file.line(finding.lines[0]))
                or None
            )
    return work


def _tiny_launches(line: LineTime, call: Call) -> int:
    captured = [x.launch.duration_ns or 0 for x in call.steps if x.launch.line == line.line]
    times = captured or ([line.time_ns / line.runs] if line.time_ns else [])
    return line.runs * sum(ns < TINY_NS for ns in times)


def _add_lines(work: Workload, call: Call, probed: Probed) -> None:
    # The probe knows the lines that ncu did not reach, and how often each ran.
    analysis = call.analysis
    made = Counter(step.launch.line for step in call.steps)
    work.seen_ns = probed.known_ns or work.seen_ns
    work.unseen_copies_ns, work.is_whole = probed.unknown_ns, probed.is_whole
    work.launches = sum(line.runs * max(1, made[line.line]) for line in analysis.lines)
    work.typical_ns = work.seen_ns / work.launches
    counts = {x.line: _tiny_launches(x, call) for x in analysis.lines}
    work.tiny_launches = sum(counts.values())
    work.tiny_lines = [
        HostLine(line=x.line, text=x.text, runs=x.runs)
        for x in sorted(analysis.lines, key=lambda x: (-counts[x.line], x.line))
        if counts[x.line]
    ]
    busiest = max(analysis.lines, key=lambda line: line.runs * max(1, made[line.line]))
    work.in_loop = busiest.runs > 1
    if work.in_loop:
        work.loop = HostLine(line=busiest.line, text=busiest.text, runs=busiest.runs)
    work.waits = [
        HostLine(line=x.line, text=x.text, runs=x.runs) for x in analysis.lines if x.waits
    ]
    if not work.waits:
        work.suspects = []  # they are outside the call
