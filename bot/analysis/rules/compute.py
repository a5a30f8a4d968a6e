"""Faults in what the SM's pipes are given to do."""

from collections.abc import Iterable

from bot.analysis.counters import WARP, Counters, ratio
from bot.analysis.models import Finding
from bot.analysis.sass.waits import Charge, is_atomic
from bot.analysis.time_model import Loads, TimeModel, Unit
from bot.reports.ncu.metrics import Metric
from bot.units import percent

_FP64_OPCODES = ("DADD", "DFMA", "DMUL", "DSETP", "DMNMX")
_CONVERSIONS = ("F2F", "F2I", "I2F", "FRND", "POPC", "FLO", "BREV")
_SPECIAL_OPCODES = ("MUFU", *_CONVERSIONS)
_MEMORY_OPCODES = ("LDG", "STG", "LDS", "STS", "LDL", "STL", "LD", "ST")
# Loop exits, bounds checks and the tail of a reduction idle up to a quarter of the lanes.
_USUAL_IDLE_LANES = 0.25
# In a chain of predicated moves, every second or third instruction is a comparison.
_CHAINED_COMPARISONS = 0.2
# These waits are as long for a full warp as for one lane.
_WHOLE_WARP_STALLS = ("barrier", "membar", "drain", "sleeping")
# Without samples, only these waits are charged to idle lanes: the others have likelier causes.
_ARITHMETIC_STALLS = ("selected", "not_selected", "wait", "branch_resolving", "math_pipe_throttle")
# Under this load a pipe is no bottleneck: the time goes to waiting, which has another cause.
_LOADED_PIPE = 0.4
# With this FP64 load, conversions may be what fills the special-function pipe.
_SOME_DOUBLES = 0.05
# A special function comes with about three instructions that scale its argument and result.
_INSTRUCTIONS_TO_SCALE = 3
# A correctly rounded division or root has about six more, around a branch to its slow path.
_INSTRUCTIONS_TO_ROUND = 6
# Where a file has no opcodes: the cycles for which one instruction holds a data-centre GPU's pipe.
_CYCLES_PER_SPECIAL, _CYCLES_PER_FP64 = 8, 2
_GENERAL_PIPES = (Unit.ISSUE, Unit.FMA, Unit.ALU)


def _idle_lanes(counters: Counters, names: Iterable[str] = ()) -> float:
    """Returns the idle part of the lanes: of these opcodes if they are counted, or else of all."""
    if executed := counters.executed(*names):
        threads = counters.working_threads(*names)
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


def _is_select_chain(counters: Counters) -> bool:
    """Whether all lanes keep comparing, and most of what follows is switched off."""
    comparisons = _part_of_issue(counters, ["ISETP"], 0) >= _CHAINED_COMPARISONS
    return comparisons and _idle_lanes(counters, ["ISETP"]) <= _USUAL_IDLE_LANES


def divergence(counters: Counters, time: TimeModel) -> Finding | None:
    if (idle := _idle_lanes(counters)) <= _USUAL_IDLE_LANES or time.is_pipelined:
        return None
    waste = dict.fromkeys(_GENERAL_PIPES, idle) | {
        Unit.FP64: _idle_lanes(counters, _FP64_OPCODES),
        Unit.SPECIAL: _idle_lanes(counters, _SPECIAL_OPCODES),
        Unit.LOAD_STORE: _idle_lanes(counters, _MEMORY_OPCODES),
    }
    if Metric.ISSUE not in counters:  # ncu's total then stands for all the pipes
        waste[Unit.OTHER_COMPUTE] = idle
    unsampled = idle * counters.stalled(*_ARITHMETIC_STALLS)
    waits = sum(map(_idle_samples, counters.charges)) if counters.charges else unsampled
    threads = counters[Metric.BLOCK_THREADS]
    if 0 < threads < WARP * (1 - _USUAL_IDLE_LANES):
        summary = "Blocks are smaller than a warp"
        advice = f"A block of {threads:.0f} leaves lanes empty. Use a multiple of 32 threads."
    elif _is_select_chain(counters):
        summary = "Predicated instructions leave lanes idle"
        advice = (
            "Short branches, and arrays in registers that are indexed at run time, compile to "
            "chains of tests. Index with constants, or move the array to shared memory."
        )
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


def _part_of_issue(counters: Counters, names: Iterable[str], estimate: float) -> float:
    """Returns the part of all instructions that have these opcodes."""
    if not counters.launch.opcodes:
        return estimate
    return ratio(counters.executed(*names), counters.executed(*counters.launch.opcodes))


def _double_conversions(counters: Counters) -> float:
    """Returns the part of the special-function pipe's work that converts to and from doubles."""
    # At most, both inputs and the result of each double-precision instruction are converted.
    conversions = min(counters.executed("F2F"), 3 * counters.executed(*_FP64_OPCODES))
    return ratio(conversions, counters.executed(*_SPECIAL_OPCODES))


def _pipe_saving(counters: Counters, time: TimeModel, waste: Loads, names: Iterable[str]) -> float:
    # The load of idle lanes is left out, since divergence is its cause.
    idle = _idle_lanes(counters, names)
    waits = waste[Unit.ISSUE] * (1 - counters.stalled(*_WHOLE_WARP_STALLS))
    return time.saving(waste, waits) * (1 - idle if idle > _USUAL_IDLE_LANES else 1)


def fp64_pipe(counters: Counters, time: TimeModel) -> Finding | None:
    converting = _double_conversions(counters)
    conversion_load = converting * time.loads[Unit.SPECIAL]
    if max(time.loads[Unit.FP64], conversion_load) < _LOADED_PIPE:
        return None
    estimate = ratio(time.busy[Unit.FP64] / _CYCLES_PER_FP64, time.busy[Unit.ISSUE])
    doubles = _part_of_issue(counters, _FP64_OPCODES, estimate)
    # Each would stay as a float instruction, but for about one more that moves register pairs,
    # converts, or belongs to the longer routines for exp, sqrt and division.
    waste = dict.fromkeys(_GENERAL_PIPES, min(doubles, 1 - doubles))
    waste |= {Unit.FP64: 1.0, Unit.SPECIAL: converting}
    evidence = f"The FP64 pipe is {percent(time.busy[Unit.FP64])} busy, and "
    if conversion_load >= _LOADED_PIPE:
        busy = percent(converting * time.busy[Unit.SPECIAL])
        evidence += f"conversions between float and double keep the XU pipe {busy} busy."
    else:
        evidence += f"the FP32 pipe {percent(time.busy[Unit.FMA])}."
    return Finding(
        kind="fp64_pipe",
        summary="Double-precision arithmetic",
        evidence=evidence,
        advice="Use float where the tolerance allows. Look for literals without an f, such as "
        "0.5, and for sqrt, exp or pow on doubles: they promote the whole expression.",
        share=_pipe_saving(counters, time, waste, _FP64_OPCODES),
    )


def special_function_pipe(counters: Counters, time: TimeModel) -> Finding | None:
    own = 1 - _double_conversions(counters)
    if own * time.loads[Unit.SPECIAL] < _LOADED_PIPE:
        return None
    estimate = ratio(time.busy[Unit.SPECIAL] / _CYCLES_PER_SPECIAL, time.busy[Unit.ISSUE])
    calls = _part_of_issue(counters, ["MUFU"], estimate)
    rounded = min(calls, _part_of_issue(counters, ["BSSY"], 0))
    issued = own * _part_of_issue(counters, _SPECIAL_OPCODES, estimate)
    issued += calls * _INSTRUCTIONS_TO_SCALE + rounded * _INSTRUCTIONS_TO_ROUND
    waste = dict.fromkeys(_GENERAL_PIPES, min(1.0, issued)) | {Unit.SPECIAL: own}
    if counters.executed("MUFU") < own * counters.executed(*_SPECIAL_OPCODES) / 2:
        summary = "Type conversions or integer divisions"
        advice = (
            "Keep values in one type. Use / and % only with constants or powers of two: with any "
            "other integer they take about twenty instructions."
        )
    else:
        summary = "Special functions, such as exp, sqrt or division"
        advice = (
            "Call sin, exp, log, sqrt and division less often: hoist them out of loops, multiply "
            "by a reciprocal, or compute some as polynomials. Try --use_fast_math too."
        )
    if not counters.launch.opcodes and time.loads[Unit.FP64] >= _SOME_DOUBLES:
        advice = f"Look for literals without an f: conversions to double run here too. {advice}"
    return Finding(
        kind="special_function_pipe",
        summary=summary,
        evidence=f"The special-function (XU) pipe is {percent(time.busy[Unit.SPECIAL])} busy, and "
        f"the FP32 pipe {percent(time.busy[Unit.FMA])}.",
        advice=advice,
        share=_pipe_saving(counters, time, waste, _SPECIAL_OPCODES),
    )
