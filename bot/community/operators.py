"""Acts on the Popcorn service itself, for every server at once. Each act is audited."""

import contextlib
import re
from collections.abc import AsyncIterator
from functools import partial

from bot.community.links import Links
from bot.community.moderation import Actor
from bot.errors import MemberError
from bot.popcorn.admin import Category, PopcornAdmin, Visibility
from bot.popcorn.boards import Board
from bot.popcorn.catalogue import Catalogue
from bot.render.messages.admin import (
    COUNTED,
    NONE_ALLOWED,
    invites_card,
    limits_card,
    new_invites_card,
    stats_card,
    sync_card,
)
from bot.render.messages.cards import Card
from bot.render.text import code, joined
from bot.store.rules import Rules
from bot.units import counted


@contextlib.asynccontextmanager
async def audited(
    rules: Rules, actor: Actor, deed: str, reason: str | None = None
) -> AsyncIterator[None]:
    """Records an act, even one with no good answer, since it may have taken effect."""
    remark: str | None = joined("The service did not confirm the change.", reason, by=" ")
    try:
        yield
        remark = reason
    finally:
        await rules.record(actor.guild_id, actor.user_id, deed, remark)


# Who may submit to a leaderboard, and how often: Popcorn's invites and hourly limits. Moderators
# read the audit log, so no invite code goes into it.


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
        return new_invites_card(list(boards.values()), codes)

    async def invites(self, actor: Actor, typed: str) -> Card:
        name = (await self._catalogue.find(typed)).name
        async with self._audited(actor, f"read the invites to {code(name, 70)}"):
            return invites_card(name, await self._admin.invites(name))

    async def revoke(self, actor: Actor, typed: str) -> str:
        if not re.fullmatch(r"[\w-]+", invite := typed.strip().strip("`\"'"), re.ASCII):
            raise MemberError("That is not an invite code. /service invite list shows them.")
        async with self._audited(actor, "revoked an invite"):
            was_used = await self._admin.revoke_invite(invite)
        loss = (
            "The account that used it has lost its access." if was_used else "Nobody had used it."
        )
        return f"You revoked the invite. {loss}"

    async def limits(self, actor: Actor, typed: str) -> Card:
        name = (await self._catalogue.find(typed)).name
        async with self._audited(actor, f"read the hourly limits of {code(name, 70)}"):
            return limits_card(name, await self._admin.limits(name))

    async def set_limit(self, actor: Actor, typed: str, category: Category, per_hour: int) -> str:
        name = (await self._catalogue.find(typed)).name
        deed = f"limited {COUNTED[category]} on {code(name, 70)} to {per_hour:,} an hour"
        async with self._audited(actor, deed):
            await self._admin.set_limit(name, category, per_hour)
        return f"You {deed}, for each member." if per_hour else f"You {deed}. {NONE_ALLOWED}"

    async def remove_limit(self, actor: Actor, typed: str, category: Category) -> str:
        name = (await self._catalogue.find(typed)).name
        deed = f"lifted the hourly limit of {COUNTED[category]} on {code(name, 70)}"
        async with self._audited(actor, deed):
            await self._admin.remove_limit(name, category)
        return f"You {deed}."


def problem_set_name(typed: str | None) -> str:
    """Returns the name of the problem set, or an empty one for all of them."""
    name = (typed or "").strip()
    if not re.fullmatch(r"[\w./-]{0,70}", name, re.ASCII):
        raise MemberError("A problem set's name may have only letters, digits, dots and dashes.")
    return name


class ServiceControl:
    def __init__(
        self, admin: PopcornAdmin, catalogue: Catalogue, links: Links, rules: Rules
    ) -> None:
        self._admin, self._catalogue, self._links = admin, catalogue, links
        self._audited = partial(audited, rules)
        self.access = Access(admin, catalogue, rules)

    async def sync(
        self, actor: Actor, problem_set: str, *, force: bool, visibility: Visibility | None = None
    ) -> Card:
        deed = joined(
            f"synced the problem set {code(problem_set)}"
            if problem_set
            else "synced all problem sets",
            "with force" if force else None,
            visibility and f"with new leaderboards {visibility}",
            by=", ",
        )
        async with self._audited(actor, deed):
            report = await self._admin.sync(problem_set, force=force, visibility=visibility)
        boards: list[Board] = []
        with contextlib.suppress(MemberError):
            boards = await self._catalogue.refresh()
        return sync_card(report, forced=force, boards=boards, visibility=visibility)

    async def set_accepting(self, actor: Actor, accepting: bool) -> str:
        deed = f"{'started' if accepting else 'stopped'} the Popcorn service"
        async with self._audited(actor, deed):
            await self._admin.set_accepting(accepting)
        return f"You {deed}, for everyone."

    async def set_banned(
        self, actor: Actor, account: str, banned: bool, reason: str | None = None
    ) -> str:
        deed = f"{'banned' if banned else 'unbanned'} the Popcorn account {code(account)}"
        async with self._audited(actor, deed, reason):
            await self._admin.set_banned(account, banned)
        return f"You {deed}."

    async def stats(self, actor: Actor) -> Card:
        async with self._audited(actor, "read the Popcorn service's statistics"):
            return stats_card(await self._admin.stats())

    async def account(self, member_id: int | None, typed: str | None) -> str:
        if (member_id is None) == (typed is None):
            raise MemberError("Give either `member` or `account`.")
        account = await self._links.account_id(member_id) if member_id else (typed or "").strip()
        if account is None:  # an account made through GitHub does not have the Discord id
            raise MemberError(
                "The bot does not know that member's Popcorn account, as they have no link or no "
                "submission. Give their Popcorn user id as `account`."
            )
        if not re.fullmatch(r"\w{1,40}", account, re.ASCII):
            raise MemberError(
                "That is not a Popcorn user id. It is a Discord or GitHub id: a number."
            )
        return account
