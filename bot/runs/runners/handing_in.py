"""Gets one submission to Popcorn exactly once, and follows it to its verdict.

    send ── accepted ──────────────► follow ──► its verdict, or why there is none
    ▲  │                             ▲  │
    │  └─ reply lost ─► search ─ found  └─ it proves to be another's ─► search
    └──── not listed ──────┘

The state is stored with the run before each upload, so a restart carries on where it stood.
"""

import asyncio
import contextlib
import math
import time
from collections.abc import Awaitable, Callable
from enum import Enum, auto
from http import HTTPStatus

from bot.errors import MemberError
from bot.models.outcomes import Failure, RunFailed
from bot.models.runs import OUTAGE, PENDING, SEARCHING, UNSURE, Cause, Note, Request
from bot.popcorn.client import Popcorn
from bot.popcorn.errors import NotConnected, Refused, TurnedAway, Unavailable
from bot.popcorn.models import Submission, SubmissionEntry
from bot.runs.runners.runner import JobHandle
from bot.runs.runners.uploading import LONGEST_SECONDS, UNREACHABLE
from bot.store.files import SOURCE
from bot.wording import phrase

# How long Popcorn may take to list an upload: once its proxy has let go, and after a time-out.
WATCH_SECONDS, LONG_WATCH_SECONDS = 15, 30
_LAST_CHANCE_SECONDS = 3  # before the deadline, when a second entry is better than none
_FIRST_LOOK_SECONDS = 1  # the most that an upload waits to learn what was there before it
_LISTED = 100
_MOST_UNEXPLAINED_LOSSES = 3
# An entry up to the first age counts as made after the upload, and one past the second as before.
_CLOCK_SLACK_SECONDS, _CLOCK_DOUBT_SECONDS = 2, 300
STILL_SECONDS = 90  # six of a running job's heartbeats
_PENDING_SECONDS = 3600  # as in popcorn-cli
_STAGES = ("test", "benchmark", "leaderboard")

_LOOK_YOURSELF = (
    "{why} {submissions} shows what Popcorn has. Look there before you submit it again."
)
_NOT_ARRIVED = Failure(
    cause=Cause.LOST,
    title=f"The upload failed {_MOST_UNEXPLAINED_LOSSES} times, and did not arrive",
    advice="Popcorn does not list it among yours, so it did not count. Submit it again.",
)


def _unknown(why: str) -> Failure:
    title = "The reply was lost, and the bot cannot tell whether the submission arrived"
    return Failure(cause=Cause.LOST, title=title, advice=phrase(_LOOK_YOURSELF, why=why))


def could_be(submission: Submission, request: Request) -> bool:
    """Whether it may be this request's. Popcorn names a mode and a GPU only once it has runs."""
    is_ranked = request.mode == "ranked"
    last = "leaderboard" if is_ranked else request.mode or ""
    ran, later = {run.mode for run in submission.runs}, _STAGES[_STAGES.index(last) + 1 :]
    gpus = {run.runner.casefold() for run in submission.runs if run.runner}
    if ran.intersection(later) or gpus - {(request.gpu or "").casefold()}:
        return False
    if not is_ranked and any(run.secret for run in submission.runs):
        return False
    if last in ran or not (submission.job and submission.job.status == "succeeded"):
        return True
    # Only a ranked job fails when one of its stages does.
    return not is_ranked and not (ran and all(run.passed for run in submission.runs))


def _may_have_arrived(error: Unavailable | Refused) -> bool:
    # Popcorn's own 500 can come after it has stored the file.
    if isinstance(error, Refused):
        return error.status >= HTTPStatus.INTERNAL_SERVER_ERROR
    return not isinstance(error, NotConnected)


class _State(Enum):
    SEND = auto()
    SEARCH = auto()
    FOLLOW = auto()


class SubmissionUpload:
    def __init__(self, api: Popcorn, job: JobHandle, pause: float, *, deadline: float) -> None:
        self._api, self._job, self._run, self._pause = api, job, job.run, pause
        self._deadline = deadline
        self._source = (job.folder / SOURCE).read_bytes()
        self._sending = job.run.sending
        self._queued_jobs: int | None = None
        self._refusal: Failure | None = None  # of a second upload, perhaps since the first came
        self._unexplained_losses = 0
        self._doubt: str | None = None  # why the last look may have missed it
        self._watch(LONG_WATCH_SECONDS)
        self._last_beat: object = None
        self._still_since = 0.0

    @property
    def _state(self) -> _State:
        if self._run.remote_id:
            return _State.FOLLOW
        return _State.SEARCH if self._run.uploads else _State.SEND

    async def verdict(self) -> Submission:
        """Returns the finished submission, or raises RunFailed with what is known of it."""
        steps: dict[_State, Callable[[], Awaitable[Submission | Failure | None]]] = {
            _State.SEND: self._send,
            _State.SEARCH: self._search,
            _State.FOLLOW: self._follow,
        }
        give_up = time.monotonic() + LONGEST_SECONDS
        while time.monotonic() < give_up:
            state = self._state
            try:
                ending = await steps[state]()
            except (Unavailable, RunFailed) as error:
                ending = self._after(error)
            if isinstance(ending, Failure):
                raise RunFailed(ending)
            if ending:
                return ending
            if self._state is state:
                await asyncio.sleep(self._until_next_step())
        raise RunFailed(self._cut_off(UNREACHABLE))

    def _after(self, error: Unavailable | RunFailed) -> Failure | None:
        """Returns the failure that this error means, or None for one that passes."""
        if isinstance(error, RunFailed) and not (isinstance(error, Refused) and error.is_passing):
            return self._cut_off(error.failure)
        # Its heartbeat and its list may have stood still for the same reason.
        self._last_beat, self._empty_looks = None, 0
        self._job.notify(UNSURE if self._state is _State.SEARCH else OUTAGE)
        return None

    def _until_next_step(self) -> float:
        if self._state is _State.SEND:
            return min(self._pause, 1) if self._seconds_left() < 60 else self._pause
        left = self._watch_until - time.monotonic()
        return min(self._pause, left) if self._state is _State.SEARCH and left > 0 else self._pause

    def _seconds_left(self) -> float:
        """Returns the time until the deadline. One that has passed may have been extended."""
        left = self._deadline - self._api.now()
        return left if left > 0 else math.inf

    def _cut_off(self, why: Failure) -> Failure:
        """Returns what is true of the submission when the bot can get no further."""
        if self._state is _State.SEND:
            return why
        if self._state is _State.SEARCH or self._sending.is_guess:
            return _unknown(f"{why.title}.")
        number = self._run.remote_id
        return Failure(
            cause=why.cause,
            title=f"Popcorn accepted submission {number}, but the bot cannot read its result",
            advice=phrase(_LOOK_YOURSELF, why=f"{why.title}."),
            excerpt=why.excerpt,
        )

    async def _send(self) -> Failure | None:
        await self._job.check_may_send()
        cli_id, sending = await self._job.cli_id(), self._sending
        is_first = sending.first_sent_at is None
        if await self._look_before_sending(is_first):
            return None
        sending.first_sent_at = sending.first_sent_at or time.time()
        await self._store(uploads=1)  # first, so that a crash cannot hide an upload
        self._job.notify(None)
        try:
            accepted = await self._api.hand_in(cli_id, self._run.request, self._source)
        except (Unavailable, Refused) as error:
            refusal = (
                error.failure if isinstance(error, Refused) and not error.is_from_proxy else None
            )
            if _may_have_arrived(error):
                self._lost(error)
            elif refusal and not is_first:
                self._refusal = refusal
                self._watch(0)
            else:
                sending.first_sent_at = None if is_first else sending.first_sent_at
                await self._store(uploads=0)
                if refusal:
                    return refusal
                raise
        else:
            queue = accepted.runner_queue
            self._queued_jobs = queue.queued_jobs if queue else None
            await self._take(accepted.details.id, is_guess=False)
        return None

    async def _look_before_sending(self, is_first: bool) -> bool:
        """Notes what Popcorn has so far, or finds an earlier upload that came late."""
        if is_first:
            self._sending.listed_up_to = None
        if self._seconds_left() < 2 * _LAST_CHANCE_SECONDS:
            return False
        found = None
        with contextlib.suppress(MemberError, TimeoutError):
            async with asyncio.timeout(_FIRST_LOOK_SECONDS):
                if is_first:
                    self._sending.listed_up_to = max((x.id for x in await self._list(1)), default=0)
                else:
                    found = await self._find()
        if found:
            await self._take(found, is_guess=True)
        return bool(found)

    def _lost(self, error: MemberError) -> None:
        status = error.status if isinstance(error, TurnedAway) else None
        self._unexplained_losses += not isinstance(error, TurnedAway)
        has_let_go = status in (HTTPStatus.BAD_GATEWAY, HTTPStatus.SERVICE_UNAVAILABLE)
        self._watch(WATCH_SECONDS if has_let_go else LONG_WATCH_SECONDS)
        self._job.notify(SEARCHING)

    def _watch(self, seconds: float) -> None:
        seconds = min(seconds, self._seconds_left() - _LAST_CHANCE_SECONDS)
        self._watch_until, self._empty_looks = time.monotonic() + seconds, 0

    async def _search(self) -> Failure | None:
        async with self._api.polls.slot():
            is_late_enough = time.monotonic() >= self._watch_until
            found = await self._find()
        if found:
            await self._take(found, is_guess=True)
            return None
        self._job.notify(SEARCHING)
        self._empty_looks += 1
        # A server that has just come back may still be storing what waited for it.
        if not is_late_enough or (self._empty_looks < 2 and self._seconds_left() > WATCH_SECONDS):
            return None
        if self._doubt:
            return _unknown(self._doubt)
        await self._store(uploads=0)
        has_tried_enough = self._unexplained_losses >= _MOST_UNEXPLAINED_LOSSES
        return self._refusal or (_NOT_ARRIVED if has_tried_enough else None)

    async def _list(self, most: int) -> list[SubmissionEntry]:
        cli_id = await self._job.cli_id()
        return await self._api.submissions(cli_id, most, self._run.request.leaderboard)

    async def _find(self) -> int | None:
        """Returns the first submission of this file and mode that is newer than the upload."""
        request, listed = self._run.request, await self._list(_LISTED)
        recent = [(x, is_new) for x in listed if (is_new := self._is_new(x)) is not False]
        self._doubt = (
            "You have too many newer submissions to search." if len(recent) == _LISTED else None
        )
        for entry, is_new in reversed(recent):
            if entry.file_name not in (request.file_name, "") or not entry.id:
                continue
            if entry.id in self._sending.ruled_out or await self._job.is_anothers(entry.id):
                continue
            if not (submission := await self._fetch(entry.id)):
                continue
            if submission.code.encode() != self._source or not could_be(submission, request):
                self._sending.ruled_out.add(entry.id)
            elif submission.job and submission.job.status:  # a profile is listed too, with no job
                if is_new:
                    return entry.id
                self._doubt = f"Submission {entry.id} has the same file, but may be an earlier one."
        return None

    def _is_new(self, entry: SubmissionEntry) -> bool | None:
        """Whether it was made after the first upload began. None: that cannot be told."""
        if self._sending.listed_up_to is not None:
            return entry.id > self._sending.listed_up_to
        if entry.submission_time is None:
            return None
        age = self._api.now() - entry.submission_time.timestamp()
        earlier_by = age - (time.time() - (self._sending.first_sent_at or 0))
        if earlier_by <= _CLOCK_SLACK_SECONDS:
            return True
        return None if earlier_by <= _CLOCK_DOUBT_SECONDS else False

    async def _fetch(self, number: int) -> Submission | None:
        """Returns the submission, or None if it has been deleted."""
        try:
            return await self._api.submission(await self._job.cli_id(), number)
        except Refused as error:
            if error.status == HTTPStatus.NOT_FOUND and not error.is_from_proxy:
                return None
            raise

    async def _follow(self) -> Submission | Failure | None:
        number = int(self._run.remote_id or 0)
        async with self._api.polls.slot(member=await self._job.cli_id()):
            submission = await self._fetch(number)
        if submission is None:
            title = f"Submission {number} was deleted on Popcorn before its verdict"
            advice = "It gets no score. If you still want one, submit it again."
            return Failure(cause=Cause.DELETED, title=title, advice=advice)
        if self._sending.is_guess and not could_be(submission, self._run.request):
            self._sending.ruled_out.add(number)
            self._run.remote_id, self._sending.is_guess = None, False
            await self._job.save()
            return None
        if submission.finished:
            return submission
        if self._has_stopped(submission):
            if submission.done:  # only the job's last word is missing, and its runs have that
                return submission.model_copy(update={"job": None})
            return _stranded(submission)
        is_pending = submission.job and submission.job.status == "pending"
        self._job.notify(PENDING if is_pending else Note("accepted", self._queued_jobs))
        return None

    def _has_stopped(self, submission: Submission) -> bool:
        # Popcorn's queue is in its memory, so after a restart a job keeps its status for good.
        if not (job := submission.job):
            return False
        if (beat := (job.status, job.last_heartbeat)) != self._last_beat:
            self._last_beat, self._still_since = beat, time.monotonic()
        if (still := time.monotonic() - self._still_since) < STILL_SECONDS:
            return False
        if job.status != "pending":
            return job.status == "initial" or job.last_heartbeat is not None
        # A pending job never beats, so only its age can tell.
        age = self._api.now() - job.last_heartbeat.timestamp() if job.last_heartbeat else 0
        return max(still, age) >= _PENDING_SECONDS

    async def _take(self, number: int, *, is_guess: bool) -> None:
        self._run.remote_id, self._sending.is_guess = str(number), is_guess
        await self._store(uploads=1)

    async def _store(self, *, uploads: int) -> None:
        self._run.uploads = uploads
        await self._job.save()


def _stranded(submission: Submission) -> Failure:
    if submission.job and submission.job.status == "pending":
        return Failure(
            cause=Cause.STRANDED,
            title=f"Popcorn has not started submission {submission.id} in an hour",
            advice=phrase(
                "A restart of Popcorn drops its waiting jobs, which looks the same as a "
                "long queue. Submit it again. If both run, {submissions} has the first one's "
                "result."
            ),
        )
    return Failure(
        cause=Cause.STRANDED,
        title=f"Popcorn stopped working on submission {submission.id}",
        advice="That happens when Popcorn restarts, and your code is not the cause. It will get no "
        "score, so submit it again.",
    )
