"""Faults that leave the GPU with too few warps to run."""

import math

from bot.analysis.counters import WARP, Counters, ratio
from bot.analysis.models import Finding
from bot.analysis.time_model import (
    LAUNCH_NS,
    OCCUPANCY_LIMITS,
    TimeModel,
    Unit,
    measured_overhead_ns,
    occupancy_limit,
)
from bot.reports.ncu.metrics import Metric
from bot.units import byte_size, counted, duration, percent

# Above half of the warp slots, more warps seldom hide more latency.
_LOW_OCCUPANCY = 0.5
# What a launch with no limit on its occupancy achieves, after its ramps.
_FULL_OCCUPANCY = 0.9
# Tiled kernels spend up to a quarter of their warps' time at barriers, and lose little by it.
_USUAL_BARRIER_WAIT = 0.25
# Where a file does not give the count: no GPU has this many SMs.
_MOST_SMS = 200
# Past this many waves, the last one is a small part of the time.
_FEW_WAVES = 5
# SMs finish a little apart in any launch.
_USUAL_IMBALANCE = 0.15
# From here on, fusing a launch away saves more than tuning it is likely to.
_MUCH_OVERHEAD = 0.25
# A warp that runs so few instructions handles an element or two, which cannot be split further.
_FEW_INSTRUCTIONS = 60
# Every block first waits for its code and for one access to DRAM.
_FIRST_ACCESS_NS = 1500
# Smaller tiles fetch more for each product, and a split along K has to be added up again.
_SMALLER_TILES_KEEP = 0.7
# A warp in one of these states has work ready and waits for its turn, so more would only queue.
_QUEUED = ("not_selected", "math_pipe_throttle", "mio_throttle", "lg_throttle", "tex_throttle")


def _gain(time: TimeModel, filled: float) -> float:
    """Returns what it saves to fill the GPU, when only this part of it is at work."""
    return min(time.headroom, (1 - filled) * (1 - time.overhead))


def _hidden_latency(counters: Counters, time: TimeModel, filled: float) -> float:
    """Returns what more warps on each SM save, when it has only this part of them."""
    return min(time.slack, (1 - filled) * (1 - time.overhead)) * (1 - counters.stalled(*_QUEUED))


def _spread(counters: Counters) -> float:
    """Returns how evenly the grid can be dealt out: the mean of blocks on an SM, over the most."""
    each = counters.blocks / counters.sms if counters.sms else 0
    return ratio(each, math.ceil(each)) or 1.0


def _has_nothing_to_split(counters: Counters) -> bool:
    warps = counters.blocks * math.ceil(counters[Metric.BLOCK_THREADS] / WARP)
    return 0 < counters[Metric.INSTRUCTIONS] < _FEW_INSTRUCTIONS * warps


def _divisible(counters: Counters, time: TimeModel) -> float:
    """Returns the part of a block's time that shrinks with its share of the work."""
    running_ns = (counters.launch.duration_ns or 0) - time.overhead_ns
    part = 1 - ratio(_FIRST_ACCESS_NS, running_ns) if running_ns > 0 else 1
    return part * (_SMALLER_TILES_KEEP if time.is_pipelined else 1)


def small_grid(counters: Counters, time: TimeModel) -> Finding | None:
    blocks, sms, waves = counters.blocks, counters.sms, counters[Metric.WAVES]
    is_sparse = 0 < waves <= _LOW_OCCUPANCY
    facts = []
    filled = 1.0
    if blocks < sms:
        facts.append(f"leaves {sms - blocks:.0f} of the {sms:.0f} SMs idle")
        filled = blocks / sms
    elif not sms and blocks < _MOST_SMS and time.balance <= _LOW_OCCUPANCY:
        # The tables alone cannot tell why a pipeline seldom multiplies, and that would come first.
        if time.is_pipelined and 0 < counters.tensor_math < time.balance / 2:
            return None
        facts.append(f"keeps the average SM active for {percent(time.balance)} of the time")
        filled = time.balance
    if is_sparse and not time.may_be_pipelined:
        facts.append(f"fills {percent(waves)} of the GPU's warp slots")
        filled = min(filled, waves)
    if not blocks or not facts or _has_nothing_to_split(counters):
        return None
    threads = counters[Metric.BLOCK_THREADS]
    of_threads = f" of {counted(round(threads), 'thread')}" if threads else ""
    return Finding(
        kind="small_grid",
        summary="The grid is too small to fill the GPU",
        evidence=f"A grid of {counted(round(blocks), 'block')}{of_threads} {' and '.join(facts)}.",
        advice="Launch more blocks with less work each: use smaller tiles, split the longest loop "
        "across blocks, or batch several problems in one launch.",
        share=_gain(time, filled) * _divisible(counters, time),
    )


def _limiter(counters: Counters) -> tuple[str, str, str] | None:
    """Returns what caps the blocks on an SM: its name, its figure and the way out."""
    if (metric := occupancy_limit(counters)) is None:
        return None
    shared = byte_size(counters.total(Metric.SHARED_STATIC, Metric.SHARED_DYNAMIC))
    ways_out = {
        "block size": (
            f"blocks of {counters[Metric.BLOCK_THREADS]:.0f} threads",
            "Use blocks of 128 or 256 threads, since an SM holds only so many blocks however "
            "small.",
        ),
        "registers": (
            f"{counters[Metric.REGISTERS]:.0f} registers per thread",
            "Keep fewer values live in each thread, or cap registers with __launch_bounds__, so "
            "that more blocks fit on an SM.",
        ),
        "shared memory": (
            f"{shared} of shared memory per block",
            "Use less shared memory per block, with smaller tiles or fewer stages, or put more "
            "threads in each block.",
        ),
    }
    return OCCUPANCY_LIMITS[metric], *ways_out[OCCUPANCY_LIMITS[metric]]


def low_occupancy(counters: Counters, time: TimeModel) -> Finding | None:
    possible = counters.share(Metric.THEORETICAL_OCCUPANCY)
    achieved = counters.share(Metric.ACHIEVED_OCCUPANCY)
    if not 0 < possible <= _LOW_OCCUPANCY or not achieved or time.may_be_pipelined:
        return None
    waves = counters[Metric.WAVES]
    # With half a wave or less, the grid does not fill even this room.
    if waves <= _LOW_OCCUPANCY or not (limiter := _limiter(counters)):
        return None
    name, figure, advice = limiter
    if waves <= 1:
        advice += " Then launch more blocks."
    return Finding(
        kind="low_occupancy",
        summary=f"Low occupancy, limited by {name}",
        evidence=f"With {figure}, occupancy is {percent(achieved)} achieved, "
        f"{percent(possible)} theoretical: too few warps to hide latency.",
        advice=advice,
        share=_hidden_latency(counters, time, ratio(achieved, _FULL_OCCUPANCY)),
    )


def barrier_wait(counters: Counters, time: TimeModel) -> Finding | None:
    waiting = counters.stalled("barrier")
    if waiting <= _USUAL_BARRIER_WAIT or time.may_be_pipelined:
        return None
    # Barriers share a pipe with constant loads and special registers. Only ncu's total shows it.
    of_pipe = ratio(counters.executed("BAR"), counters.executed("BAR", "LDC", "S2R"))
    issuing = time.saving({Unit.OTHER_COMPUTE: of_pipe})
    return Finding(
        kind="barrier_wait",
        summary="Warps wait for each other at barriers",
        evidence=f"Warps spend {percent(waiting)} of their time at a barrier, while the busiest "
        f"unit is {percent(max(time.busy.values()))} busy.",
        advice="Share the work between barriers evenly among the warps, synchronise less often "
        "(__syncwarp and shuffles need no barrier), or use smaller blocks.",
        share=min(waiting, time.slack + issuing),
    )


def partial_wave(counters: Counters, time: TimeModel) -> Finding | None:
    """Finds a last wave of blocks that leaves most SMs with few warps."""
    blocks, sms, waves = counters.blocks, counters.sms, counters[Metric.WAVES]
    if not 0 < sms < blocks or not 0 < waves < _FEW_WAVES:
        return None
    # The gap counts only as far as SMs and warp slots really stood empty.
    if waves > 1:
        achieved = counters[Metric.ACHIEVED_OCCUPANCY]
        used = ratio(achieved, counters[Metric.THEORETICAL_OCCUPANCY]) or 1
        filled, at_once = waves / math.ceil(waves), round(blocks / waves / sms) * sms or sms
        thin = _hidden_latency(counters, time, max(filled, used))
    else:
        filled, at_once, thin = _spread(counters), sms, 0.0
    if not blocks % at_once:
        return None
    idle = _gain(time, max(filled, time.balance))
    return Finding(
        kind="partial_wave",
        summary="The last wave of blocks is partly empty",
        evidence=f"{blocks:,.0f} blocks in waves of {at_once:,.0f} leave only "
        f"{blocks % at_once:,.0f} for the last.",
        advice=f"Size the grid to a multiple of {at_once:,.0f} blocks, or use smaller tiles so "
        "that the last wave matters less.",
        share=min(idle + thin, _gain(time, filled)),
    )


def load_imbalance(counters: Counters, time: TimeModel) -> Finding | None:
    blocks, sms = counters.blocks, counters.sms
    if not sms or blocks < sms:
        return None
    # So much imbalance follows from the grid alone, and is the last wave's.
    waves = max(1.0, counters[Metric.WAVES])
    uneven = ratio(time.balance, min(_spread(counters), waves / math.ceil(waves)))
    if 1 - uneven <= _USUAL_IMBALANCE:
        return None
    return Finding(
        kind="load_imbalance",
        summary="A few blocks run much longer than the rest",
        evidence=f"The average SM works {percent(time.balance)} as long as the busiest one.",
        advice="Split the long blocks' work, start them first, or let persistent blocks take "
        "small pieces from a shared counter.",
        share=_gain(time, uneven),
    )


def launch_overhead(counters: Counters, time: TimeModel) -> Finding | None:
    if time.overhead < _MUCH_OVERHEAD:
        return None
    overhead = (
        f"no SM works for {duration(time.overhead_ns)} of that"
        if measured_overhead_ns(counters)
        else f"an empty kernel takes about {LAUNCH_NS / 1000:.0f} µs"
    )
    return Finding(
        kind="launch_overhead",
        summary="The launch is too short to pay for itself",
        evidence=f"It takes {duration(counters.launch.duration_ns)}, and {overhead}.",
        advice="Fuse it with the kernel before or after it, or replay many short launches from a "
        "CUDA graph.",
        share=time.overhead,
    )
