"""The error that a log names, whose it is, and what to do about it."""

import re
from collections.abc import Sequence

from bot.models.causes import Cause
from bot.models.outcomes import Failure
from bot.popcorn.faults.compilers import compiler_faults
from bot.popcorn.faults.excerpts import quoting
from bot.popcorn.faults.own_file import OwnFile
from bot.popcorn.faults.tracebacks import Raised, exceptions, triton_fault
from bot.wording import Text, phrase

NO_COMPILE = "The code does not compile"
FIRST_ERROR = "Fix the first error; the later ones often follow from it."
ASK_ORGANISERS = "Run it again; if it persists, tell the organisers."

_BAD_ACCESS = re.compile(
    r"LaunchFailed|illegal memory access|misaligned address|Memory access fault"
    r"|unspecified launch failure|not supported on global/shared address space"
    r"|==ERROR== (IllegalAddress|MisalignedAddress)"
)
_BAD_INSTRUCTION = re.compile(r"an illegal instruction was|==ERROR== IllegalInstruction")
_FAILED_ASSERTION = re.compile(r"thread: \[[\d,]+\] (Assertion .*)")
# Not "The application returned an error code", wherever the runner has cut the log.
_PROFILER_ERROR = re.compile(r"==ERROR== (?!The app).{7}")
_CHECKS_OUTPUT = re.compile(r"check_implementation|match_reference|allclose")
_LOSES_ITS_PLACE = re.compile(r"CUDA|HIP|MaybeEncodingError")  # raised later, or by the pool


def explain_log(lines: Sequence[str], own: OwnFile, own_lines: int | None = None) -> Failure | None:
    """None if it names no error."""
    raised = list(exceptions(lines, own_lines))
    if found := _compile_error(lines, raised, own) or _gpu_crash(lines):
        return found
    # When ncu gives up, the program's next CUDA call fails too.
    if (not raised or "CUDA" in raised[-1].message) and (found := profilers_own(lines)):
        return found
    return _python_error(raised[-1]) if raised else None


def _compile_error(lines: Sequence[str], raised: Sequence[Raised], own: OwnFile) -> Failure | None:
    if fault := triton_fault(raised, own):
        advice = phrase("The {attached} log marks the place in the line.")
        return quoting(
            Cause.COMPILE_ERROR, "The Triton kernel does not compile", advice, fault.rows()
        )
    if not (faults := compiler_faults(lines, own)):
        return None
    said = FIRST_ERROR if len(faults) > 1 else "The {attached} log has all that the compiler said."
    if any(x.elsewhere.startswith(("cuda.cu", "main.cpp")) and not x.line for x in faults):
        said += " cuda.cu and main.cpp are the files that load_inline makes of your strings."
    rows = [row for fault in faults for row in fault.rows()]
    return quoting(Cause.COMPILE_ERROR, NO_COMPILE, phrase(said), rows)


def _gpu_crash(lines: Sequence[str]) -> Failure | None:
    title = "The kernel crashed on the GPU"
    if failed := [m[1] for line in lines if (m := _FAILED_ASSERTION.search(line[:1000]))]:
        advice = "In PyTorch's own kernels, that nearly always means an index out of range."
        return quoting(Cause.CUDA_ERROR, "An assertion failed on the GPU", advice, failed[:1])
    if said := _matching(_BAD_INSTRUCTION, lines):
        advice = (
            "It ran an instruction that this GPU lacks, or gave one a bad operand, such as a "
            "descriptor of TMA or an MMA."
        )
        return quoting(Cause.CUDA_ERROR, title, advice, said)
    if said := _matching(_BAD_ACCESS, lines):
        advice = (
            "That is nearly always an illegal memory access: an index out of bounds or a "
            "misaligned pointer. Check the edges of your tiles, or run compute-sanitizer."
        )
        return quoting(Cause.ILLEGAL_ACCESS, title, advice, said)
    return None


def profilers_own(lines: Sequence[str]) -> Failure | None:
    if not (said := _matching(_PROFILER_ERROR, lines)):
        return None
    advice = f"That is the profiler's own error, and not your file's. {ASK_ORGANISERS}"
    return quoting(Cause.PROFILER_FAULT, "Nsight Compute failed on the runner", advice, said)


def _matching(pattern: re.Pattern[str], lines: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(line for line in lines if pattern.search(line[:1000])))[:3]


def _python_error(raised: Raised) -> Failure:
    name, rows = raised.name, raised.rows()
    if name in ("SyntaxError", "IndentationError", "TabError"):
        return quoting(Cause.SYNTAX_ERROR, "The file has a syntax error", "Fix this line.", rows)
    advice: Text = phrase("The {attached} log has the whole traceback.")
    if "undefined symbol" in raised.message:
        advice = "A function is declared, but not defined with the same name and argument types."
    elif name in ("ModuleNotFoundError", "ImportError"):
        advice = "Import only what the runner has, and define custom_kernel at the top level."
    elif not raised.own_frame and any(map(_CHECKS_OUTPUT.search, raised.functions)):
        advice = "It arose while your output was checked. See what custom_kernel returns."
    elif not raised.own_frame and raised.functions and not _LOSES_ITS_PLACE.search(rows[0]):
        advice = "No line of your file is in its traceback, so the evaluator may be the cause."
    return quoting(Cause.EXCEPTION, f"The run stopped with {name[:60]}", advice, rows)
