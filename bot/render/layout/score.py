"""Lays out a test, a benchmark or a ranked run: its score, how that stands, and its cases."""

from collections.abc import Sequence

from bot.analysis.noise import UNSTEADY
from bot.models.outcomes import (
    CALL_NS,
    Case,
    Earlier,
    Failure,
    Placing,
    Prospect,
    Score,
    SubmissionResult,
    Time,
    combined,
    distance,
    verdict,
)
from bot.models.runs import Cause
from bot.render.layout.run import CHANGE_MARKS
from bot.render.phrases import amount, change, score_rule
from bot.render.sections import Bold, Entries, Entry, Join, Prose, Quote, Row, Section, Span
from bot.render.text import joined
from bot.specs import without_seed
from bot.units import counted, duration, factor, gap
from bot.wording import Words

_MOST_NAMED, _FAILED_CASES = 3, 5


def is_behind_best(score: Score | None) -> bool:
    return bool(score and score.best and verdict(score.best, score) == "slower")


def against(old: Earlier, new: Time, whose: str, *, may_be_green: bool = True) -> str:
    """Describes a change, always with its figure. Only a real one gets a colour."""
    found, then = verdict(old, new), f"{whose} ({duration(old.ns)})"
    if found == "unsteady":
        return f"⚠️ The same file as {then}, yet {change(old.ns, new.ns)}. {UNSTEADY}"
    if found == "same file":
        return f"⚪ The same file as {then}, so the {amount(old.ns, new.ns)} between them is noise."
    mark = "⚪" if found == "faster" and not may_be_green else CHANGE_MARKS.get(found, "⚪")
    noise = ", which is within noise" if found == "noise" else ""
    return f"{mark} {change(old.ns, new.ns)} than {then}{noise}."


def change_lines(score: Score) -> list[str]:
    best, previous = score.best, score.previous
    if not (best and previous):
        return []
    if best.name == previous.name:
        return [against(best, score, f"{best.name}, your previous and best")]
    return [
        against(best, score, f"your best, {best.name}"),
        against(
            previous,
            score,
            f"your previous, {previous.name}",
            may_be_green=not is_behind_best(score),
        ),
    ]


def _no_rank(words: Words) -> str:
    return f"The rank could not be looked up. See {words.standings}."


def prospect_rows(ns: float, prospect: Prospect | None, words: Words) -> list[Row]:
    if prospect is None:
        return [_no_rank(words)]
    place = Join("If ranked, this score would be about rank", Bold(str(prospect.rank)), by=" ")
    needs = held = None
    if prospect.next_ns is not None:
        less = f"{1 - prospect.next_ns / ns:.1%}"
        needs = f"Rank {prospect.rank - 1} needs {duration(prospect.next_ns)}, {less} less."
    if prospect.own_ns:
        held = f"Your ranked {duration(prospect.own_ns)} holds rank {prospect.own_rank}."
    return [Join(place, f"of {prospect.entries:,}.", needs, by=" "), held]


def was_faster(case: Case) -> Earlier | None:
    """Returns the earlier version that beat this one on the shape, beyond noise."""
    time, best = case.time, case.best
    return best if time and best and verdict(best, time) == "slower" else None


def _reachable(case: Case, *, by_floor: bool) -> float | None:
    best = was_faster(case)
    if by_floor:
        return case.floor_ns and case.floor_ns + CALL_NS
    return best.ns if best else None


def _by_floor(cases: Sequence[Case]) -> bool:
    # A floor for one shape of twelve says nothing of which to work on.
    return 2 * sum(bool(case.floor_ns) for case in cases) > len(cases)


def most_to_win(result: SubmissionResult) -> list[Case]:
    """Returns the timed shapes, by their distance to the floor or else to the member's best."""
    cases = [case for case in result.benchmarks if case.time]
    ranking_by, by_floor = result.score and result.score.ranking_by, _by_floor(cases)

    def room(case: Case) -> float:
        ns = _reachable(case, by_floor=by_floor)
        return distance(case.mean_ns or 0, ns, ranking_by or None) if ns else 0

    return sorted(cases, key=lambda case: (room(case), case.mean_ns), reverse=True)


def room_figure(case: Case) -> str | None:
    floor, best, ns = case.floor_ns, was_faster(case), case.mean_ns or 0
    return joined(
        f"{factor(max(ns, floor), floor)} its floor" if floor else None,
        f"{change(best.ns, ns)} than in {best.name}" if best else None,
    )


def _best_of_each(cases: Sequence[Case], score: Score) -> str | None:
    beaten = [(x, best) for x in sorted(cases, key=lambda x: x.index) if (best := was_faster(x))]
    if not beaten:
        return None
    shapes: dict[str, list[str]] = {}
    for case, best in beaten:
        shapes.setdefault(best.name, []).append(str(case.index))
    said = [
        f"{run.capitalize()} was faster on {'shapes' if len(each) > 1 else 'shape'} "
        f"{', '.join(each)}."
        for run, each in list(shapes.items())[:_MOST_NAMED]
    ]
    times = [time for case in cases if (time := was_faster(case) or case.time)]
    mixed, own = combined(times, score.ranking_by), score.best
    if mixed and own and mixed.ns < (1 - score.noise) * min(own.ns, score.ns):
        said.append(f"Each shape's best version would score {duration(mixed.ns)}.")
    return " ".join(said)


def _winning(result: SubmissionResult) -> Section:
    cases, score, title = most_to_win(result), result.score, "Where the score can improve"
    if score is None or len(cases) < 2:
        return Section(title, [])
    by_floor = _by_floor(cases)
    named = [case for case in cases if _reachable(case, by_floor=by_floor)][:_MOST_NAMED]
    rows = [Join(Bold(f"shape {case.index}"), room_figure(case), by=": ") for case in named]
    return Section(title, [*rows, _best_of_each(cases, score)])


def success_rows(result: SubmissionResult, words: Words) -> list[Row]:
    score = result.score
    if result.score_seconds is not None:
        return [
            Join("✅", Bold(f"Score: {duration(result.score_seconds * 1e9)}"), by=" "),
            *(_placing(result.placing, words) if result.placing else [_no_rank(words)]),
            *(
                [f"The benchmark stage scored {duration(score.ns)}.", *change_lines(score)]
                if score
                else []
            ),
        ]
    if score:
        rule = score_rule(score.ranking_by, len(result.benchmarks))
        headline = Join(Bold(f"Score: {duration(score.ns)}"), rule)
        return [headline, *change_lines(score), *prospect_rows(score.ns, score.prospect, words)]
    passed = "The benchmark passed." if result.benchmarks else "Every test passed."
    return [Join("✅", Bold(passed), by=" ")]


def _placing(placing: Placing, words: Words) -> list[Row]:
    best = placing.best_seconds
    earlier = f", with your earlier {duration(best * 1e9)}, which is still your best"
    among = f"of {placing.entries:,}{'' if placing.improved else earlier}."
    rank = Join("🏆" if placing.rank == 1 else None, "Rank", Bold(str(placing.rank)), among, by=" ")
    if placing.above_seconds is None:
        return [
            Join(rank, None if placing.rank == 1 else f"{words.standings} shows the gap.", by=" ")
        ]
    behind = f"in the place above by {gap(best, placing.above_seconds)}."
    return [rank, Join("Behind", Quote(placing.above_name or "?", 40), behind, by=" ")]


def case_sections(result: SubmissionResult, failure: Failure | None) -> list[Section]:
    # A Triton kernel compiles for each shape, so some cases may have passed before it failed.
    is_unbuilt = failure and failure.cause in (Cause.COMPILE_ERROR, Cause.SYNTAX_ERROR)
    if is_unbuilt and all(case.error for case in (*result.tests, *result.benchmarks)):
        return []
    return [_winning(result), tests_section(result), times_section(result)]


def _failed(case: Case) -> Span:
    name = Join("❌", Bold(Quote(case.spec, 80)), by=" ")
    return Join(name, Prose(case.error or "", 220), by="\n")


def tests_section(result: SubmissionResult) -> Section:
    failed = [_failed(case) for case in result.tests if case.error]
    count = max(result.test_count, len(result.tests))
    passed = f"{len(result.tests) - len(failed)} of {counted(count, 'test')} passed"
    never_ran = count - len(result.tests)
    rows: list[Row] = [
        f"{passed}, and {never_ran:,} never ran" if never_ran else passed,
        *failed[:_FAILED_CASES],
    ]
    if (more := len(failed) - _FAILED_CASES) > 0:
        rows.append(f"… and {more} more, in the log")
    return Section("Tests", rows if count else [])


def times_section(result: SubmissionResult) -> Section:
    cases = result.benchmarks
    rows: list[Row] = [
        Entries([_timed(x, result) for x in cases if not x.error]),
        *(_failed(x) for x in cases if x.error),
    ]
    if cases and (never_ran := result.benchmark_count - len(cases)) > 0:
        rows.append(f"{counted(never_ran, 'more shape')} never ran.")
    is_compared = result.since_run and any(x.earlier_ns and x.time for x in cases)
    return Section(f"Times, against {result.since}" if is_compared else "Times", rows)


def _timed(case: Case, result: SubmissionResult) -> Entry:
    name = Join(f"shape {case.index} (", Quote(without_seed(case.spec), 60), ")", by="")
    error = f"± {duration(case.error_ns)}" if case.error_ns else None
    return Entry([name], [Join(Bold(duration(case.mean_ns)), error, by=" "), _change(case, result)])


def _change(case: Case, result: SubmissionResult) -> str | None:
    if not (case.earlier_ns and case.earlier_ns > 0 and (new := case.time)):
        return None
    old = Earlier(
        ns=case.earlier_ns,
        error_ns=case.earlier_error_ns or 0,
        run=result.since_run or 0,
        is_same_file=result.is_same_file,
    )
    found = verdict(old, new)
    if found == "unsteady":
        return f"⚠️ {change(old.ns, new.ns)} for the same file (was {duration(old.ns)})"
    if found not in CHANGE_MARKS:
        return f"{new.ns / old.ns - 1:+.1%}, noise"
    mark = "⚪" if found == "faster" and was_faster(case) else CHANGE_MARKS[found]
    return f"{mark} {change(old.ns, new.ns)} (was {duration(old.ns)})"
