"""A member's link to their Popcorn account. There is no shared or fallback identity."""

import asyncio
import contextlib

from bot.errors import MemberError
from bot.logs import CLI_ID
from bot.models.outcomes import RunFailed
from bot.popcorn.client import Popcorn
from bot.popcorn.errors import Refused
from bot.popcorn.refusals import NOT_LINKED
from bot.store.members import Members

_NOTE_SECONDS = 0.5  # a view of the standings does not wait for a locked database


class Links:
    def __init__(self, api: Popcorn, members: Members) -> None:
        self._api, self._members = api, members

    async def cli_id(self, member_id: int) -> str:
        if cli_id := (await self._members.get(member_id)).cli_id:
            return cli_id
        raise RunFailed(NOT_LINKED)

    async def is_linked(self, member_id: int) -> bool:
        return (await self._members.get(member_id)).cli_id is not None

    async def link_pasted(self, member_id: int, pasted: str) -> None:
        if not (found := CLI_ID.search(pasted.lower())):
            raise MemberError(
                "That is not a CLI id, which has 36 letters, digits and dashes. Copy the `cli_id` "
                "line of ~/.popcorn.yaml, and use /link again."
            )
        if not await self.link_if_valid(member_id, found[0]):
            raise MemberError(
                "Popcorn does not know that id: a later sign-in may have replaced it. Copy the "
                'current `cli_id` line of ~/.popcorn.yaml, or choose "Sign in" in /link.'
            )

    async def link_if_valid(self, member_id: int, cli_id: str) -> bool:
        try:
            await self._api.submissions(cli_id, limit=1)
        except Refused as error:
            if error.status == 401:
                return False
            raise
        await self._members.set_link(member_id, cli_id)
        return True

    async def unlink(self, member_id: int) -> bool:
        """Whether there was a link."""
        was_linked = await self.is_linked(member_id)
        await self._members.set_link(member_id, None)
        return was_linked

    async def account_id(self, member_id: int) -> str | None:
        """Popcorn's id for the member, which only one of their submissions can tell."""
        member = await self._members.get(member_id)
        if member.account_id or not member.cli_id:
            return member.account_id
        if not (latest := await self._api.submissions(member.cli_id, limit=1)):
            return None
        account_id = (await self._api.submission(member.cli_id, latest[0].id)).user_id
        with contextlib.suppress(TimeoutError):  # it can be learned again
            await asyncio.wait_for(self._members.set_account(member_id, account_id), _NOTE_SECONDS)
        return account_id
