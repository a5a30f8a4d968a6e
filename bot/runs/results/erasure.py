"""Deletes a member's data when they ask, and runs' files as they age or the disk fills."""

import asyncio
import logging
import time

from bot.community.links import SignIns
from bot.delivery.outbox import Outbox
from bot.runs.admission import Admission
from bot.runs.progress import HoldUpNotices
from bot.runs.results.launches import UnreadShapes
from bot.runs.scheduler import Scheduler
from bot.settings import Settings
from bot.store.runs import Kept, Pool
from bot.store.store import Store

log = logging.getLogger(__name__)

_DAY = 86400
_EXTRA_PART = 0.25  # of keep_gb, beside it: once for parked results, and once for figures
_SAFE_FIGURES_BYTES = 3_000_000  # a member who holds no more than this loses none

SWEEP_SECONDS = 60


async def drop_old_data(settings: Settings, store: Store) -> None:
    """Applies the retention rules. Parked results have their own space, and push out no others."""
    most_bytes, oldest_kept = settings.keep_gb * 1e9, time.time() - settings.keep_days * _DAY
    for kept in await store.runs.files_from_before(oldest_kept):
        await _drop(store, "files", kept)
    await store.files.drop_set_aside(before=oldest_kept)
    parked_bytes = max(most_bytes * _EXTRA_PART, await store.runs.newest_parked_bytes())
    await _free_space(store, "parked", parked_bytes)
    await _free_space(store, "files", most_bytes)
    await _free_space(store, "figures", most_bytes * _EXTRA_PART, safe_bytes=_SAFE_FIGURES_BYTES)


async def _free_space(store: Store, pool: Pool, most_bytes: float, safe_bytes: int = 0) -> None:
    # Whoever holds most loses their oldest, so that nobody can push out the others'.
    held = await store.runs.holdings(pool)
    excess = sum(held.values()) - most_bytes
    while excess > 0 and held:
        member_id = max(held, key=held.__getitem__)
        if held[member_id] <= safe_bytes:
            return
        if kept := await store.runs.oldest_of(pool, member_id):
            await _drop(store, pool, kept)
            held[member_id] -= kept.size
            excess -= kept.size
        else:  # the rest is of unfinished runs, and nobody else is to pay for that
            excess -= held.pop(member_id)


async def _drop(store: Store, pool: Pool, kept: Kept) -> None:
    if kept.folder:
        await store.runs.drop_files(kept.number)
        await store.files.remove(kept.folder)
    if pool == "figures":
        await store.outcomes.drop(kept.number)
    what = "figures" if pool == "figures" else "files"
    log.info("Its %s are no longer kept", what, extra={"run": kept.number})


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
