"""Why an evaluation failed, whose fault that is, and what to do about it."""

import re
from collections.abc import Sequence

from bot.logs import without_cli_ids
from bot.models.outcomes import Failure
from bot.models.runs import Cause
from bot.popcorn.builds import FIXED_CONFIGURATION, link_step, target_step, was_tuning
from bot.popcorn.logs import (
    OwnFile,
    Raised,
    compiler_faults,
    exceptions,
    failed_pass,
    triton_fault,
    was_cut,
)
from bot.popcorn.models import EvaluatorOutput, Output
from bot.units import clip
from bot.wording import Text, phrase

_NOISE = re.compile(
    r"==PROF==|==WARNING== (Note|Refer)|NCU did not produce a report|\"\"\"$"
    r"|(WARNING|INFO):[\d-]+ [\d:]+ \d+:\d+ \w+\.cpp:"  # torch.profiler's
    r"|\S+/(profiler|resource_tracker)\.py:\d+: UserWarning| +(_warn_once|warnings\.warn)\("
)
_FOLDERS = re.compile(r"(?<![\w.:/])(?:/[\w.+-]+)+/(?=[\w.+-]+\.\w+)")
_EXCERPT_LINES, _LINE_LENGTH = 12, 400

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
_LOSES_ITS_PLACE = re.compile(r"CUDA|HIP")  # raised later
_OF_CUTE = re.compile(r"MLIRError|DSLAstPreprocessorError|DSL\w+: .*(code generation|ompil)")
_NO_TRITON = "The Triton kernel does not compile"
_NO_CUTE = "The CuTe kernel does not compile"
_TO_SEE_IT = (
    "The evaluator lost the error message. To see it, wrap the body of custom_kernel in `try`, and "
    "add `except Exception as e: raise RuntimeError(str(e)) from None`."
)
_IN_A_PASS = (
    "One of Triton's own passes failed on the kernel. Try it without `warp_specialize`, or with "
    "other block sizes or `num_stages`."
)
_CUT_OFF = "Popcorn keeps only the first 16 KiB of a log, and the rest is cut off"

_NO_SUCH_MODE = re.compile(r"(unsupported|unknown|invalid) mode", re.IGNORECASE)
_BAD_USAGE, _CUDA_FAILED, _TIMEOUT = 2, 110, 114
_EVALUATOR_FAULTS = (111, 113)
NO_NVTX = Failure(
    cause=Cause.NO_NVTX,
    title="No kernel was captured",
    advice=(
        "Only launches inside the evaluator's NVTX range `custom_kernel` are profiled, and most "
        "evaluators have none. That is not your fault. (A custom_kernel that launches no kernel "
        "ends the same way.)"
    ),
)
NOTHING_LAUNCHED = Failure(
    cause=Cause.NO_LAUNCH,
    title="No kernel was captured",
    advice=(
        "The probe was in the file, so either custom_kernel launched no kernel (ncu does not see "
        "memcpys), or this leaderboard's evaluator never called it."
    ),
)
NO_TRACE = Failure(
    cause=Cause.NO_TRACE,
    title="rocPROF recorded nothing",
    advice="Check that custom_kernel launches work on the GPU. If it does, tell the organisers.",
)
NO_PROFILE_MODE = Failure(
    cause=Cause.NO_PROFILE_MODE,
    title="This leaderboard cannot be profiled",
    advice=phrase(
        "Its evaluator has no profile mode, so your file is not the cause. Tell the organisers. "
        "Meanwhile, profile on your own machine, and use {analyze}."
    ),
)


def tail_of(lines: Sequence[str]) -> list[str]:
    return [line for line in lines if line.strip() and not _NOISE.match(line)][-8:]


def quoting(cause: Cause, title: str, advice: Text, lines: Sequence[str]) -> Failure:
    shown = [clip(_FOLDERS.sub("", line[:1000]), _LINE_LENGTH) for line in lines[:_EXCERPT_LINES]]
    if len(lines) > _EXCERPT_LINES:
        shown.append("… and more in the log")
    excerpt = without_cli_ids("\n".join(shown))
    return Failure(cause=cause, title=title, advice=advice, excerpt=excerpt)


def explain_log(lines: Sequence[str], own: OwnFile, own_lines: int | None = None) -> Failure | None:
    """Returns the failure that the log names, if it names one."""
    raised = list(exceptions(lines, own_lines))
    if found := _compile_error(lines, raised, own) or _gpu_crash(lines):
        return found
    # When ncu gives up, the program's next CUDA call fails too.
    if (not raised or "CUDA" in raised[-1].message) and (found := profilers_own(lines)):
        return found
    if not raised:
        return None
    failure = _python_error(raised[-1])
    return (
        failure.adding(f"{_CUT_OFF}, so a later error may be the cause.")
        if was_cut(lines)
        else failure
    )


def _compile_error(lines: Sequence[str], raised: Sequence[Raised], own: OwnFile) -> Failure | None:
    if fault := triton_fault(raised, own):
        advice = phrase("The {attached} log marks the place in the line.")
        return quoting(Cause.COMPILE_ERROR, _NO_TRITON, advice, fault.rows())
    if fault := failed_pass(lines, own):
        return quoting(Cause.COMPILE_ERROR, _NO_TRITON, _IN_A_PASS, fault.rows())
    if not (faults := compiler_faults(lines, own)):
        return None
    said = FIRST_ERROR if len(faults) > 1 else "The {attached} log has the compiler's full output."
    if any(x.elsewhere.startswith(("cuda.cu", "main.cpp")) and not x.line for x in faults):
        said += " cuda.cu and main.cpp are the files that load_inline generates from your strings."
    rows = [row for fault in faults for row in fault.rows()]
    step = target_step(faults[0].reason) or link_step(faults[0].reason)
    return quoting(Cause.COMPILE_ERROR, NO_COMPILE, step or phrase(said), rows)


def _gpu_crash(lines: Sequence[str]) -> Failure | None:
    title = "The kernel crashed on the GPU"
    if failed := [m[1] for line in lines if (m := _FAILED_ASSERTION.search(line[:1000]))]:
        advice = "In PyTorch's own kernels, that nearly always means an index out of range."
        return quoting(Cause.CUDA_ERROR, "An assertion failed on the GPU", advice, failed[:1])
    if said := _matching(_BAD_INSTRUCTION, lines):
        advice = (
            "The kernel ran an instruction that this GPU lacks, or gave one a bad operand, such as "
            "a descriptor of TMA or an MMA."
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
    advice: Text = phrase("The {attached} log has the traceback.")
    is_of_cute = _OF_CUTE.search(f"{name}: {raised.message}")
    if name == "MaybeEncodingError" and "ExceptionWithTraceback" in raised.message:
        if is_of_cute:
            return quoting(Cause.COMPILE_ERROR, _NO_CUTE, _TO_SEE_IT, [])
        return quoting(Cause.EXCEPTION, "The run stopped with an error", _TO_SEE_IT, rows)
    if is_of_cute:
        return quoting(Cause.COMPILE_ERROR, _NO_CUTE, advice, raised.root.rows())
    if name == "MaybeEncodingError":
        advice = "The evaluator's worker could not return its result."
    elif "undefined symbol" in raised.message:
        advice = link_step(raised.message) or (
            "A function is declared, but not defined with the same name and argument types."
        )
    elif name in ("ModuleNotFoundError", "ImportError"):
        advice = "Import only what the runner has, and define custom_kernel at the top level."
    elif not raised.own_frame and any(map(_CHECKS_OUTPUT.search, raised.functions)):
        advice = (
            "The error happened while your output was checked. Check what custom_kernel returns."
        )
    elif not raised.own_frame and raised.functions and not _LOSES_ITS_PLACE.search(rows[0]):
        advice = "No line of your file is in its traceback, so the evaluator may be the cause."
    return quoting(Cause.EXCEPTION, f"The run stopped with {name[:60]}", advice, rows)


def with_probe_in(failure: Failure) -> Failure:
    """Corrects a failure for a probed file, whose capture is never empty for lack of a range."""
    return NOTHING_LAUNCHED if failure.cause == Cause.NO_NVTX else failure


def lacks_profile_mode(run: EvaluatorOutput) -> bool:
    """Whether the evaluator has no profile mode. Most just exit, before they name a shape."""
    if _NO_SUCH_MODE.search(run.result.get("error", "")):
        return True
    is_argparse = "usage:" in run.stderr  # in the member's file, of the evaluator's arguments
    return run.exit_code == _BAD_USAGE and "benchmark.0.spec" not in run.result and not is_argparse


def whole_log(run: Output | None, compilation: Output | None) -> str:
    parts = [
        f"===== {stage} {name} (exit code {output.exit_code}) =====\n{text.rstrip()}\n"
        for stage, output in (("compilation", compilation), ("run", run))
        if output
        for name, text in (("stdout", output.stdout), ("stderr", output.stderr))
        if text.strip()
    ]
    return "\n".join(parts)


def diagnose(
    run: Output | None,
    compilation: Output | None,
    kernel: str | None = None,
    own_lines: int | None = None,
    *,
    own: OwnFile,
    profiled: bool = True,
) -> Failure:
    """Explains an evaluation that gave no profile, or no verdict on its cases.

    Past `own_lines`, the submission is the probe, to which no traceback is to point.
    """
    outputs = [x for x in (compilation, run) if x]
    lines = [line for x in outputs for line in f"{x.stdout}\n{x.stderr}".splitlines()]
    exit_code = run.exit_code if run else None
    if run and exit_code == _TIMEOUT:
        return _timed_out(run, lines, profiled)
    if run and exit_code == 0 and (missed := _nothing_captured(run, kernel)):
        return profilers_own(lines) or missed
    if found := explain_log(lines, own, own_lines):
        return found
    if was_cut(lines) and exit_code not in (0, _CUDA_FAILED, *_EVALUATOR_FAULTS):
        advice = (
            f"{_CUT_OFF}, with the error. If your file prints a lot, print less, and run it again."
        )
        return quoting(Cause.CRASH, "The run failed, and its log does not say why", advice, [])
    if compilation and not run:
        return quoting(Cause.COMPILE_ERROR, NO_COMPILE, FIRST_ERROR, tail_of(lines))
    return _by_exit_code(exit_code, tail_of(lines))


def service_fault(detail: str) -> Failure:
    """Explains that the runner or the server broke down, with no log of the member's code."""
    if "'NoneType' object has no attribute 'encode'" in detail:  # describing an empty capture
        return NO_NVTX
    if re.search(r"timed? ?out", detail, re.IGNORECASE):
        advice = "The runner stopped waiting for the run. If your code cannot hang, run it again."
        return quoting(
            Cause.TIMEOUT, "The run timed out on the service", advice, tail_of(detail.splitlines())
        )
    advice = f"The fault is on the service's side. {ASK_ORGANISERS}"
    return quoting(
        Cause.SERVICE_FAULT,
        "The service had an unexpected internal error",
        advice,
        tail_of(detail.splitlines()),
    )


def _nothing_captured(run: Output, kernel: str | None) -> Failure | None:
    _, listed, rest = run.stdout.partition("Available Kernels:")
    if listed and kernel:
        names = re.findall(r"(?m)^\d+\. (.+)$", rest)
        advice = phrase(
            'No launch matched "{typed}". Set {kernel} to one of these names, or to '
            "`regex:` and a part of one.",
            typed=kernel[:200],
        )
        return quoting(Cause.NO_MATCH, "The kernel filter matched nothing", advice, names)
    return NO_NVTX if listed or "No kernels were profiled" in run.stdout else None


def _timed_out(run: Output, lines: Sequence[str], profiled: bool) -> Failure:
    limit, tail = f" after {run.duration:.0f} s" if run.duration else "", tail_of(lines)
    if was_tuning(lines) and not was_cut(lines):
        return quoting(Cause.TIMEOUT, f"The run timed out{limit}", FIXED_CONFIGURATION, tail[-2:])
    advice = (
        "Look for an endless loop, or a barrier that not every thread reaches. A segfault can end "
        "this way as well, since the evaluator waits for its dead worker. Compiling counts too"
    )
    if profiled:
        advice += (
            ", and the profiler replays each launch dozens of times, so for a slow kernel try a "
            "smaller {shape} or fewer {launches}"
        )
    return quoting(Cause.TIMEOUT, f"The run timed out{limit}", phrase(f"{advice}."), tail)


def _by_exit_code(exit_code: int | None, tail: Sequence[str]) -> Failure:
    if exit_code == _CUDA_FAILED:
        advice = "Check the launch configuration, and the kernel's memory accesses."
        return quoting(Cause.CUDA_ERROR, "A CUDA call failed", advice, tail)
    if exit_code in _EVALUATOR_FAULTS:
        advice = "The evaluator could not read its cases or write its results. Tell the organisers."
        return quoting(Cause.EVALUATOR_FAULT, "The leaderboard's evaluator failed", advice, tail)
    if exit_code in (0, None):
        advice = f"The service gave no reason. {ASK_ORGANISERS}"
        return quoting(Cause.NO_RESULT, "The run ended without a result", advice, tail)
    advice = f"It exited with code {exit_code}. Look for a crash in host code, or too much memory."
    return quoting(Cause.CRASH, "The process crashed", advice, tail)
