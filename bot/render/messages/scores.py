"""Scores across runs: two side by side, and all of them."""

from collections.abc import Sequence

from bot.models.outcomes import Earlier, Scored, SubmissionResult, Time, verdict
from bot.models.runs import Run
from bot.render.messages.cards import BAD, GOOD, NEUTRAL, Card, card, embed
from bot.render.messages.submission import against, times_fields
from bot.render.phrases import change
from bot.render.text import escape, joined, lines
from bot.units import counted, duration, gap

_COLOURS = {"faster": GOOD, "slower": BAD}
_OF_BENCHMARK_STAGE = "A ranked run counts by its benchmark stage."


def scores_card(
    before: Run, after: Run, result: SubmissionResult, scores: tuple[Earlier, Time] | None
) -> Card:
    """Shows two scores. `result` is the later run's, with the earlier run's times in its cases."""
    text, colour = "The two have no score over the same shapes.", NEUTRAL
    if scores:
        old, new = scores
        headline = f"**Score: {duration(old.ns)} → {duration(new.ns)}**"
        text = lines(headline, against(old, new, f"run {old.run}"))
        colour = _COLOURS.get(verdict(old, new), NEUTRAL)
    requests = before.request, after.request
    body = embed(
        joined(
            f"Run #{before.number} → Run #{after.number}", escape(after.request.leaderboard or "")
        ),
        text,
        times_fields(result),
        footer=joined(
            " → ".join(request.file_name for request in requests),
            _OF_BENCHMARK_STAGE if any(x.mode == "ranked" for x in requests) else None,
        ),
        colour=colour,
    )
    return card(body)


def progress_card(
    board: str,
    gpu: str,
    scored: Sequence[Scored],
    leader_ns: float | None,
    *,
    is_leader: bool,
    is_all: bool,
) -> Card:
    first, latest, best = scored[0], scored[-1], min(scored, key=lambda x: x.time.ns)
    gain = None
    if best is not first and not (best.digest and best.digest == first.digest):
        gain = f"{change(first.time.ns, best.time.ns)} than your first"
    if leader_ns is None:
        standing = "The bot has no leader's time to show."
    elif is_leader:
        standing = f"🏆 You lead the standings, with {duration(leader_ns)}."
    elif leader_ns < best.time.ns:
        behind = gap(best.time.ns / 1e9, leader_ns / 1e9)
        standing = f"The leader has {duration(leader_ns)}. You are behind by {behind}."
    else:
        standing = f"The leader has {duration(leader_ns)}, which your best beats."
    body = embed(
        f"Your scores · {escape(board, 90)} · {escape(gpu, 30)}",
        lines(
            joined(f"⭐ Best: **{duration(best.time.ns)}**, run {best.number}", gain),
            None if latest is best else f"Latest: {duration(latest.time.ns)}, run {latest.number}",
            standing,
        ),
        footer=joined(
            counted(len(scored), "run") if is_all else "your first, best and latest runs",
            _OF_BENCHMARK_STAGE if any(x.is_ranked for x in scored) else None,
        ),
    )
    return card(body)
