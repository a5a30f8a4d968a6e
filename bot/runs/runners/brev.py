"""A profile on Brev: submit, poll, and download each shape's zip."""

import zipfile
from functools import partial
from pathlib import Path

from bot.logs import without_cli_ids
from bot.models.outcomes import Failure, Outcome, RunFailed, ShapeResult
from bot.models.runs import Cause, Note, Request
from bot.popcorn.brev import Artifact, Brev, BrevJob
from bot.popcorn.errors import NO_BREV, NotConnected, Refused, Unavailable
from bot.popcorn.failures import explain_log
from bot.popcorn.logs import OwnFile
from bot.popcorn.transport import MAX_REPLY_BYTES
from bot.runs.runners.reading import ReportReader
from bot.runs.runners.runner import JobHandle, poll
from bot.runs.runners.uploading import Uploader
from bot.specs import shape_in
from bot.store.files import SOURCE, keep_log
from bot.wording import phrase
from bot.workers.pool import LARGE_TEXT_BYTES, Priority, Urgency
from bot.workers.process import Call

_JOB_SECONDS, _DOWNLOAD_POLLS = 2 * 3600, 60
_ADVICE = phrase("Run it again, or use {hosted}.")
_TOO_LATE = Failure(
    cause=Cause.TIMEOUT, title="Brev returned no result in two hours", advice=_ADVICE
)
_NO_DOWNLOAD = Failure(
    cause=Cause.NO_DOWNLOAD, title="Brev made the profile, but its download fails", advice=_ADVICE
)


def explain_job(job: BrevJob, source: str) -> Failure:
    if job.status == "failed" and (
        explained := explain_log(job.error.splitlines(), OwnFile(source))
    ):
        return explained
    cause, title = {
        "succeeded": (Cause.NO_RESULT, "Brev's job ended without a report"),
        "timed_out": (Cause.TIMEOUT, "The run timed out on Brev"),
    }.get(job.status, (Cause.BREV_FAILED, "The run failed on Brev"))
    advice = phrase("Brev sends no other log. {test} checks that the file runs.")
    excerpt = without_cli_ids(job.error[-1500:])
    return Failure(cause=cause, title=title, advice=advice, excerpt=excerpt)


class BrevProfiler:
    def __init__(
        self,
        brev: Brev | None,
        uploader: Uploader,
        reader: ReportReader,
        pause: float,
    ) -> None:
        self._configured, self._uploader = brev, uploader
        self._workers, self._reader, self._pause = reader.workers, reader, pause

    @property
    def _brev(self) -> Brev:
        if self._configured is None:  # the setting was removed while the run waited
            raise RunFailed(NO_BREV)
        return self._configured

    async def outcome(self, job: JobHandle) -> Outcome:
        run = job.run
        while run.remote_id is None:
            run.remote_id = await self._uploader.send(job, self._submit, self._look)
        await job.save()
        job.free_slot()  # Brev has its own queue, which is not to hold up hosted runs
        ended = await poll(partial(self._ended, job), self._pause, _JOB_SECONDS, _TOO_LATE)
        if ended.status != "succeeded" or not ended.artifacts:
            source = (job.folder / SOURCE).read_bytes().decode()
            failure = await self._workers.text(
                Call(explain_job, ended, source),
                Priority(Urgency.RESULT, run.number),
                heavy=len(source) > LARGE_TEXT_BYTES,
            )
            log = ended.error if ended.error != failure.excerpt else None
            return Outcome(failure=failure, log=log and await keep_log(job.folder, "log.txt", log))
        shapes, most_bytes = [], MAX_REPLY_BYTES
        for position, artifact in enumerate(ended.artifacts):
            path = job.folder / f"trace-{position}.zip"
            indices = run.request.shape, shape_in(artifact.name), position
            shape = ShapeResult(index=next(x for x in indices if x is not None))
            fetch = partial(self._download, job, artifact, path, most_bytes)
            try:
                most_bytes -= await poll(
                    fetch, self._pause, self._pause * _DOWNLOAD_POLLS, _NO_DOWNLOAD
                )
            except RunFailed as error:  # the other shapes are still worth having
                shape.failure = _NO_DOWNLOAD if isinstance(error, Refused) else error.failure
            else:
                shape.archive = path.name
            shapes.append(shape)
        outcome = Outcome(shapes=sorted(shapes, key=lambda shape: shape.index or 0))
        async with self._reader.zips_of(run, job.folder) as zips:
            await zips.read_first(outcome, run.request.capture(None))
        return outcome

    async def _look(self) -> None:
        # Brev lists no jobs, so it can only tell that it is up.
        await self._brev.check_health()

    async def _submit(self, cli_id: str, request: Request, source: bytes) -> str:
        try:
            await self._brev.check_filters(request)
        except Unavailable:
            raise NotConnected("Brev") from None  # the file was not sent
        return await self._brev.submit(cli_id, request, source)

    async def _ended(self, job: JobHandle) -> BrevJob | None:
        cli_id = await job.cli_id()
        state = await self._brev.job(cli_id, job.run.remote_id or "")
        position = None if state.finished else state.queue_position
        job.notify(Note("brev queue", position) if position else None)
        return state if state.finished else None

    async def _download(self, job: JobHandle, artifact: Artifact, to: Path, limit: int) -> int:
        # A zip that came whole before a restart is not fetched again.
        if not zipfile.is_zipfile(to):
            cli_id, draft = await job.cli_id(), to.with_suffix(".part")
            try:
                await self._brev.download(cli_id, artifact, draft, limit)
            except Unavailable:  # if all of Brev is down, that is waited out, and costs no try
                ask = partial(self._brev.job, cli_id, job.run.remote_id or "")
                await poll(ask, self._pause, _JOB_SECONDS, _NO_DOWNLOAD)
                raise
            draft.replace(to)
        return to.stat().st_size
