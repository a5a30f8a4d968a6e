"""A member's own runs: finding, cancelling and comparing them."""

from typing import NamedTuple

from bot.analysis.baseline import counterpart, is_baseline, obstacle
from bot.analysis.models import Analysis, Comparison
from bot.errors import MemberError
from bot.jobs.execution import stored_outcome
from bot.jobs.scheduler import Scheduler
from bot.models.causes import Cause
from bot.models.outcomes import Failure, Outcome, ShapeResult
from bot.models.runs import Listed, Run
from bot.render.messages.actions import Page
from bot.render.messages.archives import file_name, source_name
from bot.render.messages.cards import Card
from bot.render.messages.runs import ROWS, runs_card
from bot.results.archives import Archive
from bot.results.rereading import StoredReports
from bot.results.scores import Scores
from bot.store.files import SOURCE
from bot.store.store import Store
from bot.workers.pool import Workers

_CANCELLED = Failure(cause=Cause.CANCELLED, title="You cancelled it", advice="")
RECENT_RUNS = 25  # how far back /compare looks by itself

Ended = tuple[Run, Outcome]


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
                    f"The result of run {number} is no longer kept, as the bot ran short of room."
                )
            raise MemberError(f"Run {number} has no result yet. You will be pinged with it.")
        return run, outcome

    async def latest(self, member_id: int, count: int) -> list[Listed]:
        return await self._store.runs.page_of(member_id, 0, count)

    async def page(self, member_id: int, number: int) -> Card:
        runs = self._store.runs
        page = Page(number, total := await runs.count_of(member_id), ROWS)
        listed = await runs.page_of(member_id, page.start, page.size)
        return runs_card(listed, page, total, *await self._scores.of_runs(x.run for x in listed))

    async def files(self, member_id: int, number: int) -> list[Archive]:
        """The run's file as it was sent, but for the probe, and then its spare zips."""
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
        """What is left out becomes the latest run that can be compared."""
        loaded = {x: await self.ended(member_id, x) for x in (before, after) if x is not None}
        if loaded and before == after:
            raise MemberError("That is one run twice. Name two different ones.")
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
            "Comparing takes two runs of the same work: profiles of one leaderboard, GPU and "
            "shape, the earlier with a correct result, or files with the same kernels. For any "
            f"others, name `before` and `after`. {nearest}".strip()
        )

    async def _in_full(self, before: Ended, after: Ended, position: int | None) -> Compared:
        """The pair that leads needs its reports read. For the others, outlines do."""
        first = (await _compared(before, after, position, self._workers))[2][0]
        for (run, outcome), side in ((before, first.before), (after, first.after)):
            places = [n for n, shape in enumerate(outcome.shapes) if shape.timed is side]
            await self._reports.read_later(run, outcome, places)
        return await _compared(before, after, position, self._workers)


def _are_same_work(before: Outcome, after: Outcome, *, is_named: bool) -> bool:
    """A wrong result that the member named is compared all the same, to say that it is wrong."""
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
