"""Builds that fail for want of a flag, a target or a fixed configuration, and the step for each."""

import re
from collections.abc import Sequence

_MISSING_SYMBOL = re.compile(r"undefined (?:symbol: |reference to .)(\w+)")
# A library's functions start with its name, but the driver's, in libcuda, with "cu".
_LIBRARY = re.compile(
    r"(cublasLt|cublas|cusolver|cusparseLt|cusparse|cufft|curand|cudnn|cutensor|nvrtc|nccl|cu)[A-Z]"
)

_NOT_ON_TARGET = re.compile(
    r"'([^']{1,80})' (?:is )?(?:not supported on|cannot be compiled for) \S{1,20} "
    r"'(?:sm|compute)_(\d+)([af]?)'"
)
_HOPPERS, _BLACKWELLS = 90, 100
_ONLY_ON = {"wgmma": _HOPPERS, "tcgen05": _BLACKWELLS, ".cta_group": _BLACKWELLS}
_GPUS = {_HOPPERS: "an H100 or H200", _BLACKWELLS: "a B200"}

_TUNING = re.compile(
    r"\[\d+s\] (?:Autotun|Starting \w*Search|Generation \d|Initial population)"  # Helion
    r"|Autotuning kernel |AUTOTUNE \w+\(|Autotune Choices"  # Triton, and torch.compile
)
_TUNED = re.compile(r"Autotuning complete|Triton autotuning for function|AUTOTUNE benchmarking")
FIXED_CONFIGURATION = (
    "The kernel was still autotuning, which counts toward the time limit. Tune on your own "
    "machine, and give the kernel one fixed configuration: `config=` in `@helion.kernel`, a single "
    '`triton.Config`, or `torch.compile` without "max-autotune".'
)


def link_step(error: str) -> str | None:
    """Returns the step for a missing symbol, if it is one of a CUDA library's."""
    missing = _MISSING_SYMBOL.search(error)
    if not (missing and (named := _LIBRARY.match(missing[1]))):
        return None
    library = "cuda" if named[1] == "cu" else named[1]
    return (
        f"That function is in a library that is not linked. Add "
        f'`extra_ldflags=["-l{library}"]` to `load_inline`.'
    )


def target_step(error: str) -> str | None:
    """Returns the step for an instruction that the target of the build lacks."""
    if not (refused := _NOT_ON_TARGET.search(error)):
        return None
    instruction, target, is_specific = refused[1], int(refused[2]), bool(refused[3])
    needed = next((sm for start, sm in _ONLY_ON.items() if instruction.startswith(start)), target)
    if needed not in _GPUS or (needed == target and is_specific):
        return None
    only = "" if needed == target else f", and runs only on {_GPUS[needed]}"
    return (
        f"That instruction needs the target `sm_{needed}a`{only}. Put "
        f"`-gencode=arch=compute_{needed}a,code=sm_{needed}a` in `extra_cuda_cflags`, instead "
        "of any other target."
    )


def was_tuning(lines: Sequence[str]) -> bool:
    """Whether the log's last word on an autotuner is that it is at work."""
    said = [x[:200] for x in lines if _TUNING.search(x[:200]) or _TUNED.search(x[:200])]
    return bool(said) and not _TUNED.search(said[-1])
