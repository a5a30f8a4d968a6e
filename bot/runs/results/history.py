"""A member's own runs: finding, cancelling and comparing them."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from bot.analysis.compare import counterpart, is_baseline, obstacle
from bot.analysis.models import Analysis, Comparison
from bot.errors import MemberError
from bot.models.outcomes import Failure, Outcome, ShapeResult
from bot.models.runs import Cause, Listed, Run
from bot.render.charts.plots import Plot, comparison_plot
from bot.render.messages.cards import Attachment, Card, Page
from bot.render.messages.heading import file_name, source_name
from bot.render.messages.runs import ROWS, compare_card, runs_card
from bot.runs.execution import stored_outcome
from bot.runs.results.delivery import Archive
from bot.runs.results.rereading import StoredReports
from bot.runs.results.scores import Scores
from bot.runs.scheduler import Scheduler
from bot.store.files import SOURCE
from bot.store.store import Store
from bot.workers.pool import Priority, Urgency, Workers
from bot.workers.process import Call, WorkerFailed
from bot.workers.tasks import diff_files

_CANCELLED = Failure(cause=Cause.CANCELLED, title="You cancelled it", advice="")
RECENT_RUNS = 25  # how far back /compare looks by itself
Ended = tuple[Run, Outcome]

_DIFF_SECONDS = 3  # matching is cubic at worst
_Shown = tuple[Run, Run, Card, Plot | None]


class Pair(NamedTuple):
    shape: ShapeResult  # of the later run
    before: Analysis
    after: Analysis
    comparison: Comparison


Compared = tuple[Run, Run, list[Pair]]  # the pair to show in full comes first


class History:
    def __init__(
        self,
        store: Store,
        jobs: Scheduler,
        reports: StoredReports,
        scores: Scores,
        workers: Workers,
    ) -> None:
        self._workers = workers
        self._store, self._jobs, self._reports, self._scores = store, jobs, reports, scores

    async def own(self, member_id: int, number: int) -> Run:
        run = await self._store.runs.get(number)
        if run is None or run.origin.member_id != member_id:
            raise MemberError(f"You have no run {number}. /runs lists yours.")
        return run

    async def ended(self, member_id: int, number: int) -> Ended:
        run = await self.own(member_id, number)
        if (outcome := await stored_outcome(self._store, run)) is None:
            if run.ending:
                raise MemberError(
                    f"The result of run {number} is no longer kept, as the bot ran low on storage."
                )
            raise MemberError(f"Run {number} has no result yet. You will be pinged with it.")
        return run, outcome

    async def latest(self, member_id: int, count: int) -> list[Listed]:
        return await self._store.runs.page_of(member_id, 0, count)

    async def has_runs(self, member_id: int) -> bool:
        return bool(await self._store.runs.count_of(member_id))

    async def page(self, member_id: int, number: int) -> Card:
        runs = self._store.runs
        page = Page(number, total := await runs.count_of(member_id), ROWS)
        listed = await runs.page_of(member_id, page.start, page.size)
        return runs_card(listed, page, total, *await self._scores.of_runs(x.run for x in listed))

    async def files(self, member_id: int, number: int) -> list[Archive]:
        """Returns the run's file as it was sent, but for the probe, and then its spare zips."""
        run = await self.own(member_id, number)
        if not (path := self._store.kept_file(run, SOURCE)):
            elsewhere = "" if run.request.kind == "analyze" else " /submissions may have it."
            raise MemberError(f"That run's file is no longer kept.{elsewhere}")
        spares = self._store.spare_zips(run, await stored_outcome(self._store, run))
        named = (Archive(file_name(run, None, f"-spare{n}.zip"), x) for n, x in enumerate(spares))
        return [Archive(source_name(run), path), *named]

    async def cancel(self, member_id: int, number: int | None) -> Run:
        if number is None:
            if not (unended := self._jobs.unended_of(member_id)):
                raise MemberError("You have no unfinished run.")
            number = unended[-1].run.number
        await self.own(member_id, number)
        job = self._jobs.job(number)
        if not job or not await self._jobs.cancel(job, _CANCELLED, tell=False):
            raise MemberError(f"Run {number} has already ended. `/runs run:{number}` shows it.")
        return job.run

    async def compare(
        self, member_id: int, before: int | None, after: int | None, position: int | None = None
    ) -> Compared:
        """Compares two runs. One that is left out becomes the latest that can be compared."""
        loaded = {x: await self.ended(member_id, x) for x in (before, after) if x is not None}
        if loaded and before == after:
            raise MemberError("You named the same run twice. Name two different runs.")
        recent = await self._store.outcomes.measured_runs(member_id, RECENT_RUNS, below=after)
        first_miss, nearest = None, ""
        for later in [after] if after else [x for x in recent if x > (before or 0)]:
            for earlier in [before] if before else [x for x in recent if x < later]:
                for number in {earlier, later} - set(loaded):
                    loaded[number] = await self.ended(member_id, number)
                if not (before and after) and not _are_same_work(
                    loaded[earlier][1], loaded[later][1], is_named=bool(before)
                ):
                    nearest = nearest or _why_not(loaded[earlier], loaded[later])
                    continue
                try:
                    return await self._in_full(loaded[earlier], loaded[later], position)
                except MemberError as miss:
                    first_miss = first_miss or miss
        if after and not (before or first_miss):  # as from a result's button
            raise MemberError(
                f"Run {after} has no earlier run of the same work to be compared with. "
                f"{nearest}Press New version, and then Compare on its result. /compare takes "
                "any two runs."
            )
        raise first_miss or MemberError(
            "A comparison needs two runs of the same work: profiles of one leaderboard, GPU and "
            "shape, the earlier with a correct result, or files with the same kernels. For any "
            f"others, name `before` and `after`. {nearest}".strip()
        )

    async def _in_full(self, before: Ended, after: Ended, position: int | None) -> Compared:
        # The pair that leads needs its reports read. For the others, outlines do.
        first = (await _compared(before, after, position, self._workers))[2][0]
        for (run, outcome), side in ((before, first.before), (after, first.after)):
            places = [n for n, shape in enumerate(outcome.shapes) if shape.timed is side]
            await self._reports.read_later(run, outcome, places)
        return await _compared(before, after, position, self._workers)


def _are_same_work(before: Outcome, after: Outcome, *, is_named: bool) -> bool:
    # A wrong result that the member named is compared all the same, to say that it is wrong.
    earlier = [x.timed for x in before.shapes if x.timed]
    if is_named:
        earlier = [x.model_copy(update={"passed": None}) for x in earlier]
    lead = after.shapes[after.slowest] if after.shapes else None  # it stands for an uploaded zip
    later = [x.timed for x in after.shapes if x.timed and (x.timed.work or x is lead)]
    return any(is_baseline(old, new) for new in later for old in earlier)


def _why_not(before: Ended, after: Ended) -> str:
    old, new = (
        outcome.shapes[outcome.slowest].timed if outcome.shapes else None
        for _, outcome in (before, after)
    )
    why = old and new and obstacle(old, new)
    return f"Runs {before[0].number} and {after[0].number} differ: {why}. " if why else ""


async def _compared(
    before: Ended, after: Ended, position: int | None, workers: Workers
) -> Compared:
    (old_run, old), (new_run, new) = before, after
    both = f"Runs {old_run.number} and {new_run.number}"
    for run, outcome in (before, after):
        if not any(shape.total_ns for shape in outcome.shapes):
            raise MemberError(f"Run {run.number} has no timed profile, so it cannot be compared.")
    leading = new.slowest if position is None else position
    measured = [shape.timed for shape in old.shapes if shape.timed]
    pairs = []
    for place, shape in sorted(enumerate(new.shapes), key=lambda each: each[0] != leading):
        if later := shape.timed:
            earlier = counterpart(later, place, measured)
            comparison = await workers.compare(earlier, later)
            pairs.append(Pair(shape, earlier, later, comparison))
    wanted = pairs if position is None else pairs[:1]
    if not any(pair.comparison.outcome != "incomparable" for pair in wanted):
        raise MemberError(f"{both}. {pairs[0].comparison.headline}")
    return old_run, new_run, [pair for pair in pairs if pair.comparison.outcome != "incomparable"]


class Comparing:
    def __init__(self, store: Store, history: History, scores: Scores, workers: Workers) -> None:
        self._store, self._history, self._scores, self._workers = store, history, scores, workers

    async def card(
        self, member_id: int, before: int | None, after: int | None, position: int | None = None
    ) -> Card:
        if pair := await self._submissions(member_id, before, after):
            shown: _Shown = (*pair, *await self._scores.compare(*pair))
        else:
            shown = await self._profiles(member_id, before, after, position)
        old, new, card, plot = shown
        return await self._with_diff(card.with_chart(await self._workers.chart(plot)), old, new)

    async def _profiles(
        self, member_id: int, before: int | None, after: int | None, position: int | None
    ) -> _Shown:
        old, new, pairs = await self._history.compare(member_id, before, after, position)
        plot = comparison_plot(pairs[0].before, pairs[0].after, pairs[0].comparison)
        card = compare_card(old, new, [(pair.shape, pair.comparison) for pair in pairs])
        return old, new, card, plot if plot.panels else None

    async def _submissions(
        self, member_id: int, before: int | None, after: int | None
    ) -> tuple[Run, Run] | None:
        """Returns the two submissions, or None where profiles are meant."""
        named = [
            (await self._history.ended(member_id, x))[0] for x in (before, after) if x is not None
        ]
        submitted = [run for run in named if run.request.kind == "submit"]
        if not named:
            return await self._latest_pair(member_id)
        if not submitted or before == after:
            return None
        if len(submitted) < len(named):
            raise MemberError(
                f"Runs {before} and {after} cannot be compared: a time under the profiler is not "
                "a benchmark time. Name two profiles, or two benchmarks or ranked runs."
            )
        if len(named) == 2:
            return named[0], named[1]
        if (other := await self._scores.neighbour(named[0], later=after is None)) is None:
            raise MemberError(
                f"You have no {'later' if after is None else 'earlier'} benchmark of that "
                "leaderboard and GPU to compare it with."
            )
        found = await self._history.own(member_id, other)
        return (named[0], found) if after is None else (found, named[0])

    async def _latest_pair(self, member_id: int) -> tuple[Run, Run] | None:
        """Unless the member has profiled since, and that profile is not their first."""
        profiles = await self._store.outcomes.measured_runs(member_id, 2, below=None)
        since = profiles[0] if len(profiles) == 2 else 0
        for run, _ in await self._history.latest(member_id, RECENT_RUNS):
            is_scored = run.ending == "done" and run.request.mode in ("benchmark", "ranked")
            if (
                is_scored
                and run.number > since
                and (other := await self._scores.neighbour(run, later=False))
            ):
                return await self._history.own(member_id, other), run
        return None

    async def _with_diff(self, card: Card, old: Run, new: Run) -> Card:
        if "analyze" in (old.request.kind, new.request.kind):
            return card
        paths = (self._store.kept_file(run, SOURCE) for run in (old, new))
        texts = [path.read_bytes() if path else None for path in paths]
        names, name = (
            [source_name(old), source_name(new)],
            file_name(new, None, f"-against{old.number}.diff"),
        )
        return await with_diff(self._workers, card, texts, names, name)


async def with_diff(
    workers: Workers, card: Card, texts: Sequence[bytes | None], names: Sequence[str], name: str
) -> Card:
    """Attaches the diff of two files under that name, or says why there is none."""
    one, other = texts
    if not (one and other):
        return replace(card, content="There is no diff, as a file is no longer kept.")
    call = Call(diff_files, one, other, names[0], names[1])
    try:
        priority = Priority(Urgency.RESULT, sys.maxsize)  # behind the files of all runs
        diff = await workers.text(call, priority, heavy=True, seconds=_DIFF_SECONDS)
    except WorkerFailed:
        said = "There is no diff, as the files are too long or repeat too many lines."
        return replace(card, content=said)
    if not diff:
        return replace(card, content="The two files have the same lines.")
    return card.with_files(Attachment(name, diff))
