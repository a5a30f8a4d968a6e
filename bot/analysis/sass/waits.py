"""Moves samples from the instruction that waits to the one that it waits for."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from bot.analysis.sass.pipeline import Pipeline
from bot.reports.models import Instruction

# The bits of ncu's memory_type, and the values of its memory_access_type.
_GLOBAL, _LOCAL, _SHARED = 4, 8, 16
_LOAD, _STORE = 2, 4
# A waiter that runs far more often than a load is waiting for something else, such as a TMA copy.
_MOST_WAITS_PER_LOAD = 4


@dataclass
class Charge:
    """An instruction, with the share of all samples that it causes, by stall reason."""

    instruction: Instruction
    stalls: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))

    @property
    def share(self) -> float:
        return sum(self.stalls.values())


def is_atomic(instruction: Instruction) -> bool:
    in_one_space = instruction.memory_spaces in (_GLOBAL, _SHARED)
    return in_one_space and instruction.memory_access not in (_LOAD, _STORE)


def is_store(instruction: Instruction) -> bool:
    return instruction.memory_access == _STORE


def is_local(instruction: Instruction) -> bool:
    return bool(instruction.memory_spaces & _LOCAL)


def _goes_through_l1(instruction: Instruction) -> bool:
    return bool(instruction.memory_spaces & (_GLOBAL | _LOCAL))


def _loads_through_l1(instruction: Instruction) -> bool:
    return _goes_through_l1(instruction) and bool(instruction.memory_access & _LOAD)


def _writes_through_l1(instruction: Instruction) -> bool:
    writes = instruction.memory_access == _STORE or is_atomic(instruction)
    return _goes_through_l1(instruction) and writes


def _loads_shared(instruction: Instruction) -> bool:
    return instruction.memory_spaces == _SHARED and instruction.memory_access != _STORE


def _traffic(instruction: Instruction) -> int:
    return (instruction.sectors + instruction.local_sectors) or instruction.wavefronts


def _move(waiter: Charge, reason: str, causes: Sequence[Charge]) -> None:
    weights = [_traffic(cause.instruction) + 1 for cause in causes]
    if causes:
        each = waiter.stalls.pop(reason) / sum(weights)
        for cause, weight in zip(causes, weights, strict=True):
            cause.stalls[reason] += each * weight


def _charge_loads(charges: list[Charge], reason: str, loads: Callable[[Instruction], bool]) -> None:
    # The compiler issues loads in batches, so a wait is for the batch that precedes it.
    batch: list[Charge] = []
    waited = False
    for charge in charges:
        if reason in charge.stalls:
            fewest = charge.instruction.executed / _MOST_WAITS_PER_LOAD
            _move(charge, reason, [load for load in batch if load.instruction.executed >= fewest])
            waited = True
        if loads(charge.instruction):
            batch = [charge] if waited else [*batch[-63:], charge]
            waited = False


def charge_waits(instructions: Sequence[Instruction], pipeline: Pipeline) -> list[Charge]:
    """Moves samples to what is waited for. Mbarrier waits stay apart, and idle warps stay out."""
    idle = pipeline.idle
    total = sum(instruction.samples for instruction in instructions) - sum(idle.values())
    if total <= 0:
        return []
    charges = [Charge(instruction) for instruction in instructions]
    previous = charges[0]
    for place, charge in enumerate(charges):
        instruction = charge.instruction
        unexplained = 0 if place in idle else instruction.samples - sum(instruction.stalls.values())
        stalls = pipeline.working_stalls(place)
        for reason, samples in [*stalls.items(), ("", unexplained)]:
            if samples > 0:
                # A warp at a barrier or a fence is sampled on the instruction that follows it.
                cause = previous if reason in ("barrier", "membar") else charge
                cause.stalls[reason] += samples / total
        previous = charge

    _charge_loads(charges, "long_scoreboard", _loads_through_l1)
    _charge_loads(charges, "short_scoreboard", _loads_shared)
    # A warp that has exited drains its writes, and is sampled on the closing brace.
    writes = [charge for charge in charges if _writes_through_l1(charge.instruction)]
    atomics = [charge for charge in writes if is_atomic(charge.instruction)]
    for charge in [charge for charge in charges if "drain" in charge.stalls]:
        _move(charge, "drain", atomics or writes)
    return charges
