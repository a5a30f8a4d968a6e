"""Who may submit to a leaderboard, and how often: Popcorn's invites and hourly limits.

Moderators read the audit log, so no invite code goes into it.
"""

import re
from functools import partial

from bot.errors import MemberError
from bot.moderation.audit import audited
from bot.moderation.moderators import Actor
from bot.popcorn.admin import Category, PopcornAdmin
from bot.popcorn.catalogue import Catalogue
from bot.render.messages import access
from bot.render.messages.cards import Card
from bot.render.plain.text import code
from bot.store.rules import Rules
from bot.units import counted


class Access:
    def __init__(self, admin: PopcornAdmin, catalogue: Catalogue, rules: Rules) -> None:
        self._admin, self._catalogue, self._audited = admin, catalogue, partial(audited, rules)

    async def invite(self, actor: Actor, typed: str, count: int) -> Card:
        wanted = [typed] if self._catalogue.cached(typed) else filter(str.strip, typed.split(","))
        found = [await self._catalogue.find(name) for name in wanted]
        if not (boards := {board.name: board for board in found}):
            raise MemberError("Name a leaderboard, or several with commas between them.")
        deed = f"made {counted(count, 'invite')} to {code(', '.join(boards), 100)}"
        async with self._audited(actor, deed):
            codes = await self._admin.create_invites(list(boards), count)
        return access.new_invites_card(list(boards.values()), codes)

    async def invites(self, actor: Actor, typed: str) -> Card:
        name = (await self._catalogue.find(typed)).name
        async with self._audited(actor, f"read the invites to {code(name, 70)}"):
            return access.invites_card(name, await self._admin.invites(name))

    async def revoke(self, actor: Actor, typed: str) -> str:
        if not re.fullmatch(r"[\w-]+", invite := typed.strip().strip("`\"'"), re.ASCII):
            raise MemberError("That is not an invite code. /service invite list shows them.")
        async with self._audited(actor, "revoked an invite"):
            was_used = await self._admin.revoke_invite(invite)
        loss = (
            "Its account has lost the access that it gave." if was_used else "Nobody had used it."
        )
        return f"You revoked the invite. {loss}"

    async def limits(self, actor: Actor, typed: str) -> Card:
        name = (await self._catalogue.find(typed)).name
        async with self._audited(actor, f"read the hourly limits of {code(name, 70)}"):
            return access.limits_card(name, await self._admin.limits(name))

    async def set_limit(self, actor: Actor, typed: str, category: Category, per_hour: int) -> str:
        name = (await self._catalogue.find(typed)).name
        deed = f"limited {access.COUNTED[category]} on {code(name, 70)} to {per_hour:,} an hour"
        async with self._audited(actor, deed):
            await self._admin.set_limit(name, category, per_hour)
        return f"You {deed}, for each member." if per_hour else f"You {deed}. {access.NONE_ALLOWED}"

    async def remove_limit(self, actor: Actor, typed: str, category: Category) -> str:
        name = (await self._catalogue.find(typed)).name
        deed = f"lifted the hourly limit of {access.COUNTED[category]} on {code(name, 70)}"
        async with self._audited(actor, deed):
            await self._admin.remove_limit(name, category)
        return f"You {deed}."
