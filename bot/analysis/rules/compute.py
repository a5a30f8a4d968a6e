"""Faults in what the SM's pipes are given to do."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from bot.analysis.counters import WARP, Counters, ratio
from bot.analysis.fixes import SINGLE_PRECISION, Fix, Remedy
from bot.analysis.floor import floor
from bot.analysis.patches import cuda
from bot.analysis.sass.mix import PER_DIVISION, divisions, runs_of
from bot.analysis.sass.waits import Charge, is_atomic
from bot.analysis.steps import Step
from bot.analysis.time_model import Loads, Unit
from bot.reports.ncu.metrics import Metric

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
# Where a file has no opcodes: the cycles for which one instruction holds the pipe.
_CYCLES_PER_SPECIAL = 8
# Each of these takes twenty instructions or more, where its intrinsic takes about three.
_LONG_FUNCTION = re.compile(r"(?<![\w:.])(?:sin|cos|pow|log|log2)f(?=\()")
_GENERAL_PIPES = (Unit.ISSUE, Unit.FMA, Unit.ALU)

SAME_PATH = Remedy(
    "same_path",
    "divergence",
    "Divergent branches leave lanes idle",
    "On average {working:.1f} of a warp's 32 threads do work, so {idle:%} of what is issued is "
    "wasted.",
    "Make the 32 threads of a warp take the same path: branch by warp, group similar work "
    "together, or split a single thread's loop across the lanes.",
    triton=(
        "Many lanes have no element. Choose {tiles} to fit the data, and lower {warps} to match.",
        "Many lanes have no element. Lower {warps}, or give each program several rows.",
    ),
    is_tuning=True,
)
FULL_WARPS = replace(
    SAME_PATH,
    id="full_warps",
    summary="Blocks are smaller than a warp",
    step="A block of {threads:.0f} leaves lanes empty. Use a multiple of 32 threads.",
    is_setting=True,
)
NO_SELECT_CHAINS = replace(
    SAME_PATH,
    id="no_select_chains",
    summary="Predicated instructions leave lanes idle",
    step="Short branches, and arrays in registers that are indexed at run time, compile to chains "
    "of tests. Index with constants, or move the array to shared memory.",
)
USE_FLOATS = Remedy(
    "use_floats",
    "fp64_pipe",
    "Double-precision arithmetic",
    (
        "The FP64 pipe is {busy:%} busy, and the FP32 pipe {fp32_busy:%}.",
        "The conversions between float and double keep the XU pipe {converting:%} busy.",
    ),
    (
        "Add an f suffix to {double_literals}: a double promotes the whole expression. Keep the "
        "rest of it in float too.",
        "{if_no_source}Use float. A literal without an f, or sqrt, exp or pow on a double, "
        "promotes the whole expression.",
        "Use float instead of double there, and the float versions of the math functions.",
    ),
    triton="Compute in `tl.float32`: look for float64 tensors and casts.",
    library="Use float32 tensors.",
    needs=SINGLE_PRECISION,
    patch=cuda.float_literals,
)
# Their routines for doubles are several times as long, which the counters do not tell apart.
_DOUBLE_FUNCTIONS = re.compile(r"\b(?:exp|log|pow|sin|cos|tanh?|erf)\(")
FLOAT_FUNCTIONS = replace(USE_FLOATS, id="float_functions", basis="guess")
FEWER_SPECIAL_FUNCTIONS = Remedy(
    "fewer_special_functions",
    "special_function_pipe",
    "Special functions, such as exp, sqrt or division",
    "The special-function (XU) pipe is {busy:%} busy, and the FP32 pipe {fp32_busy:%}.",
    (
        "{if_doubles}Look for literals without an f, as conversions to double run here too. Call "
        "exp, sqrt and division less often: hoist them out of loops, or multiply by a reciprocal.",
        "{if_fast_math}Build with --use_fast_math, and call special functions less often: hoist "
        "them out of loops, or multiply by a reciprocal.",
        "Call special functions less often: hoist them out of loops, multiply by a reciprocal, or "
        "compute some as polynomials.",
    ),
    triton="Call special functions less often: hoist them out of loops, or multiply by a "
    "reciprocal.",
    patch=cuda.fast_intrinsics,
)
ONE_TYPE = replace(
    FEWER_SPECIAL_FUNCTIONS,
    id="one_type",
    summary="Type conversions or integer divisions",
    step="Keep values in one type. Use / and % only with constants or powers of two: with any "
    "other integer they take about twenty instructions.",
    triton="Keep values in one type, and make the divisors of `//` and `%` `tl.constexpr`.",
    patch=None,
)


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


def divergence(step: Step) -> Fix | None:
    counters, time = step.counters, step.time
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
    remedy = NO_SELECT_CHAINS if _is_select_chain(counters) else SAME_PATH
    return Fix(
        FULL_WARPS if 0 < threads < WARP * (1 - _USUAL_IDLE_LANES) else remedy,
        {"working": WARP * (1 - idle), "idle": idle, "threads": threads},
        waste,
        waits,
        cause=lambda x: x.executed * WARP - x.working_threads,
    )


def _part_of_issue(counters: Counters, names: Iterable[str], estimate: float) -> float:
    """Returns the part of all instructions that have these opcodes."""
    return counters.part_of_instructions(*names) if counters.launch.opcodes else estimate


def _double_conversions(counters: Counters) -> float:
    """Returns the part of the special-function pipe's work that converts to and from doubles."""
    # At most, both inputs and the result of each double-precision instruction are converted.
    conversions = min(counters.executed("F2F"), 3 * counters.executed(*_FP64_OPCODES))
    return ratio(conversions, counters.executed(*_SPECIAL_OPCODES))


def _pipe_saving(step: Step, waste: Loads, names: Iterable[str]) -> float:
    # The load of idle lanes is left out, since divergence is its cause.
    idle = _idle_lanes(step.counters, names)
    waits = waste[Unit.ISSUE] * (1 - step.counters.stalled(*_WHOLE_WARP_STALLS))
    return step.time.saving(waste, waits) * (1 - idle if idle > _USUAL_IDLE_LANES else 1)


def fp64_pipe(step: Step) -> Fix | None:
    counters, time = step.counters, step.time
    converting = _double_conversions(counters)
    conversion_load = converting * time.loads[Unit.SPECIAL]
    if max(time.loads[Unit.FP64], conversion_load) < _LOADED_PIPE:
        return None
    estimate = ratio(time.busy[Unit.FP64] / counters.device.cycles_per_fp64, time.busy[Unit.ISSUE])
    doubles = _part_of_issue(counters, _FP64_OPCODES, estimate)
    # Each would stay as a float instruction, but for about one more that moves register pairs,
    # converts, or belongs to the longer routines for exp, sqrt and division.
    waste = dict.fromkeys(_GENERAL_PIPES, min(doubles, 1 - doubles))
    waste |= {Unit.FP64: 1.0, Unit.SPECIAL: converting}
    has_routines = bool(_DOUBLE_FUNCTIONS.search(step.code))
    in_floats = floor(counters, doubles_as_floats=True)
    figures = {
        "busy": time.busy[Unit.FP64],
        "fp32_busy": time.busy[Unit.FMA],
        "converting": conversion_load >= _LOADED_PIPE and converting * time.busy[Unit.SPECIAL],
    }
    return Fix(
        FLOAT_FUNCTIONS if has_routines else USE_FLOATS,
        figures,
        part=_pipe_saving(step, waste, _FP64_OPCODES),
        floor_ns=(in_floats.memory_ns if has_routines else in_floats.ns) if in_floats else None,
        cause=runs_of(*_FP64_OPCODES),
    )


def long_function(step: Step) -> str | None:
    """Returns the long function on a line that runs most of the kernel's instructions."""
    if not (step.language == "cuda" and step.file and cuda.may_use_intrinsics(step)):
        return None
    executed = Counter[int | None]()
    for line, each in zip(step.own_lines, step.counters.launch.instructions or [], strict=True):
        executed[line] += each.executed
    line = next((x for x in executed if executed[x] > executed.total() / 2), None)
    return found[0] if line and (found := _LONG_FUNCTION.search(step.file.line(line))) else None


def special_function_pipe(step: Step) -> Fix | None:
    counters, time = step.counters, step.time
    own = 1 - _double_conversions(counters)
    if own * time.loads[Unit.SPECIAL] < _LOADED_PIPE:
        return None
    estimate = ratio(time.busy[Unit.SPECIAL] / _CYCLES_PER_SPECIAL, time.busy[Unit.ISSUE])
    calls = _part_of_issue(counters, ["MUFU"], estimate)
    rounded = min(calls, _part_of_issue(counters, ["BSSY"], 0))
    issued = own * _part_of_issue(counters, _SPECIAL_OPCODES, estimate)
    issued += calls * _INSTRUCTIONS_TO_SCALE + rounded * _INSTRUCTIONS_TO_ROUND
    issued += ratio(divisions(counters.launch) * PER_DIVISION, counters[Metric.INSTRUCTIONS])
    waste = dict.fromkeys(_GENERAL_PIPES, min(1.0, issued)) | {Unit.SPECIAL: own}
    converts = counters.executed("MUFU") < own * counters.executed(*_SPECIAL_OPCODES) / 2
    if converts and long_function(step):
        return None  # the conversions are that function's own
    figures = {
        "busy": time.busy[Unit.SPECIAL],
        "fp32_busy": time.busy[Unit.FMA],
        "if_doubles": not counters.launch.opcodes and time.loads[Unit.FP64] >= _SOME_DOUBLES,
    }
    return Fix(
        ONE_TYPE if converts else FEWER_SPECIAL_FUNCTIONS,
        figures,
        part=_pipe_saving(step, waste, _SPECIAL_OPCODES),
        cause=runs_of(*_SPECIAL_OPCODES),
    )
