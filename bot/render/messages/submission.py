"""The result of a test, a benchmark or a ranked run."""

from bot.models.causes import Cause
from bot.models.outcomes import Case, Outcome, Placing, SubmissionResult
from bot.models.runs import Run
from bot.models.scores import Earlier, verdict
from bot.popcorn.boards import is_hosted
from bot.render.layout.call import finding_section
from bot.render.layout.run import CHANGE_MARKS, printed_section
from bot.render.messages.actions import Act
from bot.render.messages.cards import Button, Card, Menu, action
from bot.render.messages.embeds import (
    BAD,
    GOOD,
    MENU_OPTIONS,
    WARNING,
    Field,
    card,
    embed,
    fields_of,
    option,
    spread_fields,
)
from bot.render.messages.failure import failure_text
from bot.render.messages.heading import repeat_buttons, title
from bot.render.messages.score import (
    NO_RANK,
    SHAPE_NOISE,
    change_lines,
    is_behind_best,
    most_to_win,
    prospect_lines,
    room_figure,
    was_faster,
    winning_field,
)
from bot.render.plain.scores import change, score_rule
from bot.render.plain.text import escape, joined, lines, prose
from bot.render.sections import CARD
from bot.specs import without_seed
from bot.units import counted, duration, gap

_FAILED_CASES = 5


def submission_card(run: Run, outcome: Outcome, result: SubmissionResult) -> Card:
    failure = outcome.failure
    # A Triton kernel compiles for each shape, so some cases may have passed before it failed.
    has_run = outcome.cause not in (Cause.COMPILE_ERROR, Cause.SYNTAX_ERROR) or any(
        not case.error for case in (*result.tests, *result.benchmarks)
    )
    body = embed(
        title(run, run.request.mode, run.request.gpu),
        failure_text(failure) if failure else _success(result),
        [
            winning_field(result),
            *(_tests(result) if has_run else []),
            *_revisions(result),
            *fields_of(printed_section(result.printed)),
            *(times_fields(result) if has_run else []),
        ],
        footer=joined(run.request.file_name, run.remote_id and f"submission {run.remote_id}"),
        colour=BAD if failure else WARNING if is_behind_best(result.score) else GOOD,
    )
    steps = _next_steps(run, result, passed=not failure)
    return card(body, rows=[*_shape_menu(run, result), steps, repeat_buttons(run)])


def _success(result: SubmissionResult) -> str:
    score = result.score
    if result.score_seconds is not None:
        return lines(
            f"✅ **Score: {duration(result.score_seconds * 1e9)}**",
            _placing(result.placing) if result.placing else NO_RANK,
            *(
                [f"Its benchmark scored {duration(score.ns)}.", *change_lines(score)]
                if score
                else []
            ),
        )
    if score:
        rule = score_rule(score.ranking_by, len(result.benchmarks))
        return lines(
            joined(f"**Score: {duration(score.ns)}**", rule),
            *change_lines(score),
            prospect_lines(score.ns, score.prospect),
        )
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
    count = max(result.test_count, len(result.tests))
    passed = f"{len(result.tests) - len(failed)} of {counted(count, 'test')} passed"
    never_ran = count - len(result.tests)
    rows = [
        f"{passed}, and {never_ran:,} never ran" if never_ran else passed,
        *failed[:_FAILED_CASES],
    ]
    if (more := len(failed) - _FAILED_CASES) > 0:
        rows.append(f"… and {more} more, in the log")
    return _spread("Tests", rows, 2 if len("".join(rows)) > 900 else len(rows)) if count else []


def times_fields(result: SubmissionResult) -> list[Field]:
    rows = [_failed(x) if x.error else _timed(x, result) for x in result.benchmarks]
    if rows and (never_ran := result.benchmark_count - len(rows)) > 0:
        rows.append(f"{counted(never_ran, 'more shape')} never ran.")
    is_compared = result.since_run and any(x.earlier_ns and x.time for x in result.benchmarks)
    heading = "Times" + (f", against run {result.since_run}" if is_compared else "")
    return spread_fields(heading, rows)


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
    return [
        (f"What this changes in run {revision.run}", said),
        *fields_of(finding_section(finding, CARD)),
    ]


def _timed(case: Case, result: SubmissionResult) -> str:
    error = f" ± {duration(case.error_ns)}" if case.error_ns else ""
    time = joined(f"**{duration(case.mean_ns)}**{error}", _change(case, result))
    return f"shape {case.index} ({escape(without_seed(case.spec), 60)})\n{time}"


def _change(case: Case, result: SubmissionResult) -> str | None:
    if not (case.earlier_ns and case.earlier_ns > 0 and (new := case.time)):
        return None
    old = Earlier(
        ns=case.earlier_ns,
        error_ns=case.earlier_error_ns or 0,
        run=result.since_run or 0,
        is_same_file=result.is_same_file,
    )
    found = verdict(old, new, SHAPE_NOISE)
    if found not in CHANGE_MARKS:
        return f"{new.ns / old.ns - 1:+.1%}, noise"
    mark = "⚪" if found == "faster" and was_faster(case) else CHANGE_MARKS[found]
    return f"{mark} {change(old.ns, new.ns)} (was {duration(old.ns)})"


def _shape_menu(run: Run, result: SubmissionResult) -> list[Menu]:
    """Only the hosted route profiles one shape."""
    cases = {case.index: case for case in most_to_win(result)}
    if len(cases) < 2 or not is_hosted(run.request.gpu or ""):
        return []
    options = [
        option(
            f"shape {index} ({without_seed(case.spec)})",
            index,
            joined(duration(case.mean_ns), room_figure(case)),
        )
        for index, case in list(cases.items())[:MENU_OPTIONS]
    ]
    return [Menu("Profile a shape", action(Act.PICK_SHAPE, run.number), options)]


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
    if passed and result.since_run:
        buttons.append(Button("Compare", action(Act.COMPARE, run.number, 0)))
    return buttons
