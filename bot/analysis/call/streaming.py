"""Kernels that only have to stream their data, and stay well under DRAM's bandwidth."""

import re

from bot.analysis.call.steps import Step
from bot.analysis.launch.counters import SECTOR_BYTES, WARP
from bot.analysis.launch.hardware import Unit
from bot.analysis.models import Finding
from bot.reports.ncu.metrics import Metric
from bot.units import byte_size, percent

# Past this load, tuning has little to win. Under this time, the launch's ramps are most of it.
_NEARLY_SATURATED, _SHORTEST_NS = 0.8, 10_000
# With more instructions than this for each access, arithmetic may be what sets the pace.
_LIGHT_WORK, _LIGHT_WORK_WITH_REDUCTION = 25, 200
_NARROW_BYTES = 4
# Wider loads save none of these. Where they fill this part of the issue slots, they set the pace.
_ARITHMETIC = ("FFMA", "FMUL", "FADD", "HFMA2", "HMUL2", "HADD2", "F2FP", "F2F", "I2F", "I2FP")
_BUSY_COMPUTING = 0.3
# A thread that reads no more than one float4 has nothing to spread its block's fixed costs over.
_ONE_ACCESS_BYTES, _MANY_WAVES = 16, 4
# A GPU starts about one block a nanosecond, so a block has to move more than this to fill DRAM.
_TINY_BLOCK_BYTES = 1024
_OTHER_CAUSES = ("uncoalesced", "bank_conflicts", "register_spills", "fp64_pipe", "small_grid")
_NOT_FOR_WIDTH = (
    *("atomic_contention", "barrier_wait", "divergence", "low_occupancy", "load_imbalance"),
    "partial_wave",
)
# A load whose address is the last one's result cannot be widened.
_CHASE = re.compile(r"\b(\w+) *= *(?:\w+\[\1\]|\1->)")


def _accesses(step: Step) -> float:
    return step.counters.total(Metric.GLOBAL_LOADS, Metric.GLOBAL_STORES)


def _asked_bytes(step: Step) -> float:
    return step.counters[Metric.IDEAL_SECTORS] * SECTOR_BYTES


def _bytes_per_block(step: Step) -> float:
    return step.moved_bytes / max(1, step.counters.blocks)


def _is_slow_stream(step: Step, most_instructions: float, spare_bytes: float = 0) -> bool:
    """It touches each byte about once, but for some to spare, with little work on it."""
    return (
        step.language != "library"
        and step.first_kind not in _OTHER_CAUSES
        and not step.time.is_pipelined
        and (step.launch.duration_ns or 0) >= _SHORTEST_NS
        and step.dram_load < _NEARLY_SATURATED
        and 0 < _asked_bytes(step) <= 2 * step.moved_bytes + spare_bytes
        and step.counters[Metric.INSTRUCTIONS] <= most_instructions * _accesses(step)
    )


def _closing(step: Step) -> str | None:
    """What each block pays at its end, however little it did."""
    counters = step.counters
    if counters.has_closing_atomic:
        return "a reduction and an atomic"
    if step.first_kind == "atomic_contention":
        return None
    # A norm writes as much as it reads, and its reduction weighs only where the rows are tiny.
    is_tiny = _bytes_per_block(step) <= _TINY_BLOCK_BYTES and counters.executed("SHFL")
    reduces = counters.executed("SHFL", "BAR") and step.written_bytes < step.read_bytes / 10
    return "a reduction" if reduces or is_tiny else None


def little_work_per_block(step: Step) -> Finding | None:
    counters, closing = step.counters, _closing(step)
    threads = counters.blocks * counters[Metric.BLOCK_THREADS]
    if not threads or counters[Metric.WAVES] < _MANY_WAVES:
        return None
    each = _bytes_per_block(step)
    if closing:
        is_thin = step.read_bytes / threads <= _ONE_ACCESS_BYTES * 1.1
        weights = counters.blocks * _TINY_BLOCK_BYTES  # as a norm's, which every block reads
        is_little = is_thin and _is_slow_stream(step, _LIGHT_WORK_WITH_REDUCTION, weights)
    else:
        is_tiny = each <= _TINY_BLOCK_BYTES and step.first_kind != "atomic_contention"
        is_little = is_tiny and _is_slow_stream(step, _LIGHT_WORK)
    if not is_little:
        return None
    finding = Finding(
        kind="little_work_per_block",
        summary="Each block does too little to pay for itself",
        evidence=f"{counters.blocks:,.0f} blocks move {byte_size(each)} each"
        + (f", and each pays for {closing}" if closing else "")
        + f". DRAM is {percent(step.time.busy[Unit.DRAM])} busy.",
        advice="Give each program several thousand elements: raise `BLOCK`, take several rows at "
        "once, or loop."
        if step.language == "triton"
        else "Launch a few blocks per SM, and let each thread work through many elements in a "
        "grid-stride loop, with any running sum in a register.",
    )
    return step.saving(finding, 1 - step.dram_load)


def narrow_access(step: Step) -> Finding | None:
    if not _is_slow_stream(step, _LIGHT_WORK) or little_work_per_block(step):
        return None
    width = _asked_bytes(step) / _accesses(step) / WARP
    if width > _NARROW_BYTES * 1.1 or step.first_kind in _NOT_FOR_WIDTH or _CHASE.search(step.code):
        return None
    if step.part_of_instructions(*_ARITHMETIC) * step.time.busy[Unit.ISSUE] > _BUSY_COMPUTING:
        return None
    finding = Finding(
        kind="narrow_access",
        summary="Each thread moves too few bytes at a time",
        evidence=f"A load or store moves {width:.0f} of a possible 16 bytes per thread, and DRAM "
        f"is only {percent(step.time.busy[Unit.DRAM])} busy.",
        advice="Raise `BLOCK` or lower `num_warps`, so that each thread has 16 bytes or more. "
        "Sizes and strides that are multiples of 16 let Triton use wide loads."
        if step.language == "triton"
        else "Move 16 bytes per thread at a time, with `float4` or `uint4` loads and stores.",
    )
    return step.saving(finding, 1 - step.dram_load)
