"""Matrix products and convolutions: on the wrong pipe, or with operands fetched too often."""

import re

from bot.analysis.counters import SECTOR_BYTES
from bot.analysis.models import Finding
from bot.analysis.origin import CONVOLUTION, PRODUCT
from bot.analysis.steps import Step
from bot.analysis.time_model import Unit
from bot.reports.ncu.metrics import TENSOR_PEAKS, TENSOR_RATES, Metric
from bot.units import byte_size, percent

_FMAS = ("FFMA", "HFMA2")
# What a library reaches with TF32, in times the FP32 peak, by compute capability. Turing has no
# TF32, and its figure is for FP16.
_TF32_RATE = {"7.5": 4.0, "8.0": 6.0, "9.0": 5.0, "10.0": 8.0}
_TF32_RATE_ELSEWHERE = 1.5
# In times that rate: a plain tl.dot on 16-bit values; and plain wmma, which has no pipelining.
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

_LOAD_PATH = (Unit.L1_DATA, Unit.LOAD_STORE, Unit.L2, Unit.L1_PORT)
_FETCHING_KINDS = ("l1_bound", "l2_bound", "shared_memory_bound")
# Eight loads of each value are more than any halo or second pass explains.
_MANY_TIMES = 8
# With four outputs a thread, loads stop being the limit after about this much of the time is gone.
_WON_BY_REUSE = 0.6
# How busy well-tiled kernels keep the tensor cores: with Triton's pipelining, and with plain wmma.
_FED_IN_TRITON, _FED_IN_CUDA = 0.75, 0.5


def _fmas(step: Step) -> float:
    return step.counters.working_threads(*_FMAS)


def _dram_bytes(step: Step) -> float:
    return max(1.0, step.moved_bytes)


def _is_product(step: Step) -> bool:
    if step.language == "library":
        return step.analysed.operation in (PRODUCT, CONVOLUTION)
    name = step.analysed.short_name
    if _NO_PRODUCT_NAME.search(name) or _fmas(step) < _FMAS_PER_VALUE * _dram_bytes(step) / 4:
        return False
    # The counters cannot tell a product from any other loop of FMAs, so the code has to say so.
    is_tiled = (step.launch.grid or (1, 1))[1] > 1
    sums_products = _MULTIPLY_ADD.search(step.code) or "tl.sum" in step.code
    return bool(_PRODUCT_NAME.search(name) or "tl.dot" in step.code or (is_tiled and sums_products))


def _tensor_advice(step: Step, is_half: bool) -> str:
    tolerance = "if the task's tolerance allows operands of three digits"
    if step.language == "library":
        part = "cudnn" if step.analysed.operation == CONVOLUTION else "cuda.matmul"
        if step.launch.compute_capability == "7.5":
            return f"This GPU has no TF32, so cast the operands to half, {tolerance}."
        return (
            f"Allow TF32 (`torch.backends.{part}.allow_tf32 = True`) or cast to half or "
            f"bf16, {tolerance}."
        )
    if step.language == "triton":
        if "tl.dot" in step.code:
            return (
                f'Let `tl.dot` use TF32 (`input_precision="tf32"`) or 16-bit operands, {tolerance}.'
            )
        return "Multiply tiles of at least 16 × 16 with `tl.dot`, in place of summing products."
    if is_half:
        return "Multiply 16 × 16 tiles with MMA instructions: `wmma`, `mma.sync` or CUTLASS."
    return f"Multiply tiles with MMA instructions (`wmma` or `mma.sync`) in TF32, {tolerance}."


def _tensor_peak(step: Step, is_half: bool) -> float:
    """Returns FMAs a nanosecond.

    ncu counts two operations for each, and doubles that for sparsity.
    """
    peaks = (
        step.counters[TENSOR_PEAKS[name]] for name in TENSOR_RATES["FP16" if is_half else "TF32"]
    )
    return max(peaks) / 4 * step.counters[Metric.CLOCK] / 1e9


def no_tensor_cores(step: Step) -> Finding | None:
    counters, ns = step.counters, step.launch.duration_ns
    peak_per_ns = counters[Metric.FP32_PEAK] * counters[Metric.CLOCK] / 1e9
    if counters.uses_tensor_cores or not (ns and peak_per_ns and _fmas(step) and _is_product(step)):
        return None
    is_half = bool(_HALF.search(step.code)) or step.part_of_instructions("HADD2", "HFMA2") > 0.01
    rate = _TF32_RATE.get(step.launch.compute_capability or "", _TF32_RATE_ELSEWHERE) * peak_per_ns
    rate *= {"cuda": _WMMA, "triton": _TL_DOT_HALF if is_half else _WMMA}.get(step.language, 1)
    part = 1 - max(_fmas(step) / rate / ns, step.dram_load, step.time.overhead)
    if step.language == "cuda" and not is_half:
        # TF32 changes the result, so it is credited only with what an exact fix leaves.
        exact = [
            x.share or 0
            for x in step.analysed.findings
            if x.kind in ("uncoalesced", "bank_conflicts")
        ]
        part -= max([*exact, _reuse_saving(step)])
    floor = step.analysed.floor
    at_peak_ns = _fmas(step) / (_tensor_peak(step, is_half) or rate)
    on_tensor_cores_ns = max(at_peak_ns, floor.memory_ns if floor else 0)
    what = step.analysed.operation or PRODUCT
    finding = Finding(
        kind="no_tensor_cores",
        summary=f"A {what} runs without the tensor cores",
        evidence=f"It runs on the FMA pipe at {2 * _fmas(step) / ns / 1000:.1f} TFLOP/s. The "
        f"tensor cores are idle, and would reach about {2 * rate / 1000:.0f}.",
        advice=_tensor_advice(step, is_half),
        floor_saved_ns=max(0.0, step.floor_ns - on_tensor_cores_ns * step.count),
    )
    return step.saving(finding, part)


def _loaded_bytes(step: Step) -> float:
    """Returns the bytes loaded into registers, with 128 for each wavefront of shared memory."""
    counters = step.counters
    return counters[Metric.IDEAL_SECTORS] * SECTOR_BYTES + counters[Metric.IDEAL_WAVEFRONTS] * 128


def _reuse_saving(step: Step) -> float:
    is_own = step.language != "library" and not step.counters.uses_tensor_cores
    computes = step.part_of_instructions(*_FMAS, "FADD", "FMUL") >= 0.08
    # A tree reduction also loads each value often, but from shared memory and only to add it once.
    is_tree = step.counters.executed("BAR") > step.counters.executed(*_FMAS)
    is_reloaded = _loaded_bytes(step) >= _MANY_TIMES * _dram_bytes(step)
    if not (is_own and computes and is_reloaded and step.first_kind in _FETCHING_KINDS) or is_tree:
        return 0.0
    return 0.0 if step.counters.is_out_of_registers else min(_WON_BY_REUSE, 1 - step.dram_load)


def little_reuse(step: Step) -> Finding | None:
    if not (part := _reuse_saving(step)):
        return None
    busiest = max(step.time.busy[unit] for unit in _LOAD_PATH)
    advice = (
        "Let each program compute a 2-D tile of outputs, with a larger `BLOCK` on each axis, so "
        "that a value is loaded once for the whole tile."
        if step.language == "triton"
        else "Compute several outputs per thread, such as 4 × 4, and keep each loaded value in a "
        "register for all of them."
    )
    finding = Finding(
        kind="little_reuse",
        summary="The same values are loaded again and again",
        evidence=f"It loads {byte_size(_loaded_bytes(step))} to work on "
        f"{byte_size(_dram_bytes(step))} of data, which keeps the caches and shared memory "
        f"{percent(busiest)} busy.",
        advice=advice,
    )
    return step.saving(finding, part)


def small_tiles(step: Step) -> Finding | None:
    counters, busy = step.counters, step.time.busy
    feeding = max(busy[unit] for unit in _LOAD_PATH)
    if step.language == "library" or not counters.uses_tensor_cores or counters.is_out_of_registers:
        return None
    # Larger tiles are fewer, so there have to be blocks to spare.
    if feeding < max(0.45, 2 * busy[Unit.TENSOR]) or counters.blocks < 2 * counters.sms:
        return None
    if (
        step.first_kind in ("uncoalesced", "bank_conflicts", "redundant_issue")
        or step.dram_load > 0.6
    ):
        return None
    is_triton = step.language == "triton"
    fetched = byte_size(counters[Metric.L2_SECTORS] * SECTOR_BYTES)
    finding = Finding(
        kind="small_tiles",
        summary="The tiles are too small to keep the tensor cores busy",
        evidence=f"It fetches {fetched} from L2. The caches and shared memory are "
        f"{percent(feeding)} busy, and the tensor cores {percent(busy[Unit.TENSOR])}.",
        advice="Raise the `BLOCK` sizes, toward tiles of 128 × 128 × 64 with `num_warps=8` and "
        "`num_stages=3`."
        if is_triton
        else "Use larger tiles: about 128 × 128 per block, staged in shared memory, and several "
        "fragments per warp.",
    )
    fed = _FED_IN_TRITON if is_triton else _FED_IN_CUDA
    return step.saving(finding, 1 - max(busy[Unit.TENSOR] / fed, step.dram_load))
