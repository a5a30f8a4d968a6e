"""Where a message may go, in order of preference. A private one never has a public way."""

import asyncio
import contextlib
import weakref
from collections.abc import AsyncIterator, Callable
from typing import Final

import discord

from bot.delivery.errors import ANY_FAULT, is_passing
from bot.runs import Origin
from bot.store.store import Store

# Yields channel ids. Being asked for the next one means that Discord refused the last.
Route = Callable[[], AsyncIterator[int]]

THREAD_PERMISSIONS = discord.Permissions(
    view_channel=True,
    create_private_threads=True,
    send_messages_in_threads=True,
    embed_links=True,
    attach_files=True,
    read_message_history=True,
)
CHANNEL_PERMISSIONS = discord.Permissions(
    view_channel=True,
    send_messages=True,
    embed_links=True,
    attach_files=True,
    read_message_history=True,
)
NEEDED_PERMISSIONS = THREAD_PERMISSIONS | CHANNEL_PERMISSIONS
_WEEK_MINUTES: Final = 10080


def missing_permissions(
    channel: discord.abc.GuildChannel, needed: discord.Permissions
) -> list[str]:
    if channel.guild.me is None:  # the server has yet to arrive over the gateway
        return []
    lacking = needed & ~channel.permissions_for(channel.guild.me)
    return [name.replace("_", " ").title() for name, lacks in lacking if lacks]


def can_have_private_threads(channel: object) -> bool:
    return isinstance(channel, discord.TextChannel) and not channel.is_news()


class Routes:
    def __init__(self, client: discord.Client, store: Store) -> None:
        self._client, self._store = client, store
        self._making = weakref.WeakValueDictionary[Origin, asyncio.Lock]()

    def public(self, channel_id: int) -> Route:
        async def route() -> AsyncIterator[int]:
            yield channel_id

        return route

    def direct(self, user_id: int) -> Route:
        async def route() -> AsyncIterator[int]:
            yield (await self._client.create_dm(discord.Object(user_id))).id

        return route

    def private(self, origin: Origin) -> Route:
        """The member's thread, a new one in place of a dead one, and a DM."""

        async def threads() -> AsyncIterator[int]:
            for _ in range(2):
                if not (thread_id := await self._thread(origin)):
                    return
                yield thread_id
                await self._store.posts.drop_thread(origin, thread_id)

        async def route() -> AsyncIterator[int]:
            ways = [threads, self.direct(origin.member_id)]
            if (await self._store.members.get(origin.member_id)).wants_dm:
                ways.reverse()
            for way in ways:
                async for channel_id in way():
                    yield channel_id

        return route

    async def prepare(self, origin: Origin) -> None:
        """Have the thread ready while the GPU works, with the member in it even if they left."""
        if (await self._store.members.get(origin.member_id)).wants_dm:
            return
        with contextlib.suppress(*ANY_FAULT):
            if thread_id := await self._store.posts.thread(origin):
                await self._client.http.add_user_to_thread(thread_id, origin.member_id)
            else:
                await self._thread(origin)

    async def _thread(self, origin: Origin) -> int | None:
        parent = self._client.get_channel(origin.channel_id)
        if isinstance(parent, discord.abc.GuildChannel):
            lacking = set(missing_permissions(parent, THREAD_PERMISSIONS))
            if lacking - {"Create Private Threads", "Read Message History"}:
                return None
        async with self._making.setdefault(origin, asyncio.Lock()):
            try:
                return await self._store.posts.thread(origin) or await self._new_thread(origin)
            except discord.HTTPException as error:
                if is_passing(error):
                    raise
                return None

    async def _new_thread(self, origin: Origin) -> int | None:
        client = self._client
        parent = client.get_channel(origin.channel_id) or await client.fetch_channel(
            origin.channel_id
        )
        if not isinstance(parent, discord.TextChannel) or not can_have_private_threads(parent):
            return None
        thread = await parent.create_thread(
            name="Your kernel runs",
            type=discord.ChannelType.private_thread,
            invitable=False,
            auto_archive_duration=_WEEK_MINUTES,
        )
        await thread.add_user(discord.Object(origin.member_id))
        await self._store.posts.set_thread(origin, thread.id)
        return thread.id
