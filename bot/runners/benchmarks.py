"""Joins a file's profiles with its benchmarks, whichever comes first."""

from collections.abc import Sequence

from bot.analysis.call.diagnosis import conclude
from bot.analysis.kinds import KINDS
from bot.models.outcomes import Case, Revision, ShapeResult
from bot.models.runs import Run
from bot.specs import same_spec
from bot.store.store import Store

_MOST_RUNS = 5


def time_of(shape: ShapeResult, cases: Sequence[Case]) -> float | None:
    timed = (x for x in cases if x.mean_ns and shape.spec and same_spec(x.spec, shape.spec))
    return next((case.mean_ns for case in timed), None)


async def benchmarks_of(store: Store, run: Run) -> list[Case]:
    """Of this profile's file and GPU, the latest first."""
    cases = []
    for number in (await store.outcomes.of_same_file(run, "submit"))[:_MOST_RUNS]:
        if (outcome := await store.outcomes.get(number)) and outcome.submission:
            cases += outcome.submission.benchmarks
    return cases


async def revise_profiles(store: Store, run: Run, cases: Sequence[Case]) -> list[Revision]:
    """Give the file's profiles their benchmark times, and tell what that changes in the latest."""
    revisions: dict[int | None, Revision] = {}
    for number in (await store.outcomes.of_same_file(run, "profile"))[:_MOST_RUNS]:
        outcome = await store.outcomes.get(number)
        for position, shape in enumerate(outcome.shapes if outcome else []):
            analysis, ns = shape.analysis, time_of(shape, cases)
            if not (analysis and analysis.workload and ns):
                continue
            is_news = analysis.benchmark_ns is None and analysis.workload.is_whole
            analysis.benchmark_ns = ns
            conclude(analysis)
            await store.outcomes.update_shape(number, position, shape)
            if is_news:
                idle = next((x for x in analysis.findings if KINDS[x.kind].idle_rule), None)
                leads = idle is not None and idle is analysis.findings[0]
                revision = Revision(run=number, shape=shape.index, finding=idle, leads=leads)
                revisions.setdefault(shape.index, revision)
    return list(revisions.values())
