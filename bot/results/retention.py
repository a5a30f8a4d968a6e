"""Which runs' files go, as they age and as the room for them runs out. Their figures stay."""

import logging
import time

from bot.models.runs import State
from bot.settings import Settings
from bot.store.store import Store

log = logging.getLogger(__name__)

_DAY, _BATCH = 86400, 100
_PARKED_PART = 0.25  # of keep_gb, beside it


async def drop_old_files(settings: Settings, store: Store) -> None:
    """Parked results have room of their own, so that they push out no delivered run's files."""
    room, oldest_kept = settings.keep_gb * 1e9, time.time() - settings.keep_days * _DAY
    parked, newest = await store.runs.parked_bytes()
    await _drop(store, "parked", parked - max(room * _PARKED_PART, newest), oldest_kept)
    parked, _ = await store.runs.parked_bytes()
    await _drop(store, "closed", await store.runs.stored_bytes() - parked - room, oldest_kept)


async def _drop(store: Store, state: State, excess: float, oldest_kept: float) -> None:
    while batch := await store.runs.oldest_delivered_files(_BATCH, state):
        for files in batch:
            if excess <= 0 and files.created_at > oldest_kept:
                return
            await store.runs.drop_files(files.number)
            await store.files.remove(files.folder)
            log.info("Its files are no longer kept", extra={"run": files.number})
            excess -= files.stored_bytes
