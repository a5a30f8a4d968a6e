"""One private thread for each member and channel."""

import asyncio
import contextlib
import time
import weakref
from functools import partial
from typing import Final

import discord

from bot.delivery.errors import (
    ANY_FAULT,
    THREAD_ARCHIVED,
    THREAD_LOCKED,
    UNKNOWN_CHANNEL,
    is_passing,
)
from bot.delivery.flights import Flights
from bot.delivery.permissions import (
    THREAD_PERMISSIONS,
    can_have_private_threads,
    lacking_permissions,
)
from bot.models.runs import Origin
from bot.store.posts import Posts

_WEEK_MINUTES: Final = 10080
_PATIENCE_SECONDS = 5  # discord.py waits out a rate limit in silence, and this one lasts minutes
_NEEDED_IN_A_THREAD = THREAD_PERMISSIONS & ~discord.Permissions(
    create_private_threads=True, read_message_history=True
)


class Delayed(Exception):
    """Discord is holding up the making of the thread."""


class Threads:
    def __init__(self, client: discord.Client, posts: Posts) -> None:
        self._client, self._posts = client, posts
        self._turns = weakref.WeakValueDictionary[Origin, asyncio.Lock]()
        self._unconfirmed: set[Origin] = set()  # whose member may be unable to read their thread
        self._creations = Flights[Origin, discord.Thread]()
        self._asked_at = weakref.WeakKeyDictionary[asyncio.Task[discord.Thread], float]()

    async def prepare(self, origin: Origin) -> None:
        """Have the thread ready while the GPU works, with the member in it even if they left."""
        self._unconfirmed.add(origin)
        with contextlib.suppress(Delayed, *ANY_FAULT):
            await self.of(origin, patient=False)

    async def of(self, origin: Origin, *, patient: bool = True) -> int | None:
        """None where the bot cannot post a whole result, or the member could not read it.

        Unless `patient`, it may raise Delayed. The thread is then still made, for a later call.
        """
        async with self._turns.setdefault(origin, asyncio.Lock()):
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
        cached = self._client.get_channel(origin.channel_id)
        parent = cached or await self._client.fetch_channel(origin.channel_id)
        if not isinstance(parent, discord.TextChannel) or not can_have_private_threads(parent):
            return None
        if cached and lacking_permissions(parent, _NEEDED_IN_A_THREAD).value:
            return None
        thread_id = await self._posts.thread(origin)
        if thread_id and origin not in self._unconfirmed:
            return thread_id
        self._unconfirmed.add(origin)
        if cached:
            member = await parent.guild.fetch_member(origin.member_id)
            if not parent.permissions_for(member).view_channel:
                return None
        if not thread_id:
            thread_id = await self._create(parent, origin, patient)
            await self._posts.set_thread(origin, thread_id, for_a_run=for_a_run)
            self._creations.drop(origin)
        await self._add_member(thread_id, origin)
        self._unconfirmed.discard(origin)
        return thread_id

    async def _create(self, parent: discord.TextChannel, origin: Origin, patient: bool) -> int:
        request = partial(
            parent.create_thread,
            name="Your kernel runs",
            type=discord.ChannelType.private_thread,
            invitable=False,
            auto_archive_duration=_WEEK_MINUTES,
        )
        creation = self._creations.join_or_start(origin, request)
        waited = time.monotonic() - self._asked_at.setdefault(creation, time.monotonic())
        await asyncio.wait([creation], timeout=None if patient else _PATIENCE_SECONDS - waited)
        if not creation.done():
            raise Delayed
        return creation.result().id

    async def _add_member(self, thread_id: int, origin: Origin) -> None:
        """A thread that is gone, locked or archived is left for the message to find out."""
        try:
            await self._client.http.add_user_to_thread(thread_id, origin.member_id)
        except discord.HTTPException as error:
            if error.code not in (THREAD_ARCHIVED, THREAD_LOCKED, UNKNOWN_CHANNEL):
                raise
