"""Faults in what the SM's pipes are given to do."""

from collections.abc import Iterable

from bot.analysis.counters import WARP, Counters, ratio
from bot.analysis.models import Finding
from bot.analysis.time_model import TimeModel, Unit
from bot.analysis.waits import Charge, is_atomic
from bot.reports.metrics import Metric
from bot.reports.models import Opcode
from bot.units import percent

_FP64_OPCODES = ("DADD", "DFMA", "DMUL", "DSETP", "DMNMX")
_CONVERSIONS = ("F2F", "F2I", "I2F", "FRND", "POPC", "FLO", "BREV")
_SPECIAL_OPCODES = ("MUFU", *_CONVERSIONS)
_MEMORY_OPCODES = ("LDG", "STG", "LDS", "STS", "LDL", "STL", "LD", "ST")
# Loop exits, bounds checks and the tail of a reduction idle up to a quarter of the lanes.
_USUAL_IDLE_LANES = 0.25
# These waits are as long for a full warp as for one lane.
_WHOLE_WARP_STALLS = ("barrier", "membar", "drain", "sleeping")
# Under this load a pipe is no bottleneck: the time goes to waiting, which has another cause.
_LOADED_PIPE = 0.3


def _opcodes(counters: Counters, names: Iterable[str]) -> list[Opcode]:
    return [counters.launch.opcodes[name] for name in names if name in counters.launch.opcodes]


def _executed(counters: Counters, names: Iterable[str]) -> int:
    return sum(opcode.executed for opcode in _opcodes(counters, names))


def _idle_lanes(counters: Counters, names: Iterable[str] = ()) -> float:
    """Of these opcodes where the file counts them, and else of all instructions."""
    if executed := _executed(counters, names):
        threads = sum(opcode.working_threads for opcode in _opcodes(counters, names))
        return 1 - ratio(threads, executed * WARP)
    return 1 - ratio(counters[Metric.WORKING_LANES] or WARP, WARP)


def _idle_samples(charge: Charge) -> float:
    instruction = charge.instruction
    if not instruction.working_threads or is_atomic(instruction):
        return 0.0
    share = sum(
        value for reason, value in charge.stalls.items() if reason not in _WHOLE_WARP_STALLS
    )
    return share * (1 - ratio(instruction.working_threads, instruction.executed * WARP))


def divergence(counters: Counters, time: TimeModel) -> Finding | None:
    idle = _idle_lanes(counters)
    waste = dict.fromkeys((Unit.ISSUE, Unit.FMA, Unit.ALU, Unit.OTHER_COMPUTE), idle) | {
        Unit.FP64: _idle_lanes(counters, _FP64_OPCODES),
        Unit.SPECIAL: _idle_lanes(counters, _SPECIAL_OPCODES),
        Unit.LOAD_STORE: _idle_lanes(counters, _MEMORY_OPCODES),
    }
    if idle <= _USUAL_IDLE_LANES:
        return None
    unsampled = idle * (1 - counters.stalled(*_WHOLE_WARP_STALLS))
    waits = sum(map(_idle_samples, counters.charges)) if counters.charges else unsampled
    threads = counters[Metric.BLOCK_THREADS]
    if 0 < threads < WARP * (1 - _USUAL_IDLE_LANES):
        summary = "Blocks are smaller than a warp"
        advice = f"A block of {threads:.0f} leaves lanes empty. Use a multiple of 32 threads."
    else:
        summary = "Divergent branches leave lanes idle"
        advice = (
            "Make the 32 threads of a warp take the same path: branch by warp, group similar "
            "work together, or share a lone thread's loop among the lanes."
        )
    return Finding(
        kind="divergence",
        summary=summary,
        evidence=f"On average {WARP * (1 - idle):.1f} of a warp's 32 threads do work, so "
        f"{percent(idle)} of what is issued is wasted.",
        advice=advice,
        share=time.saving(waste, waits),
    )


def _pipe_saving(counters: Counters, time: TimeModel, unit: Unit, names: Iterable[str]) -> float:
    """The load of idle lanes is left out, since divergence is its cause."""
    if time.loads[unit] < _LOADED_PIPE:
        return 0.0
    idle = _idle_lanes(counters, names)
    return time.saving({unit: 1.0}) * (1 - idle if idle > _USUAL_IDLE_LANES else 1)


def fp64_pipe(counters: Counters, time: TimeModel) -> Finding | None:
    return Finding(
        kind="fp64_pipe",
        summary="Double-precision arithmetic",
        evidence=f"The FP64 pipe is {percent(time.busy[Unit.FP64])} busy, and the FP32 pipe "
        f"{percent(time.busy[Unit.FMA])}.",
        advice="Use float where the tolerance allows. Look for literals without an f, such as "
        "0.5, and for sqrt, exp or pow on doubles: they promote the whole expression.",
        share=_pipe_saving(counters, time, Unit.FP64, _FP64_OPCODES),
    )


def special_function_pipe(counters: Counters, time: TimeModel) -> Finding | None:
    if _executed(counters, _CONVERSIONS) > _executed(counters, ["MUFU"]):
        summary = "Conversions fill the special-function pipe"
        advice = (
            "Conversions between int, float and double, bit counts and integer division run here. "
            "Keep values in one type, and divide by constants or powers of two."
        )
    else:
        summary = "The special-function pipe is the bottleneck"
        advice = (
            "Call sin, exp, log, sqrt and division less often: hoist them out of loops, multiply "
            "by a reciprocal, or compute some as polynomials on the FMA pipe."
        )
    return Finding(
        kind="special_function_pipe",
        summary=summary,
        evidence=f"The special-function (XU) pipe is {percent(time.busy[Unit.SPECIAL])} busy, and "
        f"the FP32 pipe {percent(time.busy[Unit.FMA])}.",
        advice=advice,
        share=_pipe_saving(counters, time, Unit.SPECIAL, _SPECIAL_OPCODES),
    )
