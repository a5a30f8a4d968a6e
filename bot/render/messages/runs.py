"""A run's first reply and its progress, the list of a member's runs, and two side by side."""

from collections.abc import Container, Mapping, Sequence

from bot.analysis.models import Basis, Comparison
from bot.models.outcomes import Outcome, ShapeResult
from bot.models.runs import HOLD_UPS, PENDING, SEARCHING, Listed, Note, Run
from bot.render.emitters import as_discord
from bot.render.layout.comparison import comparison_rows, comparison_sections
from bot.render.messages.cards import (
    BAD,
    GOOD,
    NEUTRAL,
    Act,
    Button,
    Card,
    Menu,
    Page,
    action,
    card,
    embed,
    fields_of,
    option,
)
from bot.render.messages.heading import kind_of, options_text
from bot.render.notes import note_text
from bot.render.phrases import NO_BENCHMARK, shape_name, shape_time
from bot.render.sections import CARD
from bot.render.text import code, escape, joined, lines, moment, prose
from bot.units import counted, duration, elapsed

THREAD_NOTICE = (
    "Results go to a private thread, which the server's moderators can read too. "
    "/delivery switches to DMs."
)
ROWS = 8
_ELAPSED_STEP = 15  # seconds; each step costs an edit
_MARKS = {"done": "✅", "failed": "❌", "cancelled": "🚫", None: "⏳"}

_COLOURS = {"faster": GOOD, "slower": BAD}


def run_line(run: Run) -> str:
    request = run.request
    target = joined(request.leaderboard, request.gpu, by=" on ")
    return joined(
        f"**Run #{run.number}**",
        f"{kind_of(request)} of {code(request.file_name, 70)}",
        escape(target),
        code(options) if (options := options_text(request)) else None,
    )


def progress_text(run: Run, status: str, notes: Sequence[str] = ()) -> str:
    return lines(run_line(run), status, *(f"-# {prose(note, 400)}" for note in notes))


def waiting_status(position: int | None, hold_up: Note | None) -> str:
    if position is None:
        return "⏸️ Waiting until the moderators lift the pause."
    return joined(f"⏳ Queued, at position {position}.", note_text(hold_up), by=" ")


def running_status(seconds: float, note: Note | None) -> str:
    if note in HOLD_UPS:
        return f"⏸️ {note_text(note)}"
    if note and (note in (PENDING, SEARCHING) or note.kind == "brev queue"):
        return f"⏳ {note_text(note)}"
    shown = seconds // _ELAPSED_STEP * _ELAPSED_STEP
    return joined(f"⚙️ Running{f' for {elapsed(shown)}' if shown else ''}.", note_text(note), by=" ")


def held_up_card(run: Run, hold_up: Note) -> Card:
    told = "You will be pinged with the result, so there is no need to send it again."
    return card(content=lines(run_line(run), f"⏸️ {note_text(hold_up)} {told}"))


def waits_in_runs(number: int) -> str:
    return (
        f"The bot could not reach you in private, so the result waits in `/runs run:{number}`. "
        "Allow DMs from this server to get the next one."
    )


def ended_status(run: Run, link: str | None) -> str:
    if run.ending == "cancelled":
        return "🚫 Cancelled."
    said = "✅ Done." if run.ending == "done" else "❌ It failed."
    if run.is_wrong:
        said = "⚠️ Profiled, but its result is wrong."
    if link:
        return f"{said} [Open the result]({link})"
    return f"{said} {waits_in_runs(run.number)}"


def summary_of(outcome: Outcome) -> str:
    """Returns a few plain words, for the list of runs."""
    if outcome.failure:
        return outcome.failure.title
    if result := outcome.submission:
        if result.score_seconds is None:
            return f"score {duration(result.score.ns)}" if result.score else "passed"
        placing = result.placing
        rank = f"took rank {placing.rank}" if placing and placing.improved else None
        return joined(duration(result.score_seconds * 1e9), rank)
    shape = outcome.shapes[outcome.slowest]
    if shape.failure:
        return shape.failure.title
    several = f"slowest of {len(outcome.shapes)}" if len(outcome.shapes) > 1 else None
    return joined(shape_time(shape), several, "wrong result" if shape.wrong else None)


def after_cancel(run: Run) -> str | None:
    if not run.uploads:
        return None
    if run.request.kind == "submit":
        if not run.remote_id or run.sending.is_guess:
            return (
                "The file was already sent. If /submissions lists it, Popcorn runs and counts it."
            )
        return "Popcorn already has the submission, and still runs and counts it."
    return "The file was already sent, so it may count toward Popcorn's hourly limit."


def cancelled_text(run: Run) -> str:
    return joined(f"Run #{run.number} is cancelled.", after_cancel(run), by=" ")


def _what(run: Run) -> str:
    return f"{kind_of(run.request)} of {run.request.file_name}"


def run_choice(run: Run, summary: str | None) -> tuple[int, str]:
    return run.number, joined(f"#{run.number} {_what(run)}", summary or run.state)


def runs_card(
    listed: Sequence[Listed],
    page: Page,
    total: int,
    scores: Mapping[int, float],
    best: Container[int],
) -> Card:
    """Lists runs. `scores` are of the benchmark stages, by run number."""
    if not listed:
        return card(content="You have no runs yet. /help shows how to start one.")
    rows, options = [], []
    for run, summary in listed:
        request = run.request
        what = _what(run)
        state = summary or run.state
        if ns := scores.get(run.number):
            is_ranked = request.mode == "ranked"
            state = (
                joined(state, f"benchmark {duration(ns)}") if is_ranked else f"score {duration(ns)}"
            )
        state = joined(state, "⭐ your best run" if run.number in best else None)
        unseen = "📬 not seen yet" if run.state == "parked" else None
        mark = "⚠️" if run.is_wrong else _MARKS[run.ending]
        rows.append(f"{mark} **#{run.number}** {escape(what, 70)}")
        where = request.leaderboard and escape(request.leaderboard, 40)
        rows.append(joined(where, prose(state, 80), moment(run.created_at), unseen))
        options.append(option(f"#{run.number} {what}", run.number, state))
    body = embed("Your runs", lines(*rows), footer=joined(counted(total, "run"), page.label))
    menu = Menu("Show a run again", action(Act.OPEN_RUN), options)
    others = Button("From other clients too", action(Act.SUBMISSIONS, "", 0))
    return card(body, rows=[menu, [*page.buttons(Act.RUNS), others]])


def compare_card(before: Run, after: Run, pairs: Sequence[tuple[ShapeResult, Comparison]]) -> Card:
    """Shows two runs side by side, with the first pair of shapes in full."""
    shape, comparison = pairs[0]
    others = [f"{escape(shape_name(x, 24))}: {prose(each.headline, 90)}" for x, each in pairs[1:]]
    fields = [*fields_of(*comparison_sections(comparison, CARD)), ("Other shapes", lines(*others))]
    files = " → ".join(run.request.file_name for run in (before, after))
    body = embed(
        joined(f"Run #{before.number} → Run #{after.number}", escape(shape_name(shape))),
        as_discord(*comparison_rows(comparison)),
        fields,
        footer=joined(
            files,
            f"times are of {comparison.basis}",
            None if comparison.basis == Basis.BENCHMARKS else NO_BENCHMARK,
        ),
        colour=_COLOURS.get(comparison.outcome, NEUTRAL),
    )
    return card(body)
