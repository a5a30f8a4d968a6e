"""The facts of the member's code, task and GPU that a step may name or depend on.

None and False mean that it does not hold, so that a step which needs it is not said. Without the
member's file, a name gives way to everyday words, and what only the file could tell is left open.
"""

import re
from collections.abc import Sequence

from bot.analysis.fixes import FAST_MATH, THREE_DIGITS
from bot.analysis.source.triton import Setting
from bot.analysis.steps import Step
from bot.reports.ncu.metrics import Metric
from bot.units import listed

# A tile of twice the area has twice the accumulators, and half as many operands again.
_REGISTERS_TO_GROW, _SHARED_TO_GROW = 168, 1.5
_USUAL_STAGES, _FEW_THREADS = 3, 128
_LONG_BUILTINS = re.compile(r"tl\.(?:histogram|sort|topk|cumsum|associative_scan|flip|rand\w*)")
DOUBLE_LITERAL = re.compile(r"(?<![\w.])(?:\d+\.\d*|\.\d+|\d+(?=[eE]))(?:[eE][-+]?\d+)?(?![\w.])")
_SHARED_ARRAY = re.compile(r"__shared__[^;=\[]{0,80}?(\w+)\s*(\[[^;]{0,200});")


def _named(settings: Sequence[Setting]) -> str | None:
    """Returns a text such as "`BM` and `BN` (now 32 × 32)"."""
    names, values = listed([f"`{x.name}`" for x in settings]), [x.value for x in settings]
    now = f" (now {' × '.join(map(str, values))})" if all(values) else ""
    return names + now if settings else None


class Situation:
    def __init__(self, step: Step, line: int | None) -> None:
        self._step, self._counters, self._file = step, step.counters, step.file
        self._line = step.file.line(line) if step.file and line else ""

    def _has(self, pattern: str) -> bool:
        return bool(self._file and re.search(pattern, self._file.code))

    def _tiles(self, unknown: str, *, grid: bool, loop: bool) -> str | None:
        if not (kernel := self._step.triton):
            return unknown
        named = _named(
            [x for x in kernel.tiles if (grid and x.cuts_grid) or (loop and x.cuts_loop)]
        )
        return named or (unknown if self.if_dot and not kernel.tiles else None)

    @property
    def tiles(self) -> str | None:
        return self._tiles("the tile sizes", grid=True, loop=True)

    @property
    def grid_tiles(self) -> str | None:
        return self._tiles("the block sizes", grid=True, loop=False)

    @property
    def warps(self) -> str:
        threads = self._counters[Metric.BLOCK_THREADS]
        return f"`num_warps` (now {threads / 32:.0f})" if threads else "`num_warps`"

    @property
    def stages(self) -> str | None:
        """The setting, in a kernel with a loop to pipeline."""
        if (kernel := self._step.triton) is None:
            return "`num_stages`"
        return _named([kernel.setting("num_stages")]) if "range(" in self._step.code else None

    @property
    def if_tiles_fit(self) -> bool:
        """Whether larger tiles fit in the registers and in shared memory."""
        counters = self._counters
        has_registers = counters[Metric.REGISTERS] <= _REGISTERS_TO_GROW or self.if_few_warps
        has_shared = counters.shared_bytes * _SHARED_TO_GROW <= counters.device.shared_bytes
        return has_registers and has_shared and not counters.spills_in_loop

    @property
    def if_few_warps(self) -> bool:
        """Whether twice the warps could share a larger tile."""
        return 0 < self._counters[Metric.BLOCK_THREADS] <= _FEW_THREADS

    @property
    def programs(self) -> str | None:
        """The constant that sets the grid of a kernel whose programs loop over the work."""
        kernel = self._step.triton
        return _named([kernel.programs]) if kernel and kernel.programs else None

    @property
    def builtin(self) -> str | None:
        """A function of Triton's on the cause's line that is many instructions."""
        return f"`{found[0]}`" if (found := _LONG_BUILTINS.search(self._line)) else None

    @property
    def if_stage_fits(self) -> bool:
        kernel, counters = self._step.triton, self._counters
        stages = (kernel and kernel.setting("num_stages").value) or _USUAL_STAGES
        return counters.shared_bytes * (stages + 1) / stages <= counters.device.shared_bytes

    @property
    def if_registers_full(self) -> bool:
        return self._counters.is_out_of_registers

    @property
    def if_tensor_cores(self) -> bool:
        return self._counters.uses_tensor_cores

    @property
    def if_neighbours(self) -> bool:
        return not self._step.is_alone

    @property
    def if_loose(self) -> bool:
        """Whether the task is known to allow 16-bit values."""
        return (self._step.tolerance or 0) >= THREE_DIGITS

    @property
    def if_fast_math(self) -> bool:
        """Whether it is allowed, and still to be tried."""
        return (self._step.tolerance or 0) >= FAST_MATH and not self._has("use_fast_math")

    @property
    def if_no_graph(self) -> bool:
        return not self._has("CUDAGraph|cudaGraph|reduce-overhead")

    @property
    def if_no_source(self) -> bool:
        return not self._step.code

    @property
    def if_dot(self) -> bool:
        return "tl.dot" in self._step.code

    @property
    def if_tf32_off(self) -> bool:
        return bool(re.search(r"allow_tf32 *= *False", self._step.code))

    @property
    def if_masks_by_turn(self) -> bool:
        return bool(self._step.triton and self._step.triton.masking_loop)

    @property
    def if_transposes(self) -> bool:
        return "tl.trans" in self._step.code

    @property
    def register_cap(self) -> str | None:
        caps = ("__launch_bounds__", "maxrregcount", "maxnreg")
        return next((f"`{cap}`" for cap in caps if self._has(cap)), None)

    @property
    def if_atomic(self) -> bool:
        return "atomic" in self._line

    @property
    def if_per_warp(self) -> bool:
        """Whether the cause's line has a copy of its counters for each warp already."""
        return "warp" in self._line.lower()

    @property
    def double_literals(self) -> str | None:
        literals = DOUBLE_LITERAL.findall(self._line) or DOUBLE_LITERAL.findall(self._step.code)
        return listed([f"`{x}`" for x in dict.fromkeys(literals)][:3]) or None

    def _shared_array(self) -> re.Match[str] | None:
        arrays = _SHARED_ARRAY.finditer(self._step.code)
        return next((x for x in arrays if re.search(rf"\b{x[1]}\s*\[", self._line)), None)

    @property
    def shared_array(self) -> str | None:
        """The one that the cause's line uses."""
        return f"`{array[1]}`" if (array := self._shared_array()) else None

    @property
    def if_padded(self) -> bool:
        return bool((array := self._shared_array()) and re.search(r"\+[^\[]*\]\s*$", array[2]))
