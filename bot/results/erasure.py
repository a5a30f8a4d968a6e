"""Deleting: a member's data when they ask, and old files as time passes."""

import asyncio
import logging
import time

from bot.admission.admit import Admission
from bot.delivery.outbox import Outbox
from bot.identity.sign_in import SignIns
from bot.jobs.scheduler import Scheduler
from bot.settings import Settings
from bot.store.store import Store

log = logging.getLogger(__name__)

SWEEP_SECONDS = 60
_DAY, _BATCH = 86400, 100
_UNSCRUBBED = "unscrubbed"  # a fact: the write-ahead log may still hold erased rows


class Erasure:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        admission: Admission,
        jobs: Scheduler,
        sign_ins: SignIns,
        outbox: Outbox,
    ) -> None:
        self._settings, self._store, self._admission = settings, store, admission
        self._jobs, self._sign_ins, self._outbox = jobs, sign_ins, outbox

    async def forget(self, member_id: int) -> int:
        """Returns how many of the bot's messages could not be removed."""
        store = self._store
        async with self._admission.shut_for(member_id):
            await self._sign_ins.abandon(member_id)
            await self._jobs.abandon(member_id)
            folders = await store.runs.folders(member_id)
            await store.facts.set(_UNSCRUBBED, "yes")
            await store.members.erase(member_id)
        await asyncio.gather(*map(store.files.remove, folders))
        await self._scrub()
        return await self._outbox.retract()

    async def sweep(self) -> None:
        await self._drop_old_files()
        await self._store.rules.drop_old_usage()
        await self._store.members.drop_expired_sign_ins()
        await self._store.posts.drop_announced_before(time.time() - _DAY)
        await self._scrub()
        await self._outbox.retract()

    async def _scrub(self) -> None:
        if await self._store.facts.get(_UNSCRUBBED) and await self._store.db.scrub():
            await self._store.facts.set(_UNSCRUBBED, "")

    async def _drop_old_files(self) -> None:
        """Oldest first, and never those of a run that its member has yet to get."""
        runs = self._store.runs
        excess = await runs.stored_bytes() - self._settings.keep_gb * 1e9
        oldest_kept = time.time() - self._settings.keep_days * _DAY
        while batch := await runs.oldest_delivered_files(_BATCH):
            for files in batch:
                if excess <= 0 and files.created_at > oldest_kept:
                    return
                await runs.drop_files(files.number)
                await self._store.files.remove(files.folder)
                log.info("Its files are no longer kept", extra={"run": files.number})
                excess -= files.stored_bytes
