"""/compare: picks the two runs, sets them side by side, and attaches what changed in the file."""

import sys
from dataclasses import replace

from bot.errors import MemberError
from bot.models.runs import Run
from bot.render.charts.plots import Plot, comparison_plot
from bot.render.messages.archives import file_name, source_name
from bot.render.messages.cards import Attachment, Card
from bot.render.messages.compare import compare_card
from bot.results.history import RECENT_RUNS, History
from bot.results.scores import Scores
from bot.store.files import SOURCE
from bot.store.store import Store
from bot.workers.calls import Call
from bot.workers.crew import Priority, Urgency
from bot.workers.pool import Workers
from bot.workers.process import WorkerFailed
from bot.workers.tasks import diff_files

_DIFF_SECONDS = 3  # matching is cubic at worst
_Shown = tuple[Run, Run, Card, Plot | None]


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
        """None where profiles are meant."""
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
        one, other = (self._store.kept_file(run, SOURCE) for run in (old, new))
        if not (one and other):
            return replace(card, content="There is no diff, as a file is no longer kept.")
        call = Call(diff_files, one, other, source_name(old), source_name(new))
        try:
            priority = Priority(Urgency.RESULT, sys.maxsize)  # behind the files of all runs
            diff = await self._workers.text(call, priority, heavy=True, seconds=_DIFF_SECONDS)
        except WorkerFailed:
            said = "There is no diff, as the files are too long or repeat too many lines."
            return replace(card, content=said)
        if not diff:
            return replace(card, content="The two files have the same lines.")
        return card.with_files(Attachment(file_name(new, None, f"-against{old.number}.diff"), diff))
