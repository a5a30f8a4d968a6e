"""The result of a test, a benchmark or a ranked run, and how its score stands."""

from bot.models.outcomes import (
    Outcome,
    SubmissionResult,
)
from bot.models.runs import Run
from bot.popcorn.boards import is_hosted
from bot.render.emitters import as_discord
from bot.render.layout.call import finding_section
from bot.render.layout.run import printed_section
from bot.render.layout.score import (
    case_sections,
    is_behind_best,
    most_to_win,
    room_figure,
    success_rows,
)
from bot.render.messages.cards import (
    BAD,
    GOOD,
    MENU_OPTIONS,
    WARNING,
    Act,
    Button,
    Card,
    Field,
    Menu,
    action,
    card,
    embed,
    fields_of,
    led_by_first,
    option,
)
from bot.render.messages.failure import failure_text
from bot.render.messages.heading import file_button, repeat_buttons, title
from bot.render.messages.leaderboards import watch_button
from bot.render.sections import CARD
from bot.render.text import joined
from bot.specs import without_seed
from bot.units import duration
from bot.wording import DISCORD


def submission_card(run: Run, outcome: Outcome, result: SubmissionResult) -> Card:
    failure = outcome.failure
    printed = printed_section(result.printed)
    body = embed(
        title(run, run.request.mode, run.request.gpu),
        failure_text(failure) if failure else as_discord(*success_rows(result, DISCORD)),
        [*_revisions(result), *fields_of(printed, *case_sections(result, failure))],
        footer=joined(run.request.file_name, run.remote_id and f"submission {run.remote_id}"),
        colour=BAD if failure else WARNING if is_behind_best(result.score) else GOOD,
    )
    steps, more = _next_steps(run, result, passed=not failure), [file_button(run)]
    if not failure and result.since_run:
        compare = action(Act.COMPARE, run.number, 0)
        if result.is_since_elsewhere:
            compare = action(Act.COMPARE_SUBMISSION, run.remote_id, f"s{result.since_run}")
        more.insert(0, Button("Compare", compare))
    if (placing := result.placing) and (placing.rank == 1 or placing.above_seconds):
        more.append(watch_button(run.request.leaderboard or "", run.request.gpu or "", is_on=False))
    return card(body, rows=[led_by_first(steps), more, *_shape_menu(run, result)])


def _revisions(result: SubmissionResult) -> list[Field]:
    """Returns what the times add to the member's profile of this file."""
    idle = [(x, x.finding) for x in result.revisions if x.finding]
    if not result.revisions:
        return []
    if not idle:
        said = "The GPU shows no idle time worth fixing, so that run's advice still applies."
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


def _shape_menu(run: Run, result: SubmissionResult) -> list[Menu]:
    # Only the hosted route profiles one shape.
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
    """Returns the buttons that start a run, with the one to press next in front."""
    steps, score = repeat_buttons(run), result.score
    for case in most_to_win(result)[:1]:
        which = f"shape {case.index}" if is_hosted(run.request.gpu or "") else "it"
        profile = Button(f"Profile {which}", action(Act.PROFILE_SHAPE, run.number, case.index))
        steps.insert(0 if passed else 1, profile)
    if passed and run.request.mode == "test":
        steps.insert(0, Button("Benchmark", action(Act.BENCHMARK, run.number)))
    if passed and run.request.mode == "benchmark":
        is_record = (
            score and score.prospect and not score.prospect.own_ns and not is_behind_best(score)
        )
        steps.insert(0 if is_record else 1, Button("Submit ranked", action(Act.RANKED, run.number)))
    return steps
