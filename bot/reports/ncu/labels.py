"""Which raw metric stands behind each label that ncu prints."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

from bot.reports.ncu.metrics import (
    ALL_METRICS,
    COMPUTE_ROW,
    DURATION,
    MEMORY_ROW,
    PIPES,
    THROUGHPUT,
    WARP_STATE,
)

_ACTIVE = ".avg.pct_of_peak_sustained_active"
_ELAPSED = ".avg.pct_of_peak_sustained_elapsed"
_MEMORY, _COMPUTE = THROUGHPUT[MEMORY_ROW], THROUGHPUT[COMPUTE_ROW]
_DRAM_RATE = "dram__bytes.sum.per_second"
_SM_CLOCK, _GPC_CLOCK = (f"{unit}__cycles_elapsed.avg.per_second" for unit in ("sm", "gpc"))
_ISSUE_SLOTS = "sm__issue_active" + _ELAPSED
_ISSUED_IPC = "sm__inst_issued.avg.per_cycle_active"
_ELAPSED_IPC = "sm__inst_executed.avg.per_cycle_elapsed"
STAND_INS = (_ISSUED_IPC, _ELAPSED_IPC, _GPC_CLOCK)
_PERCENT_PER_IPC = 25  # an SM issues up to four instructions a cycle

_SUMMARY = {
    **THROUGHPUT,
    **WARP_STATE,
    "Duration": DURATION,
    "Memory Throughput": _MEMORY,
    "SOL Memory": _MEMORY,
    "Compute (SM) Throughput": _COMPUTE,
    "Compute Throughput": _COMPUTE,
    "SM [%]": _COMPUTE,
    "SOL SM": _COMPUTE,
    "DRAM Frequency": "dram__cycles_elapsed.avg.per_second",
    "SM Frequency": _GPC_CLOCK,
    "Elapsed Cycles": "gpc__cycles_elapsed.max",
    "SM Active Cycles": "sm__cycles_active.avg",
    "DRAM Throughput": "gpu__dram_throughput" + _ELAPSED,
    "SOL DRAM": "gpu__dram_throughput" + _ELAPSED,
    "L1/TEX Cache Throughput": "l1tex__throughput" + _ACTIVE,
    "SOL L1/TEX Cache": "l1tex__throughput" + _ACTIVE,
    "L1TEX Throughput": "l1tex__throughput" + _ELAPSED,
    "L2 Cache Throughput": "lts__throughput" + _ELAPSED,
    "SOL L2 Cache": "lts__throughput" + _ELAPSED,
    # Compute Workload Analysis
    "Executed Ipc Active": "sm__inst_executed.avg.per_cycle_active",
    "Executed Ipc Elapsed": _ELAPSED_IPC,
    "Issued Ipc Active": _ISSUED_IPC,
    "Issue Slots Busy": _ISSUE_SLOTS,
    # Memory Workload Analysis
    "DRAM Bandwidth": _DRAM_RATE,
    "Mem Busy": "gpu__compute_memory_access_throughput" + _ELAPSED,
    "Max Bandwidth": "gpu__compute_memory_request_throughput" + _ELAPSED,
    "Mem Pipes Busy": "sm__memory_throughput" + _ELAPSED,
    "L1/TEX Hit Rate": "l1tex__t_sector_hit_rate.pct",
    "L2 Hit Rate": "lts__t_sector_hit_rate.pct",
    "L2 Cache Sectors": "lts__t_sectors.sum",
    "Local Memory Spilling Requests": "derived__local_spilling_requests",
    "Local Memory Spilling Request Overhead": "derived__local_spilling_requests_pct",
    **{
        f"Average Bytes Per Sector For {space} {access}": (
            f"smsp__sass_average_data_bytes_per_sector_mem_{space.lower()}_op_{op}.ratio"
        )
        for space in ("Global", "Local")
        for access, op in (("Loads", "ld"), ("Stores", "st"))
    },
    # Scheduler, Warp State and Instruction Statistics
    "One or More Eligible": "smsp__issue_active" + _ACTIVE,
    "Issued Warp Per Scheduler": "smsp__issue_active.avg.per_cycle_active",
    "No Eligible": "smsp__issue_inst0" + _ACTIVE,
    "Active Warps Per Scheduler": "smsp__warps_active.avg.per_cycle_active",
    "Eligible Warps Per Scheduler": "smsp__warps_eligible.avg.per_cycle_active",
    "Warp Cycles Per Issued Instruction": "smsp__average_warp_latency_per_inst_issued.ratio",
    "Warp Cycles Per Executed Instruction": "smsp__average_warps_active_per_inst_executed.ratio",
    "Avg. Active Threads Per Warp": "smsp__thread_inst_executed_per_inst_executed.ratio",
    "Avg. Not Predicated Off Threads Per Warp": (
        "smsp__thread_inst_executed_pred_on_per_inst_executed.ratio"
    ),
    "Executed Instructions": "smsp__inst_executed.sum",
    "Issued Instructions": "smsp__inst_issued.sum",
    # Launch Statistics and Occupancy
    "Block Size": "launch__block_size",
    "Grid Size": "launch__grid_size",
    "Cluster Size": "launch__cluster_size",
    "Threads": "launch__thread_count",
    "Registers Per Thread": "launch__registers_per_thread",
    "# Registers": "launch__registers_per_thread",
    "Stack Size": "launch__stack_size",
    "# SMs": "launch__sm_count",
    "Waves Per SM": "launch__waves_per_multiprocessor",
    "Shared Memory Configuration Size": "launch__shared_mem_config_size",
    "Shared Memory Per Block": "launch__shared_mem_per_block",
    "Driver Shared Memory Per Block": "launch__shared_mem_per_block_driver",
    "Dynamic Shared Memory Per Block": "launch__shared_mem_per_block_dynamic",
    "Static Shared Memory Per Block": "launch__shared_mem_per_block_static",
    "Block Limit Barriers": "launch__occupancy_limit_barriers",
    "Block Limit SM": "launch__occupancy_limit_blocks",
    "Block Limit Registers": "launch__occupancy_limit_registers",
    "Block Limit Shared Mem": "launch__occupancy_limit_shared_mem",
    "Block Limit Warps": "launch__occupancy_limit_warps",
    "Theoretical Active Warps per SM": "sm__maximum_warps_avg_per_active_cycle",
    "Theoretical Occupancy": "sm__maximum_warps_per_active_cycle_pct",
    "Achieved Occupancy": "sm__warps_active" + _ACTIVE,
    "Achieved Active Warps Per SM": "sm__warps_active.avg.per_cycle_active",
    # Source Counters
    "Branch Instructions": "smsp__inst_executed_op_branch.sum",
    "Branch Efficiency": "smsp__sass_average_branch_targets_threads_uniform.pct",
    "Avg. Divergent Branches": "smsp__sass_branch_targets_threads_divergent.avg",
    "L1 Wavefronts Shared": "memory_l1_wavefronts_shared",
    "L1 Wavefronts Shared Ideal": "memory_l1_wavefronts_shared_ideal",
    "L1 Wavefronts Shared Excessive": "derived__memory_l1_wavefronts_shared_excessive",
    "L2 Theoretical Sectors Global": "memory_l2_theoretical_sectors_global",
    "L2 Theoretical Sectors Global Ideal": "memory_l2_theoretical_sectors_global_ideal",
    "L2 Theoretical Sectors Global Excessive": (
        "derived__memory_l2_theoretical_sectors_global_excessive"
    ),
    "L2 Theoretical Sectors Local": "memory_l2_theoretical_sectors_local",
    # Roofline
    "Theoretical DRAM Bytes Accessible": "dram__bytes.sum.peak_sustained",
    **{
        f"Theoretical Predicated-On {op} Thread Instructions Executed": (
            f"sm__sass_thread_inst_executed_op_{op.lower()}_pred_on.sum.peak_sustained"
        )
        for op in ("HFMA", "FFMA", "DFMA")
    },
    **{
        f"Predicated-On {precision}{op} Thread Instructions Executed Per Cycle": (
            f"smsp__sass_thread_inst_executed_op_{precision}{op}_pred_on.sum.per_cycle_elapsed"
        ).lower()
        for precision in "HFD"
        for op in ("ADD", "MUL", "FMA")
    },
}
_BY_LOWER_LABEL = {label.lower(): name for label, name in _SUMMARY.items()}

_INSTRUCTION_PIPES = {
    "FMA (FP16)": "fma_type_fp16",
    "Tensor (FP)": "tensor_op_hmma",
    "Tensor (INT)": "tensor_op_imma",
    "Tensor (DP)": "tensor_op_dmma",
    "Tensor (Warp Group)": "tensor_op_gmma",
}
_BREAKDOWN_UNITS = {"SM": "sm", "L1": "l1tex", "L2": "lts"}

_PIPE = re.compile(
    r"(?:ADU|ALU|CBU|FMA|FP16|FP64|LSU|Shared|TC|TEX|TMA|TMEM|Tensor|Uniform|WorkID/CLC|XU)"
    r"(?: Heavy| Lite)?(?: \([\w +]{1,30}\))?"
)
_WARP_STATE = re.compile(r"Selected|Stall(?: [A-Z][A-Za-z]{1,15}){1,3}")
_STALL_UNITS = ("inst", "cycle")

_RAW_NAME = re.compile(r"[a-z][a-z0-9_]*__[a-z0-9_.]+|memory_l[12]_[a-z_]+")
# As --print-metric-name label-name gives it; a long name is cut off by the column's edge.
_NAME_AFTER_LABEL = re.compile(r" ?\(([a-z][a-z0-9]*_[\w.]*)(\)?)$")

USED_METRICS = frozenset(
    [
        DURATION,
        *THROUGHPUT.values(),
        *(name for names in PIPES.values() for name in names),
        *WARP_STATE.values(),
        *ALL_METRICS,
    ]
)

TableName = Literal["pipes", "warp_state"]


class Meaning(NamedTuple):
    """What a printed row is: a metric, a row of a table that is shown, both, or neither."""

    metric: str | None = None
    table: TableName | None = None
    label: str = ""
    is_unknown: bool = False  # it has the unit of a table that is shown, but none of its labels


def is_pipe(label: str) -> bool:
    return bool(_PIPE.fullmatch(label))


def _pipe_metric(title: str, label: str, has_subpipes: bool) -> str | None:
    is_old_mixed_table = title == "pipe utilization"
    if "instructions" in title or (is_old_mixed_table and label not in ("ALU", "FMA")):
        pipe = _INSTRUCTION_PIPES.get(label, label.lower())
        if has_subpipes:
            pipe = pipe.replace("tensor_op", "tensor_subpipe")
        name = f"sm__inst_executed_pipe_{pipe}{_ACTIVE}" if pipe.isidentifier() else ""
    else:
        names = PIPES.get(label.replace("FP16+", "FP64+"), ("",))
        name = names[0 if has_subpipes or "subpipe" not in names[0] else 1]
    return (name.replace(_ACTIVE, _ELAPSED) if "elapsed" in title else name) or None


def _labelled_metric(title: str, label: str, unit: str, has_subpipes: bool) -> str | None:
    if title.startswith("pipe utilization"):
        return _pipe_metric(title, label, has_subpipes) if is_pipe(label) else None
    if title.endswith("throughput breakdown"):
        part, _, counter = label.partition(": ")
        snake_case = counter.lower().replace(" ", "_")
        return (
            f"{_BREAKDOWN_UNITS[part]}__{snake_case}{_ELAPSED}"
            if part in _BREAKDOWN_UNITS
            else None
        )
    if "roofline" in title and label == "SM Frequency":
        return _SM_CLOCK
    if label.endswith("Per Cycle") and "/" not in unit:  # the same label on twice the figure
        return None
    name = _BY_LOWER_LABEL.get(label.lower())
    return _DRAM_RATE if name == _MEMORY and "/" in unit else name


def _fits(metric: str, unit: str) -> bool:
    # A sentence can begin with a label and end in a number, but it lacks the unit.
    if "_stalled_" in metric and metric.endswith(".ratio"):
        return unit in _STALL_UNITS
    return unit == "%" or ".pct" not in metric


def _shown_table(title: str, unit: str) -> TableName | None:
    if title in ("pipe utilization", "pipe utilization (% of active cycles)") and unit == "%":
        return "pipes"
    return "warp_state" if title == "warp state (all cycles)" and unit in _STALL_UNITS else None


@lru_cache(maxsize=16_384)
def meaning_of(table_title: str, label: str, unit: str, compute_capability: str | None) -> Meaning:
    title, label = table_title.lower(), " ".join(label.split())
    if _RAW_NAME.fullmatch(name := label.lower()):
        return Meaning(name)
    if "not issued" in title:  # the same labels as the table of all cycles
        return Meaning()
    named = _NAME_AFTER_LABEL.search(label)
    label = label[: named.start()] if named else label
    is_blackwell_or_later = float(compute_capability or 0) >= 10
    metric = named[1] if named and named[2] else None
    metric = metric or _labelled_metric(title, label, unit, is_blackwell_or_later)
    table = _shown_table(title, unit.lower())
    if table and not (_PIPE if table == "pipes" else _WARP_STATE).fullmatch(label):
        return Meaning(is_unknown=True)
    return Meaning(metric if metric and _fits(metric, unit.lower()) else None, table, label)


def apply_stand_ins(metrics: dict[str, float]) -> None:
    """Converts a summary's row where it is not quite the metric that the findings read."""
    if _GPC_CLOCK in metrics:
        metrics.setdefault(_SM_CLOCK, metrics[_GPC_CLOCK])
    # Older versions print the issue slots over active cycles, and only the IPC rows show that.
    busy, active, elapsed = (metrics.get(x, 0) for x in (_ISSUE_SLOTS, _ISSUED_IPC, _ELAPSED_IPC))
    ipc = busy / _PERCENT_PER_IPC
    if active and abs(ipc - active) < abs(ipc - elapsed) and _ELAPSED_IPC in metrics:
        metrics[_ISSUE_SLOTS] = busy * elapsed / active
