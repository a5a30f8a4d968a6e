"""A member's scores over their runs: the best, two side by side, and /progress."""

import contextlib
from collections.abc import Iterable

from bot.community.links import Links
from bot.errors import MemberError
from bot.models.outcomes import Scored
from bot.models.runs import Cause, Run
from bot.popcorn.boards import matching
from bot.popcorn.catalogue import Catalogue
from bot.popcorn.client import Popcorn
from bot.render.charts.plots import Plot, progress_plot, scores_plot
from bot.render.messages.cards import Card
from bot.render.messages.scores import progress_card, scores_card
from bot.runs.execution import earlier, scored_runs, set_against
from bot.store.outcomes import MOST_BENCHMARKS, Benchmarked
from bot.store.store import Store

_NO_SCORE = "You have no score{} yet. `/submit` with `mode:benchmark` gives one."


class Scores:
    def __init__(self, store: Store, api: Popcorn, catalogue: Catalogue, links: Links) -> None:
        self._store, self._api, self._catalogue, self._links = store, api, catalogue, links

    def _ranking_by(self, board: str, history: list[Benchmarked]) -> str | None:
        # The runs remember it, for a leaderboard that is no longer listed.
        known = self._catalogue.cached(board)
        stored = (x.result.score.ranking_by for x in reversed(history) if x.result.score)
        return (known and known.ranking_by) or next(stored, None)

    async def _scored(self, member_id: int, board: str, gpu: str) -> list[Scored]:
        """Returns the runs over the same shapes as the latest, oldest first."""
        history = await self._store.outcomes.benchmarked(member_id, board, gpu)
        ranking_by = self._ranking_by(board, history)
        return scored_runs(history, history[-1].result, ranking_by) if history else []

    async def of_runs(self, runs: Iterable[Run]) -> tuple[dict[int, float], set[int]]:
        """Scores by run number, and the best run of each leaderboard and GPU."""
        scores: dict[int, float] = {}
        best = set()
        for member_id, board, gpu in {_target(run) for run in runs if run.request.kind == "submit"}:
            if scored := await self._scored(member_id, board, gpu):
                scores |= {x.number: x.time.ns for x in scored}
                best.add(min(scored, key=lambda x: x.time.ns).number)
        return scores, best

    async def targets(self, member_id: int) -> list[tuple[str, str]]:
        return await self._store.outcomes.benchmarked_targets(member_id)

    async def progress(
        self, member_id: int, board: str | None, gpu: str | None
    ) -> tuple[Card, Plot | None]:
        """Shows the member's scores. What is left out is as in their latest score."""
        targets = await self.targets(member_id)
        wanted = [
            (name, device)
            for name, device in targets
            if (not board or matching(board, [name])) and (not gpu or matching(gpu, [device]))
        ]
        if not wanted:
            others = ", ".join(f"{name} on {device}" for name, device in targets[:8])
            raise MemberError(
                _NO_SCORE.format(" there" if targets else "")
                + (others and f" You have scores for {others}.")
            )
        if not (scored := await self._scored(member_id, *wanted[0])):
            raise MemberError(
                f"Popcorn does not say how {wanted[0][0]} is scored. /runs has the times."
            )
        leader_ns, is_leader = await self._leader(member_id, *wanted[0])
        is_all = len(scored) <= MOST_BENCHMARKS
        card = progress_card(*wanted[0], scored, leader_ns, is_leader=is_leader, is_all=is_all)
        return card, progress_plot(scored, leader_ns)

    async def _leader(self, member_id: int, board: str, gpu: str) -> tuple[float | None, bool]:
        """Returns the first place's time, and whether it is the member's."""
        known = self._catalogue.cached(board)
        with contextlib.suppress(MemberError):  # the member's own scores are worth having alone
            cli_id = await self._links.cli_id(member_id) if known and known.closed else None
            for first in (await self._api.standings(board, gpu, cli_id, limit=1))[:1]:
                account = (await self._store.members.get(member_id)).account_id
                return first.submission_score * 1e9, account == first.user_id
        return None, False

    async def neighbour(self, run: Run, *, later: bool) -> int | None:
        """Returns the member's latest score before this run, or their latest if that is later."""
        history = await self._store.outcomes.benchmarked(*_target(run))
        others = [x.number for x in history if (x.number > run.number) == later]
        return max(set(others) - {run.number}, default=None)

    async def compare(self, before: Run, after: Run) -> tuple[Card, Plot | None]:
        if _target(before) != _target(after):
            raise MemberError(
                f"Runs {before.number} and {after.number} cannot be compared: they are of "
                "different leaderboards or GPUs."
            )
        old, new = await self._benchmarked(before), await self._benchmarked(after)
        result = new.result
        result.since_run = None
        for case in result.benchmarks:
            case.earlier_ns = case.best = None
        set_against(result, old, new.digest)
        if result.since_run is None:
            raise MemberError(f"Runs {old.number} and {new.number} have no shape in common.")
        ranking_by = self._ranking_by(after.request.leaderboard or "", [old, new])
        scores = scored_runs([old, new], result, ranking_by)
        both = len(scores) == 2 and (
            earlier(scores[0].time, old.number, old.digest, new.digest),
            scores[1].time,
        )
        return scores_card(before, after, result, both or None), scores_plot(result)

    async def _benchmarked(self, run: Run) -> Benchmarked:
        outcome = await self._store.outcomes.get(run.number)
        if outcome and outcome.failure:
            why = "gave a wrong result" if outcome.cause == Cause.WRONG_RESULT else "failed"
            raise MemberError(f"Run {run.number} {why}, so its times are not compared.")
        if not (
            outcome and outcome.submission and any(x.time for x in outcome.submission.benchmarks)
        ):
            raise MemberError(f"Run {run.number} has no benchmark times, so it cannot be compared.")
        return Benchmarked(run.number, run.request.source_digest, outcome.submission)


def _target(run: Run) -> tuple[int, str, str]:
    return run.origin.member_id, run.request.leaderboard or "", run.request.gpu or ""
