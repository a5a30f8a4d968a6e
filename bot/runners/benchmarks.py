"""Joins a file's profiles with its benchmarks, whichever comes first."""

from collections.abc import Sequence

from bot.analysis.call.diagnosis import conclude
from bot.analysis.kinds import KINDS
from bot.models.outcomes import Case, Revision, ShapeResult
from bot.models.runs import Run
from bot.specs import same_spec
from bot.store.store import Store

_MOST_RUNS = 5


def _time_of(shape: ShapeResult, cases: Sequence[Case]) -> float | None:
    return next((x.mean_ns for x in cases if shape.spec and same_spec(x.spec, shape.spec)), None)


async def benchmark_of(store: Store, run: Run, shape: ShapeResult) -> float | None:
    """The latest time of this profile's file, shape and GPU."""
    for number in (await store.outcomes.of_same_file(run, "submit"))[:_MOST_RUNS]:
        outcome = await store.outcomes.get(number)
        if (
            outcome
            and outcome.submission
            and (ns := _time_of(shape, outcome.submission.benchmarks))
        ):
            return ns
    return None


async def revise_profiles(store: Store, run: Run, cases: Sequence[Case]) -> list[Revision]:
    """Give the file's profiles their benchmark times, and tell what that changes in the latest."""
    revisions: dict[int | None, Revision] = {}
    for number in (await store.outcomes.of_same_file(run, "profile"))[:_MOST_RUNS]:
        outcome = await store.outcomes.get(number)
        for position, shape in enumerate(outcome.shapes if outcome else []):
            analysis, ns = shape.analysis, _time_of(shape, cases)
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
