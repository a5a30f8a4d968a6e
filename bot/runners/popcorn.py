"""A profile on the Popcorn API, by the hosted or the legacy route."""

from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path

from bot.models.outcomes import Failure, Outcome, RunFailed
from bot.popcorn.boards import Board
from bot.popcorn.catalogue import Catalogue
from bot.popcorn.client import Popcorn
from bot.runners.printed import keep_printed
from bot.runners.reading import ArrivingZips, ReportReader, stamp_zips
from bot.runners.receiving import Replies, ReplyWriter, judge_replies, stored_replies
from bot.runners.runner import JobHandle
from bot.runners.uploading import Uploader
from bot.store.files import SOURCE, keep_log
from bot.threads import in_thread
from bot.workers.calls import Call
from bot.workers.crew import Priority, Urgency
from bot.workers.pool import LARGE_TEXT_BYTES

_HOSTED_LAUNCH_LIMIT = 10
_LISTED = 20


class PopcornProfiler:
    def __init__(
        self, api: Popcorn, catalogue: Catalogue, uploader: Uploader, reader: ReportReader
    ) -> None:
        self._api, self._catalogue, self._uploader = api, catalogue, uploader
        self._reader, self._workers, self._space = reader, reader.workers, reader.files.space

    async def outcome(self, job: JobHandle) -> Outcome:
        board = self._catalogue.cached(job.run.request.leaderboard or "")
        shapes = 1 if job.run.request.shape is not None else len(board.shapes) if board else 0
        async with self._reader.zips_of(job.run, job.folder) as zips:
            replies, failure = await self._replies(job), None
            while not (failure or _are_enough(replies, shapes)):
                await zips.drop()
                try:
                    await self._fetch(job, zips, shapes or None)
                except RunFailed as error:  # what has arrived is still worth having
                    failure = error.failure
                replies = await self._replies(job)
            if failure and not replies.shapes:
                raise RunFailed(failure)
            job.free_slot()
            failure = None if _are_enough(replies, shapes) else failure
            return await self._conclude(job, replies, failure, board, zips)

    async def _replies(self, job: JobHandle) -> Replies:
        if not stored_replies(job.folder):
            return Replies()
        return await self._workers.text(
            Call(judge_replies, job.folder, job.run.request),
            Priority(Urgency.RESULT, job.run.number),
            heavy=(job.folder / SOURCE).stat().st_size > LARGE_TEXT_BYTES,
        )

    async def _fetch(self, job: JobHandle, zips: ArrivingZips, shapes: int | None) -> None:
        """Makes one try, and leaves on disk what it brings."""
        request = job.run.request

        def arrived(path: Path) -> None:
            if request.shape is None:  # else the reply's end is right behind it
                zips.arrived(path, request.capture(_HOSTED_LAUNCH_LIMIT))

        async def receive(chunks: AsyncIterator[bytes]) -> None:
            self._uploader.outage.end()  # the service is up once its long answer has begun
            await writer.take(chunks)

        async def look() -> set[int]:
            async with self._api.polls.slot():
                cli_id = await job.cli_id()
                listed = await self._api.submissions(cli_id, _LISTED, request.leaderboard)
            return {entry.id for entry in listed if entry.file_name == request.file_name}

        writer = ReplyWriter(job.folder, self._space, job.notify, arrived)
        await self._uploader.send(job, partial(self._api.profile, to=receive), look, shapes)
        await writer.finish()

    async def _conclude(
        self,
        job: JobHandle,
        replies: Replies,
        failure: Failure | None,
        board: Board | None,
        zips: ArrivingZips,
    ) -> Outcome:
        request, folder = job.run.request, job.folder
        outcome = Outcome(
            shapes=[judged.shape for judged in replies.shapes],
            failure=failure or replies.failure,
            log=await keep_log(folder, "log.txt", replies.log) if replies.log else None,
            device=replies.device,
            fingerprint=replies.fingerprint,
            ranking_by=board.ranking_by if board else None,
        )
        if replies.spares:
            await in_thread(stamp_zips, folder, request, replies.spares)
        if outcome.shapes:
            capture = request.capture(_HOSTED_LAUNCH_LIMIT if replies.is_hosted else None)
            await zips.read_first(outcome, capture)
        for position, judged in enumerate(replies.shapes):
            shape = judged.shape
            if judged.log and (shape.failure or shape.wrong):
                shape.log = await keep_log(folder, f"log-{position}.txt", judged.log)
            else:
                shape.printed = await keep_printed(
                    folder, f"printed-{position}.txt", judged.printed
                )
        return outcome


def _are_enough(replies: Replies, shapes: int) -> bool:
    """A reply that was cut after its last zip lacks nothing that is worth another run."""
    profiled = {x.shape.index for x in replies.shapes if x.shape.index is not None}
    return replies.is_whole or 0 < shapes <= len(profiled)
