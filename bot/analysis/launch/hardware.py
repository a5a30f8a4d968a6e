"""The units of a GPU that can limit a launch, and how busy the counters say that each is."""

import math
from enum import Enum, auto

from bot.analysis.launch.counters import Counters, ratio
from bot.reports.ncu.metrics import Metric
from bot.reports.ncu.tables import COMPUTE_ROW, MEMORY_ROW, THROUGHPUT


class Unit(Enum):
    DRAM = auto()
    L2 = auto()
    ATOMIC = auto()
    L1_DATA = auto()
    L1_PORT = auto()
    LOAD_STORE = auto()
    ISSUE = auto()
    FMA = auto()
    ALU = auto()
    FP64 = auto()
    SPECIAL = auto()
    TENSOR = auto()
    # ncu's two totals, where a unit that the file does not name is behind them.
    OTHER_MEMORY = auto()
    OTHER_COMPUTE = auto()


SHARED_BY_SMS = (Unit.DRAM, Unit.L2, Unit.ATOMIC, Unit.OTHER_MEMORY)
L1_UNITS = (Unit.L1_DATA, Unit.L1_PORT, Unit.LOAD_STORE)
PIPES = tuple(unit for unit in Unit if unit not in (*SHARED_BY_SMS, *L1_UNITS))

_METRICS = {
    Unit.DRAM: (Metric.DRAM,),
    Unit.L2: (Metric.L2,),
    Unit.L1_DATA: (Metric.L1_DATA,),
    Unit.L1_PORT: (Metric.L1_TO_L2, Metric.L2_TO_L1),
    Unit.LOAD_STORE: (Metric.LOAD_STORE,),
    Unit.ISSUE: (Metric.ISSUE,),
    Unit.FMA: (Metric.FMA, Metric.FMA_HEAVY),
    Unit.ALU: (Metric.ALU,),
    Unit.FP64: (Metric.FP64,),
    Unit.SPECIAL: (Metric.SPECIAL,),
    Unit.TENSOR: (Metric.TENSOR, Metric.TENSOR_ADA, Metric.TENSOR_BLACKWELL),
}

# No unit sustains its nominal peak. Saturating kernels reach 90 to 97%.
SATURATED = 0.92
# How busy a flooded L2 slice reads. A float add waits three cycles for the last on its address.
_FLOODED_BY_INTEGERS, _FLOODED_BY_FLOATS = 0.82, 0.33
# A flooded slice backs up into the SMs, whose warps then spend most of their time on memory.
_BACKED_UP = 0.25
# A total that exceeds every named unit by this much comes from an unnamed one.
_UNNAMED_MARGIN = 0.1


# Where two allow as many blocks, the earlier is named.
OCCUPANCY_LIMITS = {
    Metric.BLOCKS_BY_SLOTS: "block size",
    Metric.BLOCKS_BY_WARPS: "block size",
    Metric.BLOCKS_BY_REGISTERS: "registers",
    Metric.BLOCKS_BY_SHARED: "shared memory",
}


def occupancy_limit(counters: Counters) -> Metric | None:
    """The count of what caps the blocks on an SM."""
    if not all(metric in counters for metric in OCCUPANCY_LIMITS):
        return None
    return min(OCCUPANCY_LIMITS, key=lambda metric: counters[metric] or math.inf)


def busy_units(counters: Counters) -> dict[Unit, float]:
    """The share of the launch's time for which each unit is busy."""
    busy = {unit: max(map(counters.share, metrics)) for unit, metrics in _METRICS.items()}
    opcodes = counters.launch.opcodes
    if opcodes and not any("MMA" in name for name in opcodes):  # half2 borrows the tensor pipe
        busy[Unit.FMA] = max(busy[Unit.FMA], busy[Unit.TENSOR])
        busy[Unit.TENSOR] = counters.share(Metric.TENSOR_BLACKWELL)  # which only matrices use
    memory = max(busy[unit] for unit in (Unit.DRAM, Unit.L2, *L1_UNITS))
    compute = max(busy.get(unit, 0) for unit in (Unit.LOAD_STORE, *PIPES))
    for unit, row, named in (
        (Unit.OTHER_MEMORY, MEMORY_ROW, memory),
        (Unit.OTHER_COMPUTE, COMPUTE_ROW, compute),
    ):
        total = counters.share(THROUGHPUT[row])
        busy[unit] = total if total > named + _UNNAMED_MARGIN else 0.0
    busy[Unit.ATOMIC] = _atomic_unit(counters, max(busy.values()))
    return busy


def _atomic_unit(counters: Counters, busiest_other: float) -> float:
    """The counters do not tell the type. The slower is assumed only if it explains the time."""
    hottest_slice = counters.share(Metric.BUSIEST_ATOMIC_UNIT) or counters.share(Metric.ATOMIC_UNIT)
    if_floats = ratio(hottest_slice, _FLOODED_BY_FLOATS) * SATURATED
    waiting = counters.stalled_on_loads(
        "long_scoreboard", "lg_throttle", "drain", "membar", "barrier"
    )
    if if_floats > busiest_other and waiting >= _BACKED_UP:
        return if_floats
    return ratio(hottest_slice, _FLOODED_BY_INTEGERS) * SATURATED
