"""A launch's findings, with steps that its author can take and has not taken already."""

from bot.analysis.kinds import KINDS
from bot.analysis.launch.counters import Counters
from bot.analysis.launch.origin import Language
from bot.analysis.models import Finding

_LIBRARY = (
    "This kernel is a library's, so only the call can change: remove it, batch it, give it a "
    "narrower type, or replace it with a kernel of your own."
)
_ONE_ATOMIC_ALREADY = (
    "It already issues about one atomic for each block, so give each block more of the "
    "work, and launch fewer."
)
_NO_ROOM_FOR_TILES = (
    "Its registers are used up, so the tiles cannot grow. Try smaller ones or more warps, and skip "
    "work that is masked out."
)
_LARGER_WARP_TILES = (
    "Give each warp a larger part of the output tile, so that what it reads from shared memory "
    "feeds more matrix instructions."
)
_LESS_BESIDE = "Do less arithmetic beside the matrix products: move scaling out of the inner loop."
_FEED_TL_DOT = "Raise `num_stages` or the tile sizes, so that loads overlap the `tl.dot`s."
_TRITON_EPILOGUE = (
    "Do less after the loop, or make the kernel persistent with `tl.range(…, flatten=True)`, so "
    "that the next tile's loads overlap it."
)
_GROWS_TILES = ("tensor_bound", "l2_bound", "latency_bound", "shared_memory_bound")
_FITTED = ("instruction_bound",)  # its step fits the opcodes, in any language


def advise(finding: Finding, counters: Counters, language: Language) -> Finding:
    kind, advice = KINDS[finding.kind], finding.advice
    if language == "library":
        advice = kind.for_library or _LIBRARY
    elif finding.kind == "atomic_contention" and counters.has_closing_atomic:
        advice = _ONE_ATOMIC_ALREADY
    elif finding.kind == "pipeline_starved" and language == "triton":
        advice = _TRITON_EPILOGUE if finding.is_in_epilogue else kind.for_triton or advice
    elif finding.kind in _GROWS_TILES and counters.is_out_of_registers:
        advice = _NO_ROOM_FOR_TILES
    elif finding.kind in ("shared_memory_bound", "fma_bound") and counters.uses_tensor_cores:
        advice = _LARGER_WARP_TILES if finding.kind == "shared_memory_bound" else _LESS_BESIDE
    elif finding.kind == "latency_bound" and counters.uses_tensor_cores and language == "triton":
        advice = _FEED_TL_DOT
    elif language == "triton" and not (finding.kind in _FITTED and counters.launch.opcodes):
        advice = kind.for_triton or advice
    return finding.model_copy(
        update={"advice": advice, "metrics": kind.cited(counters.launch.metrics)}
    )
