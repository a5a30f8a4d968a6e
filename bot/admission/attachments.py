"""A member's file as an upload: fresh from Discord, or stored with an earlier run."""

import logging
from pathlib import Path

import discord
import httpx
import tenacity

from bot.admission.admit import Upload
from bot.admission.probe_plan import probed_file
from bot.delivery.errors import ANY_FAULT
from bot.errors import MemberError
from bot.models.runs import Run
from bot.popcorn.transport import spool
from bot.store.files import PROBED_SOURCE, SOURCE, write_durably
from bot.store.store import Store
from bot.workers.calls import Call
from bot.workers.pool import LARGE_TEXT_BYTES, Workers

log = logging.getLogger(__name__)

_DOWNLOAD_ERRORS = (*ANY_FAULT, httpx.HTTPError)


class Attachments:
    def __init__(self, store: Store, http: httpx.AsyncClient, workers: Workers) -> None:
        self._store, self._http, self._workers = store, http, workers
        self.largest_in_memory = 4 << 20  # a larger file goes straight to disk

    def fresh(self, attachment: discord.Attachment) -> Upload:
        async def save(path: Path) -> None:
            try:
                await self._download(attachment, path)
            except _DOWNLOAD_ERRORS as error:
                log.warning("An attachment's download failed: %s", type(error).__name__)
                raise MemberError(
                    "The file could not be downloaded from Discord. Attach it again."
                ) from None

        return Upload(attachment.filename, attachment.size, save)

    def stored(self, run: Run) -> Upload:
        data = self._kept(run, SOURCE)
        return Upload(run.request.file_name, len(data), lambda path: write_durably(path, data))

    async def probed(self, run: Run) -> bytes:
        """The file as it was sent with the probe, or else as it would be."""
        if run.request.probe:
            return self._kept(run, PROBED_SOURCE)
        text = self._kept(run, SOURCE).decode()
        call = Call(probed_file, text, run.request)
        return (await self._workers.text(call, heavy=len(text) > LARGE_TEXT_BYTES)).encode()

    def _kept(self, run: Run, name: str) -> bytes:
        if not (path := self._store.kept_file(run, name)):
            raise MemberError("That run's file is no longer kept. Attach it with New version.")
        return path.read_bytes()

    @tenacity.retry(
        retry=tenacity.retry_if_exception_type(_DOWNLOAD_ERRORS),
        wait=tenacity.wait_exponential(0.5, exp_base=4),
        stop=tenacity.stop_after_attempt(3),
        reraise=True,
    )
    async def _download(self, attachment: discord.Attachment, path: Path) -> None:
        if attachment.size <= self.largest_in_memory:
            await write_durably(path, await attachment.read())
        else:
            async with self._http.stream("GET", attachment.url) as response:
                await spool(response.raise_for_status(), path)
