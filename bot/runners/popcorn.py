"""A profile on the Popcorn API, by the hosted or the legacy route."""

import asyncio
from functools import partial

from bot.errors import DiskFull, is_disk_full
from bot.models.outcomes import Outcome
from bot.models.runs import Run
from bot.popcorn.client import Popcorn
from bot.popcorn.diagnosis import service_fault
from bot.popcorn.events import unpack_events
from bot.popcorn.models import ErrorEvent, FullResult
from bot.popcorn.refusals import refusal
from bot.popcorn.verdicts import profiled_shapes
from bot.probe.insertion import lines_of
from bot.runners.reading import ReportReader
from bot.runners.runner import Assignment
from bot.runners.uploading import Uploader
from bot.store.files import SOURCE
from bot.store.store import Store

_HOSTED_LAUNCH_LIMIT = 10


class PopcornProfiler:
    def __init__(
        self, store: Store, api: Popcorn, uploader: Uploader, reading: ReportReader
    ) -> None:
        self._store, self._api, self._uploader, self._reading = store, api, uploader, reading

    async def outcome(self, job: Assignment) -> Outcome:
        reply = self._store.folder_of(job.run) / "reply"
        while not reply.exists() or not (event := await asyncio.to_thread(unpack_events, reply)):
            try:
                await self._uploader.send_profile(job, partial(self._api.profile, to=reply))
            except OSError as error:
                if not is_disk_full(error):
                    raise
                reply.unlink(missing_ok=True)
                raise DiskFull from None
        if isinstance(event, ErrorEvent):
            if event.status_code and not event.raw_error:
                raise refusal("Popcorn", event.status_code, event.detail)
            return await self._fault(job.run, f"{event.detail}\n{event.raw_error}".strip())
        result = event.results[0] if event.results else FullResult()
        if not result.runs:
            return await self._fault(job.run, result.error or "The runner sent no result.")
        return await self._judge(job.run, result)

    async def _fault(self, run: Run, detail: str) -> Outcome:
        failure = service_fault(detail)
        if failure.excerpt == detail:
            return Outcome(failure=failure)
        return Outcome(failure=failure, log=await self._store.keep_log(run, "log.txt", detail))

    async def _judge(self, run: Run, result: FullResult) -> Outcome:
        metadata = result.profile_metadata
        outcome = Outcome(
            device=(result.system and result.system.gpu) or None,
            fingerprint=metadata and metadata.config_sha256,
        )
        source = (self._store.folder_of(run) / SOURCE).read_bytes().decode()
        shapes = profiled_shapes(result, run.request, len(lines_of(source)))
        for position, (shape, log) in enumerate(shapes):
            await self._reading.fill_in(run, shape, _HOSTED_LAUNCH_LIMIT if metadata else None)
            if log and (shape.failure or shape.wrong):
                shape.log = await self._store.keep_log(run, f"log-{position}.txt", log)
            outcome.shapes.append(shape)
        return outcome
