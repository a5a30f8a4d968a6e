"""A launch's measurements and its phases, in the form in which the rules ask for them."""

import math
from collections.abc import Sequence
from functools import cached_property
from statistics import fmean

from bot.analysis.devices import device
from bot.analysis.models import Phase
from bot.analysis.sass.flow import Flow
from bot.analysis.sass.pipeline import Pipeline
from bot.analysis.sass.waits import Charge, charge_waits
from bot.reports.models import Activity, Launch, Tables
from bot.reports.ncu.metrics import COMPUTE_ROW, STALL_LABELS, Metric

STEADY, TAIL = "steady state", "tail"
# Of the level that a series holds. The tensor cores pause between tiles, and the SMs do not.
_SMS_AT_WORK, _TENSOR_AT_WORK = 0.8, 0.4
_LEAST_TENSOR_ACTIVITY = 0.005

WARP = 32
SECTOR_BYTES = 32
NARROW_BYTES = 4.4  # of an access of one word, with room for ragged edges
_MOST_REGISTERS = 240  # of 255: the compiler leaves a few unused
# A launch leaves up to this part of L2 full of what it wrote, where DRAM's counters do not see it.
_LEFT_IN_L2 = 0.58
_GLOBAL_ATOMICS = ("RED", "REDG", "ATOMG", "ATOM")
_TENSOR_PIPES = (Metric.TENSOR, Metric.TENSOR_ADA, Metric.TENSOR_BLACKWELL)
_REAL_TENSOR_LOAD = 0.03  # the compiler also sets constants on that pipe
# Heavy work lowers the clock by a seventh or so. ncu's lock lowers it by a fifth or more.
_LOCKED_CLOCK = 0.82
_PIPE_ROWS = {
    "Tensor (All)": Metric.TENSOR,
    "TC": Metric.TENSOR_BLACKWELL,
    "ALU": Metric.ALU,
    "FMA": Metric.FMA,
    "FP64": Metric.FP64,
}
_SELDOM = 0.2
_SPILLS_IN_LOOP = 0.005  # of all instructions
_TMA_OPCODES = ("UTMALDG", "UBLKCP")


def _at_work(series: Sequence[float], part: float) -> range:
    """Returns the steps from the first to the last that reach this part of the series' level."""
    level = fmean(sorted(series)[-max(2, len(series) // 10) :])
    steps = [step for step, value in enumerate(series) if value >= part * level]
    return range(steps[0], steps[-1] + 1)


def phases(activity: Activity | None, uses_tensor_cores: bool) -> list[Phase]:
    """Splits a launch into ramp-up, steady state and tail.

    A kernel that multiplies is in its steady state only while it does.
    """
    if activity is None:
        return []
    steady = _at_work(activity.sms, _SMS_AT_WORK)
    if uses_tensor_cores and activity.tensor and max(activity.tensor) >= _LEAST_TENSOR_ACTIVITY:
        products = _at_work(activity.tensor, _TENSOR_AT_WORK)
        steady = range(max(steady.start, products.start), min(steady.stop, products.stop)) or steady
    bounds = {
        "ramp-up": slice(0, steady.start),
        STEADY: slice(steady.start, steady.stop),
        TAIL: slice(steady.stop, None),
    }
    return [
        Phase(
            name=name,
            duration_ns=len(activity.sms[steps]) * activity.step_ns,
            sms=fmean(activity.sms[steps]),
            tensor=fmean(activity.tensor[steps]) if activity.tensor else None,
            dram=fmean(activity.dram[steps]) if activity.dram else None,
        )
        for name, steps in bounds.items()
        if activity.sms[steps]
    ]


def ratio(part: float, whole: float) -> float:
    """Returns a share from 0 to 1.

    Counters come from separate passes, so a part can exceed its whole.
    """
    return min(1.0, max(0.0, part / whole)) if whole > 0 else 0.0


def _pipes_from_table(tables: Tables) -> dict[str, float]:
    """Returns the pipes' loads from a pasted table.

    Their pipes count only while an SM is active, and the rules need all of the launch's time. No
    pipe is busier than Compute (SM), which bounds how active the SMs were.
    """
    pipes = {row: value for row, value in (tables.pipes or {}).items() if value is not None}
    if not (compute := (tables.throughput or {}).get(COMPUTE_ROW)):
        return {}
    active = ratio(compute, max(pipes.values(), default=0))
    return {metric: pipes[row] * active for row, metric in _PIPE_ROWS.items() if row in pipes}


class Counters:
    """What was not measured counts as zero here, so that it can raise no alarm."""

    def __init__(self, launch: Launch, *, leaves_clocks: bool = False) -> None:
        self.launch, self._leaves_clocks = launch, leaves_clocks
        self.device, self._metrics = device(launch.compute_capability), launch.metrics
        if Metric.ALU not in launch.metrics and launch.tables.pipes:
            self._metrics = _pipes_from_table(launch.tables) | launch.metrics

    def __getitem__(self, metric: str) -> float:
        return max(0.0, self._metrics.get(metric, 0.0))

    def __contains__(self, metric: str) -> bool:
        return metric in self._metrics

    def total(self, *metrics: str) -> float:
        return sum(self[metric] for metric in metrics)

    def share(self, metric: str) -> float:
        return ratio(self[metric], 100)

    def stalled(self, *reasons: str) -> float:
        """Returns the share of all warps' time that they spend in these states."""
        states = self.launch.tables.warp_state or {}
        part = sum(states.get(STALL_LABELS[reason]) or 0 for reason in reasons)
        return ratio(part, sum(value or 0 for value in states.values()))

    def stalled_on_loads(self, *reasons: str) -> float:
        """Returns `stalled`, without Long Scoreboard where that may be an mbarrier's wait."""
        return self.stalled(
            *(x for x in reasons if x != "long_scoreboard" or not self.loads_with_tma)
        )

    def executed(self, *opcodes: str) -> int:
        """Returns how often warps ran these opcodes."""
        return sum(x.executed for name in opcodes if (x := self.launch.opcodes.get(name)))

    def working_threads(self, *opcodes: str) -> int:
        """Returns how often single threads ran these opcodes."""
        return sum(x.working_threads for name in opcodes if (x := self.launch.opcodes.get(name)))

    @property
    def blocks(self) -> float:
        return self[Metric.BLOCKS] or math.prod(self.launch.grid or (0,))

    @property
    def sms(self) -> float:
        return self[Metric.SMS] or self[Metric.DEVICE_SMS]

    @property
    def shared_bytes(self) -> float:
        return self.total(Metric.SHARED_STATIC, Metric.SHARED_DYNAMIC)

    @property
    def read_bytes(self) -> float:
        return self[Metric.DRAM_READ_SECTORS] * SECTOR_BYTES

    @property
    def written_bytes(self) -> float:
        stored = self.total(Metric.STORE_SECTORS, Metric.TMA_STORE_SECTORS) * SECTOR_BYTES
        in_dram = self[Metric.DRAM_WRITE_SECTORS] * SECTOR_BYTES
        return min(stored, in_dram + _LEFT_IN_L2 * self.device.l2_bytes)

    @property
    def input_bytes(self) -> float:
        """What it needs of the bytes that it reads. A strided pass fetches far more."""
        asked = self[Metric.IDEAL_SECTORS] * SECTOR_BYTES - self.written_bytes
        return min(self.read_bytes, asked) if asked > 0 else self.read_bytes

    @property
    def access_bytes(self) -> float:
        """What a thread moves with one global load or store, on average."""
        accesses = self.total(Metric.GLOBAL_LOADS, Metric.GLOBAL_STORES)
        return ratio(self[Metric.IDEAL_SECTORS] * SECTOR_BYTES, accesses * WARP) if accesses else 0

    @property
    def moved_bytes(self) -> float:
        return self.read_bytes + self.written_bytes

    @property
    def reread_bytes(self) -> float:
        """What it surely read from DRAM more than once: the excess over all that it could reach."""
        return max(0.0, self.read_bytes - (self[Metric.ALLOCATED_BYTES] or math.inf))

    @property
    def peak_bytes_per_ns(self) -> float:
        return self[Metric.DRAM_PEAK_BYTES] * self[Metric.DRAM_CLOCK] / 1e9

    def part_of_instructions(self, *opcodes: str) -> float:
        return ratio(self.executed(*opcodes), self.executed(*self.launch.opcodes))

    @property
    def uses_tensor_cores(self) -> bool:
        if opcodes := self.launch.opcodes:
            return any("MMA" in name for name in opcodes)
        return max(map(self.share, _TENSOR_PIPES)) >= _REAL_TENSOR_LOAD

    @property
    def tensor_math(self) -> float:
        """How busy the tensor cores are multiplying. Blackwell's TC unit also copies for them."""
        return max(self.share(Metric.TENSOR), self.share(Metric.TENSOR_ADA))

    @property
    def local_l2_sectors(self) -> float:
        """The local traffic that reaches L2. L1 writes through."""
        return self.total(Metric.LOCAL_LOAD_MISSES, Metric.LOCAL_STORE_SECTORS)

    @property
    def tma_sectors(self) -> float:
        """The sectors that TMA moves, which ncu's other counts of global sectors leave out."""
        return self.total(Metric.TMA_LOAD_SECTORS, Metric.TMA_STORE_SECTORS)

    @property
    def loads_with_tma(self) -> bool:
        if self.launch.opcodes:
            return self.executed(*_TMA_OPCODES) > 0 and self.executed("SYNCS") > 0
        return bool(self[Metric.TMA_LOAD_SECTORS] or (self.launch.tables.pipes or {}).get("TMA"))

    @property
    def clock_part(self) -> float:
        """The SMs' clock over the device's own, where it was locked well below that, or else 1."""
        part = ratio(self[Metric.CLOCK], self[Metric.DEVICE_KHZ] * 1000)
        return part if 0 < part < _LOCKED_CLOCK and not self._leaves_clocks else 1.0

    @property
    def is_out_of_registers(self) -> bool:
        return self.spills_in_loop or self[Metric.REGISTERS] >= _MOST_REGISTERS

    @property
    def spills_in_loop(self) -> bool:
        return ratio(self[Metric.SPILLS], self[Metric.INSTRUCTIONS]) >= _SPILLS_IN_LOOP

    @property
    def may_wait_for_dram(self) -> bool:
        """False where MMA warps seldom wait for their data, however much DRAM moves."""
        is_traced = self.pipeline.roles.main_loop and self.pipeline.waits
        return not is_traced or self.pipeline.waiting("mma", "data") >= _SELDOM

    @property
    def has_closing_atomic(self) -> bool:
        """Each block issues one or two global atomics, as at the end of a reduction."""
        return 0 < self.working_threads(*_GLOBAL_ATOMICS) <= 2 * self.blocks

    @cached_property
    def charges(self) -> list[Charge]:
        """The samples that each instruction causes. Empty where the instructions were not read."""
        return charge_waits(self.pipeline.flow.instructions, self.pipeline)

    @cached_property
    def pipeline(self) -> Pipeline:
        """The launch's mbarrier waits. It has none where its instructions were not read."""
        return Pipeline(Flow(self.launch.instructions or []))

    @cached_property
    def phases(self) -> list[Phase]:
        return phases(self.launch.activity, self.uses_tensor_cores)

    def phase(self, name: str) -> Phase | None:
        return next((phase for phase in self.phases if phase.name == name), None)
