"""A member's submissions on Popcorn: the list, one of them, its file, and deleting it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from discord import ButtonStyle

from bot.models.scores import Benchmarked, Scored
from bot.popcorn.client import ListedSubmission, OwnSubmission
from bot.popcorn.history import Past
from bot.popcorn.models import SubmissionEntry
from bot.render.layout.score import times_section
from bot.render.messages.cards import (
    MENU_OPTIONS,
    Act,
    Attachment,
    Button,
    Card,
    Menu,
    action,
    card,
    embed,
    fields_of,
    led_by_first,
    option,
)
from bot.render.messages.heading import safe_file_name
from bot.render.phrases import score_rule
from bot.render.text import code, escape, joined, lines, moment
from bot.units import duration

SUBMISSION_ROWS = 8
_STAGES = {"test": "Tests", "benchmark": "Benchmark", "leaderboard": "Ranked run"}
VERDICTS = {True: ("✅", "passed"), False: ("❌", "failed"), None: ("❔", "no verdict")}
_JOB_FAULTS = {"failed": "failed", "timed_out": "timed out", "hacked": "was flagged"}
_PROBE_MARK = "custom_kernel = _popcorn_probe("


@dataclass(frozen=True)
class Bookmark:
    """A page of the list. Every control carries it, so that "Back" finds the way."""

    board_key: str  # empty for all leaderboards
    page: int

    def action(self, act: Act, *arguments: object) -> str:
        return action(act, self.board_key, self.page, *arguments)

    def button(self, label: str, step: int = 0, *, disabled: bool = False) -> Button:
        to = action(Act.SUBMISSIONS, self.board_key, self.page + step)
        return Button(label, to, disabled=disabled)


def _sent(entry: SubmissionEntry, style: str = "R") -> str | None:
    return moment(entry.submission_time.timestamp(), style) if entry.submission_time else None


def past_state(past: Past, ranking_by: str | None) -> str | None:
    if past.has_failed:
        return "failed"
    if score := past.run.result.benchmark_score(ranking_by):
        return f"benchmark {duration(score.ns)} on {past.gpu}"
    return {"test": "tests passed", "profile": "profile"}.get(past.mode)


def _state(entry: ListedSubmission) -> str | None:
    if not entry.done:
        return "not finished"
    scores = [joined(duration(x.score * 1e9), x.gpu_type, by=" on ") for x in entry.runs if x.score]
    return joined(*scores, by=", ") or None


def submissions_card(
    listed: Sequence[ListedSubmission],
    states: Mapping[int, str | None],
    board: str | None,
    at: Bookmark,
    *,
    has_more: bool,
) -> Card:
    """Lists a page. `states` are of those that were fetched, since the list says little."""
    where = f"to {escape(board, 70)}" if board else "on Popcorn"
    if not listed:
        return card(content=f"You have no submissions {where}. /submit makes one.")
    rows, options = [], {}
    for entry in listed:
        state = _state(entry) or states.get(entry.id)
        own_board = None if board else entry.leaderboard_name
        rows += [
            joined(
                f"`{entry.id}` {escape(entry.file_name, 50)}", state and f"**{escape(state, 70)}**"
            ),
            joined(own_board and escape(own_board, 40), _sent(entry)),
        ]
        if entry.id:
            label = f"{entry.id} {entry.file_name}"
            options[entry.id] = option(label, entry.id, joined(state, entry.leaderboard_name))
    is_paged = has_more or at.page > 0
    footer = joined(
        "From any client",
        f"Page {at.page + 1}" if is_paged else None,
    )
    menu = Menu("Open one", at.action(Act.SUBMISSION), [*options.values()])
    paging = [
        at.button("‹ Newer", -1, disabled=not at.page),
        at.button("Older ›", 1, disabled=not has_more),
    ]
    return card(
        embed(f"Your submissions {where}", lines(*rows), footer=footer),
        rows=[menu if options else [], paging if is_paged else []],
    )


def _what(submission: OwnSubmission) -> str:
    name = code(submission.file_name, 70) if submission.file_name else None
    return joined(name, escape(submission.leaderboard_name, 70), by=" to ")


def _stage_rows(submission: OwnSubmission) -> list[str]:
    """Returns a row for each stage. Of the secret runs, it says only that one failed."""
    order = {mode: place for place, mode in enumerate(_STAGES)}
    is_ranked = submission.is_ranked
    public = [x for x in submission.runs if x.secret is False or not (x.secret or is_ranked)]
    rows = []
    for run in sorted(public, key=lambda run: (run.runner, order.get(run.mode, len(order)))):
        mark, verdict = VERDICTS[run.passed]
        stage = _STAGES.get(run.mode) or run.mode.partition(".")[0].capitalize() or "A run"
        said = f"**{duration(run.score * 1e9)}**" if run.passed and run.score else verdict
        rows.append(f"{mark} {escape(joined(stage, run.runner, by=' on '), 50)}: {said}")
    if any(run.secret and run.passed is False for run in submission.runs):
        rows.append("❌ It failed on the secret inputs, so it is not ranked.")
    elif submission.job and (fault := _JOB_FAULTS.get(submission.job.status)):
        rows.append(f"❌ The submission {fault}.")
    if not submission.finished:
        rows.append("⏳ This submission has not finished.")
    return list(dict.fromkeys(rows)) or ["Popcorn has no result for this submission."]


def has_probe(submission: OwnSubmission) -> bool:
    return _PROBE_MARK in submission.code


def own_submission_card(
    submission: OwnSubmission, past: Past, ranking_by: str | None, at: Bookmark
) -> Card:
    result, number, headline = past.run.result, submission.id, None
    if past.is_timed and ranking_by and (score := result.benchmark_score(ranking_by)):
        name = "Benchmark score" if submission.is_ranked else "Score"
        rule = score_rule(ranking_by, len(result.benchmarks))
        headline = joined(f"**{name}: {duration(score.ns)}**", rule)
    text = lines(headline, _what(submission), _sent(submission, "f"), *_stage_rows(submission))
    steps = []
    if submission.code and not has_probe(submission):
        modes = {"Profile": "profile", "Benchmark": "benchmark", "Submit ranked": "ranked"}
        steps = [Button(x, action(Act.RUN_SUBMISSION, number, mode)) for x, mode in modes.items()]
    if headline:
        steps.append(Button("Compare", action(Act.COMPARE_SUBMISSION, number)))
    more = [
        Button("Download", action(Act.DOWNLOAD_SUBMISSION, number)),
        Button("Delete…", at.action(Act.DELETE_SUBMISSION, number)),
        at.button("‹ Back"),
    ]
    body = embed(f"Submission {number}", text, fields_of(times_section(result)))
    return card(body, rows=[led_by_first(steps), more] if steps else [led_by_first(more)])


def key_of(run: Benchmarked) -> str:
    return f"{'s' if run.is_elsewhere else 'r'}{run.number}"


def others_menu(number: int, others: Sequence[Scored], shown: Benchmarked) -> Menu:
    """Returns the menu of the scores that a submission can be compared with, the latest first."""
    options = [
        option(f"{run.name} {run.file_name}", key_of(run), duration(time.ns), chosen=run is shown)
        for run, time in others[::-1][:MENU_OPTIONS]
    ]
    return Menu("Compare with another", action(Act.COMPARE_SUBMISSION, number, ""), options)


def file_card(submission: OwnSubmission) -> Card:
    if not submission.code:
        return card(
            content=f"Popcorn sent no code for submission {submission.id}. Try again later."
        )
    probed = (
        "-# This file was profiled with the probe, and still contains it. Do not submit it like "
        "this."
    )
    text = lines(
        f"Submission {submission.id}: {_what(submission)}",
        probed if has_probe(submission) else None,
    )
    return card(content=text).with_files(file_of(submission))


def file_of(submission: OwnSubmission) -> Attachment:
    name = safe_file_name(submission.file_name or "submission.py")
    return Attachment(f"{submission.id}-{name}", submission.code.encode())


def deletion_question(submission: OwnSubmission, at: Bookmark) -> Card:
    is_scored = any(run.score for run in submission.runs)
    text = lines(
        f"Delete submission {submission.id}, {_what(submission)}, from Popcorn? "
        "This cannot be undone.",
        "⚠️ Its score leaves the standings. If it is your best, your next best takes its place."
        if is_scored
        else None,
        None if submission.finished else "⚠️ It has not finished, and its result will be lost.",
    )
    buttons = [
        Button("Delete", at.action(Act.CONFIRM_DELETION, submission.id), ButtonStyle.danger),
        Button("Keep it", at.action(Act.SUBMISSION, submission.id)),
    ]
    return card(content=text, rows=[buttons])


def deleted_card(number: int, at: Bookmark) -> Card:
    text = lines(
        f"Submission {number} is deleted from Popcorn.",
        "-# If this bot sent it, its run stays in /runs until you use /forget.",
    )
    return card(content=text, rows=[[at.button("‹ Back to the list")]])
