"""Holds a result against the member's other runs: their profiles, benchmarks and floors."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean, stdev

from bot.analysis.baseline import is_baseline
from bot.analysis.call.diagnosis import diagnosed
from bot.analysis.kinds import KINDS
from bot.models.outcomes import (
    Case,
    Change,
    Outcome,
    Revision,
    ShapeResult,
    SubmissionResult,
)
from bot.models.runs import Run
from bot.models.scores import Earlier, Scored, Time
from bot.specs import same_spec, spec_key
from bot.store.outcomes import Benchmarked
from bot.store.store import Store
from bot.workers.pool import Workers

_MOST_RUNS = 5  # of one file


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


async def relate(store: Store, workers: Workers, run: Run, outcome: Outcome) -> None:
    """Adds to an outcome what only the member's other runs can tell."""
    if run.request.kind == "profile":
        await relate_shapes(store, workers, run, outcome.shapes)
    elif (result := outcome.submission) and result.benchmarks and not outcome.failure:
        await _add_earlier_times(store, run, result)
        result.revisions = await _revise_profiles(store, run, result.benchmarks)


async def relate_shapes(
    store: Store, workers: Workers, run: Run, shapes: Sequence[ShapeResult]
) -> None:
    """Gives each shape its file's benchmark, and its change since the run before."""
    cases = await _benchmarks_of(store, run) if shapes else []
    for shape in shapes:
        if benchmark_ns := _time_of(shape, cases):
            if shape.analysis:
                shape.analysis = diagnosed(shape.analysis, benchmark_ns)
            elif shape.outline:
                shape.outline.analysis = diagnosed(shape.outline.analysis, benchmark_ns)
        if (later := shape.timed) and not (shape.wrong or shape.failure):
            async for number, before in store.outcomes.earlier_captures(run, shape):
                if is_baseline(before, later):
                    comparison = await workers.compare(before, later)
                    told = comparison.model_dump(include=set(Change.model_fields))
                    shape.change = Change(since_run=number, **told)
                    break


def _time_of(shape: ShapeResult, cases: Sequence[Case]) -> float | None:
    timed = (x for x in cases if x.mean_ns and shape.spec and same_spec(x.spec, shape.spec))
    return next((case.mean_ns for case in timed), None)


async def _benchmarks_of(store: Store, run: Run) -> list[Case]:
    """The benchmarked cases of this profile's file and GPU, the latest first."""
    cases = []
    for number in (await store.outcomes.of_same_file(run, "submit"))[:_MOST_RUNS]:
        if (outcome := await store.outcomes.get(number)) and outcome.submission:
            cases += outcome.submission.benchmarks
    return cases


async def _revise_profiles(store: Store, run: Run, cases: Sequence[Case]) -> list[Revision]:
    """Give the file's profiles their benchmark times, and tell what that changes in the latest."""
    revisions: dict[int | None, Revision] = {}
    for number in (await store.outcomes.of_same_file(run, "profile"))[:_MOST_RUNS]:
        outcome = await store.outcomes.get(number)
        for position, shape in enumerate(outcome.shapes if outcome else []):
            before, ns = shape.analysis, _time_of(shape, cases)
            if not (before and before.workload and ns):
                continue
            shape.analysis = diagnosed(before, ns)
            await store.outcomes.update_shape(number, position, shape)
            if before.needs_benchmark:
                findings = shape.analysis.findings
                idle = next((x for x in findings if KINDS[x.kind].idle_rule), None)
                leads = idle is not None and idle is findings[0]
                revision = Revision(run=number, shape=shape.index, finding=idle, leads=leads)
                revisions.setdefault(shape.index, revision)
    return list(revisions.values())


async def _add_earlier_times(store: Store, run: Run, result: SubmissionResult) -> None:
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
    if score := result.score:
        scored = scored_runs(history, result, score.ranking_by)
        runs = [earlier(x.time, x.number, x.digest, own) for x in scored]
        score.previous = runs[-1] if runs else None
        score.best = min(runs, key=lambda x: x.ns, default=None)
