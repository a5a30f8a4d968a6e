"""Time in which the GPU has nothing to do. ncu cannot see it, and a benchmark can."""

import re
from collections.abc import Callable

from bot.analysis.models import Finding, HostLine, Workload
from bot.analysis.time_model import LAUNCH_NS
from bot.units import counted, duration

IdleRule = Callable[[Workload, float | None], Finding | None]

# A benchmark also times the way of the first launch to the GPU, so a smaller gap means nothing.
_USUAL_GAP_NS, _MEANINGFUL_PART = 15_000, 0.15
# PyTorch takes at least so long to issue a launch, and a slow host up to so long.
_LEAST_ISSUE_NS, _MOST_ISSUE_NS = 6_000, 60_000
# The least that a wait for the GPU costs: its queue runs dry, and has to be filled again.
_WAIT_NS = 15_000
# Triton's and torch.compile's launchers take this long, with nothing for the member to fix.
_PYTHON_LAUNCHER_NS = 40_000
_MANY = 8
_NAMED_WAIT = re.compile(r"\.(?:item|cpu|tolist|numpy|synchronize)\(|^(?:if|elif|while) ")
_SIZED_BY_DATA = re.compile(r"\[[^]]*(?:[<>~]|[=!]=|mask)[^]]*\]|nonzero|masked_select")
_FEWER_LAUNCHES = (
    "Do {} in one kernel, or one batched call. Failing that, record the launches once "
    "and replay them as a CUDA graph."
)


def idle_ns(work: Workload, benchmark_ns: float | None) -> float | None:
    """Returns the GPU's idle time, if known. Uncaptured launches and memcpys are not idle time."""
    if benchmark_ns is None or not work.is_whole:
        return None
    gap = benchmark_ns - work.seen_ns - work.unseen_copies_ns
    return gap if gap > max(_USUAL_GAP_NS, _MEANINGFUL_PART * benchmark_ns) else 0.0


def least_call_ns(work: Workload) -> float:
    """Returns the least time that the host's part makes certain, where there is no benchmark."""
    waits = sum(line.runs for line in work.waits if line.runs >= _MANY)
    issuing = work.launches * _LEAST_ISSUE_NS if _is_many(work) else 0
    return max(work.seen_ns, issuing) + waits * _WAIT_NS


def _is_many(work: Workload) -> bool:
    """Whether the launches are short and known to be many. A cut capture must show a loop."""
    is_known = work.is_whole or work.in_loop
    return is_known and work.launches >= _MANY and work.typical_ns < 2 * _LEAST_ISSUE_NS


def _starting_ns(work: Workload) -> float:
    return min(work.seen_ns, work.launches * (work.overhead_ns or LAUNCH_NS))


def _least_saving_ns(work: Workload) -> float:
    """Returns the saving of doing many tiny launches in one, where no benchmark tells."""
    return least_call_ns(work) - work.seen_ns + _starting_ns(work)


def _placed(finding: Finding, lines: list[HostLine]) -> Finding:
    finding.lines, finding.code = [x.line for x in lines], lines[0].text if lines else None
    return finding


def _is_issuing(work: Workload, gap: float) -> bool:
    return work.launches >= _MANY and gap <= work.launches * _MOST_ISSUE_NS


def many_launches(work: Workload, benchmark_ns: float | None) -> Finding | None:
    gap = idle_ns(work, benchmark_ns)
    if any(line.runs >= _MANY for line in work.waits):
        return None
    launches = counted(work.launches, "launch", "launches")
    each = f"of {duration(work.typical_ns)} on average"
    if gap and _is_issuing(work, gap):
        saved_ns = gap + _starting_ns(work)
        evidence = (
            f"{launches} {each} keep the GPU busy for {duration(work.seen_ns)} of the benchmark's "
            f"{duration(benchmark_ns)}."
        )
    elif gap is None and _is_many(work):
        saved_ns = _least_saving_ns(work)
        count = launches if work.is_whole else f"at least {launches}"
        evidence = f"The call makes {count} {each}, and Python needs about as long to issue each."
    else:
        return None
    finding = Finding(
        kind="many_launches",
        summary="The GPU idles between many tiny launches",
        evidence=evidence,
        advice=_FEWER_LAUNCHES.format("the whole loop" if work.in_loop else "it all"),
        saved_ns=saved_ns,
    )
    return _placed(finding, [work.loop] if work.loop else [])


def _host_advice(lines: list[HostLine]) -> str:
    if any("cudaMalloc" in line.text or "cudaFree" in line.text for line in lines):
        return "Replace `cudaMalloc` and `cudaFree` with `torch::empty`, whose memory is cached."
    if lines and not _NAMED_WAIT.search(lines[0].text) and _SIZED_BY_DATA.search(lines[0].text):
        return (
            "Selecting by a mask waits for the GPU to learn the result's size. Keep the shape "
            "fixed, with `torch.where`, a multiplication by the mask, or `index_add_`."
        )
    if lines:
        return (
            "Keep the value on the GPU: replace `.item()`, `.cpu()` and Python branches on tensors "
            "with tensor operations such as `torch.where`, and drop any synchronize."
        )
    return (
        "Look for work on the host: building or compiling something on each call, slow Python "
        "before the launch, or a wait for the GPU. Do it once, outside the call."
    )


def host_overhead(work: Workload, benchmark_ns: float | None) -> Finding | None:
    gap, issuing = idle_ns(work, benchmark_ns), many_launches(work, benchmark_ns)
    waits = sum(line.runs for line in work.waits)
    waiting = f"The host waits for the GPU {'once' if waits == 1 else f'at least {waits} times'}."
    if gap and not issuing and (waits or work.suspects or gap > _PYTHON_LAUNCHER_NS):
        saved_ns: float | None = gap
        busy, whole = duration(work.seen_ns), duration(benchmark_ns)
        evidence = f"The GPU works for {busy} of the benchmark's {whole}."
        evidence += f" {waiting}" if waits else ""
    elif gap is None and waits:
        # What a single wait costs depends on what the host does next, which only a benchmark tells.
        saved_ns, evidence = waits * _WAIT_NS if waits >= _MANY else None, waiting
        if saved_ns and _is_many(work):
            saved_ns = _least_saving_ns(work)
    else:
        return None
    # The probe names the Python line, and the source may name the C++ line behind it.
    in_cpp = [line for line in work.suspects if "cuda" in line.text and "torch." not in line.text]
    lines = [*in_cpp, *work.waits] if work.waits else work.suspects
    finding = Finding(
        kind="host_overhead",
        summary="The GPU idles while the host " + ("waits or allocates" if lines else "works"),
        evidence=evidence,
        advice=_host_advice(lines),
        saved_ns=saved_ns,
    )
    return _placed(finding, lines)
