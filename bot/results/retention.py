"""Which runs' files and figures go, as they age and as the room for them runs out."""

import logging
import time

from bot.settings import Settings
from bot.store.runs import Kept, Pool
from bot.store.store import Store

log = logging.getLogger(__name__)

_DAY = 86400
_EXTRA_PART = 0.25  # of keep_gb, beside it: once for parked results, and once for figures
_SAFE_FIGURES_BYTES = 3_000_000  # a member who holds no more than this loses none


async def drop_old_data(settings: Settings, store: Store) -> None:
    """Parked results have room of their own, so that they push out no delivered run's files."""
    most_bytes, oldest_kept = settings.keep_gb * 1e9, time.time() - settings.keep_days * _DAY
    for kept in await store.runs.files_from_before(oldest_kept):
        await _drop(store, "files", kept)
    await store.files.drop_set_aside(before=oldest_kept)
    parked_bytes = max(most_bytes * _EXTRA_PART, await store.runs.newest_parked_bytes())
    await _free_space(store, "parked", parked_bytes)
    await _free_space(store, "files", most_bytes)
    await _free_space(store, "figures", most_bytes * _EXTRA_PART, safe_bytes=_SAFE_FIGURES_BYTES)


async def _free_space(store: Store, pool: Pool, most_bytes: float, safe_bytes: int = 0) -> None:
    """Whoever holds most loses their oldest, so that nobody can push out the others'."""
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
