"""Faults in how memory is accessed."""

from collections.abc import Callable
from dataclasses import replace

from bot.analysis.counters import SECTOR_BYTES, Counters, ratio
from bot.analysis.fixes import Fix, Remedy
from bot.analysis.patches import cuda, triton
from bot.analysis.rules.pipeline import CONFINED, confined
from bot.analysis.sass.waits import is_atomic, is_local, is_store
from bot.analysis.steps import Step
from bot.analysis.time_model import Unit
from bot.reports.models import Instruction
from bot.reports.ncu.metrics import Metric

# Misaligned rows and ragged edges cost up to a fifth more sectors or passes in sound code.
_USUAL_EXCESS = 0.2
# L2 merges a store of part of a sector into the rest, which costs as much as so many whole ones.
_PARTIAL_STORE = 3
# Each local access brings about one more instruction, for its address.
_INSTRUCTIONS_PER_LOCAL_ACCESS = 2
# A compare-and-swap loop, as for a float in shared memory, has about five instructions.
_INSTRUCTIONS_PER_ATOMIC = 5
# The wavefronts that 32 random addresses take. Such atomics do not queue for one counter.
_BY_CHANCE = (2.5, 3.6)
# A tensor-core kernel whose main loop spills has too few warps to hide that, or anything else. A
# tile that fits cures both, and wins back part of the time in which no unit is busy.
_WON_BY_FITTING = 0.4

_L1_STALLS = ("long_scoreboard", "lg_throttle", "drain")
_SHARED_STALLS = ("short_scoreboard", "mio_throttle")
_ATOMIC_SECTORS = (Metric.ATOMIC_SECTORS, Metric.REDUCTION_SECTORS)
_LOCAL_SECTORS = (Metric.LOCAL_LOAD_SECTORS, Metric.LOCAL_STORE_SECTORS)
_DRAM_SECTORS = (Metric.DRAM_READ_SECTORS, Metric.DRAM_WRITE_SECTORS)
_GLOBAL_ATOMICS = (Metric.GLOBAL_ATOMICS, Metric.GLOBAL_REDUCTIONS)
_LOCAL_ACCESSES = (Metric.LOCAL_LOADS, Metric.LOCAL_STORES)
_ACCESSES = (Metric.GLOBAL_LOADS, Metric.GLOBAL_STORES, Metric.SHARED_ACCESSES, *_LOCAL_ACCESSES)

# A warp whose threads each take up to 16 bytes of one run touches no more sectors than this. If L1
# serves most of them again, the rest of each sector is used, by the thread's next loads.
_ONE_RUN_SECTORS, _SERVED_AGAIN = 16.5, 0.6

COALESCE = Remedy(
    "coalesce",
    "uncoalesced",
    "Uncoalesced global memory {access}s",
    (
        "{wasted:%} of the {sectors:count} sectors accessed are excessive.",
        "A warp's {access} touches {touched:.0f} sectors on average.",
        CONFINED,
    ),
    "Let neighbouring threads {verb} neighbouring addresses: put threadIdx.x on the contiguous "
    "index, or pass the tile through shared memory.",
    triton=(
        "{if_store}{if_neighbours}Store along the axis whose stride is 1. If this store "
        "transposes, leave that to the kernel that reads it.",
        "Put `tl.arange` on the axis whose stride is 1, so that each load and store covers a "
        "contiguous range.",
    ),
    library="The library accesses this tensor with a stride. Work along its last dimension, or "
    "keep it in the layout that this call needs.",
)
JOIN_LOADS = Remedy(
    "join_loads",
    "narrow_access",
    "Each thread reads its adjacent bytes in several narrow loads",
    "A thread's {run:.0f} adjacent bytes come in {loads:.0f} loads, each of which touches all of "
    "the warp's sectors again.",
    "Read them in one load, through a 16-byte aligned type such as `uint4` or `float4`, and unpack "
    "in registers.",
    triton="Load the whole contiguous range in one `tl.load`, and unpack it in registers.",
)
PAD_ROWS = Remedy(
    "pad_rows",
    "bank_conflicts",
    "Shared memory bank conflicts",
    (
        "Shared accesses take {times:.1f}× the wavefronts that they need, and keep shared memory "
        "{busy:%} busy.",
        CONFINED,
    ),
    (
        "{if_padded}The rows of {shared_array} are padded already, so swizzle the column with "
        "col ^ row, or let neighbouring threads take neighbouring columns.",
        "Pad each row of {shared_array} by one element, so that a column is spread over the 32 "
        "banks, or swizzle the column with col ^ row.",
        "Spread a warp's addresses over the 32 banks: pad each row by one element, or swizzle the "
        "column with col ^ row.",
    ),
    triton=(
        "{if_transposes}Triton lays out shared memory itself. Take `tl.trans` out of the inner "
        "loop, by loading that tile transposed.",
        "Triton lays out shared memory itself. Try other values of {tiles} and {warps}.",
        "Triton lays out shared memory itself. Try another {warps}.",
    ),
    cutlass="Use a swizzled layout for that tile in shared memory.",
    is_tuning=True,
    patch=cuda.pad_rows,
)
_LOCAL = (
    "{accesses:count} local loads and stores move {moved:bytes}, {in_l1:%} of the traffic through "
    "the L1 cache."
)
_FIT_THE_TILE = (
    "Use smaller {tiles}, or raise {warps}, so that the tile fits in registers.",
    "Raise {warps}, or work through the row in smaller pieces, so that it fits in registers.",
)
FEWER_LIVE_VALUES = Remedy(
    "fewer_live_values",
    "register_spills",
    "Registers spill to local memory",
    _LOCAL,
    (
        "Allow more registers by relaxing {register_cap}, or keep fewer values live, with a "
        "smaller tile per thread or less unrolling.",
        "Keep fewer values live, with a smaller tile per thread or less unrolling.",
    ),
    triton=_FIT_THE_TILE,
    cutlass="Choose a smaller tile shape, so that the accumulators fit in registers.",
    is_tuning=True,
    patch=triton.fit_in_registers,
)
FIT_THE_TILE = replace(FEWER_LIVE_VALUES, id="fit_the_tile", basis="guess")
CONSTANT_INDICES = replace(
    FEWER_LIVE_VALUES,
    id="constant_indices",
    summary="A per-thread array lives in local memory",
    step="An array stays in registers only if every index is a compile-time constant. Unroll its "
    "loops fully, or move it to shared memory.",
)
LESS_LOCAL_MEMORY = replace(
    FEWER_LIVE_VALUES,
    id="less_local_memory",
    summary="Local memory traffic from spills or indexed arrays",
    step="Index per-thread arrays only with constants, by unrolling their loops, and keep fewer "
    "values live. nvcc -Xptxas -v shows the spills.",
)
REDUCE_FIRST = Remedy(
    "reduce_first",
    "atomic_contention",
    "Atomics queue up in global memory",
    (
        "Warps issue {atomics:count} global atomics.",
        "The busiest L2 slice gets {skew:.1f}× its share of them.",
    ),
    (
        "{if_closing}The kernel already issues about one atomic for each block, so give each block "
        "more of the work, and launch fewer.",
        "Reduce within the warp or block first, with __shfl_down_sync or shared memory, and issue "
        "one atomic for each block.",
    ),
    triton=(
        "{if_closing}The kernel already issues about one atomic for each program, so give each "
        "more of the work, and launch fewer.",
        "Reduce within the program first, with `tl.sum` or `tl.histogram`, and issue one atomic "
        "for each result.",
    ),
    library="Many values go to the same few places. Use a call that reduces first, such as "
    "`torch.bincount` or `sum`, or write a kernel that does.",
)
SPREAD_COUNTERS = replace(
    REDUCE_FIRST,
    id="spread_counters",
    summary="Atomics queue up in shared memory",
    evidence="Warps issue {atomics:count} shared atomics, retries included, and each takes "
    "{passes:.1f} wavefronts.",
    step=(
        "{if_per_warp}Each warp has its own counters already, so its lanes collide. Interleave "
        "several copies by lane, or add up equal values in registers first.",
        "Sum in registers or across the warp with __shfl_down_sync first, or give each warp its "
        "own copy of the counters and merge them at the end.",
    ),
    triton="Triton generates these atomics, as in `tl.histogram`. Try another {warps}, or fewer "
    "bins.",
)


def _waits(counters: Counters, waste: Callable[[Instruction], float], unsampled: float) -> float:
    """Returns the wasted part of the samples that each instruction causes, or an estimate."""
    if not counters.charges:
        return unsampled
    return sum(charge.share * waste(charge.instruction) for charge in counters.charges)


def _shared_part_of_l1(counters: Counters) -> float:
    return ratio(counters[Metric.L1_SHARED], counters[Metric.L1_DATA])


def _l1_sectors(counters: Counters) -> float:
    return counters.total(Metric.SECTORS, *_LOCAL_SECTORS)


def below_l1(counters: Counters, of_requests: float, of_dram: float) -> dict[Unit, float]:
    """Returns the waste past L1.

    L2 serves the SMs' requests, and also carries all that DRAM moves.
    """
    requests, dram = counters[Metric.L2_SECTORS], counters.total(*_DRAM_SECTORS)
    of_l2 = ratio(of_requests * requests + of_dram * dram, requests + dram)
    return {Unit.L1_PORT: of_requests, Unit.L2: of_l2, Unit.DRAM: of_dram}


def _excess_sectors(instruction: Instruction) -> int:
    return 0 if is_atomic(instruction) else instruction.sectors - instruction.ideal_sectors


def _excess_wavefronts(instruction: Instruction) -> int:
    return 0 if is_atomic(instruction) else instruction.wavefronts - instruction.ideal_wavefronts


def _stores_cost_more(counters: Counters) -> bool:
    """Compares what reaches L2. L1 can serve a load's excess, and passes every store on."""
    instructions = counters.launch.instructions or []
    needed = sum(x.ideal_sectors for x in instructions if not is_store(x))
    of_stores = sum(_excess_sectors(x) for x in instructions if is_store(x))
    of_loads = counters[Metric.L2_SECTORS] - counters[Metric.STORE_SECTORS] - needed
    return of_stores > max(of_loads, _USUAL_EXCESS * counters[Metric.L2_SECTORS])


def uncoalesced(step: Step) -> Fix | None:
    counters = step.counters
    sectors, instructions = counters[Metric.SECTORS], counters.launch.instructions
    if instructions:
        excess: float = sum(map(_excess_sectors, instructions))
    else:
        excess = sectors - counters[Metric.IDEAL_SECTORS] - counters.total(*_ATOMIC_SECTORS)
    wasted = ratio(excess, sectors)
    if wasted <= _USUAL_EXCESS or not counters[Metric.IDEAL_SECTORS]:
        return None

    def beyond_need(traffic: float) -> float:
        """Returns the wasted part of this traffic.

        A cache may serve the excess. Below it, only what exceeds the ideal is surely waste.
        """
        needed = sectors - excess + counters.tma_sectors + counters.local_l2_sectors
        return min(wasted, ratio(traffic - needed, traffic))

    in_l1, in_l2 = ratio(excess, _l1_sectors(counters)), beyond_need(counters[Metric.L2_SECTORS])
    waste = below_l1(counters, in_l2, beyond_need(counters.total(*_DRAM_SECTORS))) | {
        Unit.L1_DATA: in_l1 * (1 - _shared_part_of_l1(counters)),
        Unit.OTHER_MEMORY: in_l1,
    }
    if _stores_cost_more(counters):
        scattered = _PARTIAL_STORE * waste[Unit.L2]
        waste[Unit.L2] = scattered / (scattered + 1 - waste[Unit.L2])
    unsampled = in_l1 * counters.stalled_on_loads(*_L1_STALLS)
    waits = _waits(counters, lambda x: ratio(_excess_sectors(x), x.sectors), unsampled)
    loads = counters[Metric.LOAD_SECTORS], counters[Metric.GLOBAL_LOADS]
    stores = counters[Metric.STORE_SECTORS], counters[Metric.GLOBAL_STORES]
    # A coalesced access of 4-byte words takes 4 sectors.
    in_stores = stores[0] - 4 * stores[1] > loads[0] - 4 * loads[1] or _stores_cost_more(counters)
    (touched, requests), access = (stores, "store") if in_stores else (loads, "load")
    each = touched / requests if requests else None
    figures = {"wasted": wasted, "sectors": sectors, "touched": each, "access": access}
    fix = Fix(
        COALESCE,
        figures | {"verb": "write" if in_stores else "read", "if_store": in_stores},
        waste,
        waits,
        cause=lambda x: _excess_sectors(x) * (is_store(x) == in_stores),
    )
    if not in_stores and (joined := _narrow_run(counters)):
        return replace(fix, remedy=JOIN_LOADS, figures=joined)
    return confined(fix, counters)


def _narrow_run(counters: Counters) -> dict[str, float] | None:
    """Describes loads whose threads are side by side, and each take a few bytes more each time."""
    worst = max(counters.launch.instructions or [], key=_excess_sectors, default=None)
    if not (worst and worst.executed and worst.ideal_sectors):
        return None
    each = worst.sectors / worst.executed
    if each > _ONE_RUN_SECTORS or counters.share(Metric.L1_HIT_RATE) < _SERVED_AGAIN:
        return None
    return {"run": each, "loads": worst.sectors / worst.ideal_sectors}


def bank_conflicts(step: Step) -> Fix | None:
    """Counts each instruction's passes. The hardware's conflict counter also counts arbitration."""
    counters = step.counters
    passes, instructions = counters[Metric.WAVEFRONTS], counters.launch.instructions
    if instructions:
        excess: float = sum(map(_excess_wavefronts, instructions))
    else:
        excess = passes - counters.total(Metric.IDEAL_WAVEFRONTS, Metric.ATOMIC_WAVEFRONTS)
    wasted = ratio(excess, passes)
    if not _USUAL_EXCESS < wasted < 1 or not counters[Metric.IDEAL_WAVEFRONTS]:
        return None
    unsampled = wasted * counters.stalled(*_SHARED_STALLS)
    waits = _waits(counters, lambda x: ratio(_excess_wavefronts(x), x.wavefronts), unsampled)
    figures = {"times": 1 / (1 - wasted), "busy": counters.share(Metric.L1_SHARED)}
    waste = {Unit.L1_DATA: wasted * _shared_part_of_l1(counters)}
    return confined(Fix(PAD_ROWS, figures, waste, waits, cause=_excess_wavefronts), counters)


def register_spills(step: Step) -> Fix | None:
    counters, time = step.counters, step.time
    accesses, sectors = counters.total(*_LOCAL_ACCESSES), counters.total(*_LOCAL_SECTORS)
    if not (accesses and sectors):
        return None
    to_l2, in_l1 = counters.local_l2_sectors, ratio(sectors, _l1_sectors(counters))
    in_l2, dram = ratio(to_l2, counters[Metric.L2_SECTORS]), counters.total(*_DRAM_SECTORS)
    issued = ratio(accesses * _INSTRUCTIONS_PER_LOCAL_ACCESS, counters[Metric.INSTRUCTIONS])
    in_dram = ratio(min(to_l2, dram - counters[Metric.SECTORS]), dram)
    waste = below_l1(counters, in_l2, in_dram) | {
        Unit.L1_DATA: in_l1 * (1 - _shared_part_of_l1(counters)),
        Unit.LOAD_STORE: ratio(accesses, counters.total(*_ACCESSES)),
        Unit.OTHER_MEMORY: in_l1,
        Unit.ISSUE: issued,
        Unit.ALU: issued,
    }
    remedy = FEWER_LIVE_VALUES if counters[Metric.SPILLS] > accesses / 2 else CONSTANT_INDICES
    fix = Fix(
        remedy if Metric.SPILLS in counters else LESS_LOCAL_MEMORY,
        {"accesses": accesses, "moved": sectors * SECTOR_BYTES, "in_l1": in_l1},
        waste,
        _waits(counters, is_local, in_l1 * counters.stalled_on_loads(*_L1_STALLS)),
        cause=lambda x: x.local_sectors,
    )
    by_fitting = _WON_BY_FITTING * time.slack
    if (
        time.is_pipelined
        and counters.spills_in_loop
        and by_fitting > time.saving(fix.waste, fix.waits)
    ):
        return replace(fix, remedy=FIT_THE_TILE, part=by_fitting)
    return fix


def atomic_contention(step: Step) -> Fix | None:
    counters, time = step.counters, step.time
    in_global, in_shared = counters.total(*_GLOBAL_ATOMICS), counters[Metric.SHARED_ATOMICS]
    if not in_global + in_shared:
        return None
    in_l2 = ratio(counters.total(*_ATOMIC_SECTORS), counters[Metric.L2_SECTORS])
    passes = sum(x.wavefronts for x in counters.launch.instructions or [] if is_atomic(x))
    passes_each = max(passes, counters[Metric.ATOMIC_WAVEFRONTS]) / max(1, in_shared)
    of_shared = ratio(passes_each * in_shared, counters[Metric.WAVEFRONTS])
    issued = ratio(in_shared * _INSTRUCTIONS_PER_ATOMIC, counters[Metric.INSTRUCTIONS])
    global_waste = dict.fromkeys((Unit.L2, Unit.L1_PORT), in_l2) | {Unit.ATOMIC: 1.0}
    shared_waste = dict.fromkeys((Unit.ISSUE, Unit.ALU, Unit.OTHER_COMPUTE), issued) | {
        Unit.L1_DATA: of_shared * _shared_part_of_l1(counters),
        Unit.LOAD_STORE: ratio(2 * in_shared, counters.total(*_ACCESSES)),
    }
    unsampled = in_l2 * counters.stalled_on_loads(*_L1_STALLS) + of_shared * counters.stalled(
        *_SHARED_STALLS
    )
    waste, waits = global_waste | shared_waste, _waits(counters, is_atomic, unsampled)
    if not in_global or time.saving(shared_waste) > time.saving(global_waste):
        figures = {"atomics": in_shared, "passes": passes_each}
        if _BY_CHANCE[0] <= passes_each <= _BY_CHANCE[1]:
            return None
        return Fix(
            SPREAD_COUNTERS, figures, waste, waits, cause=lambda x: is_atomic(x) * x.wavefronts
        )
    mean, hottest = counters[Metric.ATOMIC_UNIT], counters[Metric.BUSIEST_ATOMIC_UNIT]
    skew = hottest / mean if 0 < mean < hottest else None
    return Fix(
        REDUCE_FIRST,
        {"atomics": in_global, "skew": skew, "if_closing": counters.has_closing_atomic},
        waste,
        waits,
        cause=lambda x: is_atomic(x) * x.sectors,
    )
