"""Holds a submission's times against the member's earlier runs, its floors and the standings."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean, stdev

from bot.models.outcomes import Case, Placing, SubmissionResult
from bot.models.runs import Run
from bot.models.scores import Earlier, Prospect, Score, Scored, Time
from bot.popcorn.models import UNKNOWN_SUBMISSION, StandingsRow, Submission
from bot.specs import spec_key
from bot.store.outcomes import Benchmarked
from bot.store.store import Store


def _shapes(result: SubmissionResult) -> list[str]:
    return sorted(spec_key(case.spec) for case in result.benchmarks)


def scored_runs(
    history: Sequence[Benchmarked], like: SubmissionResult, ranking_by: str | None
) -> list[Scored]:
    """A task's shapes can change, and a score over other shapes is no match for this one."""
    shapes = _shapes(like)
    return [
        Scored(number, digest, time, result.score_seconds is not None)
        for number, digest, result in history
        if _shapes(result) == shapes and (time := result.benchmark_score(ranking_by))
    ]


def twin_of(case: Case, others: Sequence[Case]) -> Case | None:
    """The timed case of the same shape. A task may list one shape twice."""
    twins = [x for x in others if x.time and spec_key(x.spec) == spec_key(case.spec)]
    return min(twins, key=lambda twin: twin.index != case.index, default=None)


def earlier(time: Time, number: int, digest: str | None, own_digest: str | None) -> Earlier:
    is_same_file = digest is not None and digest == own_digest
    return Earlier(ns=time.ns, error_ns=time.error_ns, run=number, is_same_file=is_same_file)


def set_against(result: SubmissionResult, previous: Benchmarked, own_digest: str | None) -> None:
    for case in result.benchmarks:
        if old := twin_of(case, previous.result.benchmarks):
            case.earlier_ns, case.earlier_error_ns = old.mean_ns, old.error_ns
            result.since_run = previous.number
            result.is_same_file = own_digest is not None and previous.digest == own_digest


def _of_version(runs: Sequence[Earlier]) -> Earlier:
    """A file's runs of one shape, as one time. They often differ by more than their errors say."""
    times = [run.ns for run in runs]
    spread = stdev(times) if len(times) > 1 else 0
    return runs[-1].model_copy(
        update={"ns": fmean(times), "error_ns": max(spread, runs[-1].error_ns)}
    )


def _add_best_times(
    result: SubmissionResult, history: Sequence[Benchmarked], own: str | None
) -> None:
    versions: defaultdict[str, dict[object, list[Earlier]]] = defaultdict(dict)  # by shape and file
    for number, digest, old in history:
        for case in old.benchmarks:
            if time := case.time:
                runs = versions[spec_key(case.spec)].setdefault(digest or number, [])
                runs.append(earlier(time, number, digest, own))
    for case in result.benchmarks:
        times = map(_of_version, versions[spec_key(case.spec)].values())
        case.best = min(times, key=lambda time: time.ns, default=None)


async def add_history(
    store: Store, run: Run, result: SubmissionResult, ranking_by: str | None
) -> None:
    """Give the result its score and its shapes their earlier times. No `ranking_by`: no score."""
    request, own = run.request, run.request.source_digest
    history = await store.outcomes.benchmarked(
        run.origin.member_id, request.leaderboard or "", request.gpu or ""
    )
    if history:
        set_against(result, history[-1], own)
        await asyncio.to_thread(_add_best_times, result, history, own)
    floors = {
        spec_key(spec): ns
        for spec, ns in sorted(await store.outcomes.floors(run), key=lambda x: -x[1])
    }
    for case in result.benchmarks:
        case.floor_ns = floors.get(spec_key(case.spec))
    if ranking_by and (time := result.benchmark_score(ranking_by)):
        runs = [
            earlier(x.time, x.number, x.digest, own)
            for x in scored_runs(history, result, ranking_by)
        ]
        result.score = Score(
            ns=time.ns,
            error_ns=time.error_ns,
            ranking_by=ranking_by,
            previous=runs[-1] if runs else None,
            best=min(runs, key=lambda x: x.ns, default=None),
        )


def prospect(
    ns: float, entries: Sequence[StandingsRow], account: str, *, is_closed: bool
) -> Prospect:
    rivals = [x.submission_score * 1e9 for x in entries if x.user_id != account]
    ahead = [time for time in rivals if time <= ns]
    own = next((x for x in entries if x.user_id == account), None)
    better = own if own and own.submission_score * 1e9 < ns else None
    return Prospect(
        rank=len(ahead) + 1,
        entries=len(rivals) + 1,
        next_ns=None if is_closed else max(ahead, default=None),
        own_ns=better.submission_score * 1e9 if better else None,
        own_rank=better.rank if better else None,
    )


def placing(
    submission: Submission, seconds: float, entries: Sequence[StandingsRow], *, is_closed: bool
) -> Placing | None:
    if not (own := next((x for x in entries if x.user_id == submission.user_id), None)):
        return None
    above = None if is_closed else next((x for x in reversed(entries) if x.rank < own.rank), None)
    is_unnamed = own.submission_id == UNKNOWN_SUBMISSION
    return Placing(
        rank=own.rank,
        entries=len(entries),
        best_seconds=own.submission_score,
        improved=own.submission_id == submission.id
        or (is_unnamed and math.isclose(own.submission_score, seconds)),
        above_name=above.user_name if above else None,
        above_seconds=above.submission_score if above else None,
    )
