"""Acts on the Popcorn service itself, for every server at once. Each act is audited."""

import contextlib
import re
from functools import partial

from bot.errors import MemberError
from bot.identity.links import Links
from bot.moderation.access import Access
from bot.moderation.audit import audited
from bot.moderation.moderators import Actor
from bot.popcorn.admin import PopcornAdmin, Visibility
from bot.popcorn.boards import Board
from bot.popcorn.catalogue import Catalogue
from bot.render.messages.admin import stats_card, sync_card
from bot.render.messages.cards import Card
from bot.render.plain.text import code, joined
from bot.store.rules import Rules


def problem_set_name(typed: str | None) -> str:
    """Empty for all of them."""
    name = (typed or "").strip()
    if not re.fullmatch(r"[\w./-]{0,70}", name, re.ASCII):
        raise MemberError("A problem set is named by letters, digits, dots and dashes alone.")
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

    async def set_banned(self, actor: Actor, account: str, banned: bool) -> str:
        deed = f"{'banned' if banned else 'unbanned'} the Popcorn account {code(account)}"
        async with self._audited(actor, deed):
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
