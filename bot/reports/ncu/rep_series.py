"""What a report holds for each of a launch's instructions, and for each moment of it."""

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

from bot.reports.models import Activity, Instruction, Launch, Opcode
from bot.reports.ncu.metrics import STALL_LABELS, Metric

_SAMPLES = "smsp__pcsamp_sample_count"
# The sampler has its own names for two of the warp states.
_SAMPLED_AS = {"no_instruction": "no_instructions", "gmma": "warpgroup_arrive"}
_COUNTERS = {
    _SAMPLES: "samples",
    "inst_executed": "executed",
    "thread_inst_executed_true": "working_threads",
    "memory_type": "memory_spaces",
    "memory_access_type": "memory_access",
    "memory_l2_theoretical_sectors_global": "sectors",
    "memory_l2_theoretical_sectors_global_ideal": "ideal_sectors",
    "memory_l2_theoretical_sectors_local": "local_sectors",
    "memory_l1_wavefronts_shared": "wavefronts",
    "memory_l1_wavefronts_shared_ideal": "ideal_wavefronts",
}
_BIT_SETS = ("memory_type", "memory_access_type")
_OPCODES = ("sass__inst_executed_per_opcode", "sass__thread_inst_executed_true_per_opcode")
_MODIFIED_OPCODES = "sass__inst_executed_per_opcode_with_modifier_all"
# Disassembling takes 0.15 ms an instruction, and a kernel has thousands.
_MOST_HOT, _MOST_IN_LOOPS, _MOST_IN_PIPELINE = 32, 1500, 12_000
_WARM_LOOP = 0.01
_PIPELINE_OPCODES = ("SYNCS", "ELECT")

# A series is named after its counter, behind a prefix that differs by GPU and by version.
_SAMPLED = r"(?:pmsampling:|\w+\.Triage\w*\.)"
_PERCENT = r"\.avg\.pct_of_peak_sustained_elapsed"
_SMS = re.compile(_SAMPLED + r"sm__cycles_active\.avg")
_TENSOR = re.compile(_SAMPLED + r"sm__pipe_tensor_cycles_active\w*_realtime" + _PERCENT)
# Each pass of the profiler has its own series, and its own end.
_END = re.compile(r"profiler__timestamp_workload_end_\d+")
_FEWEST_STEPS, _MOST_STEPS = 8, 100
_Series = list[tuple[int, float]]  # when each sample ended, and its value

_STALLS = {
    f"smsp__pcsamp_warps_issue_stalled_{_SAMPLED_AS.get(reason, reason)}": reason
    for reason in STALL_LABELS
}
INSTRUCTION_METRICS = frozenset({*_COUNTERS, *_STALLS, *_OPCODES, _MODIFIED_OPCODES})


@contextmanager
def correlation_ids(metric: Any) -> Iterator[Any]:
    """Yields the metric's ids, and frees them.

    ncu-report makes a new object here and never frees it, and it keeps its whole launch alive.

    Setting `thisown` instead would corrupt the bindings' type table.
    """
    ids = None if metric is None else metric.correlation_ids()
    try:
        yield ids
    finally:
        # The hook is private. Without it this leaks, until the worker is replaced.
        destroy = getattr(type(ids), "__swig_destroy__", None)
        if destroy and not getattr(ids, "thisown", True):
            destroy(ids)


def _by_address(action: Any, name: str) -> dict[int, int]:
    """Returns the metric's non-zero values."""
    metric = action.metric_by_name(name)
    with correlation_ids(metric) as addresses:
        # A sum of zero spares the walk over every instruction.
        if addresses is None or (name not in _BIT_SETS and not metric.value()):
            return {}
        values = map(metric.as_uint64, range(metric.num_instances()))
        return {addresses.as_uint64(index): value for index, value in enumerate(values) if value}


def _by_opcode(action: Any, name: str) -> dict[str, int]:
    metric = action.metric_by_name(name)
    with correlation_ids(metric) as names:
        if names is None:
            return {}
        return {names.as_string(i): metric.as_uint64(i) for i in range(metric.num_instances())}


def read_opcodes(action: Any) -> dict[str, Opcode]:
    executed, threads = (_by_opcode(action, name) for name in _OPCODES)
    return {
        name: Opcode(executed=count, working_threads=threads[name])
        for name, count in executed.items()
        if name in threads
    }


def read_modified_opcodes(action: Any) -> dict[str, int]:
    return _by_opcode(action, _MODIFIED_OPCODES)


def _worth_disassembling(instructions: list[Instruction], is_pipeline: bool) -> list[Instruction]:
    # Tracing a pipeline takes all of its code. Otherwise the hottest do, and the warm loops.
    if is_pipeline and len(instructions) <= _MOST_IN_PIPELINE:
        return instructions
    # The instructions of one loop run equally often, and those outside any as often as the first.
    samples: Counter[int] = Counter()
    for instruction in instructions:
        samples[instruction.executed] += instruction.samples
    once = instructions[0].executed if instructions else 0
    least = _WARM_LOOP * samples.total()
    in_loops = [x for x in instructions if x.executed != once and samples[x.executed] >= least]
    return [
        *heapq.nlargest(_MOST_HOT, instructions, key=lambda x: x.samples),
        *heapq.nlargest(_MOST_IN_LOOPS, in_loops, key=lambda x: samples[x.executed]),
    ]


def read_instructions(action: Any) -> list[Instruction]:
    """Returns the instructions that ran, by address. Not all are disassembled."""
    found: defaultdict[int, dict[str, Any]] = defaultdict(lambda: {"stalls": {}})
    for name, field in _COUNTERS.items():
        for address, value in _by_address(action, name).items():
            found[address][field] = value
    for name, reason in _STALLS.items():
        for address, value in _by_address(action, name).items():
            found[address]["stalls"][reason] = value

    instructions = [Instruction(address=address, **found[address]) for address in sorted(found)]
    for instruction in instructions:
        if (source := action.source_info(instruction.address)) is not None:
            instruction.file, instruction.line = source.file_name(), source.line()
    is_pipeline = not _by_opcode(action, _OPCODES[0]).keys().isdisjoint(_PIPELINE_OPCODES)
    for instruction in _worth_disassembling(instructions, is_pipeline):
        instruction.sass = " ".join(action.sass_by_pc(instruction.address).split()) or None
    return instructions


_DRAM = [re.compile(f"{_SAMPLED}dramc?__{way}_throughput{_PERCENT}") for way in ("read", "write")]
ACTIVITY_METRICS = re.compile("|".join(x.pattern for x in (_SMS, _TENSOR, *_DRAM, _END)))


def _series(action: Any, name: str) -> _Series:
    metric = action.metric_by_name(name)
    with correlation_ids(metric) as times:
        count = 0 if times is None else metric.num_instances()
        samples = ((times.as_uint64(i), metric.as_double(i)) for i in range(count))
        return [(time, value) for time, value in samples if time and math.isfinite(value)]


def _in_steps(
    series: _Series, ends: Sequence[int], duration_ns: float, steps: int, per_ns: float | None
) -> list[float] | None:
    # The values are percentages, or with `per_ns` counts of cycles.
    end = next((x for x in ends if series and series[0][0] < x <= series[-1][0]), None)
    if end is None:
        return None
    step_ns, shares = duration_ns / steps, [0.0] * steps
    for (earlier, _), (later, value) in pairwise(series):
        # In steps since the launch began.
        start, stop = (earlier - end) / step_ns + steps, (later - end) / step_ns + steps
        if stop > start:
            share = value / ((later - earlier) * per_ns if per_ns else 100)
            for step in range(max(0, math.floor(start)), min(steps, math.ceil(stop))):
                shares[step] += share * (min(stop, step + 1) - max(start, step))
    return [round(min(1.0, max(0.0, share)), 3) for share in shares]


def read_activity(action: Any, launch: Launch) -> Activity | None:
    """Returns the series, or None where there are none or too few samples to show a shape."""
    names = list(filter(ACTIVITY_METRICS.fullmatch, action.metric_names()))
    ends = [time for name in filter(_END.fullmatch, names) for time, _ in _series(action, name)]
    duration_ns, clock = launch.duration_ns, launch.metrics.get(Metric.CLOCK)

    def named(pattern: re.Pattern[str]) -> _Series:
        return next((_series(action, name) for name in filter(pattern.fullmatch, names)), [])

    if not (duration_ns and clock and (cycles := named(_SMS))):
        return None
    within = sum(any(0 <= end - time < duration_ns for end in ends) for time, _ in cycles)
    steps = min(_MOST_STEPS, within)
    if steps < _FEWEST_STEPS:
        return None
    sms = _in_steps(cycles, ends, duration_ns, steps, clock / 1e9)
    tensor, read, write = (
        _in_steps(named(pattern), ends, duration_ns, steps, None) for pattern in (_TENSOR, *_DRAM)
    )
    dram = read and write and [min(1.0, round(a + b, 3)) for a, b in zip(read, write, strict=True)]
    if not sms or not any(sms):
        return None
    return Activity(step_ns=duration_ns / steps, sms=sms, tensor=tensor, dram=dram)
