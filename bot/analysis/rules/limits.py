"""What limits a launch where no fault does: a unit at its roof, its instructions, or latency."""

from typing import NamedTuple

from bot.analysis.counters import Counters, ratio
from bot.analysis.floor import is_far_above
from bot.analysis.models import Finding
from bot.analysis.sass import mix
from bot.analysis.time_model import DISPATCHED, L1_UNITS, TimeModel, Unit
from bot.reports.ncu.metrics import Metric
from bot.units import percent

UNKNOWN_MIX = (
    "Run fewer instructions in the innermost loop. The .ncu-rep, with --set full, tells which "
    "they are."
)
_ADVICE = {
    mix.CONVERSIONS: "Convert less: convert a value that is used again only once, and two at a "
    "time. Or multiply in the narrow type, with packed arithmetic or on the tensor cores.",
    mix.ARITHMETIC: "Do less arithmetic: factor constants and scales out of the inner loop, fuse "
    "multiplies with adds, or work on packed pairs.",
    mix.INTEGER: "Do less index arithmetic: step pointers in place of recomputing addresses, use "
    "32-bit indices, and make sizes and strides compile-time constants.",
    mix.BITS: "Unpack less: mask or permute several values in one instruction, or store them in "
    "the layout in which they are used.",
    mix.BRANCHES: "Test less: take bounds checks and masks out of the inner loop, and unroll it.",
    mix.MEMORY: "Issue fewer loads and stores: move 16 bytes per thread at a time, and keep values "
    "that are used again in registers.",
    mix.MOVES: "Unroll the inner loop, so that values need not be moved between registers.",
    mix.SHUFFLES: "Exchange less between threads: sum in registers, and reduce once at the end.",
}
_DIVIDE_LESS = (
    "Take `/` and `%` by a variable out of the loop: each is about twenty instructions. Make the "
    "divisor a compile-time constant, or step the indices."
)
_INSTRUCTIONS_PER_DIVISION = 20
# The arithmetic is the kernel's task, so any other group of this size is the better target.
_WORTH_NAMING = 0.2

# Nsight Compute's own line between a busy unit and a latency problem.
_LIMITING = 0.6
# From here on, tuning has little left to win.
_AT_ROOF = 0.8
# A unit that is named for the work wins over one that merely carries it, as L2 carries what DRAM
# sends and the schedulers issue what a pipe runs, when it is at least this busy in comparison.
_NEARLY_AS_BUSY = 0.8
# Where DRAM moves this part of what the SMs ask of L2, data is hardly reused: L2 only passes it on.
_STREAMING = 0.4
_MAINLY_ARITHMETIC = 0.4
# Where L1 and the schedulers are both busy, the warps' stalls tell which they queue for.
_FOR_ISSUE = ("not_selected", "math_pipe_throttle", "dispatch_stall")
_FOR_L1 = ("mio_throttle", "lg_throttle", "short_scoreboard")
_SMALL_MMAS = (
    "Issue fewer and larger MMAs, toward M = 128 and N = 256, and copy into tensor memory only "
    "what changes."
)
_LATENCIES = {
    ("long_scoreboard", "lg_throttle", "drain"): (
        "global memory",
        "Keep more loads in flight: unroll, load float4, and issue a batch of loads before the "
        "first use of any.",
    ),
    ("short_scoreboard", "mio_throttle"): (
        "shared memory or special functions",
        "Give each thread independent work to overlap: unroll, and load from shared memory well "
        "before the value is used.",
    ),
    ("wait", "math_pipe_throttle"): (
        "earlier arithmetic",
        "Break the chain of dependent instructions: keep several accumulators, or work on "
        "several elements per thread.",
    ),
    ("no_instruction", "branch_resolving"): (
        "instruction fetches",
        "Make the hot loop smaller and straighter: unroll less, and take branches out of it.",
    ),
    ("membar", "sleeping"): (
        "fences or sleeps",
        "Use __threadfence and spin waits less often, or at a narrower scope.",
    ),
}
_FEED_TENSOR_CORES = (
    "Use larger tiles or more pipeline stages, so that copies and other arithmetic overlap the "
    "matrix products."
)
_MORE_COPIES_IN_FLIGHT = (
    "Keep more bytes in flight: add stages, make each copy larger, or fit more blocks on an SM."
)
_MOSTLY_WAITING = 0.3


class Culprit(NamedTuple):
    name: str
    evidence: str
    advice: str


def main_instructions(counters: Counters) -> Culprit | None:
    launch = counters.launch
    groups = mix.mix(launch)
    total = sum(groups.values())
    if not (known := [group for group in groups if group in _ADVICE]):
        return None
    beside = (x for x in known if x != mix.ARITHMETIC and groups[x] >= _WORTH_NAMING * total)
    group = next(beside, known[0])
    main = mix.main_opcodes(launch, group)
    opcodes = ", ".join(f"{name} {percent(share)}" for name, share in main.items())
    divides = mix.divisions(launch) * _INSTRUCTIONS_PER_DIVISION >= _WORTH_NAMING * total
    return Culprit(
        "integer division" if divides else group,
        f"{percent(groups[group] / total)} of its instructions are {group}"
        + (f" ({opcodes})." if opcodes else "."),
        _DIVIDE_LESS if divides else _ADVICE[group],
    )


class _Roof(NamedTuple):
    kind: str
    subject: str
    advice: str


_SHARED = _Roof(
    "shared_memory_bound",
    "shared memory bandwidth",
    "Read shared memory less: compute several outputs per thread from values held in registers, "
    "load float4, reduce with warp shuffles, or use the tensor cores.",
)
_L1 = _Roof(
    "l1_bound",
    "L1 cache bandwidth",
    "Issue fewer and wider loads, such as float4, and keep values that are used again in "
    "registers.",
)
_L2 = _Roof(
    "l2_bound",
    "L2 cache bandwidth",
    "Fetch less through L2: use larger tiles, and keep data that is used again in shared memory "
    "or registers.",
)
_ISSUE = _Roof(
    "instruction_bound",
    "instruction throughput",
    UNKNOWN_MIX,
)
# In the order of preference.
_ROOFS = {
    Unit.TENSOR: _Roof(
        "tensor_bound",
        "tensor core throughput",
        "Keep the tensor cores fed with larger tiles or more stages. Beyond that, only less "
        "arithmetic or a narrower type, such as FP8, is faster.",
    ),
    Unit.DRAM: _Roof(
        "dram_bound",
        "DRAM bandwidth",
        "Only moving fewer bytes helps: fuse it with the kernels around it, use narrower types, "
        "or reuse data while it is on the chip.",
    ),
    Unit.FMA: _Roof(
        "fma_bound",
        "FMA throughput",
        "Only less arithmetic helps: simplify the formula, use half2, or move matrix products to "
        "the tensor cores.",
    ),
    Unit.L1_DATA: _L1,
    Unit.LOAD_STORE: _L1,
    Unit.L2: _L2,
    Unit.L1_PORT: _L2,
    Unit.ALU: _ISSUE,
    Unit.ISSUE: _ISSUE,
    Unit.OTHER_MEMORY: _Roof(
        "memory_bound",
        "memory throughput",
        "The file does not tell which part of the memory system it is. Check that accesses are "
        "coalesced and free of bank conflicts, and reuse data in registers.",
    ),
    Unit.OTHER_COMPUTE: _Roof(
        "compute_bound",
        "SM throughput",
        "The file does not tell which pipe it is. Look for double precision, divisions and "
        "special functions in the innermost loop.",
    ),
}


def _limiting(counters: Counters, time: TimeModel) -> dict[Unit, float]:
    """Returns the units that are busy enough to be the limit, with how busy each is."""
    dram = counters.total(Metric.DRAM_READ_SECTORS, Metric.DRAM_WRITE_SECTORS)
    is_streaming = ratio(dram, counters[Metric.L2_SECTORS]) >= _STREAMING
    busy = time.busy | {unit: ratio(time.busy[unit], 1 - time.blocked) for unit in DISPATCHED}
    if is_streaming and (busy[Unit.L2] < _AT_ROOF or busy[Unit.DRAM] >= _LIMITING):
        busy[Unit.L2] = 0.0
    busy[Unit.DRAM] = time.dram_at_own_clock
    if busy[Unit.ISSUE] >= _LIMITING and counters.stalled(*_FOR_ISSUE) > counters.stalled(*_FOR_L1):
        busy |= {x: 0.0 for x in L1_UNITS if busy[x] * _NEARLY_AS_BUSY <= busy[Unit.ISSUE]}
    # A tensor-core kernel is judged by the SMs that have a tile, while they work.
    judged = busy | {Unit.TENSOR: time.loads[Unit.TENSOR]}
    return {unit: busy[unit] for unit in _ROOFS if judged[unit] >= _LIMITING}


def _has_little_arithmetic(counters: Counters) -> bool:
    launch = counters.launch
    return bool(launch.opcodes) and mix.share_of(launch, mix.ARITHMETIC) < _MAINLY_ARITHMETIC


def roof(counters: Counters, time: TimeModel) -> Finding | None:
    if not (units := _limiting(counters, time)):
        return None
    unit = next(unit for unit in units if units[unit] >= max(units.values()) * _NEARLY_AS_BUSY)
    if unit is Unit.FMA and Unit.ISSUE in units and _has_little_arithmetic(counters):
        unit = Unit.ISSUE  # the FMA pipe also multiplies integers, moves and converts
    busy, found = time.busy[unit], _ROOFS[unit]
    if found is _L1 and ratio(counters[Metric.L1_SHARED], counters[Metric.L1_DATA]) > 0.5:
        found = _SHARED
    evidence = f"It uses {percent(busy)} of the peak {found.subject}"
    if unit is Unit.DRAM and (rate := counters[Metric.DRAM_BYTES_PER_S]):
        evidence += f", at {rate / 1e9:,.0f} GB/s"
    if unit in DISPATCHED and time.blocked:
        evidence += f", and loses {percent(time.blocked)} of its issue slots to register conflicts"
    evidence, advice = f"{evidence}.", found.advice
    summary = f"{found.subject[0].upper()}{found.subject[1:]}-bound"
    if unit is Unit.DRAM and counters.clock_part < 1:
        evidence += f" At the GPU's own clock that would be up to {percent(units[unit])}."
    if found is _ISSUE and (instructions := main_instructions(counters)):
        summary = f"Instruction-bound, by {instructions.name}"
        evidence, advice = f"{evidence} {instructions.evidence}", instructions.advice
    elif unit is Unit.TENSOR and 0 < counters.tensor_math < busy / 2:
        summary, advice = "The tensor cores are occupied, but seldom multiply", _SMALL_MMAS
        evidence = f"TC is {percent(busy)} busy, and Tensor {percent(counters.tensor_math)}."
    elif busy >= _AT_ROOF and not is_far_above(counters):
        summary += ", near its peak"
    return Finding(
        kind=found.kind, summary=summary, evidence=evidence, advice=advice, share=units[unit]
    )


def latency_bound(counters: Counters, time: TimeModel) -> Finding | None:
    busiest = max(time.busy.values())
    if busiest >= _AT_ROOF:
        return None
    evidence = f"No unit is more than {percent(busiest)} busy."
    summary = "Latency-bound: no unit is near its peak"
    advice = "Keep more work in flight, with more warps or more independent work in each thread."
    reasons = max(_LATENCIES, key=lambda reasons: counters.stalled(*reasons))
    if counters.loads_with_tma and not counters.uses_tensor_cores:
        if (waiting := counters.pipeline.waiting("consumer", "data")) >= _MOSTLY_WAITING:
            summary, advice = "Waiting for asynchronous copies", _MORE_COPIES_IN_FLIGHT
            evidence += f" Warps wait on mbarriers for {percent(waiting)} of their time."
    elif time.is_pipelined:
        summary, advice = "The tensor cores are idle much of the time", _FEED_TENSOR_CORES
        evidence = f"The tensor cores are {percent(counters.tensor_math)} busy. {evidence}"
    elif waiting := counters.stalled(*reasons):
        cause, advice = _LATENCIES[reasons]
        summary = f"Waiting for {cause}"
        evidence += f" Warps spend {percent(waiting)} of their time waiting for {cause}."
    return Finding(
        kind="latency_bound",
        summary=summary,
        evidence=evidence,
        advice=advice,
        share=time.headroom,
    )
