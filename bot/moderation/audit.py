"""Records an act on the Popcorn service in the audit log of the server where it was made."""

import contextlib
from collections.abc import AsyncIterator

from bot.moderation.moderators import Actor
from bot.store.rules import Rules


@contextlib.asynccontextmanager
async def audited(rules: Rules, actor: Actor, deed: str) -> AsyncIterator[None]:
    """A try with no good answer is recorded too, since it may have taken effect."""
    remark: str | None = "The service did not confirm it."
    try:
        yield
        remark = None
    finally:
        await rules.record(actor.guild_id, actor.user_id, deed, remark)
