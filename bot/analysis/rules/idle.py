"""Time in which the GPU has nothing to do. ncu cannot see it, and a benchmark can."""

import re
from collections.abc import Sequence
from dataclasses import replace

from bot.analysis.devices import UNNAMED
from bot.analysis.fixes import Figure, Fix, Remedy, in_words
from bot.analysis.kinds import KINDS
from bot.analysis.models import Finding, HostLine, Workload
from bot.reports.probe import Measurement
from bot.units import duration, listed, percent

# A benchmark also times the way of the first launch to the GPU, so a smaller gap is no fault.
_USUAL_GAP_NS, _MEANINGFUL_PART = 15_000, 0.15
# PyTorch takes at least so long to issue a launch, and a slow host up to so long.
_LEAST_ISSUE_NS, _MOST_ISSUE_NS = 6_000, 60_000
TINY_NS = 2 * _LEAST_ISSUE_NS
# Under ncu the host is slower by the launch. For each small launch that it could have made in the
# time of a call, it takes about so long without ncu. That was timed on 29 calls on an H200.
_HOST_NS_PER_LAUNCH = 15_000
# An evaluator clears L2 first, and the host runs ahead meanwhile.
_HEAD_START_NS = 40_000
# Up to this many times that estimate, a gap is put down to the host.
_HOST_DOUBT = 2.5
# The least that a wait for the GPU costs: its queue runs dry, and has to be filled again.
_WAIT_NS = 15_000
# Triton's and torch.compile's launchers take this long, with nothing for the member to fix.
_PYTHON_LAUNCHER_NS = 40_000
# One call of cuBLAS through PyTorch has taken a slow host so long.
_SLOW_CALL_NS = 120_000
_SEVERAL, _MANY = 5, 8
_NAMED_WAIT = re.compile(r"\.(item|cpu|tolist|numpy|synchronize)\(")
_SIZED_BY_DATA = re.compile(r"\[[^]]*(?:[<>~]|[=!]=|mask)[^]]*\]|nonzero|masked_select")
_CHECKS_FOR_ERRORS = re.compile(r"linalg\.(cholesky|inv|solve|lu_factor)\(")

_WORKS_FOR = "The GPU works for {busy:ns} of the benchmark's {benchmark:ns}."
_OR_A_GRAPH = (
    "{if_no_graph} Otherwise, {first}record the launches once and replay them as a CUDA graph."
)
_FEWER = (
    "{if_loop}Do the whole loop in one kernel, or one batched call.",
    "Merge the small launches, or move their work into the kernels beside them.",
)
FEWER_LAUNCHES = Remedy(
    "fewer_launches",
    "many_launches",
    "The GPU idles between many tiny launches",
    (
        _WORKS_FOR,
        "The call makes {at_least}{launches:launch/launches}, and {tiny:,.0f} or more of them run "
        "in less time than Python takes to launch them.",
    ),
    tuple(step + end for step in _FEWER for end in (_OR_A_GRAPH, "")),
)
MAYBE_THE_HOST = Remedy(
    "maybe_the_host",
    "host_overhead",
    "The host may be the limit, and a benchmark will tell",
    "The host needs roughly {host:ns} to issue the call, so the GPU, with {busy:ns} of work, may "
    "wait for the host.",
    tuple(
        f"Run a benchmark. If it is well above {{busy:ns}}, make fewer launches.{end}"
        for end in (_OR_A_GRAPH, "")
    ),
    basis="guess",
)
LESS_ON_THE_HOST = Remedy(
    "less_on_the_host",
    "host_overhead",
    "The GPU idles while the host works",
    (_WORKS_FOR, "The host waits for the GPU {waits}."),
    (
        "{if_several}Make fewer launches, and move work that is the same in every call outside the "
        "call." + _OR_A_GRAPH,
        "{if_short}Do less in Python before the launch, or make a simpler library call."
        + _OR_A_GRAPH,
        "Look for work on the host: building or compiling something on each call, slow Python "
        "before the launch, or a wait for the GPU. Do it once, outside the call.",
    ),
)
NO_WAITING = replace(
    LESS_ON_THE_HOST,
    id="no_waiting",
    summary="The GPU idles while the host waits or allocates",
    step=(
        "Replace {allocations} with `torch::empty`, whose memory is cached.",
        "Drop {named_waits}, and keep the value on the GPU: branch with `torch.where`.",
        "`torch.linalg.{checked}` waits to check for errors. Call `torch.linalg.{checked}_ex`.",
        "{if_masked}Selecting by a mask waits for the GPU to learn the result's size. Keep the "
        "shape fixed, with `torch.where`, a multiplication by the mask, or `index_add_`.",
        "That line makes the host wait, for a value from the GPU or for a copy to it. Make its "
        "constants once, outside the call, and keep its values on the GPU.",
    ),
)


def host_times(measured: Measurement, gpu_ns: float) -> tuple[float | None, float | None]:
    """Returns how long the host takes without ncu, and for how long the GPU then waits for it."""
    lines = [x for x in measured.lines if x.line in measured.sequence]
    traced_ns = sum(line.host_ns for line in lines)
    if not (measured.launch_ns and traced_ns):
        return None, None
    slowdown = measured.launch_ns / _HOST_NS_PER_LAUNCH
    if any(line.state != "timed" for line in lines):
        # Its time then holds the GPU's, and the order of the lines says little.
        host_ns = max(0.0, measured.host_ns - gpu_ns) / slowdown
        return host_ns, max(0.0, host_ns - gpu_ns)
    host_ns = measured.host_ns / slowdown
    issued, done = -float(_HEAD_START_NS), 0.0
    for line in sorted(lines, key=lambda x: measured.sequence.index(x.line)):
        own_ns = host_ns * line.host_ns / traced_ns
        begun = max(done, issued + own_ns / line.runs)
        issued += own_ns
        done = max(begun + line.ns, issued + line.ns / line.runs)
    return host_ns, done - sum(line.ns for line in lines)


def _gap_ns(work: Workload, benchmark_ns: float | None) -> float | None:
    """Returns the time that no GPU work explains. Uncaptured launches and memcpys may."""
    if benchmark_ns is None or not work.is_whole:
        return None
    gap = benchmark_ns - work.seen_ns - work.unseen_copies_ns
    return gap if gap > max(_USUAL_GAP_NS, _MEANINGFUL_PART * benchmark_ns) else 0.0


def _waits(work: Workload) -> int:
    return sum(line.runs for line in work.waits)


def _tiny(work: Workload) -> int:
    """Counts the launches that are known to be short. A cut capture must show a loop."""
    return work.tiny_launches if work.is_whole or work.in_loop else 0


def _is_mostly_tiny(work: Workload) -> bool:
    return _tiny(work) >= _MANY and work.typical_ns < TINY_NS


def call_ns(work: Workload, benchmark_ns: float | None) -> float:
    """Returns the call's time, or without a benchmark what the host's part makes likely."""
    if benchmark_ns and work.is_whole:
        return max(benchmark_ns, work.seen_ns)
    # A part of the call is taken to be typical of the rest.
    issuing = work.launches * _LEAST_ISSUE_NS if _is_mostly_tiny(work) else 0
    waiting = _waits(work) * _WAIT_NS if _waits(work) >= _MANY else 0
    return max(work.seen_ns + (work.idle_ns or 0), max(work.seen_ns, issuing) + waiting)


def _can_be_the_host(work: Workload, gap: float) -> bool:
    """Whether the host can have taken so long. The GPU is also slower on some days."""
    if work.waits or work.suspects or gap > max(work.seen_ns, _PYTHON_LAUNCHER_NS):
        return True
    most_ns = work.host_ns * _HOST_DOUBT if work.host_ns else work.launches * _MOST_ISSUE_NS
    most_ns = max(most_ns, _SLOW_CALL_NS)
    return _PYTHON_LAUNCHER_NS < gap <= most_ns or (_tiny(work) >= _MANY and gap <= most_ns)


def _waiting_figures(lines: Sequence[HostLine]) -> dict[str, Figure]:
    text = lines[0].text
    allocations = [x for x in ("cudaMalloc", "cudaFree") if any(x in y.text for y in lines)]
    return {
        "allocations": listed([f"`{x}`" for x in allocations]) or None,
        "named_waits": listed([f"`.{x}()`" for x in set(_NAMED_WAIT.findall(text)[:1])]) or None,
        "checked": next(iter(_CHECKS_FOR_ERRORS.findall(text)), None),
        "if_masked": bool(_SIZED_BY_DATA.search(text)),
    }


def _cause(work: Workload, gap: float | None) -> tuple[Remedy, Sequence[HostLine]] | None:
    waits, tiny = _waits(work), _tiny(work)
    # The probe names the Python line, and the source may name the C++ line behind it.
    in_cpp = [line for line in work.suspects if "cuda" in line.text and "torch." not in line.text]
    waiting = [*in_cpp, *work.waits] if waits else work.suspects
    keeps_waiting = waits >= max(_MANY, work.launches / 10)
    are_many = (
        tiny >= _SEVERAL and gap <= work.launches * _MOST_ISSUE_NS if gap else _is_mostly_tiny(work)
    )
    if are_many and not keeps_waiting:
        return FEWER_LAUNCHES, [work.loop] if work.loop else work.tiny_lines
    if waits or (gap and waiting):
        return NO_WAITING, waiting
    if gap:
        return LESS_ON_THE_HOST, work.tiny_lines
    may_idle = (work.idle_ns or 0) > max(_USUAL_GAP_NS, _MEANINGFUL_PART * call_ns(work, None))
    return (MAYBE_THE_HOST, work.tiny_lines) if may_idle else None


def findings(work: Workload, benchmark_ns: float | None) -> list[Finding]:
    gap, waits = _gap_ns(work, benchmark_ns), _waits(work)
    if gap is not None and not (gap and _can_be_the_host(work, gap)):
        return []
    if not (cause := _cause(work, gap)):
        return []
    remedy, lines = cause
    figures: dict[str, Figure] = {
        "busy": work.seen_ns,
        "benchmark": benchmark_ns if gap else None,
        "host": work.host_ns,
        "launches": work.launches,
        "at_least": "" if work.is_whole and not work.host_ns else "at least ",
        "tiny": _tiny(work),
        "waits": None if not waits else "once" if waits == 1 else f"at least {waits} times",
        "if_loop": work.in_loop,
        "if_short": (gap or 0) <= _SLOW_CALL_NS,
        "if_several": work.launches > 2,
        "if_no_graph": not work.has_graph,
        "first": "remove the waits for the GPU, " if waits else "",
    }
    if remedy is NO_WAITING:
        figures |= _waiting_figures(lines)
    if not (finding := in_words(Fix(remedy, figures), "cuda")):
        return []
    saved_ns = gap or call_ns(work, None) - work.seen_ns
    if remedy is not NO_WAITING or waits >= _MANY:
        starting_ns = _tiny(work) * (work.overhead_ns or UNNAMED.launch_ns)
        saved_ns += min(work.seen_ns, starting_ns)
    # What a single wait costs depends on what the host does next, which only a benchmark tells.
    return [
        finding.with_(
            saved_ns=saved_ns or None,
            is_guess=not gap,
            lines=[line.line for line in lines],
            code=lines[0].text if lines else None,
        )
    ]


def outside(work: Workload, benchmark_ns: float | None, found: Sequence[Finding]) -> str | None:
    """Explains the part of a benchmark that is neither the GPU's work nor a finding's."""
    if not (benchmark_ns and work.is_whole) or any(KINDS[x.kind].is_idle for x in found):
        return None
    rest_ns, gap = benchmark_ns - work.seen_ns, _gap_ns(work, benchmark_ns)
    if rest_ns < _MEANINGFUL_PART * benchmark_ns:
        return None
    said = f"{duration(rest_ns)} of it ({percent(rest_ns / benchmark_ns)}) is outside the kernels"
    if not gap and rest_ns > _USUAL_GAP_NS:
        return f"{said}: in memcpys or waits that the profiler does not list."
    if rest_ns <= max(_PYTHON_LAUNCHER_NS, _USUAL_GAP_NS + work.unseen_copies_ns):
        return (
            f"{said}: the host's overhead of launching from Python, which kernel tuning cannot "
            f"reduce."
        )
    if gap and _can_be_the_host(work, gap):
        return f"{said}, where the GPU waits for the host."
    return (
        f"The benchmark is {duration(rest_ns)} over the kernels' time, which is more than the host "
        f"should "
        "need. The GPU may have been slower then, so benchmark it again."
    )
