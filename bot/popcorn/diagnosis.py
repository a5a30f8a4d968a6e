"""Why an evaluation failed, read from its exit code and its logs."""

import re
from collections.abc import Sequence

from bot.models.causes import Cause
from bot.models.outcomes import Failure
from bot.popcorn.faults.excerpts import quoting, tail_of
from bot.popcorn.faults.explaining import (
    ASK_ORGANISERS,
    FIRST_ERROR,
    NO_COMPILE,
    explain_log,
    profilers_own,
)
from bot.popcorn.faults.own_file import OwnFile
from bot.popcorn.models import EvaluatorOutput, Output
from bot.wording import phrase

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


def with_probe_in(failure: Failure) -> Failure:
    """The probe opens the NVTX range, so an empty capture is not for the lack of one."""
    return NOTHING_LAUNCHED if failure.cause == Cause.NO_NVTX else failure


def lacks_profile_mode(run: EvaluatorOutput) -> bool:
    """Most evaluators just exit, before they name a shape."""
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
    """Explain an evaluation that gave no profile, or no verdict on its cases.

    Past `own_lines`, the submission is the probe, to which no traceback is to point.
    """
    outputs = [x for x in (compilation, run) if x]
    lines = [line for x in outputs for line in f"{x.stdout}\n{x.stderr}".splitlines()]
    exit_code = run.exit_code if run else None
    if run and exit_code == _TIMEOUT:
        return _timed_out(run, tail_of(lines), profiled)
    if run and exit_code == 0 and (missed := _nothing_captured(run, kernel)):
        return profilers_own(lines) or missed
    if found := explain_log(lines, own, own_lines):
        return found
    if compilation and not run:
        return quoting(Cause.COMPILE_ERROR, NO_COMPILE, FIRST_ERROR, tail_of(lines))
    return _by_exit_code(exit_code, tail_of(lines))


def service_fault(detail: str) -> Failure:
    """The runner or the server broke down, with no log of the member's code."""
    if "'NoneType' object has no attribute 'encode'" in detail:  # describing an empty capture
        return NO_NVTX
    if re.search(r"timed? ?out", detail, re.IGNORECASE):
        advice = "The runner gave up on it. If your code cannot hang, run it again."
        return quoting(
            Cause.TIMEOUT, "The run timed out on the service", advice, tail_of(detail.splitlines())
        )
    advice = f"That is on the service's side. {ASK_ORGANISERS}"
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


def _timed_out(run: Output, tail: Sequence[str], profiled: bool) -> Failure:
    limit = f" after {run.duration:.0f} s" if run.duration else ""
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
        advice = "It could not read its cases or write its results. Tell the organisers."
        return quoting(Cause.EVALUATOR_FAULT, "The leaderboard's evaluator failed", advice, tail)
    if exit_code in (0, None):
        advice = f"The service gave no reason. {ASK_ORGANISERS}"
        return quoting(Cause.NO_RESULT, "The run ended without a result", advice, tail)
    advice = f"It exited with code {exit_code}. Look for a crash in host code, or too much memory."
    return quoting(Cause.CRASH, "The process crashed", advice, tail)
