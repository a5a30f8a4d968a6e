"""A test, benchmark or ranked submission, from its upload to its place in the standings."""

import contextlib
import logging
import math
from functools import partial

from bot.errors import MemberError
from bot.models.outcomes import Outcome
from bot.popcorn.catalogue import Catalogue
from bot.popcorn.client import Popcorn
from bot.popcorn.models import StandingsRow, Submission
from bot.popcorn.verdicts import JudgedSubmission, judge_submission
from bot.runners.benchmarks import revise_profiles
from bot.runners.handing_in import HandIn
from bot.runners.polling import poll
from bot.runners.printed import keep_printed
from bot.runners.runner import Assignment
from bot.runners.scoring import add_history, placing, prospect
from bot.runners.uploading import UNREACHABLE
from bot.store.files import SOURCE, keep_log
from bot.store.store import Store
from bot.workers.calls import Call
from bot.workers.crew import Turn, Urgency
from bot.workers.pool import LARGE_TEXT_BYTES, Workers
from bot.workers.process import WorkerFailed

log = logging.getLogger(__name__)


class Submitter:
    def __init__(
        self, store: Store, api: Popcorn, catalogue: Catalogue, workers: Workers, pause: float
    ) -> None:
        self._store, self._api, self._catalogue = store, api, catalogue
        self._workers, self._pause = workers, pause

    async def outcome(self, job: Assignment) -> Outcome:
        run = job.run
        board = self._catalogue.cached(run.request.leaderboard or "")
        submission = await HandIn(
            self._api,
            job,
            self._pause,
            deadline=board.ends_at if board else math.inf,
            is_taken=partial(self._store.runs.is_anothers, run),
        ).verdict()
        if submission.user_id:
            await self._store.members.set_account(run.origin.member_id, submission.user_id)

        judged = await self._judged(job, submission)
        result = judged.result
        if board:
            for case in result.benchmarks:
                case.index = board.shape_number(case.spec, case.index)
        if judged.failure:  # its times are never held against those of a correct version
            kept = await keep_log(job.folder, "log.txt", judged.log) if judged.log else None
            return Outcome(submission=result, failure=judged.failure, log=kept)
        result.printed = await keep_printed(job.folder, "printed.txt", judged.printed)
        if result.benchmarks:
            await add_history(self._store, run, result, board.ranking_by if board else None)
            result.revisions = await revise_profiles(self._store, run, result.benchmarks)
        # Others can read the thread, and a closed leaderboard's standings are not for them.
        is_closed, account = not board or board.closed, submission.user_id
        with contextlib.suppress(MemberError):  # the score is worth having without its rank
            if result.score_seconds is not None:
                entries = await self._standings(job)
                result.placing = placing(
                    submission, result.score_seconds, entries, is_closed=is_closed
                )
            elif score := result.score:
                entries = await self._standings(job)
                score.prospect = prospect(score.ns, entries, account, is_closed=is_closed)
        return Outcome(submission=result)

    async def _judged(self, job: Assignment, submission: Submission) -> JudgedSubmission:
        request, source = job.run.request, (job.folder / SOURCE).read_bytes().decode()
        submission.code = ""
        try:
            return await self._workers.text(
                Call(judge_submission, submission, request, source),
                Turn(Urgency.RESULT, job.run.number),
                heavy=len(source) > LARGE_TEXT_BYTES,
            )
        except WorkerFailed:
            log.warning("A submission's logs could not be read, so it is judged without them")
            for each in submission.runs:
                each.diagnostics = None
            return judge_submission(submission, request, "")

    async def _standings(self, job: Assignment) -> list[StandingsRow]:
        cli_id, request = await job.cli_id(), job.run.request

        async def ask() -> list[StandingsRow]:
            async with self._api.polls.turn():
                return await self._api.standings(
                    request.leaderboard or "", request.gpu or "", cli_id
                )

        return await poll(ask, self._pause, self._pause * 2, UNREACHABLE)
