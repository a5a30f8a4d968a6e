"""Signing in through the browser. The API does not say when it is done, so it is polled."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from bot.background import Background, stop
from bot.errors import MemberError
from bot.identity.links import Links
from bot.popcorn.client import Popcorn, SignInProvider
from bot.store.members import Members, SignIn

SIGN_IN_MINUTES = 10
_MOST_AT_ONCE = 4  # for one member; every link handed out stays valid, so each is polled

Notify = Callable[[bool], Awaitable[None]]  # told whether the member signed in


@dataclass(frozen=True, repr=False)
class SignInLinks:
    """Each holds the member's future CLI id."""

    new_account: str
    existing_account: str


class SignIns:
    def __init__(
        self, api: Popcorn, links: Links, members: Members, background: Background, pause: float
    ) -> None:
        self._api, self._links, self._members = api, links, members
        self._background, self._pause = background, pause
        self._polls: dict[asyncio.Task[None], int] = {}

    async def resume(self) -> None:
        """A sign-in may have replaced the member's old id, so a restart must not lose the new."""
        for sign_in in await self._members.sign_ins():
            self._watch(sign_in, None)

    async def begin(self, member_id: int, provider: SignInProvider, notify: Notify) -> SignInLinks:
        if len(self._polls_of(member_id)) >= _MOST_AT_ONCE:
            raise MemberError(
                "You have several sign-ins open. Use one of their links, or try again in "
                f"{SIGN_IN_MINUTES} minutes."
            )
        cli_id = await self._api.start_sign_in(provider)
        sign_in = SignIn(member_id, cli_id, time.time() + SIGN_IN_MINUTES * 60)
        await self._members.add_sign_in(sign_in)
        self._watch(sign_in, notify)
        return SignInLinks(
            new_account=self._api.sign_in_link(provider, cli_id, existing=False),
            existing_account=self._api.sign_in_link(provider, cli_id, existing=True),
        )

    async def abandon(self, member_id: int) -> None:
        await stop(self._polls_of(member_id) - {asyncio.current_task()})

    def _polls_of(self, member_id: int) -> set[asyncio.Task[None]]:
        return {task for task, owner in self._polls.items() if owner == member_id}

    def _watch(self, sign_in: SignIn, notify: Notify | None) -> None:
        task = self._background.spawn(self._poll(sign_in, notify))
        self._polls[task] = sign_in.member_id
        task.add_done_callback(self._polls.pop)

    async def _poll(self, sign_in: SignIn, notify: Notify | None) -> None:
        while True:
            await asyncio.sleep(self._pause)
            linked = False
            with contextlib.suppress(MemberError):
                async with self._api.polls.slot(member=sign_in.member_id):
                    linked = await self._links.link_if_valid(sign_in.member_id, sign_in.cli_id)
            if linked or time.time() > sign_in.expires_at:
                break
        if linked:
            await self.abandon(sign_in.member_id)
        if notify:
            await notify(linked)
