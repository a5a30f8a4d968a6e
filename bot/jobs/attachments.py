"""A member's file as an upload: fresh from Discord, or stored with an earlier run."""

import asyncio
import logging
from pathlib import Path

import discord
import httpx

from bot.delivery.errors import ANY_FAULT
from bot.errors import MemberError
from bot.jobs.admission import Upload
from bot.jobs.probing import probed_file
from bot.popcorn.transport import spool
from bot.runs import Run
from bot.store.files import PROBED_SOURCE, SOURCE, write_durably
from bot.store.store import Store

log = logging.getLogger(__name__)

_RETRY_PAUSES = (0, 0.5, 2)


class Attachments:
    def __init__(self, store: Store, http: httpx.AsyncClient) -> None:
        self._store, self._http = store, http
        self.largest_in_memory = 4 << 20  # a larger file goes straight to disk

    def fresh(self, attachment: discord.Attachment) -> Upload:
        async def save(path: Path) -> None:
            for pause in _RETRY_PAUSES:
                await asyncio.sleep(pause)
                try:
                    return await self._download(attachment, path)
                except (*ANY_FAULT, httpx.HTTPError) as error:
                    log.warning("An attachment's download failed: %s", type(error).__name__)
            raise MemberError("Discord would not hand over the file. Attach it again.")

        return Upload(attachment.filename, attachment.size, save)

    def stored(self, run: Run) -> Upload:
        data = self._kept(run, SOURCE)
        return Upload(run.request.file_name, len(data), lambda path: write_durably(path, data))

    async def probed(self, run: Run) -> bytes:
        """The file as it was sent with the probe, or else as it would be."""
        if run.request.probe:
            return self._kept(run, PROBED_SOURCE)
        return await asyncio.to_thread(probed_file, self._kept(run, SOURCE), run.request)

    def _kept(self, run: Run, name: str) -> bytes:
        if not (path := self._store.kept_file(run, name)):
            raise MemberError("That run's file is no longer kept. Attach it with New version.")
        return path.read_bytes()

    async def _download(self, attachment: discord.Attachment, path: Path) -> None:
        if attachment.size <= self.largest_in_memory:
            await write_durably(path, await attachment.read())
        else:
            async with self._http.stream("GET", attachment.url) as response:
                await spool(response.raise_for_status(), path)
