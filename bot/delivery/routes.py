"""Where a message may go, in order of preference. A private one never has a public way."""

from collections.abc import AsyncIterator, Callable, Collection

import discord

from bot.delivery.errors import is_passing
from bot.delivery.threads import Delayed, Threads
from bot.models.runs import Origin
from bot.store.store import Store

# Yields channel ids. Being asked for the next one means that Discord refused the last.
Route = Callable[[], AsyncIterator[int]]


class Routes:
    def __init__(
        self, client: discord.Client, store: Store, moderator_roles: Collection[int]
    ) -> None:
        self._client, self._store = client, store
        self._threads = Threads(client, store.posts, moderator_roles)

    def public(self, channel_id: int) -> Route:
        async def route() -> AsyncIterator[int]:
            yield channel_id

        return route

    def direct(self, user_id: int) -> Route:
        async def route() -> AsyncIterator[int]:
            try:
                channel = await self._client.create_dm(discord.Object(user_id))
            except discord.HTTPException as error:
                if is_passing(error):
                    raise
            else:
                yield channel.id

        return route

    async def for_share(self, user_id: int) -> Route | None:
        """Discord's policy lets an app write only to those who have allowed it."""
        takes_shares = (await self._store.members.get(user_id)).takes_shares
        return self.direct(user_id) if takes_shares else None

    def private(self, origin: Origin) -> Route:
        """The member's thread, a new one in place of a dead one, and a DM.

        A thread that Discord holds up is waited for only if the DM is refused. A member who chose
        DMs never gets one.
        """
        is_delayed = False  # it lasts, so that the messages of one result stay together

        async def threads(*, patient: bool) -> AsyncIterator[int]:
            for _ in range(2):
                if not (thread_id := await self._threads.of(origin, patient=patient)):
                    return
                yield thread_id
                await self._store.posts.drop_thread(origin, thread_id)

        async def route() -> AsyncIterator[int]:
            nonlocal is_delayed
            wants_dm = (await self._store.members.get(origin.member_id)).wants_dm
            if not (wants_dm or is_delayed):
                try:
                    async for channel_id in threads(patient=False):
                        yield channel_id
                except Delayed:
                    is_delayed = True
            async for channel_id in self.direct(origin.member_id)():
                yield channel_id
            if is_delayed and not wants_dm:
                async for channel_id in threads(patient=True):
                    yield channel_id

        return route

    async def prepare(self, origin: Origin) -> None:
        if not (await self._store.members.get(origin.member_id)).wants_dm:
            await self._threads.prepare(origin)
