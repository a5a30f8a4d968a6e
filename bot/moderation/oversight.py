"""What moderators can look at, for their own server alone."""

import time
from collections.abc import Collection

import discord

from bot.delivery.permissions import (
    CHANNEL_PERMISSIONS,
    THREAD_PERMISSIONS,
    can_have_private_threads,
    missing_permissions,
    outsiders,
)
from bot.errors import MemberError
from bot.jobs.job import Job
from bot.jobs.scheduler import Scheduler
from bot.popcorn.client import Popcorn
from bot.render.messages.actions import Page
from bot.render.messages.admin import AUDIT_ROWS, ChannelState, Status, audit_card, queue_card
from bot.render.messages.cards import Card
from bot.render.plain.text import escape
from bot.store.store import Store

_DAY = 86400


class ServerStatus:
    def __init__(
        self,
        client: discord.Client,
        store: Store,
        api: Popcorn,
        jobs: Scheduler,
        moderator_roles: Collection[int],
    ) -> None:
        self._moderator_roles = moderator_roles
        self._client, self._store, self._api, self._jobs = client, store, api, jobs

    def queue(self, guild_id: int, page: int) -> Card:
        positions = self._jobs.positions()
        jobs = sorted(self.jobs_of(guild_id), key=lambda x: (x.waiting, positions.get(x, 0)))
        return queue_card([(job.run, positions.get(job)) for job in jobs], page)

    def jobs_of(self, guild_id: int) -> list[Job]:
        return [job for job in self._jobs.jobs() if job.run.origin.guild_id == guild_id]

    async def audit(self, guild_id: int, number: int) -> Card:
        page = Page(number, await self._store.rules.audit_count(guild_id), AUDIT_ROWS)
        return audit_card(await self._store.rules.audit_page(guild_id, page.start, page.size), page)

    async def status(self, guild_id: int, asked_in: int) -> Status:
        return Status(
            api_ms=await self._api_ms(),
            rules=await self._store.rules.of(guild_id),
            unfinished=[job.run for job in self.jobs_of(guild_id)],
            last_day=await self._store.runs.timings(guild_id, time.time() - _DAY),
            stored_bytes=await self._store.runs.stored_bytes(guild_id),
            free_bytes=self._store.files.free_bytes(),
            channels=await self.channels(guild_id, asked_in),
        )

    async def channels(self, guild_id: int, asked_in: int) -> list[ChannelState]:
        added = (await self._store.rules.of(guild_id)).channels
        states = [
            await self._state(channel_id, "commands" + (f", for {board}" if board else ""), True)
            for channel_id, board in added.items()
        ] or [await self._state(asked_in, "commands, like every channel", True)]
        for each in await self._store.news.subscriptions():
            if each.guild_id == guild_id:
                purpose = f"announcements of {each.leaderboard or 'all leaderboards'}"
                missed = each.problem and f"the last one was lost: {each.problem}"
                states.append(await self._state(each.channel_id, purpose, False, missed))
        return states

    async def channel_problem(self, channel: object, *, for_commands: bool) -> str | None:
        """In Discord's markup."""
        if not isinstance(channel, discord.abc.GuildChannel):
            return "the channel is gone"
        if for_commands and not can_have_private_threads(channel):
            return "it cannot have private threads, so results go by DM"
        needed = THREAD_PERMISSIONS if for_commands else CHANNEL_PERMISSIONS
        missing = missing_permissions(channel, needed)
        problems = [f"the bot lacks {', '.join(missing)}"] if missing else []
        if for_commands and isinstance(channel, discord.TextChannel) and self._client.user:
            readers = await outsiders(channel, self._client.user.id, self._moderator_roles)
            if names := ", ".join(escape(reader.name, 40) for reader in readers[:5]):
                more = f" and {len(readers) - 5} more" if len(readers) > 5 else ""
                problems.append(
                    f"{names}{more} can read private threads without being moderators, so results "
                    "go by DM. Deny them Manage Threads in this channel"
                )
        return "; ".join(problems) or None

    async def _state(
        self, channel_id: int, purpose: str, for_commands: bool, missed: str | None = None
    ) -> ChannelState:
        channel = self._client.get_channel(channel_id)
        problem = await self.channel_problem(channel, for_commands=for_commands) or missed
        return ChannelState(channel_id, purpose, problem, gone=channel is None)

    async def _api_ms(self) -> float | None:
        began = time.monotonic()
        try:
            await self._api.check_health()
        except MemberError:
            return None
        return (time.monotonic() - began) * 1000
