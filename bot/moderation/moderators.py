"""Changes to one server's rules. Each is audited, and returns what to tell the moderator."""

from dataclasses import dataclass

from bot.errors import MarkupError, MemberError
from bot.jobs.execution import cancelled_by_moderator
from bot.jobs.job import Job
from bot.jobs.scheduler import Scheduler
from bot.models.notes import HOLD_UPS
from bot.popcorn.catalogue import Catalogue
from bot.render.messages.runs import after_cancel
from bot.render.plain.text import escape, joined
from bot.standings.announcer import Announcer
from bot.standings.watch import Stage
from bot.store.news import ALL_BOARDS
from bot.store.store import Store
from bot.units import counted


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
        return said if left else f"{said} With none added, they work in every channel."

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
        return f"{said} Running ones finish, and waiting ones wait for /admin resume."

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
        return joined(said, after_cancel(job.run), "They are being told.", by=" ")

    async def _cancel(self, job: Job) -> bool:
        return await self._jobs.cancel(job, cancelled_by_moderator(job.run), tell=True)

    async def _audited(self, actor: Actor, deed: str, reason: str | None = None) -> str:
        await self._rules.record(actor.guild_id, actor.user_id, deed, reason)
        return f"You {deed}."
