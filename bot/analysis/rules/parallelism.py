"""Faults that leave the GPU with too few warps to run."""

import math
import re
from dataclasses import replace

from bot.analysis.counters import WARP, Counters, ratio
from bot.analysis.fixes import Fix, Remedy
from bot.analysis.patches import cuda, triton
from bot.analysis.rules.products import small_tiles
from bot.analysis.steps import Step
from bot.analysis.time_model import (
    OCCUPANCY_LIMITS,
    TimeModel,
    Unit,
    measured_overhead_ns,
    occupancy_limit,
)
from bot.reports.ncu.metrics import Metric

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
_FEW_THREADS = 256
_ACROSS_BLOCKS = re.compile(r"gridDim|blockIdx[^;,]*blockDim|blockDim[^;,]*blockIdx")
# A warp in one of these states has work ready and waits for its turn, so more would only queue.
_QUEUED = ("not_selected", "math_pipe_throttle", "mio_throttle", "lg_throttle", "tex_throttle")

MORE_BLOCKS = Remedy(
    "more_blocks",
    "small_grid",
    "The grid is too small to fill the GPU",
    (
        "A grid of {blocks:block/blocks} leaves {idle_sms:.0f} of the {sms:.0f} SMs idle.",
        "A grid of {blocks:block/blocks} keeps the average SM active for {active:%} of the time.",
        "Its {threads:thread/threads} fill {slots:%} of the GPU's warp slots.",
    ),
    "Launch more blocks with less work each: use smaller tiles, split the longest loop across "
    "blocks, or batch several problems in one launch.",
    triton="Launch more programs: lower {grid_tiles}, or split the longest loop over another grid "
    "axis.",
    cutlass="Launch more blocks: choose a smaller tile shape, or split K across blocks.",
    is_setting=True,
    patch=triton.more_programs,
)
SMALLER_TILES = replace(MORE_BLOCKS, id="more_tiles", basis="timed")
MORE_PROGRAMS = replace(
    MORE_BLOCKS,
    id="more_programs",
    triton="Launch several times as many programs: raise {programs}.",
    patch=triton.larger_grid,
)
# Whether one problem can be shared out, and at what cost, is not in the counters.
SPLIT_THE_PROBLEM = replace(
    MORE_BLOCKS,
    id="split_the_problem",
    triton="No tile size sets this grid. Split the longest loop over another grid axis, if its "
    "iterations are independent.",
    library=(
        "{if_batched}The library gives each problem of the batch too few threads. A kernel of your "
        "own can do better.",
        "This library call is too small to fill the GPU. Batch several problems into one call, or "
        "replace it with a kernel of your own.",
    ),
    basis="guess",
)
# Each further block would pay for its closing atomics, and the counters do not tell how much.
LARGER_BLOCKS = replace(
    MORE_BLOCKS,
    id="larger_blocks",
    summary="The grid has too few warps to fill the GPU",
    step="Put more threads in each block, and keep the grid: every further block would add its "
    "own atomics.",
    triton="Raise {warps}, and keep the grid: every further program would add its own atomics.",
    basis="guess",
    patch=None,
)
# Sharing a problem out over blocks is a rewrite, and more threads for it are one constant.
MORE_THREADS = replace(
    MORE_BLOCKS,
    id="more_threads",
    step="Each block handles one whole problem, so give it more threads (now {each:.0f}, of at "
    "most 1,024). Beyond that, split each problem across several blocks.",
    basis="guess",
    patch=cuda.more_threads,
)
_FEW_WARPS = (
    "occupancy is {achieved:%} achieved, {possible:%} theoretical: too few warps to hide latency."
)
_THEN_MORE = " Then launch more blocks."
_MORE_WARPS_FIT = {
    "block size": Remedy(
        "larger_block_size",
        "low_occupancy",
        "Low occupancy, limited by block size",
        "With blocks of {threads:.0f} threads, " + _FEW_WARPS,
        "Use blocks of 128 or 256 threads, since an SM holds only a fixed number of "
        "blocks, even small ones.{then}",
        triton="Raise {warps} to 4, since an SM holds only a fixed number of programs, even small "
        "ones.",
        is_setting=True,
    ),
    "registers": Remedy(
        "fewer_registers",
        "low_occupancy",
        "Low occupancy, limited by registers",
        "With {registers:.0f} registers per thread, " + _FEW_WARPS,
        "Keep fewer values live in each thread, or cap registers with __launch_bounds__, so that "
        "more blocks fit on an SM.{then}",
        triton=(
            "Use smaller {tiles}, or raise {warps}, so that each thread needs fewer registers.",
            "Raise {warps}, so that each thread needs fewer registers.",
        ),
        is_setting=True,
    ),
    "shared memory": Remedy(
        "less_shared_memory",
        "low_occupancy",
        "Low occupancy, limited by shared memory",
        "With {shared:bytes} of shared memory per block, " + _FEW_WARPS,
        "Put more threads in each block, or use less shared memory per block.{then}",
        triton=(
            "Use smaller {tiles} or lower {stages}, so that more programs fit on an SM.",
            "Raise {warps}, so that more warps share that memory.",
        ),
        is_setting=True,
    ),
}
FEWER_BARRIERS = Remedy(
    "fewer_barriers",
    "barrier_wait",
    "Warps wait for each other at barriers",
    "Warps spend {waiting:%} of their time at a barrier, while the busiest unit is {busy:%} busy.",
    "Share the work between barriers evenly among the warps, synchronise less often (__syncwarp "
    "and shuffles need no barrier), or use smaller blocks.",
    triton="Reduce across the program less often: accumulate a whole tile in the loop and reduce "
    "it once, or lower {warps}.",
)
WHOLE_WAVES = Remedy(
    "whole_waves",
    "partial_wave",
    "The last wave of blocks is partly empty",
    "{blocks:,.0f} blocks in waves of {at_once:,.0f} leave only {last:,.0f} for the last.",
    "Size the grid to a multiple of {at_once:,.0f} blocks, or use smaller tiles so that the last "
    "wave matters less.",
    triton=(
        "Lower {grid_tiles}, so that the last wave matters less, or launch a multiple of "
        "{at_once:,.0f} programs that loop over the work.",
        "Launch a multiple of {at_once:,.0f} programs that loop over the work.",
    ),
    is_setting=True,
)
EVEN_PIECES = Remedy(
    "even_pieces",
    "load_imbalance",
    "A few blocks run much longer than the rest",
    "The average SM works {balance:%} as long as the busiest one.",
    "Split the long blocks' work, start them first, or let persistent blocks take small pieces "
    "from a shared counter.",
    triton="Split the long programs' work over more programs, or start the long ones first.",
    is_setting=True,
)
FUSE_LAUNCH = Remedy(
    "fuse_launch",
    "launch_overhead",
    "The launch is so short that overhead dominates",
    (
        "The launch takes {duration:ns}, and no SM works for {measured:ns} of that.",
        "The launch takes {duration:ns}, and an empty kernel takes about {usual:ns}.",
    ),
    "Fuse this kernel with the one before or after it.",
    library="Fuse this library call with its neighbours, in a kernel of your own.",
    is_setting=True,
)
_LITTLE_LEFT = "This is the call's only launch, so little is left to gain on this shape."
ONLY_LAUNCH = replace(
    FUSE_LAUNCH, id="only_launch", step=_LITTLE_LEFT, library=_LITTLE_LEFT, basis="guess"
)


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


def _block_owns_a_problem(step: Step) -> bool:
    """Whether its threads share their block's work out, however many they are."""
    is_within = step.language == "cuda" and "blockDim" in step.code
    has_room = step.counters[Metric.BLOCK_THREADS] <= _FEW_THREADS
    return is_within and has_room and not _ACROSS_BLOCKS.search(step.code)


def small_grid(step: Step) -> Fix | None:
    counters, time = step.counters, step.time
    blocks, sms, waves = counters.blocks, counters.sms, counters[Metric.WAVES]
    figures: dict[str, float] = {}
    filled = 1.0
    if blocks < sms:
        figures, filled = {"idle_sms": sms - blocks, "sms": sms}, blocks / sms
    elif not sms and blocks < _MOST_SMS and time.balance <= _LOW_OCCUPANCY:
        # The tables alone cannot tell why a pipeline seldom multiplies, and that would come first.
        if time.is_pipelined and 0 < counters.tensor_math < time.balance / 2:
            return None
        figures, filled = {"active": time.balance}, time.balance
    if 0 < waves <= _LOW_OCCUPANCY and not time.may_be_pipelined:
        slots = waves * (counters.share(Metric.THEORETICAL_OCCUPANCY) or 1)
        figures |= {"threads": blocks * counters[Metric.BLOCK_THREADS], "slots": slots}
        filled = min(filled, waves)
    if not blocks or not figures or _has_nothing_to_split(counters):
        return None
    part, remedy = _gain(time, filled) * _divisible(counters, time), MORE_BLOCKS
    has_no_tile = step.triton and not any(tile.cuts_grid for tile in step.triton.tiles)
    if step.triton and step.triton.programs:
        remedy = MORE_PROGRAMS
    elif has_no_tile or step.language == "library":
        remedy = SPLIT_THE_PROBLEM
    elif time.is_pipelined:
        remedy = SMALLER_TILES
    elif blocks < sms and _block_owns_a_problem(step):
        remedy, figures["each"] = MORE_THREADS, counters[Metric.BLOCK_THREADS]
    elif blocks >= sms and counters.executed("ATOMS") and counters.executed("RED", "REDG", "ATOMG"):
        remedy, part = LARGER_BLOCKS, part / 2
    return Fix(
        remedy, {**figures, "blocks": blocks, "if_batched": "batch" in step.short_name}, part=part
    )


def low_occupancy(step: Step) -> Fix | None:
    counters, time = step.counters, step.time
    possible = counters.share(Metric.THEORETICAL_OCCUPANCY)
    achieved = counters.share(Metric.ACHIEVED_OCCUPANCY)
    if not 0 < possible <= _LOW_OCCUPANCY or not achieved or time.may_be_pipelined:
        return None
    waves = counters[Metric.WAVES]
    # With half a wave or less, the grid does not fill even this room.
    if waves <= _LOW_OCCUPANCY or not (limit := occupancy_limit(counters)):
        return None
    return Fix(
        _MORE_WARPS_FIT[OCCUPANCY_LIMITS[limit]],
        {
            "achieved": achieved,
            "possible": possible,
            "threads": counters[Metric.BLOCK_THREADS],
            "registers": counters[Metric.REGISTERS],
            "shared": counters.shared_bytes,
            "then": _THEN_MORE if waves <= 1 else "",
        },
        part=_hidden_latency(counters, time, ratio(achieved, _FULL_OCCUPANCY)),
    )


def barrier_wait(step: Step) -> Fix | None:
    counters, time = step.counters, step.time
    waiting = counters.stalled("barrier")
    if waiting <= _USUAL_BARRIER_WAIT or time.may_be_pipelined:
        return None
    # Barriers share a pipe with constant loads and special registers. Only ncu's total shows it.
    of_pipe = ratio(counters.executed("BAR"), counters.executed("BAR", "LDC", "S2R"))
    issuing = time.saving({Unit.OTHER_COMPUTE: of_pipe})
    figures = {"waiting": waiting, "busy": max(time.busy.values())}
    return Fix(FEWER_BARRIERS, figures, part=min(waiting, time.slack + issuing))


def partial_wave(step: Step) -> Fix | None:
    """Finds a last wave of blocks that leaves most SMs with few warps."""
    counters, time = step.counters, step.time
    blocks, sms, waves = counters.blocks, counters.sms, counters[Metric.WAVES]
    # Its step would shrink tiles that are too small already.
    if not 0 < sms < blocks or not 0 < waves < _FEW_WAVES or small_tiles(step):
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
    figures = {"blocks": blocks, "at_once": at_once, "last": blocks % at_once}
    return Fix(WHOLE_WAVES, figures, part=min(idle + thin, _gain(time, filled)))


def load_imbalance(step: Step) -> Fix | None:
    counters, time = step.counters, step.time
    blocks, sms = counters.blocks, counters.sms
    if not sms or blocks < sms:
        return None
    # So much imbalance follows from the grid alone, and is the last wave's.
    waves = max(1.0, counters[Metric.WAVES])
    uneven = ratio(time.balance, min(_spread(counters), waves / math.ceil(waves)))
    if 1 - uneven <= _USUAL_IMBALANCE:
        return None
    return Fix(EVEN_PIECES, {"balance": time.balance}, part=_gain(time, uneven))


def launch_overhead(step: Step) -> Fix | None:
    if step.time.overhead < _MUCH_OVERHEAD:
        return None
    which = "measured" if measured_overhead_ns(step.counters) else "usual"
    figures = {"duration": step.launch.duration_ns, which: step.time.overhead_ns}
    return Fix(ONLY_LAUNCH if step.is_alone else FUSE_LAUNCH, figures, part=step.time.overhead)
