"""Why an evaluation failed, read from its exit code and its logs."""

import math
import re
from collections.abc import Sequence

from bot.logs import without_cli_ids
from bot.models.causes import Cause
from bot.models.outcomes import Failure
from bot.popcorn.models import Output

_NOISE = re.compile(r"==PROF==|==WARNING== (Note|Refer)|NCU did not produce a report|\"\"\"$")
_COMPILER_ERROR = re.compile(
    r"(\(\d+\)|:\d+(:\d+)?): (fatal |catastrophic )?error\b|^(nvcc|ptxas).* (fatal|error) +:"
    r"|undefined reference to"
)
_EXCEPTION = re.compile(r"(?:\w+\.)*(\w*(?:Error|Exception|OutOfResources|Exit))(:|$)")
_OWN_FRAME = re.compile(r'\s*File "(?:.*/)?submission\.py", line (\d{1,9})')
_BAD_ACCESS = re.compile(
    r"LaunchFailed|illegal memory access|misaligned address|Memory access fault"
)
_FOLDERS = re.compile(r"(?<![\w.:/])(?:/[\w.+-]+)+/(?=[\w.+-]+\.\w+)")
_TIMEOUT, _CUDA_FAILED = 114, 110
_EVALUATOR_FAULTS = (111, 113)
_EXCERPT_LINES, _LINE_LENGTH = 12, 200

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
) -> Failure:
    """Explain an evaluation that gave no profile, or no verdict on its cases.

    Past `own_lines`, the submission is the probe, to which no traceback is to point.
    """
    outputs = [x for x in (run, compilation) if x]
    lines = [line for x in outputs for line in f"{x.stdout}\n{x.stderr}".splitlines()]
    exit_code = run.exit_code if run else None
    if run and exit_code == _TIMEOUT:
        limit = f" after {run.duration:.0f} s" if run.duration else ""
        advice = (
            "Look for an endless loop, or a barrier that not every thread reaches. Compiling "
            "counts too, and the profiler replays each launch dozens of times, so for a slow "
            "kernel try a smaller `shape` or fewer `launches`."
        )
        return _failure(Cause.TIMEOUT, f"The run timed out{limit}", advice, _tail(lines))
    if run and exit_code == 0 and (missed := _nothing_captured(run, kernel)):
        return missed
    if (errors := _compiler_errors(lines)) or (compilation and not run):
        advice = "Fix the first error; the later ones often follow from it."
        if any("cuda.cu" in line for line in errors):
            advice += " Line numbers count within the file that load_inline generates."
        return _failure(
            Cause.COMPILE_ERROR, "The code does not compile", advice, errors or _tail(lines)
        )
    if faults := [line for line in lines if _BAD_ACCESS.search(line)]:
        advice = (
            "That is nearly always an illegal memory access: an index out of bounds or a "
            "misaligned pointer. Check the edges of your tiles, or run compute-sanitizer."
        )
        return _failure(Cause.ILLEGAL_ACCESS, "The kernel crashed on the GPU", advice, faults[:3])
    return _python_error(lines, own_lines) or _by_exit_code(exit_code, _tail(lines))


def service_fault(detail: str) -> Failure:
    """The runner or the server broke down, with no log of the member's code."""
    if "'NoneType' object has no attribute 'encode'" in detail:  # describing an empty capture
        return NO_NVTX
    if re.search(r"timed? ?out", detail, re.IGNORECASE):
        advice = "The runner gave up on it. If your code cannot hang, run it again."
        return _failure(
            Cause.TIMEOUT, "The run timed out on the service", advice, _tail(detail.splitlines())
        )
    advice = "That is on the service's side. Run it again; if it persists, tell the organisers."
    return _failure(
        Cause.SERVICE_FAULT,
        "The service had an unexpected internal error",
        advice,
        _tail(detail.splitlines()),
    )


def _nothing_captured(run: Output, kernel: str | None) -> Failure | None:
    _, listed, rest = run.stdout.partition("Available Kernels:")
    if listed and kernel:
        names = re.findall(r"(?m)^\d+\. (.+)$", rest)
        advice = (
            f'No launch matched "{kernel[:200]}". Set `kernel` to one of these names, or to '
            "`regex:` and a part of one."
        )
        return _failure(Cause.NO_MATCH, "The kernel filter matched nothing", advice, names)
    return NO_NVTX if listed or "No kernels were profiled" in run.stdout else None


def _compiler_errors(lines: Sequence[str]) -> list[str]:
    """Each distinct error, with the source line that the compiler quotes under it."""
    errors: dict[str, list[str]] = {}
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if _COMPILER_ERROR.search(line[:1000]):
            quoted = [f"  {following.strip()}"] if following.startswith(" ") else []
            errors.setdefault(line, quoted)
    return [line for error, quoted in errors.items() for line in (error, *quoted)]


def _python_error(lines: Sequence[str], own_lines: int | None) -> Failure | None:
    raised = [(n, m[1]) for n, line in enumerate(lines) if (m := _EXCEPTION.match(line[:300]))]
    if not raised:
        return None
    last, name = raised[-1]
    frames = [
        n
        for n, line in enumerate(lines[:last])
        if (frame := _OWN_FRAME.match(line[:300])) and int(frame[1]) <= (own_lines or math.inf)
    ]
    own: list[str] = []
    if frames:
        quoted = lines[frames[-1] + 1 : min(frames[-1] + 3, last)]
        own = [lines[frames[-1]].strip(), *(x for x in quoted if x.startswith("    "))]
    excerpt = [*own, lines[last], *_useful(lines[last + 1 : last + 4])]
    if name in ("SyntaxError", "IndentationError", "TabError"):
        return _failure(
            Cause.SYNTAX_ERROR, "The file has a syntax error", "Fix this line.", excerpt
        )
    advice = "The attached log has the whole traceback."
    if name in ("ModuleNotFoundError", "ImportError"):
        advice = "Import only what the runner has, and define custom_kernel at the top level."
    return _failure(Cause.EXCEPTION, f"The run stopped with {name[:60]}", advice, excerpt)


def _by_exit_code(exit_code: int | None, tail: Sequence[str]) -> Failure:
    if exit_code == _CUDA_FAILED:
        advice = "Check the launch configuration, and the kernel's memory accesses."
        return _failure(Cause.CUDA_ERROR, "A CUDA call failed", advice, tail)
    if exit_code in _EVALUATOR_FAULTS:
        advice = "It could not read its cases or write its results. Tell the organisers."
        return _failure(Cause.EVALUATOR_FAULT, "The leaderboard's evaluator failed", advice, tail)
    if exit_code in (0, None):
        advice = "The service gave no reason. Run it again; if it persists, tell the organisers."
        return _failure(Cause.NO_RESULT, "The run ended without a result", advice, tail)
    advice = f"It exited with code {exit_code}. Look for a crash in host code, or too much memory."
    return _failure(Cause.CRASH, "The process crashed", advice, tail)


def _useful(lines: Sequence[str]) -> list[str]:
    return [line for line in lines if line.strip() and not _NOISE.match(line)]


def _tail(lines: Sequence[str]) -> list[str]:
    return _useful(lines)[-8:]


def _failure(cause: Cause, title: str, advice: str, lines: Sequence[str]) -> Failure:
    shown = [_FOLDERS.sub("", line[:1000])[:_LINE_LENGTH] for line in lines[:_EXCERPT_LINES]]
    if len(lines) > _EXCERPT_LINES:
        shown.append("… and more in the log")
    excerpt = without_cli_ids("\n".join(shown))
    return Failure(cause=cause, title=title, advice=advice, excerpt=excerpt)
