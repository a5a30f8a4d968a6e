"""What moderators can change and look at, in their own server alone."""

import time
from collections.abc import Collection
from dataclasses import dataclass

import discord

from bot.community.announcements import Announcer
from bot.community.changes import Stage, Watch
from bot.delivery.routes import (
    CHANNEL_PERMISSIONS,
    THREAD_PERMISSIONS,
    can_have_private_threads,
    missing_permissions,
    outsiders,
)
from bot.errors import MarkupError, MemberError
from bot.models.news import Standing
from bot.models.runs import HOLD_UPS
from bot.popcorn.catalogue import Catalogue
from bot.popcorn.client import Popcorn
from bot.render.messages.admin import (
    AUDIT_ROWS,
    USAGE_DAYS,
    ChannelState,
    Status,
    audit_card,
    queue_card,
)
from bot.render.messages.cards import Card, Page
from bot.render.messages.runs import after_cancel
from bot.render.text import escape, joined
from bot.runs.execution import Job, cancelled_by_moderator
from bot.runs.scheduler import Scheduler
from bot.store.news import ALL_BOARDS
from bot.store.store import Store
from bot.units import counted

_DAY = 86400


@dataclass(frozen=True)
class Actor:
    """Someone whose right to act has just been checked."""

    user_id: int
    guild_id: int


class Moderation:
    def __init__(
        self, store: Store, catalogue: Catalogue, jobs: Scheduler, announcer: Announcer
    ) -> None:
        self._store, self._rules, self._catalogue = store, store.rules, catalogue
        self._jobs, self._announcer = jobs, announcer

    async def add_channel(self, actor: Actor, channel_id: int, leaderboard: str | None) -> str:
        board = (await self._catalogue.find(leaderboard)).name if leaderboard else None
        await self._rules.add_channel(actor.guild_id, channel_id, board)
        default = f", with {escape(board, 80)} as its default" if board else ""
        said = await self._audited(actor, f"added the channel <#{channel_id}>{default}")
        return f"{said} Commands work only in added channels and their threads."

    async def remove_channel(self, actor: Actor, channel_id: int) -> str:
        if not await self._rules.remove_channel(actor.guild_id, channel_id):
            raise MarkupError(
                f"<#{channel_id}> was never added. /admin status lists those that are."
            )
        said = await self._audited(actor, f"removed the channel <#{channel_id}>")
        left = (await self._rules.of(actor.guild_id)).channels
        return (
            said if left else f"{said} No channel is added now, so commands work in every channel."
        )

    async def subscribe(self, actor: Actor, channel_id: int, leaderboard: str | None) -> str:
        board = await self._catalogue.find(leaderboard) if leaderboard else None
        if board and board.closed:
            raise MemberError(f"{board.name} is a closed leaderboard, and is never announced.")
        if board and Stage.of(board) is Stage.OVER:
            raise MemberError(f"{board.name} is over, so there is nothing left to announce.")
        await self._announcer.round()  # what has happened so far is not for this channel
        await self._store.news.subscribe(
            actor.guild_id, channel_id, board.name if board else ALL_BOARDS
        )
        self._announcer.round_soon()
        what = escape(board.name, 80) if board else "all public leaderboards"
        return await self._audited(actor, f"subscribed <#{channel_id}> to announcements of {what}")

    async def unsubscribe(self, actor: Actor, channel_id: int) -> str:
        if not await self._store.news.unsubscribe(actor.guild_id, channel_id):
            raise MarkupError(f"<#{channel_id}> gets no announcements. See /admin status.")
        return await self._audited(actor, f"ended the announcements in <#{channel_id}>")

    async def drop_channels(self, actor: Actor, channel_ids: set[int]) -> str:
        for channel_id in channel_ids:
            await self._rules.remove_channel(actor.guild_id, channel_id)
            await self._store.news.unsubscribe(actor.guild_id, channel_id)
        return await self._audited(actor, f"removed {counted(len(channel_ids), 'deleted channel')}")

    async def pause(self, actor: Actor, reason: str | None) -> str:
        await self._rules.set_pause(actor.guild_id, reason or "")
        self._jobs.set_paused(actor.guild_id, True)
        said = await self._audited(actor, "paused new runs", reason)
        return f"{said} Runs in progress finish, and waiting runs wait for /admin resume."

    async def resume(self, actor: Actor) -> str:
        if (await self._rules.of(actor.guild_id)).pause_reason is None:
            raise MemberError("This server is not paused.")
        await self._rules.set_pause(actor.guild_id, None)
        self._jobs.set_paused(actor.guild_id, False)
        return await self._audited(actor, "resumed runs")

    async def block(self, actor: Actor, member_id: int, reason: str | None) -> str:
        await self._rules.block(actor.guild_id, member_id, reason or "")
        cancelled = 0
        for job in reversed(self._jobs.unended_of(member_id)):
            is_unsent = job.waiting or (job.note in HOLD_UPS and not job.run.uploads)
            if job.run.origin.guild_id == actor.guild_id and is_unsent:
                cancelled += await self._cancel(job)
        also = f", and cancelled {counted(cancelled, 'waiting run')}" if cancelled else ""
        return await self._audited(actor, f"blocked <@{member_id}>{also}", reason)

    async def unblock(self, actor: Actor, member_id: int) -> str:
        if not await self._rules.unblock(actor.guild_id, member_id):
            raise MarkupError(f"<@{member_id}> is not blocked.")
        return await self._audited(actor, f"unblocked <@{member_id}>")

    async def set_quota(self, actor: Actor, per_hour: int) -> str:
        await self._rules.set_quota(actor.guild_id, per_hour or None)
        deed = f"set the quota to {counted(per_hour, 'run')} for each member and hour"
        return await self._audited(actor, deed if per_hour else "lifted the quota")

    async def cancel(self, actor: Actor, number: int) -> str:
        job = self._jobs.job(number)
        ours = job is not None and job.run.origin.guild_id == actor.guild_id
        if not job or not ours or not await self._cancel(job):
            raise MemberError(f"This server has no unfinished run {number}. See /admin queue.")
        said = await self._audited(
            actor, f"cancelled run {number} of <@{job.run.origin.member_id}>"
        )
        return joined(said, after_cancel(job.run), "The member is being told.", by=" ")

    async def _cancel(self, job: Job) -> bool:
        return await self._jobs.cancel(job, cancelled_by_moderator(job.run), tell=True)

    async def _audited(self, actor: Actor, deed: str, reason: str | None = None) -> str:
        await self._rules.record(actor.guild_id, actor.user_id, deed, reason)
        return f"You {deed}."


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
            usage=await self._store.runs.usage(guild_id, USAGE_DAYS),
            doubted=await self._doubted(guild_id),
            stored_bytes=await self._store.runs.stored_bytes(guild_id),
            free_bytes=self._store.files.free_bytes(),
            channels=await self.channels(guild_id, asked_in),
        )

    async def channels(self, guild_id: int, asked_in: int) -> list[ChannelState]:
        added = (await self._store.rules.of(guild_id)).channels
        states = [
            await self._state(channel_id, "commands" + (f", for {board}" if board else ""), True)
            for channel_id, board in added.items()
        ] or [await self._state(asked_in, "takes commands, as all channels do", True)]
        for each in await self._store.news.subscriptions():
            if each.guild_id == guild_id:
                purpose = f"announcements of {each.leaderboard or 'all leaderboards'}"
                missed = each.problem and f"the last one was lost: {each.problem}"
                states.append(await self._state(each.channel_id, purpose, False, missed))
        return states

    async def channel_problem(self, channel: object, *, for_commands: bool) -> str | None:
        """Says, in Discord's markup, what keeps the channel from serving."""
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

    async def _doubted(self, guild_id: int) -> list[tuple[str, str, Standing]]:
        own = [x for x in await self._store.news.subscriptions() if x.guild_id == guild_id]
        return [
            (board, gpu, entry)
            for board, state in (await self._store.news.watched()).items()
            if any(subscription.covers(board) for subscription in own)
            for gpu, seen in Watch.model_validate_json(state).gpus.items()
            for entry in (seen.top.entries if seen.top else [])
            if entry.is_doubted
        ]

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
