"""Whose kernel it is: the member's own, or a library's that they can only call differently."""

import re
from typing import Literal

from bot.analysis.names import family_name
from bot.reports.models import Launch, SourceFile

# Namespaces and name stems of PyTorch, Inductor, cuBLAS, cuDNN, cuSOLVER, cuFFT, CUB and NCCL.
_LIBRARY_NAME = re.compile(
    r"\b(?:at|c10|at_cuda_detail|cub|thrust|cudnn|cutlass|flash|pytorch_flash)::|TensorIterator"
    r"|^triton_(?:poi|red|per|tem|for)_|^nvjet_|xmma_|cublas|cudnn|cusolver|cusparse|magma|^nccl"
    r"|^(?:ampere|volta|turing|hopper)_\w*gemm|cutlass3x_|cutlass_\d\d|^fmha_|_fft<"
    r"|implicit_convolve|\b(?:vectorized|unrolled)_elementwise_kernel|elementwise_kernel_with_index"
    r"|\b(?:geqr2|getrf|potrf|larf[tb]|syevj|batch_trsm|gemmcn|gemv2[NT])_|batch_syevj_params"
    r"|^copy_info_kernel|splitKreduce_kernel"
)
# A file with none of these only calls libraries.
_BUILDS_KERNELS = re.compile(
    r"__global__|triton|cutlass|helion|tilelang|numba|cupy|nvrtc|cpp_extension|ctypes|\.jit\b"
    r"|import (?:warp|cuda)|from (?:warp|cuda)|compile_kernel"
)
_OWN_CUTLASS = re.compile(r"\bcutlass::device_kernel")


Language = Literal["cuda", "triton", "library"]


def language(launch: Launch, source: SourceFile | None) -> Language:
    """In whose words to advise. A kernel in any other language gets CUDA's."""
    if origin(launch.name, source) == "library":
        return "library"
    if source:
        defined = re.search(rf"def {re.escape(family_name(launch.name))}\s*\(", source.text)
        return "triton" if defined and "triton" in source.text else "cuda"
    from_python = any((x.file or "").endswith(".py") for x in launch.instructions or [])
    return "triton" if from_python and "cutlass" not in launch.name else "cuda"


def definition(name: str, source: SourceFile | None) -> str:
    """Roughly the kernel's own part of the file: from its name to the next kernel."""
    function = re.escape(family_name(name))
    start = source and re.search(
        rf"(?:__global__[^;{{]{{0,200}}|def )\b{function}\s*\(", source.text
    )
    if not source or not start:
        return ""
    rest = source.text[start.end() : start.end() + 20_000]
    return start[0] + re.split(r'(?m)__global__|^@|^def |^"""', rest, maxsplit=1)[0]


def origin(name: str, source: SourceFile | None) -> Literal["own", "library"]:
    if source and source.name.lower().endswith(".py") and not _BUILDS_KERNELS.search(source.text):
        return "library"
    if not _LIBRARY_NAME.search(name):
        return "own"
    if source is None:
        return "library"
    instantiated = _OWN_CUTLASS.search(name) and "cutlass/" in source.text
    return "own" if instantiated or definition(name, source) else "library"
