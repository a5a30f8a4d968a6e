"""A test, benchmark or ranked submission, from its upload to its place in the standings."""

import contextlib
import math
from functools import partial

from bot.errors import MemberError
from bot.identity.links import Links
from bot.models.causes import Cause
from bot.models.hold_ups import OUTAGE
from bot.models.outcomes import Failure, Outcome, Placing, RunFailed, SubmissionResult
from bot.models.runs import Run
from bot.popcorn.catalogue import Catalogue
from bot.popcorn.client import Popcorn
from bot.popcorn.errors import Unavailable
from bot.popcorn.models import StandingsRow, Submission
from bot.popcorn.standings import UNKNOWN_SUBMISSION
from bot.popcorn.verdicts import judge_submission
from bot.runners.benchmarks import revise_profiles
from bot.runners.handing_in import CHECK_YOURSELF, HandIn, could_be
from bot.runners.outage import LONGEST_SECONDS
from bot.runners.polling import poll
from bot.runners.runner import Assignment
from bot.runners.uploading import Uploader
from bot.specs import same_spec
from bot.store.store import Store

_ACCEPTED = "Popcorn has accepted it."
_TOO_LATE = Failure(
    cause=Cause.TIMEOUT, title=f"It gave no verdict in {LONGEST_SECONDS // 3600} hours", advice=""
)


def _out_of_sight(run: Run, why: Failure) -> Failure:
    return Failure(
        cause=why.cause,
        title=f"Popcorn has submission {run.remote_id}, but the bot cannot read its result",
        advice=f"{why.title}. It still counts, so do not send it again. {CHECK_YOURSELF}",
        excerpt=why.excerpt,
    )


class Submitter:
    def __init__(
        self,
        store: Store,
        api: Popcorn,
        catalogue: Catalogue,
        links: Links,
        uploader: Uploader,
        pause: float,
    ) -> None:
        self._catalogue = catalogue
        self._store, self._api, self._links = store, api, links
        self._uploader, self._pause = uploader, pause

    async def outcome(self, job: Assignment) -> Outcome:
        run, submission = job.run, await self._verdict(job)
        if submission.user_id:
            await self._store.members.set_account(run.origin.member_id, submission.user_id)

        result, failure, log = judge_submission(submission, run.request)
        outcome = Outcome(submission=result, failure=failure)
        if failure and log:
            outcome.log = await self._store.keep_log(run, "log.txt", log)
        if board := self._catalogue.cached(run.request.leaderboard or ""):
            for case in result.benchmarks:
                case.index = board.shape_number(case.spec, case.index)
        await self._add_earlier_times(run, result)
        if result.benchmarks and not failure:
            result.revisions = await revise_profiles(self._store, run, result.benchmarks)
        if result.score_seconds is not None:
            with contextlib.suppress(MemberError):  # the score is worth having without its rank
                result.placing = await self._placing(run, submission, result.score_seconds)
        return outcome

    async def _verdict(self, job: Assignment) -> Submission:
        run = job.run
        hand_in = HandIn(self._store, self._api, self._links, self._uploader, self._pause, job)
        while True:
            run.remote_id = run.remote_id or str(await hand_in.submission_id())
            await self._store.runs.save_progress(run)
            job.say(_ACCEPTED)
            try:
                ended = await poll(
                    partial(self._ended, job), self._pause, LONGEST_SECONDS, _TOO_LATE
                )
            except RunFailed as error:
                raise RunFailed(_out_of_sight(run, error.failure)) from None
            if not hand_in.was_found or could_be(ended, run.request):
                return ended
            run.remote_id = None  # the same file in another mode, sent by popcorn-cli

    async def _ended(self, job: Assignment) -> Submission | None:
        try:
            async with self._api.polls.turn(in_crowd=True):
                cli_id = await self._links.cli_id(job.run.origin.member_id)
                submission = await self._api.submission(cli_id, int(job.run.remote_id or 0))
        except Unavailable:
            job.say(OUTAGE)
            raise
        job.say(_ACCEPTED)
        return submission if submission.finished else None

    async def _add_earlier_times(self, run: Run, result: SubmissionResult) -> None:
        earlier = await self._store.outcomes.earlier_benchmark(run) if result.benchmarks else None
        if not earlier or not earlier[1].submission:
            return
        for case in result.benchmarks:
            twins = [x for x in earlier[1].submission.benchmarks if same_spec(x.spec, case.spec)]
            if old := min(twins, key=lambda twin: twin.index != case.index, default=None):
                case.earlier_ns, case.earlier_error_ns = old.mean_ns, old.error_ns
                result.since_run = earlier[0]

    async def _placing(self, run: Run, submission: Submission, seconds: float) -> Placing | None:
        cli_id = await self._links.cli_id(run.origin.member_id)
        board, gpu = run.request.leaderboard or "", run.request.gpu or ""

        async def ask() -> list[StandingsRow]:
            async with self._api.polls.turn():
                return await self._api.standings(board, gpu, cli_id)

        entries = await poll(ask, self._pause, self._pause * 2, _TOO_LATE)
        if not (own := next((x for x in entries if x.user_id == submission.user_id), None)):
            return None
        above = next((x for x in reversed(entries) if x.rank < own.rank), None)
        # Others can read the thread, and a closed leaderboard's standings are not for them.
        if not (known := self._catalogue.cached(board)) or known.closed:
            above = None
        return Placing(
            rank=own.rank,
            entries=len(entries),
            best_seconds=own.submission_score,
            improved=own.submission_id == submission.id
            or (
                own.submission_id == UNKNOWN_SUBMISSION
                and math.isclose(own.submission_score, seconds)
            ),
            above_name=above.user_name if above else None,
            above_seconds=above.submission_score if above else None,
        )
