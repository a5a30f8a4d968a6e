"""Trying a patch: the diff with what it will cost, and then the one message of its outcome."""

from dataclasses import dataclass

import discord

from bot.analysis.models import Patch
from bot.models.outcomes import Earlier, Outcome, SubmissionResult, verdict
from bot.models.runs import Cause, Run, Trial
from bot.render.emitters import as_discord
from bot.render.layout.score import against, prospect_rows, tests_section, times_section
from bot.render.messages.cards import (
    BAD,
    GOOD,
    NEUTRAL,
    WARNING,
    Act,
    Attachment,
    Button,
    Card,
    action,
    card,
    embed,
    fields_of,
    led_by_first,
)
from bot.render.messages.failure import failure_text
from bot.render.messages.heading import file_name, title
from bot.render.text import block, joined, lines, prose
from bot.units import counted, duration
from bot.wording import DISCORD

_DIFF_CHARACTERS = 3000
_CODES_FAULT = (
    *(Cause.WRONG_RESULT, Cause.VALIDATION, Cause.COMPILE_ERROR, Cause.SYNTAX_ERROR),
    *(Cause.EXCEPTION, Cause.ILLEGAL_ACCESS, Cause.CUDA_ERROR, Cause.CRASH, Cause.TIMEOUT),
)


def try_button(label: str, trial: Trial, act: Act = Act.TRY) -> Button:
    which = action(act, trial.profile, trial.position, trial.patch)
    return Button(label, which, discord.ButtonStyle.primary)


def offer_card(run: Run, trial: Trial, patch: Patch, runs: int, obstacle: str | None) -> Card:
    """Shows the diff. `obstacle` is the markup of why it cannot be run now."""
    rows = patch.diff.splitlines()[2:]
    stages = "a test of the patched file, and its benchmark if it passes"
    stages += ", and a benchmark of your original" if runs > 2 else ""
    cost = (
        f"Trying the patch uses up to {counted(runs, 'run')} of your hourly limit: {stages}. "
        f"Nothing is ranked."
    )
    text = lines(
        prose(joined(patch.says, patch.assumes, by=" ")),
        block(rows, _DIFF_CHARACTERS).replace("```", "```diff", 1),
        obstacle or cost,
    )
    offer = card(
        embed(title(run, "a patch to try"), text, colour=NEUTRAL),
        rows=[]
        if obstacle
        else [[try_button(f"Run ({counted(runs, 'run')})", trial, Act.RUN_TRIAL)]],
    )
    is_cut = len(patch.diff) > _DIFF_CHARACTERS
    whole = Attachment(file_name(run, None, ".diff"), patch.diff.encode())
    return offer.with_files(whole) if is_cut else offer


def started_text(run: Run) -> str:
    return f"Run #{run.number} tests the patched file. You will be pinged once, with the outcome."


@dataclass(frozen=True)
class Tried:
    run: Run  # the last of the patched file
    outcome: Outcome
    says: str | None  # what the patch changes
    shape: int  # that was profiled
    tests: int  # how many passed
    original: Earlier | None
    stopped_by: str | None  # the markup of why a later stage did not run
    following: Trial | None  # the next candidate


def _measured(tried: Tried, result: SubmissionResult) -> tuple[list[str | None], bool]:
    """Returns what the times say, and whether the patch is a gain."""
    if not (score := result.score):
        return [], False
    said: list[str | None] = [f"**Score: {duration(score.ns)}**"]
    if not tried.original:
        return [*said, "Your original has no benchmark to compare against."], False
    is_gain = verdict(tried.original, score) == "faster"
    said.append(against(tried.original, score, f"your original, {tried.original.name}"))
    rank = as_discord(*prospect_rows(score.ns, score.prospect, DISCORD))
    said.append(rank if is_gain else "The patch gains nothing.")
    return said, is_gain


def outcome_card(tried: Tried) -> Card:
    run, failure = tried.run, tried.outcome.failure
    result = tried.outcome.submission or SubmissionResult()
    measured, is_gain = ([], False) if failure else _measured(tried, result)
    is_wrong = bool(failure and failure.cause in _CODES_FAULT)
    text = lines(
        tried.says and prose(tried.says),
        f"✅ It passed {counted(tried.tests, 'test')}." if tried.tests else None,
        "**The patch failed, so keep your original.**" if is_wrong else None,
        failure_text(failure) if failure else None,
        *measured,
        tried.stopped_by,
    )
    failed_tests = [tests_section(result)] if any(x.error for x in result.tests) else []
    fields = fields_of(*failed_tests) if failure else fields_of(times_section(result))
    colour = BAD if failure else GOOD if is_gain else WARNING
    buttons = []
    if tried.following and not is_gain and (is_wrong or tried.original):
        buttons.append(try_button("Try the next patch", tried.following))
    if not failure:
        step = ("Submit ranked", Act.RANKED) if result.score else ("Benchmark", Act.BENCHMARK)
        profile = action(Act.PROFILE_SHAPE, run.number, tried.shape)
        steps = [Button(step[0], action(step[1], run.number)), Button("Profile it", profile)]
        buttons += steps if is_gain or not result.score else steps[::-1]
    body = embed(title(run, "the patch", run.request.gpu), text, fields, colour=colour)
    return card(body, rows=[led_by_first(buttons)])
