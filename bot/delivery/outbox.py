"""Sends each named message exactly once, across faults and restarts.

A try is recorded before it is made. If its fate is unknown, the channel's history is searched
before another. The nonce covers Discord's own short memory, and a history that cannot be read.
"""

import asyncio
import contextlib
import hashlib
import logging
import re
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import TypeVar

import aiohttp
import discord
import tenacity

from bot.delivery.requests import (
    ANY_FAULT,
    THREAD_ARCHIVED,
    Gone,
    InFlight,
    TooLarge,
    Undeliverable,
    is_passing,
    is_too_large,
)
from bot.delivery.routes import Route
from bot.render.messages.cards import Card
from bot.store.posts import Post, Posts

log = logging.getLogger(__name__)
T = TypeVar("T")

_CLOCK_SKEW_SECONDS = 120
_HISTORY_LIMIT = 500
_OUTAGE_SECONDS = 6 * 3600
_LANDING_SECONDS = 20  # how long an erasure waits for a message on its way
_LATEST_LANDING_SECONDS = 600  # for one whose answer was lost


@dataclass(frozen=True)
class Sent:
    channel_id: int
    message_id: int


class Outbox:
    def __init__(self, client: discord.Client, posts: Posts) -> None:
        self._client, self._posts = client, posts
        self._in_flight = InFlight[Post, discord.Message]()

    async def send(
        self, name: str, route: Route, card: Card, *, run: int | None, ping: int | None = None
    ) -> Sent:
        """Sends the message that `name` stands for, once. Raises Undeliverable or TooLarge."""
        return await _persist(partial(self._send, name, route, card, run, ping))

    async def edit(self, sent: Sent, card: Card, *, ping: int | None) -> None:
        """Edits a message, with its ping again, since Discord parses an edit afresh."""

        def replace(message: discord.PartialMessage) -> Awaitable[object]:
            return message.edit(**card.to_edit(), allowed_mentions=_only(ping))

        await _persist(partial(self._awake, sent, replace))

    async def find(self, name: str) -> Sent | None:
        """Returns the message of this name, if it is known to have arrived."""
        post = await self._posts.get(name)
        return Sent(post.channel_id, post.message_id) if post and post.message_id else None

    def link_to(self, sent: Sent) -> str:
        guild = getattr(self._client.get_channel(sent.channel_id), "guild", None)
        channel = self._client.get_partial_messageable(sent.channel_id, guild_id=guild and guild.id)
        return channel.get_partial_message(sent.message_id).jump_url

    async def is_deleted(self, sent: Sent) -> bool:
        try:
            await self._client.get_partial_messageable(sent.channel_id).fetch_message(
                sent.message_id
            )
        except ANY_FAULT as error:
            return isinstance(error, discord.NotFound)
        return False

    async def retract(self) -> int:
        """Deletes the messages of erased runs, and returns how many are still there.

        After a passing fault, or for a message that is still on its way, the next call tries again.
        """
        left = 0
        for key, post in (await self._posts.to_retract()).items():
            try:
                if message_id := post.message_id or await self._landed(post):
                    sent = Sent(post.channel_id, message_id)
                    await self._awake(sent, lambda message: message.delete())
                elif time.time() < post.tried_at + _LATEST_LANDING_SECONDS:
                    continue
            except ANY_FAULT as error:
                left += not isinstance(error, discord.NotFound)
                if is_passing(error):
                    continue
            self._in_flight.drop(post)
            await self._posts.note_retracted(key)
        return left

    async def _landed(self, post: Post) -> int | None:
        """Raises TimeoutError if it is still on its way."""
        if flight := self._in_flight.get(post):
            with contextlib.suppress(discord.HTTPException, aiohttp.ClientError):
                return (await asyncio.wait_for(asyncio.shield(flight), _LANDING_SECONDS)).id
        return await self._search(post)

    async def _send(
        self, name: str, route: Route, card: Card, run: int | None, ping: int | None
    ) -> Sent:
        earlier = await self._posts.get(name)
        if earlier and (message_id := earlier.message_id or await self._landed(earlier)):
            return await self._arrived(name, earlier, message_id)
        problem, fingerprint = (
            "there is no place to send it",
            _fingerprint(card.content, card.embeds),
        )
        async for channel_id in route():
            if not (post := await self._posts.note_try(name, run, channel_id, fingerprint)):
                raise Undeliverable("its run has been deleted")
            request = partial(
                self._client.get_partial_messageable(channel_id).send,
                **card.to_send(),
                nonce=_digest(f"{name} {channel_id}"),
                allowed_mentions=_only(ping),
            )
            try:
                message = await asyncio.shield(self._in_flight.join_or_start(post, request))
            except discord.HTTPException as error:
                if is_passing(error) or is_too_large(error):
                    raise
                problem = _problem(error)
                log.warning("Channel %d refused a message: %s", channel_id, error.text)
                await self._posts.drop(name)
            else:
                return await self._arrived(name, post, message.id)
        raise Undeliverable(problem)

    async def _arrived(self, name: str, post: Post, message_id: int) -> Sent:
        await self._posts.note_arrival(name, message_id)
        self._in_flight.drop(post)
        return Sent(post.channel_id, message_id)

    async def _search(self, post: Post) -> int | None:
        since = datetime.fromtimestamp(post.tried_at - _CLOCK_SKEW_SECONDS, UTC)
        channel = self._client.get_partial_messageable(post.channel_id)
        with contextlib.suppress(discord.NotFound, discord.Forbidden):
            async for message in channel.history(after=since, limit=_HISTORY_LIMIT):
                if (
                    message.author == self._client.user
                    and _fingerprint(message.content, message.embeds) == post.fingerprint
                    and not await self._posts.is_known(message.id)
                ):
                    return message.id
        return None

    async def _awake(
        self, sent: Sent, act: Callable[[discord.PartialMessage], Awaitable[object]]
    ) -> None:
        """Acts on a message, reopening its thread if that has been archived."""
        channel = self._client.get_partial_messageable(sent.channel_id)
        message = channel.get_partial_message(sent.message_id)
        try:
            await act(message)
        except discord.HTTPException as error:
            if error.code != THREAD_ARCHIVED:
                raise
            await self._client.http.edit_channel(sent.channel_id, archived=False)
            await act(message)


def _only(ping: int | None) -> discord.AllowedMentions:
    users = [discord.Object(ping)] if ping else False
    return discord.AllowedMentions(everyone=False, roles=False, users=users)


async def _persist(attempt: Callable[[], Awaitable[T]]) -> T:
    retrying = tenacity.AsyncRetrying(
        retry=tenacity.retry_if_exception(is_passing),
        wait=tenacity.wait_exponential(0.5, max=60),
        stop=tenacity.stop_after_delay(_OUTAGE_SECONDS),
        before_sleep=lambda _: log.warning("Discord failed; trying again"),
        reraise=True,
    )
    try:
        return await retrying(attempt)
    except ANY_FAULT as error:
        if is_too_large(error):
            raise TooLarge from None
        kind = Gone if isinstance(error, discord.NotFound) else Undeliverable
        raise kind(_problem(error)) from None


def _problem(error: Exception) -> str:
    if isinstance(error, discord.NotFound):
        return "the channel is gone"
    if isinstance(error, discord.Forbidden):
        return "the bot may not post there"
    return "Discord did not take the message"


def _fingerprint(content: str, embeds: Sequence[discord.Embed]) -> str:
    """Letters and digits only, since Discord trims and normalises the rest."""
    return _digest(re.sub(r"\W", "", content + "".join(x.title or "" for x in embeds[:1])))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:24]
