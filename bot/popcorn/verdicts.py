"""Turns the service's account of a run into the bot's outcome."""

import base64
import math
import re
from collections.abc import Iterable, Mapping
from itertools import groupby

from pydantic import BaseModel

from bot.analysis.analyse import analyse
from bot.analysis.models import Analysis
from bot.models.outcomes import Case, Failure, ShapeResult, SubmissionResult
from bot.models.runs import Cause, Request
from bot.popcorn.failures import (
    NO_PROFILE_MODE,
    diagnose,
    lacks_profile_mode,
    service_fault,
    whole_log,
)
from bot.popcorn.logs import OwnFile
from bot.popcorn.models import Evaluation, FullResult, Output, Submission, SubmissionRun, spec_text
from bot.probe.insertion import lines_of
from bot.reports.models import Report
from bot.reports.timelines.torch_table import read_torch_table

# ncu writes this line bit by bit, so what a kernel prints can land inside it.
_PROGRESS = re.compile(r"==PROF== Profiling [^\n]*?: 0%|(?:\.{4}\d+%)+(?: - \d+ pass(?:es)?)?")
_NOT_THEIRS = re.compile(
    r"==(?:PROF|WARNING|ERROR)==|ninja: no work to do|\[\d+/\d+\] \S*(?:nvcc|hipcc|c\+\+|g\+\+) "
    r"|(?:WARNING|INFO|STAGE|ERROR):\d{4}-\d\d-\d\d [\d:]+ \d+:\d+ \w+\.cpp:"  # torch.profiler's
    r"|Using \S+ as PyTorch extensions root|Creating extension directory|Detected CUDA files"
    r"|Emitting ninja build file|(?:Building|Loading) extension module|Allowing ninja to set"
    r"|No modifications detected for re-loaded extension"
)
# A Python warning, with the line of source that follows it.
_WARNING = re.compile(r"(?m)^(\S+\.py):(\d{1,9}): \w*Warning: .*(?:\n(?:\S.*\n){0,3}?  \S.*)?")
_OWN_FILE = "submission.py"

_LONGEST = 200_000  # the evaluators print twenty rows

_WRONG_ANSWER = 112
_MOST_CASES = 200  # a published task has at most a few dozen
_LONGEST_TEXT, _LONGEST_LOG = (
    2_000,
    1_000_000,
)  # a kernel's own code can write the figures
_NO_LOG = (
    "This server sends no log for this failure. If the file fails under /profile too, you get a "
    "log there."
)
_RANKED_FAILED = (
    "Popcorn gives out no log of this stage, which calls your kernel many times and checks every "
    "output. Look for a bug that shows only sometimes: a race, memory that is not initialised, or "
    "a result that is kept between calls. The stage may also have run out of time."
)


def printed_by_member(output: Output | None, own_lines: int | None = None) -> list[str]:
    """Returns the member's own lines, each once. Past `own_lines`, the file is the probe."""

    def own_warning(found: re.Match[str]) -> str:
        is_own = found[1].endswith(_OWN_FILE) and int(found[2]) <= (own_lines or int(found[2]))
        return found[0] if is_own else ""

    if output is None:
        return []
    text = f"{_PROGRESS.sub('', output.stdout)}\n{_WARNING.sub(own_warning, output.stderr)}"
    rows = (row.rstrip() for row in text.splitlines())
    kept = groupby(row for row in rows if row and not _NOT_THEIRS.match(row))
    counted = ((row, len(list(repeats))) for row, repeats in kept)
    return [row if count == 1 else f"{row}  [{count} times]" for row, count in counted]


def evaluators_table(report: str) -> Analysis | None:
    """Reads the evaluator's table, unless it lacks GPU times, as it does while ncu holds CUPTI."""
    try:
        text = base64.b64decode(report[:_LONGEST], b"+*").decode(errors="replace")
    except ValueError:
        return None
    if (timeline := read_torch_table(text)) is None:
        return None
    return analyse(Report(format="torch-table", profiler="torch.profiler", timeline=timeline))


class JudgedShape(BaseModel):
    shape: ShapeResult  # with an archive, it has yet to be read
    log: str = ""
    printed: list[str] = []


class JudgedSubmission(BaseModel):
    result: SubmissionResult  # what the public runs show
    failure: Failure | None
    log: str
    printed: list[str]


def profiled_shapes(result: FullResult, request: Request, source: str) -> list[JudgedShape]:
    specs = (result.profile_metadata and result.profile_metadata.benchmark_specs) or {}
    shapes, own, own_lines = [], OwnFile(source), len(lines_of(source)) or None
    for key, evaluation in result.runs.items():
        shape = _shape(evaluation, request, own_lines, own)
        shape.index = _index(key)
        spec = shape.spec or spec_text(specs.get(str(shape.index), {}))
        shape.spec = spec[:_LONGEST_TEXT] or None
        log = whole_log(evaluation.run, evaluation.compilation)[-_LONGEST_LOG:]
        printed = printed_by_member(evaluation.run, own_lines)
        shapes.append(JudgedShape(shape=shape, log=log, printed=printed))
    return sorted(shapes, key=lambda judged: judged.shape.index or 0)


def _index(key: str) -> int | None:
    number = key.rpartition(".")[2]
    return int(number) if number.isdecimal() else None


def _shape(
    evaluation: Evaluation, request: Request, own_lines: int | None, own: OwnFile
) -> ShapeResult:
    run, profile = evaluation.run, evaluation.profile
    figures = run.result if run else {}
    shape = ShapeResult(spec=figures.get("benchmark.0.spec"))
    if run and lacks_profile_mode(run):
        shape.failure = NO_PROFILE_MODE
        return shape
    shape.evaluators_table = evaluators_table(figures.get("benchmark.0.report", ""))
    if run and (run.exit_code == _WRONG_ANSWER or figures.get("check") == "fail"):
        reason = figures.get("benchmark.0.error") or "the evaluator gave no reason"
        shape.wrong = reason[:_LONGEST_TEXT]
    # Where the reply does not say how the run went, a report speaks for itself.
    failed = run and (run.success is False or "No kernels were profiled" in run.stdout)
    if profile and not failed:
        shape.archive = profile.trace or None
        if re.fullmatch(r"https?://[^\s<>]{1,500}", profile.download_url or ""):
            shape.download_url = profile.download_url
    if not (shape.archive or shape.download_url):
        shape.failure = diagnose(run, evaluation.compilation, request.kernel, own_lines, own=own)
        shape.archive = (profile and profile.trace) or None  # it is attached, but not read
    return shape


def figures_of(submission: Submission) -> SubmissionResult:
    """Returns the public times and the ranked score of a submission from any client."""
    runs = _public_runs(submission, is_ranked=submission.is_ranked)
    benchmark, ranked = runs.get("benchmark"), runs.get("leaderboard")
    cases = _cases(benchmark.result, "benchmark") if benchmark else []
    _cut_texts(cases)
    score = ranked.score if ranked and not submission.has_failed else None
    return SubmissionResult(benchmarks=cases, score_seconds=score)


def judge_submission(submission: Submission, request: Request, source: str) -> JudgedSubmission:
    runs = _public_runs(submission, is_ranked=request.mode == "ranked")
    ranked = runs.get("leaderboard")
    result = SubmissionResult(
        tests=_cases(runs["test"].result, "test") if "test" in runs else [],
        benchmarks=_cases(runs["benchmark"].result, "benchmark") if "benchmark" in runs else [],
        test_count=_count(runs.get("test"), "test-count"),
        benchmark_count=_count(runs.get("benchmark"), "benchmark-count"),
    )
    cases = [*result.tests, *result.benchmarks]
    errors = [f"===== {case.spec} =====\n{case.error}\n" for case in cases if case.error]
    outputs = [run.diagnostics for run in runs.values() if run.diagnostics]
    log = "\n".join([*errors, *(whole_log(x, x.compilation) for x in outputs)]).strip()
    failed = next((run for run in runs.values() if _has_failed(run)), None)
    failure = (
        _run_failure(failed, OwnFile(source)) if failed else _job_failure(submission, request, runs)
    )
    if ranked and not failure:
        result.score_seconds = ranked.score
    if failed and failure and submission.job and submission.job.error:
        failure = failure.adding(_verdict(submission))
    _cut_texts(cases)
    printed = [] if failure else _printed(runs)
    return JudgedSubmission(result=result, failure=failure, log=log[:_LONGEST_LOG], printed=printed)


def _cut_texts(cases: Iterable[Case]) -> None:
    for case in cases:
        case.spec, case.error = case.spec[:_LONGEST_TEXT], case.error and case.error[:_LONGEST_TEXT]


def _printed(runs: Mapping[str, SubmissionRun]) -> list[str]:
    stages = {
        mode: rows
        for mode in ("test", "benchmark", "leaderboard")
        if mode in runs and (rows := printed_by_member(runs[mode].diagnostics))
    }
    if len(stages) == 1:
        return next(iter(stages.values()))
    return [row for mode, rows in stages.items() for row in (f"===== {mode} =====", *rows)]


def _public_runs(submission: Submission, *, is_ranked: bool) -> dict[str, SubmissionRun]:
    """Returns the public runs by mode. A ranked submission has a secret one beside each."""
    hidden = {run.mode for run in submission.runs if run.secret}

    def is_public(run: SubmissionRun) -> bool:
        if run.secret is None:
            return not is_ranked or run.mode in hidden
        return not run.secret

    return {run.mode: run for run in submission.runs if run.mode and is_public(run)}


def _has_failed(run: SubmissionRun) -> bool:
    if run.passed is None:
        return run.result.get("check") != "pass" and run.score is None
    return not run.passed


def _cases(figures: Mapping[str, str], prefix: str) -> list[Case]:
    cases = []
    for key, spec in figures.items():
        if match := re.fullmatch(rf"{prefix}\.(\d{{1,6}})\.spec", key):
            stem = f"{prefix}.{match[1]}"
            case = Case(index=int(match[1]), spec=spec)
            case.mean_ns, case.error_ns = (_number(figures, f"{stem}.{x}") for x in ("mean", "err"))
            if figures.get(f"{stem}.status") != "pass" and case.mean_ns is None:
                case.error = figures.get(f"{stem}.error") or "it did not finish"
            cases.append(case)
    return sorted(cases, key=lambda case: case.index)[:_MOST_CASES]


def _count(run: SubmissionRun | None, key: str) -> int:
    return int(_number(run.result, key) or 0) if run else 0


def _number(figures: Mapping[str, str], key: str) -> float | None:
    try:
        value = float(figures[key])
    except (KeyError, ValueError):
        return None
    return value if math.isfinite(value) else None


def _run_failure(run: SubmissionRun, own: OwnFile) -> Failure:
    output, is_ranked = run.diagnostics, run.mode == "leaderboard"
    title = f"The {'ranked' if is_ranked else run.mode} run failed"
    if run.result.get("check") == "fail" or (output and output.exit_code == _WRONG_ANSWER):
        advice = "Your kernel's output differs from the reference."
        return Failure(cause=Cause.WRONG_RESULT, title=title, advice=advice)
    if output:
        executed = None if output.exit_code is None else output
        return diagnose(executed, output.compilation, own=own, profiled=False)
    return Failure(cause=Cause.NO_LOG, title=title, advice=_RANKED_FAILED if is_ranked else _NO_LOG)


def _job_failure(
    submission: Submission, request: Request, runs: Mapping[str, SubmissionRun]
) -> Failure | None:
    """Returns the job's failure, where every public run passed or there is none."""
    job = submission.job
    if job and job.status == "hacked":
        advice = f"Ask the organisers if you think that is a mistake. {_verdict(submission)}"
        return Failure(cause=Cause.FLAGGED, title="Popcorn flagged the submission", advice=advice)
    is_ranked, secret = request.mode == "ranked", [run for run in submission.runs if run.secret]
    if any(run.passed is False for run in secret):
        advice = (
            f"{_verdict(submission)} Check that your kernel is correct on other inputs too.".strip()
        )
        title = "The public runs passed, but the submission failed"
        return Failure(cause=Cause.VALIDATION, title=title, advice=advice)
    if is_ranked and "leaderboard" in runs and any(x.mode == "leaderboard" for x in secret):
        return None  # Popcorn lists it, whatever became of its job afterwards
    if job and job.status == "timed_out":
        return service_fault(job.error or "It timed out.")
    if job and job.status not in ("succeeded", ""):
        return _unfinished(job.error or job.status, has_passed=bool(runs))
    if ("leaderboard" if is_ranked else request.mode) not in runs or (is_ranked and not job):
        return _unfinished("The runner crashed or sent no result.", has_passed=bool(runs))
    return None


def _unfinished(detail: str, *, has_passed: bool) -> Failure:
    # A crashed secret runner gives the same error as a failed secret run, but leaves no run.
    passed = "Every run that finished passed. " if has_passed else ""
    return service_fault(detail).model_copy(
        update={
            "title": "Popcorn did not finish the submission",
            "advice": f"{passed}The fault is on Popcorn's side, and this submission gets no score. "
            "Submit it again, and tell the organisers if it persists.",
        }
    )


def _verdict(submission: Submission) -> str:
    job = submission.job
    return f'Popcorn says: "{(job.error or job.status)[:500]}".' if job else ""
