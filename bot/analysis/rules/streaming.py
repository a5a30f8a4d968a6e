"""Kernels that pass over their data once, and stay far under DRAM's peak."""

import re
from collections.abc import Iterable

from bot.analysis.counters import NARROW_BYTES, SECTOR_BYTES
from bot.analysis.fixes import Figure, Fix, Remedy
from bot.analysis.patches import cuda, triton
from bot.analysis.patches.edits import Draft
from bot.analysis.steps import Step
from bot.analysis.time_model import Unit
from bot.reports.ncu.metrics import Metric

# Past this load, tuning has little to win. Under this time, the launch's ramps are most of it.
_NEARLY_SATURATED, _SHORTEST_NS = 0.8, 10_000
# With more instructions than this for each access, arithmetic may be what sets the pace.
_LIGHT_WORK, _LIGHT_WORK_WITH_REDUCTION = 25, 200
# Wider loads save none of these. Where they fill this part of the issue slots, they set the pace.
_ARITHMETIC = ("FFMA", "FMUL", "FADD", "HFMA2", "HMUL2", "HADD2", "F2FP", "F2F", "I2F", "I2FP")
_BUSY_COMPUTING = 0.3
# A thread that reads no more than one float4 has nothing to spread its block's fixed costs over.
_ONE_ACCESS_BYTES, _MANY_WAVES = 16, 4
# A GPU starts about one block a nanosecond, so a block has to move more than this to fill DRAM.
_TINY_BLOCK_BYTES = 1024
_OTHER_CAUSES = (
    "uncoalesced",
    "narrow_access",
    "bank_conflicts",
    "register_spills",
    "fp64_pipe",
    "small_grid",
)
_NOT_FOR_WIDTH = (
    *("atomic_contention", "barrier_wait", "divergence", "low_occupancy", "load_imbalance"),
    "partial_wave",
)
# A load whose address is the last one's result cannot be widened.
_CHASE = re.compile(r"\b(\w+) *= *(?:\w+\[\1\]|\1->)")


def _more_in_flight(step: Step, line: int | None) -> Iterable[Draft]:
    return (triton.more_per_program if step.triton else cuda.restrict)(step, line)


MORE_PER_BLOCK = Remedy(
    "more_per_block",
    "little_work_per_block",
    "Each block does too little work for its overhead",
    (
        "{blocks:,.0f} blocks move {each:bytes} each.",
        "Each block has the overhead of {closing}.",
        "DRAM is {dram:%} busy.",
    ),
    "Launch a few blocks per SM, and let each thread work through many elements in a grid-stride "
    "loop, with any running sum in a register.",
    triton=(
        "Give each program several thousand elements: raise {grid_tiles}.",
        "Give each program several thousand elements: take several rows at once.",
    ),
    is_setting=True,
    patch=triton.more_per_program,
)
WIDER_ACCESSES = Remedy(
    "wider_accesses",
    "narrow_access",
    "Each thread moves too few bytes at a time",
    "A load or store moves {width:.0f} of a possible 16 bytes per thread, and DRAM is only "
    "{dram:%} busy.",
    "Move 16 bytes per thread at a time, with `float4` or `uint4` loads and stores.",
    triton=(
        "{if_thin}Raise {tiles} or lower {warps}, so that each thread has 16 bytes or more.",
        "Triton uses wide loads only for a contiguous `tl.arange` range, whose start and mask it "
        "knows to be multiples of 16. Make sizes and strides `tl.constexpr`.",
    ),
    patch=_more_in_flight,
)


def _accesses(step: Step) -> float:
    return step.counters.total(Metric.GLOBAL_LOADS, Metric.GLOBAL_STORES)


def _asked_bytes(step: Step) -> float:
    return step.counters[Metric.IDEAL_SECTORS] * SECTOR_BYTES


def _bytes_per_block(step: Step) -> float:
    return step.counters.moved_bytes / max(1, step.counters.blocks)


def _is_slow_stream(step: Step, most_instructions: float, spare_bytes: float = 0) -> bool:
    """Whether it touches each byte about once, but for some to spare, with little work on it."""
    return (
        step.language != "library"
        and step.first_kind not in _OTHER_CAUSES
        and not step.time.is_pipelined
        and (step.launch.duration_ns or 0) >= _SHORTEST_NS
        and step.dram_load < _NEARLY_SATURATED
        and _accesses(step) > 0
        and 0 < _asked_bytes(step) <= 2 * step.counters.moved_bytes + spare_bytes
        and step.counters[Metric.INSTRUCTIONS] <= most_instructions * _accesses(step)
    )


def _closing(step: Step) -> str | None:
    """Returns what each block pays at its end, however little it did."""
    counters = step.counters
    if counters.has_closing_atomic:
        return "a reduction and an atomic"
    if step.first_kind == "atomic_contention":
        return None
    # A norm writes as much as it reads, and its reduction weighs only where the rows are tiny.
    is_tiny = _bytes_per_block(step) <= _TINY_BLOCK_BYTES and counters.executed("SHFL")
    reduces = counters.executed("SHFL", "BAR") and counters.written_bytes < counters.read_bytes / 10
    return "a reduction" if reduces or is_tiny else None


def little_work_per_block(step: Step) -> Fix | None:
    counters, closing = step.counters, _closing(step)
    threads = counters.blocks * counters[Metric.BLOCK_THREADS]
    if not threads or counters[Metric.WAVES] < _MANY_WAVES:
        return None
    each = _bytes_per_block(step)
    if closing:
        is_thin = counters.read_bytes / threads <= _ONE_ACCESS_BYTES * 1.1
        weights = counters.blocks * _TINY_BLOCK_BYTES  # as a norm's, which every block reads
        is_little = is_thin and _is_slow_stream(step, _LIGHT_WORK_WITH_REDUCTION, weights)
    else:
        is_tiny = each <= _TINY_BLOCK_BYTES and step.first_kind != "atomic_contention"
        is_little = is_tiny and _is_slow_stream(step, _LIGHT_WORK)
    if not is_little:
        return None
    dram = step.time.busy[Unit.DRAM]
    figures: dict[str, Figure] = {
        "blocks": counters.blocks,
        "each": each,
        "closing": closing,
        "dram": dram,
    }
    return Fix(MORE_PER_BLOCK, figures, part=1 - step.dram_load)


def narrow_access(step: Step) -> Fix | None:
    if not _is_slow_stream(step, _LIGHT_WORK) or little_work_per_block(step):
        return None
    width = step.counters.access_bytes
    if width > NARROW_BYTES or step.first_kind in _NOT_FOR_WIDTH or _CHASE.search(step.code):
        return None
    if (
        step.counters.part_of_instructions(*_ARITHMETIC) * step.time.busy[Unit.ISSUE]
        > _BUSY_COMPUTING
    ):
        return None
    threads = step.counters.blocks * step.counters[Metric.BLOCK_THREADS]
    loops = "range(" in step.code
    is_thin = loops or step.counters.read_bytes < 2 * _ONE_ACCESS_BYTES * threads
    figures = {"width": width, "dram": step.time.busy[Unit.DRAM], "if_thin": is_thin}
    return Fix(WIDER_ACCESSES, figures, part=1 - step.dram_load, cause=lambda x: x.sectors)
