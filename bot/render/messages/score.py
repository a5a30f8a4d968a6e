"""A submission's score: against the member's best and previous runs, and where to win more."""

from collections.abc import Sequence

from bot.models.outcomes import Case, SubmissionResult
from bot.models.scores import Earlier, Prospect, Score, Time, combined, distance, verdict
from bot.render.layout.run import CHANGE_MARKS
from bot.render.messages.embeds import Field
from bot.render.plain.scores import amount, change
from bot.render.plain.text import joined, lines
from bot.units import duration, factor

# One shape is noisier than the score, which averages them.
SHAPE_NOISE = 0.02
NO_RANK = "The bot could not look up its rank. See /leaderboard show."
_MOST_NAMED = 3


def is_behind_best(score: Score | None) -> bool:
    return bool(score and score.best and verdict(score.best, score) == "slower")


def against(old: Earlier, new: Time, whose: str, *, may_be_green: bool = True) -> str:
    """The figure is always given. Only a real change gets a colour."""
    found, then = verdict(old, new), f"{whose} ({duration(old.ns)})"
    if found == "same file":
        return f"⚪ The same file as {then}, so the {amount(old.ns, new.ns)} between them is noise."
    mark = "⚪" if found == "faster" and not may_be_green else CHANGE_MARKS.get(found, "⚪")
    noise = ", which is within noise" if found == "noise" else ""
    return f"{mark} {change(old.ns, new.ns)} than {then}{noise}."


def change_lines(score: Score) -> list[str]:
    best, previous = score.best, score.previous
    if not (best and previous):
        return []  # they may have scores from other clients
    if best.run == previous.run:
        return [against(best, score, f"run {best.run}, your previous and best")]
    return [
        against(best, score, f"your best, run {best.run}"),
        against(
            previous,
            score,
            f"your previous, run {previous.run}",
            may_be_green=not is_behind_best(score),
        ),
    ]


def prospect_lines(ns: float, prospect: Prospect | None) -> str:
    if prospect is None:
        return NO_RANK
    said = f"Ranked, it would take about rank **{prospect.rank}** of {prospect.entries:,}."
    if prospect.next_ns is not None:
        less = f"{1 - prospect.next_ns / ns:.1%}"
        said += f" Rank {prospect.rank - 1} needs {duration(prospect.next_ns)}, {less} less."
    own = (
        prospect.own_ns
        and f"Your ranked {duration(prospect.own_ns)} holds rank {prospect.own_rank}."
    )
    return lines(said, own or None)


def was_faster(case: Case) -> Earlier | None:
    """The earlier version that beat this one on the shape, beyond noise."""
    time, best = case.time, case.best
    return best if time and best and verdict(best, time, SHAPE_NOISE) == "slower" else None


def _reachable(case: Case, *, by_floor: bool) -> float | None:
    best = was_faster(case)
    return case.floor_ns if by_floor else best.ns if best else None


def _by_floor(cases: Sequence[Case]) -> bool:
    """A floor for one shape of twelve says nothing of which to work on."""
    return 2 * sum(bool(case.floor_ns) for case in cases) > len(cases)


def most_to_win(result: SubmissionResult) -> list[Case]:
    """The timed shapes, by their distance to the floor or else to the member's best."""
    cases = [case for case in result.benchmarks if case.time]
    ranking_by, by_floor = result.score and result.score.ranking_by, _by_floor(cases)

    def room(case: Case) -> float:
        ns = _reachable(case, by_floor=by_floor)
        return distance(case.mean_ns or 0, ns, ranking_by or None) if ns else 0

    return sorted(cases, key=room, reverse=True)


def room_figure(case: Case) -> str | None:
    floor, best, ns = case.floor_ns, was_faster(case), case.mean_ns or 0
    return joined(
        f"{factor(max(ns, floor), floor)} its floor" if floor else None,
        f"{change(best.ns, ns)} than in run {best.run}" if best else None,
    )


def _best_of_each(cases: Sequence[Case], score: Score) -> str | None:
    beaten = [(x, best) for x in sorted(cases, key=lambda x: x.index) if (best := was_faster(x))]
    if not beaten:
        return None
    shapes: dict[int, list[str]] = {}
    for case, best in beaten:
        shapes.setdefault(best.run, []).append(str(case.index))
    said = [
        f"Run {run} was faster on {'shapes' if len(each) > 1 else 'shape'} {', '.join(each)}."
        for run, each in list(shapes.items())[:_MOST_NAMED]
    ]
    times = [time for case in cases if (time := was_faster(case) or case.time)]
    mixed, own = combined(times, score.ranking_by), score.best
    if mixed and own and mixed.ns < (1 - SHAPE_NOISE / 2) * min(own.ns, score.ns):
        said.append(f"Each shape's best version would score {duration(mixed.ns)}.")
    return " ".join(said)


def winning_field(result: SubmissionResult) -> Field | None:
    cases, score = most_to_win(result), result.score
    if score is None or len(cases) < 2:
        return None
    by_floor = _by_floor(cases)
    rule = "Every shape counts alike." if score.ranking_by == "geom" else "Every µs counts alike."
    named = [case for case in cases if _reachable(case, by_floor=by_floor)][:_MOST_NAMED]
    hint = None if by_floor else "A /profile of all shapes tells how far each is from its floor."
    return "Where the score can be won", lines(
        joined(rule, hint, by=" "),
        *(f"**shape {case.index}**: {room_figure(case)}" for case in named),
        _best_of_each(cases, score),
    )
