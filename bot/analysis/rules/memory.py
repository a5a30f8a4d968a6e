"""Faults in how memory is accessed."""

from collections.abc import Callable

from bot.analysis.counters import SECTOR_BYTES, Counters, ratio
from bot.analysis.models import Finding
from bot.analysis.rules.pipeline import confined
from bot.analysis.sass.waits import is_atomic, is_local
from bot.analysis.time_model import TimeModel, Unit, count
from bot.reports.models import Instruction
from bot.reports.ncu.metrics import Metric
from bot.units import byte_size, percent

# Misaligned rows and ragged edges cost up to a fifth more sectors or passes in sound code.
_USUAL_EXCESS = 0.2
# Each local access brings about one more instruction, for its address.
_INSTRUCTIONS_PER_LOCAL_ACCESS = 2
# A compare-and-swap loop, as for a float in shared memory, has about five instructions.
_INSTRUCTIONS_PER_ATOMIC = 5
# A tensor-core kernel whose main loop spills has too few warps to hide that, or anything else. A
# tile that fits cures both, and wins back part of the time in which no unit is busy.
_SPILLS_IN_LOOP, _WON_BY_FITTING = 0.005, 0.4

_L1_STALLS = ("long_scoreboard", "lg_throttle", "drain")
_SHARED_STALLS = ("short_scoreboard", "mio_throttle")
_ATOMIC_SECTORS = (Metric.ATOMIC_SECTORS, Metric.REDUCTION_SECTORS)
_LOCAL_SECTORS = (Metric.LOCAL_LOAD_SECTORS, Metric.LOCAL_STORE_SECTORS)
_DRAM_SECTORS = (Metric.DRAM_READ_SECTORS, Metric.DRAM_WRITE_SECTORS)
_GLOBAL_ATOMICS = (Metric.GLOBAL_ATOMICS, Metric.GLOBAL_REDUCTIONS)
_LOCAL_ACCESSES = (Metric.LOCAL_LOADS, Metric.LOCAL_STORES)
_ACCESSES = (Metric.GLOBAL_LOADS, Metric.GLOBAL_STORES, Metric.SHARED_ACCESSES, *_LOCAL_ACCESSES)


def _waits(counters: Counters, waste: Callable[[Instruction], float], unsampled: float) -> float:
    """Returns the wasted part of the samples that each instruction causes, or an estimate."""
    if not counters.charges:
        return unsampled
    return sum(charge.share * waste(charge.instruction) for charge in counters.charges)


def _shared_part_of_l1(counters: Counters) -> float:
    return ratio(counters[Metric.L1_SHARED], counters[Metric.L1_DATA])


def _l1_sectors(counters: Counters) -> float:
    return counters.total(Metric.SECTORS, *_LOCAL_SECTORS)


def _below_l1(counters: Counters, of_requests: float, of_dram: float) -> dict[Unit, float]:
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


def uncoalesced(counters: Counters, time: TimeModel) -> Finding | None:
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
    waste = _below_l1(counters, in_l2, beyond_need(counters.total(*_DRAM_SECTORS))) | {
        Unit.L1_DATA: in_l1 * (1 - _shared_part_of_l1(counters)),
        Unit.OTHER_MEMORY: in_l1,
    }
    unsampled = in_l1 * counters.stalled_on_loads(*_L1_STALLS)
    waits = _waits(counters, lambda x: ratio(_excess_sectors(x), x.sectors), unsampled)
    loads = counters[Metric.LOAD_SECTORS], counters[Metric.GLOBAL_LOADS]
    stores = counters[Metric.STORE_SECTORS], counters[Metric.GLOBAL_STORES]
    # A coalesced access of 4-byte words takes 4 sectors.
    in_stores = stores[0] - 4 * stores[1] > loads[0] - 4 * loads[1]
    (touched, requests), access = (stores, "store") if in_stores else (loads, "load")
    each = f" A warp's {access} touches {touched / requests:.0f} on average." if requests else ""
    finding = Finding(
        kind="uncoalesced",
        summary=f"Uncoalesced global memory {access}s",
        evidence=f"{percent(wasted)} of the {count(sectors)} sectors accessed are excessive.{each}",
        advice=f"Let neighbouring threads {'write' if in_stores else 'read'} neighbouring "
        "addresses: put threadIdx.x on the contiguous index, or pass the tile through shared "
        "memory.",
        share=time.saving(waste, waits),
    )
    return confined(finding, counters, _excess_sectors)


def bank_conflicts(counters: Counters, time: TimeModel) -> Finding | None:
    """Counts each instruction's passes. The hardware's conflict counter also counts arbitration."""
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
    finding = Finding(
        kind="bank_conflicts",
        summary="Shared memory bank conflicts",
        evidence=f"Shared accesses take {1 / (1 - wasted):.1f}× the wavefronts that they need, and "
        f"keep shared memory {percent(counters.share(Metric.L1_SHARED))} busy.",
        advice="Spread a warp's addresses over the 32 banks: pad each row by one element, as in "
        "tile[32][33], or swizzle the column with col ^ row.",
        share=time.saving({Unit.L1_DATA: wasted * _shared_part_of_l1(counters)}, waits),
    )
    return confined(finding, counters, _excess_wavefronts)


def register_spills(counters: Counters, time: TimeModel) -> Finding | None:
    accesses, sectors = counters.total(*_LOCAL_ACCESSES), counters.total(*_LOCAL_SECTORS)
    if not (accesses and sectors):
        return None
    to_l2, in_l1 = counters.local_l2_sectors, ratio(sectors, _l1_sectors(counters))
    in_l2, dram = ratio(to_l2, counters[Metric.L2_SECTORS]), counters.total(*_DRAM_SECTORS)
    issued = ratio(accesses * _INSTRUCTIONS_PER_LOCAL_ACCESS, counters[Metric.INSTRUCTIONS])
    in_dram = ratio(min(to_l2, dram - counters[Metric.SECTORS]), dram)
    waste = _below_l1(counters, in_l2, in_dram) | {
        Unit.L1_DATA: in_l1 * (1 - _shared_part_of_l1(counters)),
        Unit.LOAD_STORE: ratio(accesses, counters.total(*_ACCESSES)),
        Unit.OTHER_MEMORY: in_l1,
        Unit.ISSUE: issued,
        Unit.ALU: issued,
    }
    if Metric.SPILLS not in counters:
        summary = "Local memory traffic from spills or indexed arrays"
        advice = (
            "Index per-thread arrays only with constants, by unrolling their loops, and keep fewer "
            "values live. nvcc -Xptxas -v shows the spills."
        )
    elif counters[Metric.SPILLS] > accesses / 2:
        summary = "Registers spill to local memory"
        advice = (
            "Keep fewer values live, with a smaller tile per thread or less unrolling, or allow "
            "more registers by relaxing __launch_bounds__ or maxrregcount."
        )
    else:
        summary = "A per-thread array lives in local memory"
        advice = (
            "An array stays in registers only if every index is a compile-time constant. Unroll "
            "its loops fully, or move it to shared memory."
        )
    share = time.saving(
        waste, _waits(counters, is_local, in_l1 * counters.stalled_on_loads(*_L1_STALLS))
    )
    if (
        time.is_pipelined
        and ratio(counters[Metric.SPILLS], counters[Metric.INSTRUCTIONS]) >= _SPILLS_IN_LOOP
    ):
        share = max(share, _WON_BY_FITTING * time.slack)
    return Finding(
        kind="register_spills",
        summary=summary,
        evidence=f"{count(accesses)} local loads and stores move "
        f"{byte_size(sectors * SECTOR_BYTES)}, {percent(in_l1)} of the traffic through the L1 "
        "cache.",
        advice=advice,
        share=share,
    )


def atomic_contention(counters: Counters, time: TimeModel) -> Finding | None:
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
    share = time.saving(global_waste | shared_waste, _waits(counters, is_atomic, unsampled))

    if not in_global or time.saving(shared_waste) > time.saving(global_waste):
        return Finding(
            kind="atomic_contention",
            summary="Atomics queue up in shared memory",
            evidence=f"Warps issue {count(in_shared)} shared atomics, retries included, and each "
            f"takes {passes_each:.1f} wavefronts.",
            advice="Sum in registers or across the warp with __shfl_down_sync first, or give each "
            "warp its own copy of the counters and merge them at the end.",
            share=share,
        )
    mean, hottest = counters[Metric.ATOMIC_UNIT], counters[Metric.BUSIEST_ATOMIC_UNIT]
    skew = (
        f" The busiest L2 slice gets {hottest / mean:.1f}× its share of them."
        if 0 < mean < hottest
        else ""
    )
    return Finding(
        kind="atomic_contention",
        summary="Atomics queue up in global memory",
        evidence=f"Warps issue {count(in_global)} global atomics.{skew}",
        advice="Reduce within the warp or block first, with __shfl_down_sync or shared memory, "
        "and issue one atomic for each block.",
        share=share,
    )
