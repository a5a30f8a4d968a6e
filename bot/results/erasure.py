"""Deleting: a member's data when they ask, and old files as time passes."""

import asyncio
import logging
import time

from bot.admission.admit import Admission
from bot.delivery.outbox import Outbox
from bot.identity.sign_in import SignIns
from bot.jobs.scheduler import Scheduler
from bot.results.backlog import UnreadShapes
from bot.results.notices import HoldUpNotices
from bot.results.retention import drop_old_data
from bot.settings import Settings
from bot.store.store import Store

log = logging.getLogger(__name__)

SWEEP_SECONDS = 60
_DAY = 86400


class Erasure:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        admission: Admission,
        jobs: Scheduler,
        sign_ins: SignIns,
        outbox: Outbox,
        unread_shapes: UnreadShapes,
        notices: HoldUpNotices,
    ) -> None:
        self._unread_shapes, self._notices = unread_shapes, notices
        self._settings, self._store, self._admission = settings, store, admission
        self._jobs, self._sign_ins, self._outbox = jobs, sign_ins, outbox

    async def forget(self, member_id: int) -> int:
        """Returns how many of the bot's messages could not be removed."""
        store = self._store
        async with self._admission.shut_for(member_id):
            await self._sign_ins.abandon(member_id)
            folders = await store.runs.folders(member_id)
            await store.members.erase(member_id)  # if this fails, the runs go on as they were
            for work in (self._jobs, self._unread_shapes, self._notices):
                await work.abandon(member_id)
        await asyncio.gather(*map(store.files.remove, folders))
        await store.files.drop_set_aside(of_member=member_id)
        await store.erasures.mirror()
        await store.db.scrub()
        log.info("A member's data was erased, with the files of %d runs", len(folders))
        return await self._outbox.retract()

    async def sweep(self) -> None:
        await drop_old_data(self._settings, self._store)
        await self._store.erasures.mirror()  # a full disk may have been in the way
        await self._store.rules.drop_old_usage()
        await self._store.members.drop_expired_sign_ins()
        await self._store.posts.drop_announced_before(time.time() - _DAY)
        await self._store.db.scrub()  # a backup may have been in the way of an erasure's own
        await self._outbox.retract()
