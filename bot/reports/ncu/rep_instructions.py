"""A launch's instructions: their samples, counters and source lines."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from bot.reports.models import Instruction, Opcode
from bot.reports.ncu.tables import STALL_LABELS

_SAMPLES = "smsp__pcsamp_sample_count"
# The sampler has its own names for two of the warp states.
_SAMPLED_AS = {"no_instruction": "no_instructions", "gmma": "warpgroup_arrive"}
_STALLS = {
    f"smsp__pcsamp_warps_issue_stalled_{_SAMPLED_AS.get(reason, reason)}": reason
    for reason in STALL_LABELS
}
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
INSTRUCTION_METRICS = frozenset({*_COUNTERS, *_STALLS, *_OPCODES, _MODIFIED_OPCODES})
# Disassembling takes 0.15 ms an instruction, and a kernel has thousands.
_MOST_HOT, _MOST_IN_LOOPS, _MOST_IN_PIPELINE = 32, 1500, 12_000
_WARM_LOOP = 0.01
_PIPELINE_OPCODES = ("SYNCS", "ELECT")


@contextmanager
def correlation_ids(metric: Any) -> Iterator[Any]:
    """ncu-report makes a new object here and never frees it, and it keeps its whole launch alive.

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
    """The metric's non-zero values."""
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
    """Tracing a pipeline takes all of its code. Otherwise the hottest do, and the warm loops."""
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
    """Those that ran, by address. Not all are disassembled."""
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
