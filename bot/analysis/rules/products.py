"""Matrix products and convolutions: on the wrong pipe, or with operands fetched too often."""

import re
from dataclasses import replace

from bot.analysis.counters import SECTOR_BYTES, ratio
from bot.analysis.fixes import THREE_DIGITS, Fix, Remedy
from bot.analysis.origin import CONVOLUTION, PRODUCT
from bot.analysis.patches import pytorch, triton
from bot.analysis.ranking import saved
from bot.analysis.rules.memory import below_l1
from bot.analysis.sass.mix import runs_of
from bot.analysis.steps import Step
from bot.analysis.time_model import Unit
from bot.reports.ncu.metrics import TENSOR_PEAKS, TENSOR_RATES, Metric

_FMAS = ("FFMA", "HFMA2")
# In times a library's rate with TF32: a plain tl.dot on 16-bit values; and plain wmma.
_TL_DOT_HALF, _WMMA = 1.6, 0.5
# A product uses each value many times. A filter or a stencil with few taps does not.
_FMAS_PER_VALUE = 32
_PRODUCT_NAME = re.compile(
    r"(?i)matmul|gemm|(?:\b|_)b?mm(?:\b|_)|linear|conv(?!1d|ert)|attn|attention"
)
_NO_PRODUCT_NAME = re.compile(r"(?i)depthwise|conv1d|stencil|blur|filter|gemv")
_MULTIPLY_ADD = re.compile(
    r"\+=[^;\n]{0,200}\][^;\n]{0,20}\*[^;\n]{0,40}\[|fmaf?\([^;\n]{0,200}\],[^;\n]{0,40}\["
)
_HALF = re.compile(r"half|float16|bfloat|bf16|fp16")
_WANTS_IEEE = re.compile(r"""["']ieee["']""")
# A reference often has these, and a submission copies them, so a loose tolerance overrules them.
_TURNS_TF32_OFF = re.compile(r"""allow_tf32 *= *False|matmul_precision\(["']highest""")

_LOAD_PATH = (Unit.L1_DATA, Unit.LOAD_STORE, Unit.L2, Unit.L1_PORT)
_FETCHING_KINDS = ("l1_bound", "l2_bound", "shared_memory_bound")
# Eight loads of each value are more than any halo or second pass explains.
_MANY_TIMES, _BUSY_LOADING = 8, 0.6
# With several outputs a thread, loads stopped being the limit after about this much of the time.
_WON_BY_REUSE = 0.6
# How busy well-tiled kernels keep the tensor cores: with Triton's pipelining, and with plain wmma.
_FED_IN_TRITON, _FED_IN_CUDA = 0.75, 0.5
# A tile that fits wins back part of the time in which no pipe is busy.
_WON_BY_FITTING, _FEW_WARPS = 0.5, 0.2

USE_MMA = Remedy(
    "use_mma",
    "no_tensor_cores",
    "A {what} runs without the tensor cores",
    "The kernel runs on the FMA pipe at {tflops:.1f} TFLOP/s, and the tensor cores are idle.",
    "Multiply 16 × 16 tiles with MMA instructions: `wmma`, `mma.sync` or CUTLASS.",
    triton=(
        "{if_dot}Give `tl.dot` its operands in 16 bits, as they were loaded, and not as floats.",
        "{if_no_source}Multiply 16-bit tiles of at least 16 × 16, with `tl.dot`.",
        "Multiply tiles of at least 16 × 16 with `tl.dot`, instead of summing products.",
    ),
    basis="timed",
)
USE_TF32 = replace(
    USE_MMA,
    id="use_tf32",
    step="Multiply tiles in TF32, with MMA instructions: `wmma` or `mma.sync`.",
    triton=(
        # Triton refuses a call that has both of these arguments.
        "{if_tf32_off}Let `tl.dot` use TF32, by setting its `allow_tf32` to `True`.",
        '{if_dot}Let `tl.dot` use TF32, with `input_precision="tf32"`.',
        "{if_no_source}Let the product run in TF32, which `tl.dot` does unless it is told not to.",
        "Multiply tiles of at least 16 × 16 with `tl.dot`, in TF32, instead of summing products.",
    ),
    cutlass="Instantiate the kernel with `OpClassTensorOp`, which multiplies in TF32.",
    library=(
        "{if_tf32}Allow TF32, with `torch.backends.{backend}.allow_tf32 = True`.",
        "This GPU has no TF32, so cast the operands to half.",
    ),
    needs=THREE_DIGITS,
    patch=pytorch.allow_tf32,
)
LARGER_TILES = Remedy(
    "larger_tiles",
    "small_tiles",
    "The tiles are too small to keep the tensor cores busy",
    "The kernel fetches {fetched:bytes} from L2. The caches and shared memory are {feeding:%} "
    "busy, and the tensor cores {tensor:%}.",
    "{if_tiles_fit}Use larger tiles: about 128 × 128 per block, staged in shared memory, and "
    "several fragments per warp.",
    triton="{if_tiles_fit}Raise {tiles}, toward tiles of 128 × 128 × 64 on 8 warps.",
    cutlass="{if_tiles_fit}Choose a larger tile shape, toward 128 × 128 × 64.",
    basis="timed",
    is_tuning=True,
    patch=triton.larger_tiles,
)
SMALLER_TILES = Remedy(
    "smaller_tiles",
    "large_tiles",
    "The tiles are too large for the registers",
    "With {registers:.0f} registers per thread, occupancy is {occupancy:%}, and the pipe that "
    "multiplies is {multiplying:%} busy.",
    (),
    triton="Try smaller {tiles}, and none larger than its axis, so that more warps fit on an SM.",
    basis="guess",
    is_tuning=True,
    patch=triton.smaller_tiles,
)
REUSE_IN_REGISTERS = Remedy(
    "reuse_in_registers",
    "little_reuse",
    "The same values are loaded again and again",
    "The kernel loads {loaded:bytes} to work on {data:bytes} of data, which keeps the caches and "
    "shared memory {busy:%} busy.",
    "Compute several outputs per thread, such as 4 × 4, and keep each loaded value in a register "
    "for all of them.",
    triton="Let each program compute a 2-D tile of outputs, so that a value is loaded once for the "
    "whole tile.",
    basis="timed",
)
ORDER_FOR_L2 = Remedy(
    "order_for_l2",
    "rereads",
    "The operands are read from DRAM again and again",
    "It reads {read:bytes} from DRAM, although the program has allocated only {allocated:bytes}. "
    "DRAM is {dram:%} busy.",
    "Order the blocks so that those which run together share operands in L2: walk the output in "
    "groups of about 8 rows of tiles. In a cluster, multicast helps too.",
    triton="Order the programs so that those which run together share operands in L2: walk the "
    "output in groups of about 8 rows of tiles, as `tl.swizzle2d` does.",
    cutlass="Set the tile scheduler's swizzle size to about 8, so that blocks which run together "
    "share operands in L2.",
    is_setting=True,
)


def _fmas(step: Step) -> float:
    return step.counters.working_threads(*_FMAS)


def _dram_bytes(step: Step) -> float:
    return max(1.0, step.counters.moved_bytes)


def _is_product(step: Step) -> bool:
    if step.language == "library":
        return step.operation in (PRODUCT, CONVOLUTION)
    name = step.short_name
    if _NO_PRODUCT_NAME.search(name) or _fmas(step) < _FMAS_PER_VALUE * _dram_bytes(step) / 4:
        return False
    # The counters cannot tell a product from any other loop of FMAs, so the code has to say so.
    is_tiled = (step.launch.grid or (1, 1))[1] > 1
    sums_products = _MULTIPLY_ADD.search(step.code) or "tl.sum" in step.code
    return bool(_PRODUCT_NAME.search(name) or "tl.dot" in step.code or (is_tiled and sums_products))


def _tensor_peak(step: Step, is_half: bool) -> float:
    """Returns FMAs a nanosecond.

    ncu counts two operations for each, and doubles that for sparsity.
    """
    peaks = (
        step.counters[TENSOR_PEAKS[name]] for name in TENSOR_RATES["FP16" if is_half else "TF32"]
    )
    return max(peaks) / 4 * step.counters[Metric.CLOCK] / 1e9


def _wants_full_precision(step: Step) -> bool:
    code = step.file.code if step.file else ""
    in_library = (
        step.language == "library" and "fp32_precision" in code and _WANTS_IEEE.search(code)
    )
    is_off = step.tolerance is None and _TURNS_TF32_OFF.search(code)
    return bool(_WANTS_IEEE.search(step.code) or in_library or is_off)


def no_tensor_cores(step: Step) -> Fix | None:
    counters, ns = step.counters, step.launch.duration_ns
    peak_per_ns = counters[Metric.FP32_PEAK] * counters[Metric.CLOCK] / 1e9
    if counters.uses_tensor_cores or not (ns and peak_per_ns and _fmas(step) and _is_product(step)):
        return None
    is_half = (
        bool(_HALF.search(step.code)) or counters.part_of_instructions("HADD2", "HFMA2") > 0.01
    )
    if not is_half and _wants_full_precision(step):
        return None
    rate = counters.device.tensor_gain * peak_per_ns
    rate *= {"cuda": _WMMA, "triton": _TL_DOT_HALF if is_half else _WMMA}.get(step.language, 1)
    part = 1 - max(_fmas(step) / rate / ns, step.dram_load, step.time.overhead)
    if step.language != "library" and not is_half and step.tolerance is None:
        # TF32 may not be allowed, so it is credited only with what an exact fix leaves.
        reuse = little_reuse(step)
        exact = [saved(x) / ns for x in step.judged if x.kind in ("uncoalesced", "bank_conflicts")]
        part -= max([*exact, (reuse and reuse.part) or 0])
    at_peak_ns = _fmas(step) / (_tensor_peak(step, is_half) or 2 * rate)
    return Fix(
        USE_MMA if is_half and step.language != "library" else USE_TF32,
        {
            "what": step.operation or PRODUCT,
            "tflops": 2 * _fmas(step) / ns / 1000,
            "backend": "cudnn" if step.operation == CONVOLUTION else "cuda.matmul",
            "if_tf32": counters.device.has_tf32,
        },
        part=part,
        floor_ns=max(at_peak_ns, step.floor.memory_ns if step.floor else 0),
        cause=runs_of(*_FMAS),
    )


def _loaded_bytes(step: Step) -> float:
    """Returns the bytes loaded into registers, with 128 for each wavefront of shared memory."""
    counters = step.counters
    return counters[Metric.IDEAL_SECTORS] * SECTOR_BYTES + counters[Metric.IDEAL_WAVEFRONTS] * 128


def little_reuse(step: Step) -> Fix | None:
    counters = step.counters
    is_own = step.language != "library" and not counters.uses_tensor_cores
    computes = counters.part_of_instructions(*_FMAS, "FADD", "FMUL") >= 0.08
    # A tree reduction also loads each value often, but from shared memory and only to add it once.
    is_tree = counters.executed("BAR") > counters.executed(*_FMAS)
    is_reloaded = _loaded_bytes(step) >= _MANY_TIMES * _dram_bytes(step)
    busy = max(step.time.busy[unit] for unit in _LOAD_PATH)
    # The loads and their addresses can also be what fills the schedulers.
    issues_loads = step.first_kind == "instruction_bound" and busy >= _BUSY_LOADING
    is_fetching = step.first_kind in _FETCHING_KINDS or issues_loads
    if not (is_own and computes and is_reloaded and is_fetching):
        return None
    if is_tree or counters.is_out_of_registers:
        return None
    figures = {"loaded": _loaded_bytes(step), "data": _dram_bytes(step), "busy": busy}
    return Fix(
        REUSE_IN_REGISTERS,
        figures,
        part=min(_WON_BY_REUSE, 1 - step.dram_load),
        cause=lambda x: x.sectors + 4 * x.wavefronts,
    )


def small_tiles(step: Step) -> Fix | None:
    counters, busy = step.counters, step.time.busy
    feeding = max(busy[unit] for unit in _LOAD_PATH)
    if step.language == "library" or not counters.uses_tensor_cores or step.dram_load > 0.6:
        return None
    # Larger tiles are fewer, so there have to be blocks to spare.
    if feeding < max(0.45, 2 * busy[Unit.TENSOR]) or counters.blocks < 2 * counters.sms:
        return None
    # Triton lays out shared memory itself, and its conflicts go with the small tiles.
    has_conflicts = step.first_kind == "bank_conflicts" and step.language != "triton"
    if has_conflicts or step.first_kind in ("uncoalesced", "redundant_issue"):
        return None
    fetched = counters[Metric.L2_SECTORS] * SECTOR_BYTES
    fed = _FED_IN_TRITON if step.language == "triton" else _FED_IN_CUDA
    return Fix(
        LARGER_TILES,
        {"fetched": fetched, "feeding": feeding, "tensor": busy[Unit.TENSOR]},
        part=1 - max(busy[Unit.TENSOR] / fed, step.dram_load),
    )


def large_tiles(step: Step) -> Fix | None:
    counters, busy = step.counters, step.time.busy
    occupancy = counters.share(Metric.THEORETICAL_OCCUPANCY)
    if step.language != "triton" or "tl.dot" not in step.code or counters.uses_tensor_cores:
        return None
    if not counters.is_out_of_registers or occupancy > _FEW_WARPS:
        return None
    return Fix(
        SMALLER_TILES,
        {
            "registers": counters[Metric.REGISTERS],
            "occupancy": occupancy,
            "multiplying": busy[Unit.FMA],
        },
        part=_WON_BY_FITTING * (1 - busy[Unit.FMA]),
    )


def rereads(step: Step) -> Fix | None:
    counters = step.counters
    again = ratio(counters.reread_bytes, counters.moved_bytes)
    if step.language == "library" or again < 0.5 or step.first_kind == "uncoalesced":
        return None
    figures = {
        "read": counters.read_bytes,
        "allocated": counters[Metric.ALLOCATED_BYTES],
        "dram": step.time.busy[Unit.DRAM],
    }
    waits = counters.pipeline.waiting("mma", "data") if counters.pipeline.waits else 0
    at_most = 1 if counters.may_wait_for_dram else waits
    return Fix(ORDER_FOR_L2, figures, below_l1(counters, 0, again), again * waits, at_most=at_most)
