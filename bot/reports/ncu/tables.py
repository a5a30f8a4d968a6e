"""Which Nsight Compute metric is behind which row of the three tables."""

import math
from collections.abc import Callable, Mapping

from bot.reports.models import Rows, Tables

TITLES = {"throughput": "GPU Throughput", "pipes": "Pipe Utilization", "warp_state": "Warp State"}
DURATION = "gpu__time_duration.sum"
MEMORY_ROW, COMPUTE_ROW, SELECTED_ROW = "Memory [%]", "Compute (SM) [%]", "Selected"
_ACTIVE = ".avg.pct_of_peak_sustained_active"

THROUGHPUT = {
    MEMORY_ROW: "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed",
    COMPUTE_ROW: "sm__throughput.avg.pct_of_peak_sustained_elapsed",
}


def _tensor(unit: str) -> tuple[str, ...]:
    """Blackwell's name, then that of Turing to Hopper, then Ada's from ncu 2024.3 on."""
    older = f"sm__pipe_tensor_op_{unit}_cycles_active"
    return f"sm__pipe_tensor_subpipe_{unit}_cycles_active", older, f"{older}_v2"


_SHARED_PIPE, _TURING_SHARED_PIPE = "Shared (FP64+Tensor)", "Shared (FP16+Tensor)"
_PIPES = {
    "TC": ("sm__pipe_tc_cycles_active",),
    "TMEM (Tensor Memory)": ("sm__mem_tensor_cycles_active",),
    "TMA": ("sm__pipe_tma_cycles_active",),
    "Tensor (All)": ("sm__pipe_tensor_cycles_active", "sm__pipe_tensor_cycles_active_v2"),
    "Tensor (FP)": _tensor("hmma"),
    "Tensor (INT)": _tensor("imma"),
    "Tensor (DP)": _tensor("dmma"),
    _SHARED_PIPE: ("sm__pipe_shared_cycles_active",),
    "ALU": ("sm__pipe_alu_cycles_active",),
    "FMA": ("sm__pipe_fma_cycles_active",),
    "FP64": ("sm__pipe_fp64_cycles_active",),
}
PIPES = {label: tuple(name + _ACTIVE for name in names) for label, names in _PIPES.items()}

STALL_LABELS = {
    "selected": SELECTED_ROW,
    "barrier": "Stall Barrier",
    "branch_resolving": "Stall Branch Resolving",
    "dispatch_stall": "Stall Dispatch Stall",
    "drain": "Stall Drain",
    "gmma": "Stall GMMA",
    "imc_miss": "Stall IMC Miss",
    "lg_throttle": "Stall LG Throttle",
    "long_scoreboard": "Stall Long Scoreboard",
    "math_pipe_throttle": "Stall Math Pipe Throttle",
    "membar": "Stall Membar",
    "mio_throttle": "Stall MIO Throttle",
    "misc": "Stall Misc",
    "no_instruction": "Stall No Instruction",
    "not_selected": "Stall Not Selected",
    "short_scoreboard": "Stall Short Scoreboard",
    "sleeping": "Stall Sleeping",
    "tex_throttle": "Stall Tex Throttle",
    "wait": "Stall Wait",
}
WARP_STATE = {
    label: f"smsp__average_warps_issue_stalled_{reason}_per_issue_active.ratio"
    for reason, label in STALL_LABELS.items()
}

# A metric's value by name: None where the file lacks it, NaN where it could not be measured.
Lookup = Callable[[str], float | None]


def by_falling_value(rows: Rows) -> Rows:
    return dict(sorted(rows.items(), key=lambda row: math.inf if row[1] is None else -row[1]))


def _rows(names: Mapping[str, str | tuple[str, ...]], lookup: Lookup) -> Rows:
    rows: Rows = {}
    for label, candidates in names.items():
        values = map(lookup, (candidates,) if isinstance(candidates, str) else candidates)
        if (value := next((x for x in values if x is not None), None)) is not None:
            rows[label] = value if math.isfinite(value) else None
    return rows


def tables_from_metrics(lookup: Lookup, compute_capability: str | None) -> Tables:
    pipes = _rows(PIPES, lookup)
    if compute_capability == "7.5" and _SHARED_PIPE in pipes:
        pipes[_TURING_SHARED_PIPE] = pipes.pop(_SHARED_PIPE)
    return Tables(
        throughput=_rows(THROUGHPUT, lookup) or None,
        pipes=by_falling_value(pipes) or None,
        warp_state=by_falling_value(_rows(WARP_STATE, lookup)) or None,
    )
