"""How a launch's time follows from the load on each hardware unit, and what a repair would save.

Time is what the busy units need, plus waiting that none of them explains. The units of a group
serve the same work, so the busiest stands for them all. Groups overlap as far as the measured
time shows that they do.
"""

from collections.abc import Mapping

from bot.analysis.launch.counters import Counters, ratio
from bot.analysis.launch.hardware import L1_UNITS, PIPES, SATURATED, SHARED_BY_SMS, Unit, busy_units
from bot.reports.ncu.metrics import Metric
from bot.reports.ncu.tables import COMPUTE_ROW, THROUGHPUT

Loads = Mapping[Unit, float]

DISPATCHED = (Unit.ISSUE, Unit.FMA)  # these stand still while the dispatcher is blocked
_GROUPS = ((Unit.DRAM, Unit.L2, Unit.OTHER_MEMORY), L1_UNITS, PIPES)

# What an empty kernel takes under the profiler, for a file that does not tell.
LAUNCH_NS = 2000.0
# The two counts come from separate passes, so in a long launch their difference is mostly noise.
_LEAST_OVERHEAD_NS, _MOST_OVERHEAD_NS = 1000.0, 6000.0
# With this load, or when fed by asynchronous copies, the tensor cores set a kernel's design.
_PIPELINED_TENSOR_LOAD = 0.25
_ASYNCHRONOUS_COPIES = ("UTMALDG", "UBLKCP", "LDGSTS")
# Where a file does not name the pipes, this much dynamic shared memory suggests stages of tiles.
_STAGED_BYTES = 24_000
# Any arithmetic blocks the dispatcher up to a fifth of the time, which SATURATED allows for.
_USUAL_BLOCKING = 0.2
# Blocking costs time only where warps queue for the dispatcher, and not for data.
_MOSTLY_READY = 0.6
# The exponents of the norm that combines the groups: 1 adds them, 8 is close to the largest.
_OVERLAPS = (1.0, 1.25, 1.5, 2.0, 3.0, 4.0, 8.0)


def measured_overhead_ns(counters: Counters) -> float | None:
    """The time in which not even the busiest SM works."""
    cycles, working = counters[Metric.CYCLES], counters[Metric.BUSIEST_SM_CYCLES]
    if not (cycles and working and (duration_ns := counters.launch.duration_ns)):
        return None
    idle_ns = (1 - working / cycles) * duration_ns
    return min(duration_ns, _MOST_OVERHEAD_NS, max(_LEAST_OVERHEAD_NS, idle_ns))


def _combined(loads: Loads, overlap: float) -> float:
    """Atomics drain in the background, so they take time only once they outlast all else."""
    groups = (max(loads[unit] for unit in group) for group in _GROUPS)
    return max(loads[Unit.ATOMIC], float(sum(load**overlap for load in groups) ** (1 / overlap)))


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


def _blocked(counters: Counters) -> float:
    """The part of the schedulers' working time that is lost to conflicts in the register file."""
    ready = counters.stalled("dispatch_stall", "not_selected", "selected")
    blocked = ratio(counters.stalled("dispatch_stall"), ready)
    return blocked if blocked >= _USUAL_BLOCKING and ready >= _MOSTLY_READY else 0.0


class TimeModel:
    """Every figure is a share of the launch's time."""

    def __init__(self, counters: Counters) -> None:
        self.is_measured = all(metric in counters for metric in THROUGHPUT.values())
        self.busy = busy_units(counters)
        self.overhead_ns = measured_overhead_ns(counters) or LAUNCH_NS
        self.overhead = ratio(self.overhead_ns, counters.launch.duration_ns or 0)
        self.balance = _balance(counters, self.overhead)
        self.loads = {
            unit: ratio(busy, SATURATED * (1 if unit in SHARED_BY_SMS else self.balance))
            for unit, busy in self.busy.items()
        }
        # Such a kernel has few warps, waits at barriers and elects single lanes, all by design.
        self.is_pipelined = self.loads[Unit.TENSOR] >= _PIPELINED_TENSOR_LOAD or bool(
            (self.loads[Unit.TENSOR] and counters.executed(*_ASYNCHRONOUS_COPIES))
            or counters.loads_with_tma
        )
        unknown_load = 0 if Metric.FMA in counters else counters.share(THROUGHPUT[COMPUTE_ROW])
        has_stages = Metric.FMA not in counters and counters[Metric.SHARED_DYNAMIC] >= _STAGED_BYTES
        self.may_be_pipelined = (
            self.is_pipelined or has_stages or unknown_load >= _PIPELINED_TENSOR_LOAD
        )
        # DRAM keeps its speed when the SMs' clock is locked, so it is busier at their own.
        self.dram_at_own_clock = min(
            max(SATURATED, self.busy[Unit.DRAM]), self.busy[Unit.DRAM] / counters.clock_part
        )
        self.blocked = 0.0 if self.is_pipelined else _blocked(counters)
        for unit in DISPATCHED:
            self.loads[unit] = ratio(self.loads[unit], 1 - self.blocked)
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
