"""One private thread for each member and channel."""

import asyncio
import contextlib
import time
import weakref
from collections.abc import Callable, Collection, Coroutine
from functools import partial
from typing import Any, Final, TypeVar

import discord

from bot.delivery.errors import (
    ANY_FAULT,
    THREAD_ARCHIVED,
    THREAD_LOCKED,
    UNKNOWN_CHANNEL,
    is_passing,
)
from bot.delivery.flights import InFlight
from bot.delivery.permissions import (
    THREAD_PERMISSIONS,
    can_have_private_threads,
    can_read,
    lacking_permissions,
    outsiders,
)
from bot.models.runs import Origin
from bot.store.posts import Posts

T = TypeVar("T")

_WEEK_MINUTES: Final = 10080
_PATIENCE_SECONDS = 5  # discord.py waits out a rate limit in silence, and this one lasts minutes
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
        """Have the thread ready while the GPU works, with the member in it even if they left."""
        self._unconfirmed.add(origin)
        with contextlib.suppress(Delayed, *ANY_FAULT):
            await self.of(origin, patient=False)

    async def of(self, origin: Origin, *, patient: bool = True) -> int | None:
        """None where the bot cannot post a whole result, the member could not read it, or others
        than moderators could.

        Unless `patient`, it may raise Delayed. The thread is then still made, for a later call.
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
        """The channel, if as of now its threads are fit for a member's code."""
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
        """A thread that is gone, locked or archived is left for the message to find out."""
        try:
            await self._client.http.add_user_to_thread(thread_id, origin.member_id)
        except discord.HTTPException as error:
            if error.code not in (THREAD_ARCHIVED, THREAD_LOCKED, UNKNOWN_CHANNEL):
                raise
