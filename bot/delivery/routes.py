"""Where a message may go: who can read a channel, each member's private thread, and DMs."""

import asyncio
import contextlib
import time
import weakref
from collections.abc import AsyncIterator, Callable, Collection, Coroutine
from functools import partial
from typing import Any, Final, TypeVar

import discord

from bot.delivery.requests import (
    ANY_FAULT,
    THREAD_ARCHIVED,
    THREAD_LOCKED,
    UNKNOWN_CHANNEL,
    InFlight,
    is_passing,
)
from bot.models.runs import Origin
from bot.store.posts import Posts
from bot.store.store import Store

T = TypeVar("T")
_WEEK_MINUTES: Final = 10080
_PATIENCE_SECONDS = 5  # discord.py waits out a rate limit in silence, and this one lasts minutes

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


def lacking_permissions(
    channel: discord.abc.GuildChannel, needed: discord.Permissions
) -> discord.Permissions:
    if channel.guild.me is None:  # the server has yet to arrive over the gateway
        return discord.Permissions.none()
    return needed & ~channel.permissions_for(channel.guild.me)


def missing_permissions(
    channel: discord.abc.GuildChannel, needed: discord.Permissions
) -> list[str]:
    """Returns the missing permissions, by the names that Discord shows."""
    lacking = lacking_permissions(channel, needed)
    return [name.replace("_", " ").title() for name, lacks in lacking if lacks]


def can_have_private_threads(channel: object) -> bool:
    return isinstance(channel, discord.TextChannel) and not channel.is_news()


def can_read(parent: discord.TextChannel, member: discord.Member) -> bool:
    permissions = parent.permissions_for(member)
    return permissions.view_channel and permissions.read_message_history


def _moderates(role: discord.Role, moderator_roles: Collection[int]) -> bool:
    is_named, rights = role.id in moderator_roles, role.permissions
    return not role.is_default() and (is_named or rights.manage_guild or rights.administrator)


async def outsiders(
    parent: discord.TextChannel, bot_id: int, moderator_roles: Collection[int]
) -> list[discord.Role | discord.Member]:
    """Returns who, besides the moderators, can read every private thread of the channel.

    A role counts even if it cannot view the channel, since its holders may through another.
    """
    guild = parent.guild

    def manages_threads(role: discord.Role) -> bool:
        # Where @everyone has the right, naming each role that inherits it would not help.
        own, common = (parent.overwrites_for(x).manage_threads for x in (role, guild.default_role))
        granted = role.permissions.manage_threads and common is not False
        return role.permissions.administrator or (granted if own is None else own)

    found: list[discord.Role | discord.Member] = [
        role
        for role in guild.roles
        if manages_threads(role)
        and not _moderates(role, moderator_roles)
        and not (role.tags and role.tags.bot_id == bot_id)
    ]
    for target, overwrite in parent.overwrites.items():
        is_other_member = target.id not in (bot_id, guild.owner_id) and not guild.get_role(
            target.id
        )
        if overwrite.manage_threads and is_other_member:
            with contextlib.suppress(discord.NotFound):  # they have left
                member = await guild.fetch_member(target.id)
                if not any(_moderates(role, moderator_roles) for role in member.roles):
                    found.append(member)
    return found


_NEEDED_IN_A_THREAD = THREAD_PERMISSIONS & ~discord.Permissions(
    create_private_threads=True, read_message_history=True
)


class Delayed(Exception):
    """Discord is holding up the thread."""


class Threads:
    def __init__(self, client: discord.Client, posts: Posts, moderators: Collection[int]) -> None:
        self._client, self._posts, self._moderator_roles = client, posts, moderators
        self._locks = weakref.WeakValueDictionary[Origin, asyncio.Lock]()
        self._unconfirmed: set[Origin] = set()  # whose member may have left their thread
        # By the origin and the request's name. One that a caller gave up on serves the next.
        self._requests = InFlight[tuple[Origin, str], Any]()
        self._asked_at = weakref.WeakKeyDictionary[asyncio.Task[Any], float]()

    async def prepare(self, origin: Origin) -> None:
        """Has the thread ready while the GPU works, with the member in it even if they left."""
        self._unconfirmed.add(origin)
        with contextlib.suppress(Delayed, *ANY_FAULT):
            await self.of(origin, patient=False)

    async def of(self, origin: Origin, *, patient: bool = True) -> int | None:
        """Returns the id of the member's thread.

        None where the bot cannot post a whole result, the member could not read it, or others than
        moderators could. Unless `patient`, it may raise Delayed. The thread is then still made, for
        a later call.
        """
        async with self._locks.setdefault(origin, asyncio.Lock()):
            try:
                return await self._ready(origin, patient)
            except discord.HTTPException as error:
                if error.status == 429 and not patient:
                    raise Delayed from None
                if is_passing(error):
                    raise
                return None

    async def _ready(self, origin: Origin, patient: bool) -> int | None:
        for_a_run = await self._posts.has_runs(origin.member_id)
        try:
            async with asyncio.timeout(None if patient else _PATIENCE_SECONDS):
                parent = await self._private_parent(origin)
        except TimeoutError:
            if patient:
                raise
            raise Delayed from None
        if parent is None:
            return None
        if not (thread_id := await self._posts.thread(origin)):
            self._unconfirmed.add(origin)
            create = partial(
                parent.create_thread,
                name="Your kernel runs",
                type=discord.ChannelType.private_thread,
                invitable=False,
                auto_archive_duration=_WEEK_MINUTES,
            )
            thread_id = (await self._awaited((origin, "create"), create, patient)).id
            await self._posts.set_thread(origin, thread_id, for_a_run=for_a_run)
            self._requests.drop((origin, "create"))
        if origin in self._unconfirmed:
            key = origin, f"add to {thread_id}"
            await self._awaited(key, partial(self._add_member, thread_id, origin), patient)
            self._requests.drop(key)
            self._unconfirmed.discard(origin)
        return thread_id

    async def _private_parent(self, origin: Origin) -> discord.TextChannel | None:
        """Returns the channel, if as of now its threads are fit for a member's code."""
        parent = self._client.get_channel(origin.channel_id)
        if parent is None:  # a run that was cut off is delivered before the gateway has the server
            parent = await self._client.fetch_channel(origin.channel_id)
            if isinstance(parent, discord.TextChannel):  # its rights take the server's roles
                parent.guild = await self._client.fetch_guild(parent.guild.id, with_counts=False)
        if not isinstance(parent, discord.TextChannel) or not can_have_private_threads(parent):
            return None
        assert self._client.user
        if lacking_permissions(parent, _NEEDED_IN_A_THREAD).value:
            return None
        readers = await outsiders(parent, self._client.user.id, self._moderator_roles)
        if any(reader.id != origin.member_id for reader in readers):
            return None
        return (
            parent if can_read(parent, await parent.guild.fetch_member(origin.member_id)) else None
        )

    async def _awaited(
        self, key: tuple[Origin, str], request: Callable[[], Coroutine[Any, Any, T]], patient: bool
    ) -> T:
        task: asyncio.Task[T] = self._requests.join_or_start(key, request)
        waited = time.monotonic() - self._asked_at.setdefault(task, time.monotonic())
        await asyncio.wait([task], timeout=None if patient else _PATIENCE_SECONDS - waited)
        if not task.done():
            raise Delayed
        return task.result()

    async def _add_member(self, thread_id: int, origin: Origin) -> None:
        # A thread that is gone, locked or archived is left for the message to find out.
        try:
            await self._client.http.add_user_to_thread(thread_id, origin.member_id)
        except discord.HTTPException as error:
            if error.code not in (THREAD_ARCHIVED, THREAD_LOCKED, UNKNOWN_CHANNEL):
                raise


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
        """Returns the way to a member who has allowed shares, as Discord's policy demands."""
        takes_shares = (await self._store.members.get(user_id)).takes_shares
        return self.direct(user_id) if takes_shares else None

    def private(self, origin: Origin) -> Route:
        """Returns the member's thread, a new one in place of a dead one, and a DM.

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
