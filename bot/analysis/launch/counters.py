"""A launch's measurements, in the form in which the rules ask for them."""

import math
from functools import cached_property

from bot.analysis.launch.waits import Charge, charge_waits
from bot.reports.models import Launch
from bot.reports.ncu.metrics import Metric
from bot.reports.ncu.tables import STALL_LABELS

WARP = 32
SECTOR_BYTES = 32
_MOST_REGISTERS = 255
_GLOBAL_ATOMICS = ("RED", "REDG", "ATOMG", "ATOM")
_TENSOR_PIPES = (Metric.TENSOR, Metric.TENSOR_ADA, Metric.TENSOR_BLACKWELL)
_REAL_TENSOR_LOAD = 0.03  # the compiler also sets constants on that pipe


def ratio(part: float, whole: float) -> float:
    """A share from 0 to 1. Counters come from separate passes, so a part can exceed its whole."""
    return min(1.0, max(0.0, part / whole)) if whole > 0 else 0.0


class Counters:
    """What was not measured counts as zero here, so that it can raise no alarm."""

    def __init__(self, launch: Launch) -> None:
        self.launch = launch

    def __getitem__(self, metric: str) -> float:
        return max(0.0, self.launch.metrics.get(metric, 0.0))

    def __contains__(self, metric: str) -> bool:
        return metric in self.launch.metrics

    def total(self, *metrics: str) -> float:
        return sum(self[metric] for metric in metrics)

    def share(self, metric: str) -> float:
        return ratio(self[metric], 100)

    def stalled(self, *reasons: str) -> float:
        """The share of all warps' time that they spend in these states."""
        states = self.launch.tables.warp_state or {}
        part = sum(states.get(STALL_LABELS[reason]) or 0 for reason in reasons)
        return ratio(part, sum(value or 0 for value in states.values()))

    def executed(self, *opcodes: str) -> int:
        """How often warps ran these opcodes."""
        return sum(x.executed for name in opcodes if (x := self.launch.opcodes.get(name)))

    def working_threads(self, *opcodes: str) -> int:
        """How often single threads did."""
        return sum(x.working_threads for name in opcodes if (x := self.launch.opcodes.get(name)))

    @property
    def blocks(self) -> float:
        return self[Metric.BLOCKS] or math.prod(self.launch.grid or (0,))

    @property
    def sms(self) -> float:
        return self[Metric.SMS] or self[Metric.DEVICE_SMS]

    @property
    def uses_tensor_cores(self) -> bool:
        if opcodes := self.launch.opcodes:
            return any("MMA" in name for name in opcodes)
        return max(map(self.share, _TENSOR_PIPES)) >= _REAL_TENSOR_LOAD

    @property
    def is_out_of_registers(self) -> bool:
        return self[Metric.SPILLS] > 0 or self[Metric.REGISTERS] >= _MOST_REGISTERS

    @property
    def has_closing_atomic(self) -> bool:
        """Each block issues one or two global atomics, as at the end of a reduction."""
        return 0 < self.working_threads(*_GLOBAL_ATOMICS) <= 2 * self.blocks

    @cached_property
    def charges(self) -> list[Charge]:
        """Empty where the instructions were not read, or got no samples."""
        return charge_waits(self.launch.instructions or [])
