"""The result of a test, a benchmark or a ranked run."""

import math

from bot.models.outcomes import Case, Outcome, Placing, SubmissionResult
from bot.models.runs import Run
from bot.render.messages.actions import Act
from bot.render.messages.cards import Button, Card, action
from bot.render.messages.diagnosis import finding_field
from bot.render.messages.embeds import BAD, GOOD, Field, card, embed
from bot.render.messages.failure import failure_text
from bot.render.messages.heading import repeat_buttons, title
from bot.render.plain.text import escape, joined, lines, prose
from bot.specs import without_seed
from bot.units import counted, duration, factor, gap

_NOISE, _STANDARD_ERRORS = 0.02, 3  # a smaller difference than either is no change
_FAILED_CASES = 5


def submission_card(run: Run, outcome: Outcome, result: SubmissionResult) -> Card:
    failure = outcome.failure
    body = embed(
        title(run, run.request.mode, run.request.gpu),
        failure_text(failure) if failure else _success(result),
        [*_tests(result), *_revisions(result), *_benchmarks(result)],
        footer=joined(run.request.file_name, run.remote_id and f"submission {run.remote_id}"),
        colour=BAD if failure else GOOD,
    )
    return card(body, rows=[_next_steps(run, result, passed=not failure), repeat_buttons(run)])


def _success(result: SubmissionResult) -> str:
    if result.score_seconds is not None:
        score = f"✅ **Score: {duration(result.score_seconds * 1e9)}**"
        if result.placing is None:
            return lines(score, "The bot could not look up its rank. See /leaderboard show.")
        return lines(score, _placing(result.placing))
    if result.benchmarks:
        return "✅ **The benchmark passed.**"
    return "✅ **Every test passed.**"


def _placing(placing: Placing) -> str:
    best = placing.best_seconds
    rank = f"Rank **{placing.rank}** of {placing.entries:,}"
    if not placing.improved:
        rank += f", with your earlier {duration(best * 1e9)}, which is still your best"
    if placing.above_seconds is None:
        return f"🏆 {rank}." if placing.rank == 1 else f"{rank}. /leaderboard show has the gap."
    above = f"{escape(placing.above_name or '?', 40)} in the place above"
    return f"{rank}.\nBehind {above} by {gap(best, placing.above_seconds)}."


def _failed(case: Case) -> str:
    return f"❌ **{escape(case.spec, 80)}**\n{prose(case.error or '', 220)}"


def _spread(heading: str, rows: list[str], in_a_field: int) -> list[Field]:
    return [
        ("\u200b" if start else heading, lines(*rows[start : start + in_a_field]))
        for start in range(0, len(rows), in_a_field)
    ]


def _tests(result: SubmissionResult) -> list[Field]:
    failed = [_failed(case) for case in result.tests if case.error]
    passed = f"{len(result.tests) - len(failed)} of {counted(len(result.tests), 'test')} passed"
    rows = [passed, *failed[:_FAILED_CASES]]
    if (more := len(failed) - _FAILED_CASES) > 0:
        rows.append(f"… and {more} more, in the log")
    return (
        _spread("Tests", rows, 2 if len("".join(rows)) > 900 else len(rows)) if result.tests else []
    )


def _benchmarks(result: SubmissionResult) -> list[Field]:
    rows = [_failed(case) if case.error else _timed(case) for case in result.benchmarks]
    heading = "Times" + (f", against run {result.since_run}" if result.since_run else "")
    return _spread(heading, rows, 2 if any(case.error for case in result.benchmarks) else 6)


def _revisions(result: SubmissionResult) -> list[Field]:
    """What the times add to the member's profile of this file."""
    idle = [(x, x.finding) for x in result.revisions if x.finding]
    if not result.revisions:
        return []
    if not idle:
        said = "The GPU shows no idle time worth fixing, so its advice stands."
        return [(f"What this changes in run {result.revisions[0].run}", said)]
    revision, finding = max(idle, key=lambda each: each[1].share or 0)
    shapes = ", ".join(str(x.shape) for x, _ in idle)
    first = "That is now the first thing to fix. " if revision.leads else ""
    said = (
        f"The GPU idles on {'shapes' if len(idle) > 1 else 'shape'} {shapes}. {first}"
        f"`/runs run:{revision.run}` has the new diagnosis."
    )
    return [(f"What this changes in run {revision.run}", said), finding_field(finding)]


def _timed(case: Case) -> str:
    error = f" ± {duration(case.error_ns)}" if case.error_ns else ""
    time = joined(f"**{duration(case.mean_ns)}**{error}", _change(case))
    return f"shape {case.index} ({escape(without_seed(case.spec), 60)})\n{time}"


def _change(case: Case) -> str | None:
    old, new = case.earlier_ns, case.mean_ns
    if not old or not new:
        return None
    error = math.hypot(case.error_ns or 0, case.earlier_error_ns or 0)
    if abs(new - old) <= max(_NOISE * old, _STANDARD_ERRORS * error):
        return "no change beyond noise"
    change = f"🟢 {factor(old, new)} faster" if new < old else f"🔴 {factor(old, new)} slower"
    return f"{change} (was {duration(old)})"


def _next_steps(run: Run, result: SubmissionResult, *, passed: bool) -> list[Button]:
    buttons = []
    if timed := [case for case in result.benchmarks if case.mean_ns]:
        slowest = max(timed, key=lambda case: case.mean_ns or 0).index
        buttons.append(
            Button("Profile slowest shape", action(Act.PROFILE_SHAPE, run.number, slowest))
        )
    if passed and run.request.mode == "test":
        buttons.append(Button("Benchmark", action(Act.BENCHMARK, run.number)))
    if passed and run.request.mode == "benchmark":
        buttons.append(Button("Submit ranked", action(Act.RANKED, run.number)))
    return buttons
