"""How a launch's time follows from the load on each hardware unit, and what a repair would save.

Time is what the busy units need, plus waiting that none of them explains. The units of a group
serve the same work, so the busiest stands for them all. Groups overlap as far as the measured
time shows that they do.
"""

from collections.abc import Mapping
from enum import Enum, auto

from bot.analysis.counters import Counters, ratio
from bot.reports.metrics import Metric
from bot.reports.tables import COMPUTE_ROW, MEMORY_ROW, THROUGHPUT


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


Loads = Mapping[Unit, float]

_SHARED_BY_SMS = (Unit.DRAM, Unit.L2, Unit.ATOMIC, Unit.OTHER_MEMORY)
_L1 = (Unit.L1_DATA, Unit.L1_PORT, Unit.LOAD_STORE)
_PIPES = tuple(unit for unit in Unit if unit not in (*_SHARED_BY_SMS, *_L1))
_GROUPS = ((Unit.DRAM, Unit.L2, Unit.OTHER_MEMORY), _L1, _PIPES)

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
# What an empty kernel takes under the profiler.
LAUNCH_NS = 2000.0
# With this load, or when fed by asynchronous copies, the tensor cores set a kernel's design.
_PIPELINED_TENSOR_LOAD = 0.25
_ASYNCHRONOUS_COPIES = ("UTMALDG", "UBLKCP", "LDGSTS")
# A total that exceeds every named unit by this much comes from an unnamed one.
_UNNAMED_MARGIN = 0.1
# The exponents of the norm that combines the groups: 1 adds them, 8 is close to the largest.
_OVERLAPS = (1.0, 1.25, 1.5, 2.0, 3.0, 4.0, 8.0)


def _combined(loads: Loads, overlap: float) -> float:
    """Atomics drain in the background, so they take time only once they outlast all else."""
    groups = (max(loads[unit] for unit in group) for group in _GROUPS)
    return max(loads[Unit.ATOMIC], float(sum(load**overlap for load in groups) ** (1 / overlap)))


def _measured(counters: Counters) -> dict[Unit, float]:
    busy = {unit: max(map(counters.share, metrics)) for unit, metrics in _METRICS.items()}
    opcodes = counters.launch.opcodes
    if opcodes and not any("MMA" in name for name in opcodes):  # half2 borrows the tensor pipe
        busy[Unit.FMA], busy[Unit.TENSOR] = max(busy[Unit.FMA], busy[Unit.TENSOR]), 0.0
    memory = max(busy[unit] for unit in (Unit.DRAM, Unit.L2, *_L1))
    compute = max(busy.get(unit, 0) for unit in (Unit.LOAD_STORE, *_PIPES))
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
    hottest_slice = counters.share(Metric.BUSIEST_ATOMIC_UNIT)
    if_floats = ratio(hottest_slice, _FLOODED_BY_FLOATS) * SATURATED
    waiting = counters.stalled("long_scoreboard", "lg_throttle", "drain", "membar", "barrier")
    if if_floats > busiest_other and waiting >= _BACKED_UP:
        return if_floats
    return ratio(hottest_slice, _FLOODED_BY_INTEGERS) * SATURATED


def _balance(counters: Counters, overhead: float) -> float:
    """How evenly the SMs are used. The busiest sets the time, however idle the rest are."""
    cycles = counters[Metric.SM_CYCLES]
    while_active = (counters.launch.tables.pipes or {}).get("ALU") or 0
    return (
        ratio(cycles, counters[Metric.BUSIEST_SM_CYCLES])
        or ratio(counters.blocks, counters.sms)
        or ratio(cycles, counters[Metric.CYCLES] * (1 - overhead))
        or ratio(counters[Metric.ALU], while_active * (1 - overhead))
        or 1.0
    )


class TimeModel:
    """Every figure is a share of the launch's time."""

    def __init__(self, counters: Counters) -> None:
        self.is_measured = all(metric in counters for metric in THROUGHPUT.values())
        self.busy = _measured(counters)
        self.overhead = ratio(LAUNCH_NS, counters.launch.duration_ns or 0)
        self.balance = _balance(counters, self.overhead)
        self.loads = {
            unit: ratio(busy, SATURATED * (1 if unit in _SHARED_BY_SMS else self.balance))
            for unit, busy in self.busy.items()
        }
        # Such a kernel has few warps, waits at barriers and elects single lanes, all by design.
        self.is_pipelined = self.loads[Unit.TENSOR] >= _PIPELINED_TENSOR_LOAD or bool(
            self.loads[Unit.TENSOR] and counters.executed(*_ASYNCHRONOUS_COPIES)
        )
        running = 1 - self.overhead
        fitting = (p for p in _OVERLAPS if _combined(self.loads, p) <= running)
        self._overlap = next(fitting, _OVERLAPS[-1])
        self._working = _combined(self.loads, self._overlap)
        self.waiting = max(0.0, running - self._working)

    @property
    def headroom(self) -> float:
        """What more parallelism could save at most, before some unit is saturated."""
        return max(0.0, 1 - self.overhead - max(self.busy.values()) / SATURATED)

    @property
    def slack(self) -> float:
        """As `headroom`, but within the SMs that are at work."""
        return max(0.0, 1 - self.overhead - max(self.loads.values()))

    def saving(self, waste: Loads, waits: float = 0.0) -> float:
        """What goes with this part of each unit's load, and this part of the warps' waiting."""
        repaired = {unit: load * (1 - waste.get(unit, 0)) for unit, load in self.loads.items()}
        relief = 1 - ratio(_combined(repaired, self._overlap), self._working)
        return min(self._working, 1 - self.overhead) * relief + self.waiting * min(1.0, waits)
