"""A test, benchmark or ranked submission. It is never sent twice."""

import asyncio
import contextlib
from functools import partial
from itertools import count

from bot.errors import MemberError
from bot.identity.links import Links
from bot.models.causes import Cause
from bot.models.outcomes import Failure, Outcome, Placing, RunFailed, SubmissionResult
from bot.models.runs import Run
from bot.popcorn.catalogue import Catalogue
from bot.popcorn.client import Popcorn
from bot.popcorn.models import Submission
from bot.popcorn.verdicts import judge_submission
from bot.runners.benchmarks import revise_profiles
from bot.runners.polling import poll
from bot.runners.runner import Assignment
from bot.runners.uploading import Uploader
from bot.specs import same_spec
from bot.store.files import SOURCE
from bot.store.store import Store

_JOB_SECONDS, _SEARCH_SECONDS = 2 * 3600, 1800
_SEARCHES = 8  # the server may still be storing an upload whose reply was lost
_CLOCK_SKEW_SECONDS = 60
_CHECK_YOURSELF = "popcorn-cli's `submissions list` shows your submissions."
_TOO_LATE = Failure(cause=Cause.TIMEOUT, title="It gave no verdict in two hours", advice="")
_UNKNOWN = Failure(
    cause=Cause.LOST,
    title="The connection was lost, and Popcorn does not say whether the submission arrived",
    advice=_CHECK_YOURSELF,
)
_NOT_ARRIVED = Failure(
    cause=Cause.LOST,
    title="The connection was lost, and the submission did not arrive",
    advice="Popcorn does not list it among yours, so it did not count. Submit it again.",
)


def _out_of_sight(run: Run, why: Failure) -> Failure:
    return Failure(
        cause=why.cause,
        title=f"Popcorn has submission {run.remote_id}, but the bot cannot read its result",
        advice=f"{why.title}. It still counts, so do not send it again. {_CHECK_YOURSELF}",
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
        run = job.run
        if run.remote_id is None:
            sent = None if run.uploads else await self._uploader.send(job, self._api.submit)
            run.remote_id = str(sent or await self._find_lost(job))
        await self._store.runs.save_progress(run)
        job.say("Popcorn has accepted it.")
        try:
            submission = await poll(partial(self._ended, run), self._pause, _JOB_SECONDS, _TOO_LATE)
        except RunFailed as error:
            raise RunFailed(_out_of_sight(run, error.failure)) from None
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
                result.placing = await self._placing(run, submission)
        return outcome

    async def _ended(self, run: Run) -> Submission | None:
        cli_id = await self._links.cli_id(run.origin.member_id)
        submission = await self._api.submission(cli_id, int(run.remote_id or 0))
        return submission if submission.finished else None

    async def _find_lost(self, job: Assignment) -> int:
        job.say("The reply was lost. The bot is looking for the submission on Popcorn.")
        searches = count(1)

        async def search() -> int | None:
            found = await self._same_code(job.run)
            if found is None and next(searches) >= _SEARCHES:
                raise RunFailed(_NOT_ARRIVED)
            return found

        await asyncio.sleep(self._pause)
        return await poll(search, self._pause, _SEARCH_SECONDS, _UNKNOWN)

    async def _same_code(self, run: Run) -> int | None:
        """A submission of this very file since the run began, which is no other run's."""
        member_id, since = run.origin.member_id, (run.started_at or 0) - _CLOCK_SKEW_SECONDS
        cli_id = await self._links.cli_id(member_id)
        source = (self._store.folder_of(run) / SOURCE).read_bytes().decode()
        for entry in await self._api.submissions(cli_id, 20, run.request.leaderboard):
            if (
                entry.file_name == run.request.file_name
                and entry.submission_time.timestamp() > since
            ):
                submission = await self._api.submission(cli_id, entry.id)
                claimed = await self._store.runs.remote_ids_of(member_id, since - _JOB_SECONDS)
                # A profile is stored as a submission too, but its job has no status.
                is_job = submission.job and submission.job.status
                if submission.code == source and is_job and str(entry.id) not in claimed:
                    return entry.id
        return None

    async def _add_earlier_times(self, run: Run, result: SubmissionResult) -> None:
        earlier = await self._store.outcomes.earlier_benchmark(run) if result.benchmarks else None
        if not earlier or not earlier[1].submission:
            return
        for case in result.benchmarks:
            twins = [x for x in earlier[1].submission.benchmarks if same_spec(x.spec, case.spec)]
            if old := min(twins, key=lambda twin: twin.index != case.index, default=None):
                case.earlier_ns, case.earlier_error_ns = old.mean_ns, old.error_ns
                result.since_run = earlier[0]

    async def _placing(self, run: Run, submission: Submission) -> Placing | None:
        cli_id = await self._links.cli_id(run.origin.member_id)
        board, gpu = run.request.leaderboard or "", run.request.gpu or ""
        ask = partial(self._api.standings, board, gpu, cli_id)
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
            improved=own.submission_id == submission.id,
            above_name=above.user_name if above else None,
            above_seconds=above.submission_score if above else None,
        )
