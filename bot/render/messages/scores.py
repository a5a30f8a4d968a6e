"""Scores across runs: two side by side, and all of them."""

from collections.abc import Iterable, Sequence

from bot.models.outcomes import Earlier, SubmissionResult, Time, verdict
from bot.models.scores import Benchmarked, Scored
from bot.render.layout.score import against, times_section
from bot.render.messages.cards import BAD, GOOD, NEUTRAL, Card, card, embed, fields_of
from bot.render.phrases import change
from bot.render.text import escape, joined, lines
from bot.units import counted, duration, gap

_COLOURS = {"faster": GOOD, "slower": BAD}


def _heading(run: Benchmarked) -> str:
    return f"Submission {run.number}" if run.is_elsewhere else f"Run #{run.number}"


def _stage_note(runs: Iterable[Benchmarked]) -> str | None:
    is_ranked = any(x.result.score_seconds is not None for x in runs)
    return "For a ranked run, the time of its benchmark stage counts." if is_ranked else None


def scores_card(
    board: str,
    before: Benchmarked,
    after: Benchmarked,
    result: SubmissionResult,
    scores: tuple[Earlier, Time] | None,
) -> Card:
    """Shows two scores. `result` is the later run's, with the earlier run's times in its cases."""
    text, colour = "The two runs have no score over the same shapes.", NEUTRAL
    if scores:
        old, new = scores
        headline = f"**Score: {duration(old.ns)} → {duration(new.ns)}**"
        text = lines(headline, against(old, new, old.name))
        colour = _COLOURS.get(verdict(old, new), NEUTRAL)
    body = embed(
        joined(f"{_heading(before)} → {_heading(after)}", escape(board)),
        text,
        fields_of(times_section(result)),
        footer=joined(f"{before.file_name} → {after.file_name}", _stage_note([before, after])),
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
    gain, others = None, sum(x.run.is_elsewhere for x in scored)
    if best is not first and not (best.run.digest and best.run.digest == first.run.digest):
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
            joined(f"⭐ Best: **{duration(best.time.ns)}**, {best.run.name}", gain),
            None if latest is best else f"Latest: {duration(latest.time.ns)}, {latest.run.name}",
            standing,
        ),
        footer=joined(
            counted(len(scored), "run") if is_all else "your first, best and latest runs",
            f"{others} from other clients" if others else None,
            _stage_note(x.run for x in scored),
        ),
    )
    return card(body)
