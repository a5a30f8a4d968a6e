"""A run's first reply and its progress, and the list of a member's runs."""

from collections.abc import Container, Mapping, Sequence

from bot.models.hold_ups import HOLD_UPS
from bot.models.outcomes import Outcome
from bot.models.runs import Listed, Run
from bot.render.messages.actions import Act, Page
from bot.render.messages.cards import Card, Menu, action
from bot.render.messages.embeds import card, embed, option
from bot.render.messages.heading import kind_of, options_text
from bot.render.plain.text import code, escape, joined, lines, moment, prose
from bot.units import counted, duration, elapsed

THREAD_NOTICE = (
    "Results go to a private thread, which people with Manage Threads can read too. "
    "/delivery switches to DMs."
)
ROWS = 8
_ELAPSED_STEP = 15  # seconds; each step costs an edit
_MARKS = {"done": "✅", "failed": "❌", "cancelled": "🚫", None: "⏳"}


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


def waiting_status(position: int | None, hold_up: str | None = None) -> str:
    if position is None:
        return "⏸️ Waiting until the moderators lift the pause."
    return joined(f"⏳ Queued, at position {position}.", hold_up, by=" ")


def running_status(seconds: float, note: str | None) -> str:
    if note in HOLD_UPS:
        return f"⏸️ {note}"
    shown = seconds // _ELAPSED_STEP * _ELAPSED_STEP
    return joined(
        f"⚙️ Running{f' for {elapsed(shown)}' if shown else ''}.", note and prose(note), by=" "
    )


def held_up_card(run: Run, hold_up: str) -> Card:
    told = "You will be pinged with the result, so there is no need to send it again."
    return card(content=lines(run_line(run), f"⏸️ {hold_up} {told}"))


def ended_status(run: Run, link: str | None) -> str:
    if run.ending == "cancelled":
        return "🚫 Cancelled."
    said = "✅ Done." if run.ending == "done" else "❌ It failed."
    if run.is_wrong:
        said = "⚠️ Profiled, but its result is wrong."
    if link:
        return f"{said} [Open the result]({link})"
    return f"{said} Neither a thread nor a DM reaches you, so see `/runs run:{run.number}`."


def summary_of(outcome: Outcome) -> str:
    """A few plain words, for the list of runs."""
    if outcome.failure:
        return outcome.failure.title
    if result := outcome.submission:
        if result.score_seconds is None:
            return f"score {duration(result.score.ns)}" if result.score else "passed"
        rank = f"rank {result.placing.rank}" if result.placing else None
        return joined(duration(result.score_seconds * 1e9), rank)
    shape = outcome.shapes[outcome.slowest]
    if shape.failure:
        return shape.failure.title
    several = f"slowest of {len(outcome.shapes)}" if len(outcome.shapes) > 1 else None
    return joined(duration(shape.total_ns), several, "wrong result" if shape.wrong else None)


def after_cancel(run: Run) -> str | None:
    if not run.uploads:
        return None
    if run.request.kind == "submit":
        return "Popcorn already has the submission, and still runs and counts it."
    return "It was already sent, so it may count toward Popcorn's hourly limit."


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
    scores: Mapping[int, float] | None = None,
    best: Container[int] = (),
) -> Card:
    """`scores` are of the benchmark stages, by run number."""
    if not listed:
        return card(content="You have no runs yet. /help shows how to start one.")
    rows, options = [], []
    for run, summary in listed:
        request = run.request
        what = _what(run)
        state = summary or run.state
        if ns := (scores or {}).get(run.number):
            is_ranked = request.mode == "ranked"
            state = (
                joined(state, f"benchmark {duration(ns)}") if is_ranked else f"score {duration(ns)}"
            )
        state = joined(state, "⭐ your best" if run.number in best else None)
        unseen = "📬 not seen yet" if run.state == "parked" else None
        mark = "⚠️" if run.is_wrong else _MARKS[run.ending]
        rows.append(f"{mark} **#{run.number}** {escape(what, 70)}")
        where = request.leaderboard and escape(request.leaderboard, 40)
        rows.append(joined(where, prose(state, 80), moment(run.created_at), unseen))
        options.append(option(f"#{run.number} {what}", run.number, state))
    body = embed("Your runs", lines(*rows), footer=joined(counted(total, "run"), page.label))
    menu = Menu("Show a run again", action(Act.OPEN_RUN), options)
    return card(body, rows=[menu, page.buttons(Act.RUNS)])
