"""/admin, for a server's moderators. An administrator can make it visible to anyone."""

import discord
from discord import app_commands
from discord.app_commands import Choice, Range

from bot.community.moderation import Actor
from bot.errors import MemberError
from bot.render.messages.admin import LONGEST_REASON, status_card, usage_plot
from bot.render.messages.cards import Act
from bot.render.messages.heading import kind_of
from bot.render.text import lines
from bot.services import Services
from cogs.base import (
    Cog,
    Control,
    answer,
    choices,
    defer_ephemeral,
    defer_update,
    origin_of,
    suggest_boards,
)

Reason = Range[str, 1, LONGEST_REASON]
CommandChannel = discord.TextChannel | discord.ForumChannel | discord.VoiceChannel


class Admin(Cog):
    admin = app_commands.Group(name="admin", description="Moderate the bot here", guild_only=True)
    channel = app_commands.Group(name="channel", description="Where commands work", parent=admin)
    announce = app_commands.Group(name="announce", description="Where news goes", parent=admin)

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self._moderation, self._server_status = services.moderation, services.server_status
        if not services.settings.moderator_roles:  # Discord cannot unhide it for a role by itself
            self.admin.default_permissions = discord.Permissions(manage_guild=True)

    def controls(self) -> dict[str, Control]:
        return {Act.QUEUE: self._queue_page, Act.AUDIT: self._audit_page, Act.DROP_GONE: self._drop}

    def _is_moderator(self, interaction: discord.Interaction) -> bool:
        if not isinstance(member := interaction.user, discord.Member):
            return False
        permissions, roles = interaction.permissions, self.services.settings.moderator_roles
        return (
            permissions.manage_guild
            or permissions.administrator
            or any(map(member.get_role, roles))
        )

    def _actor(self, interaction: discord.Interaction) -> Actor:
        if interaction.guild_id is None or not self._is_moderator(interaction):
            raise MemberError(
                "Only moderators may do that: you need Manage Server or a moderator role."
            )
        return Actor(interaction.user.id, interaction.guild_id)

    async def _begin(self, interaction: discord.Interaction) -> Actor:
        await defer_ephemeral(interaction)
        return self._actor(interaction)

    @channel.command(
        name="add",
        description="Allow commands in a channel. If no channel is added, they work everywhere",
    )
    @app_commands.describe(
        channel="The channel to allow, with its threads",
        leaderboard="The channel's default leaderboard",
    )
    async def add_channel(
        self,
        interaction: discord.Interaction,
        channel: CommandChannel,
        leaderboard: str | None = None,
    ) -> None:
        actor = await self._begin(interaction)
        said = await self._moderation.add_channel(actor, channel.id, leaderboard)
        await answer(interaction, await self._with_problem(said, channel, for_commands=True))

    @channel.command(name="remove", description="Stop allowing commands in a channel")
    @app_commands.describe(channel="A channel that was added")
    async def remove_channel(
        self, interaction: discord.Interaction, channel: CommandChannel
    ) -> None:
        actor = await self._begin(interaction)
        await answer(interaction, await self._moderation.remove_channel(actor, channel.id))

    @announce.command(
        name="add", description="Announce new leaders, deadlines and podiums in a channel"
    )
    @app_commands.describe(
        channel="Where to post", leaderboard="By default all public leaderboards"
    )
    async def subscribe(
        self,
        interaction: discord.Interaction,
        channel: discord.TextChannel,
        leaderboard: str | None = None,
    ) -> None:
        actor = await self._begin(interaction)
        said = await self._moderation.subscribe(actor, channel.id, leaderboard)
        await answer(interaction, await self._with_problem(said, channel, for_commands=False))

    @announce.command(name="remove", description="End all announcements in a channel")
    @app_commands.describe(channel="A channel that gets announcements")
    async def unsubscribe(
        self, interaction: discord.Interaction, channel: discord.TextChannel
    ) -> None:
        actor = await self._begin(interaction)
        await answer(interaction, await self._moderation.unsubscribe(actor, channel.id))

    @admin.command(description="Pause new and waiting runs. Runs in progress finish")
    @app_commands.describe(reason="Members see it")
    async def pause(self, interaction: discord.Interaction, reason: Reason | None = None) -> None:
        actor = await self._begin(interaction)
        await answer(interaction, await self._moderation.pause(actor, reason))

    @admin.command(description="Lift the pause")
    async def resume(self, interaction: discord.Interaction) -> None:
        actor = await self._begin(interaction)
        await answer(interaction, await self._moderation.resume(actor))

    @admin.command(description="Keep a member from starting or sharing runs here")
    @app_commands.describe(member="Whom to block", reason="They see it")
    async def block(
        self, interaction: discord.Interaction, member: discord.User, reason: Reason | None = None
    ) -> None:
        actor = await self._begin(interaction)
        await answer(interaction, await self._moderation.block(actor, member.id, reason))

    @admin.command(description="Lift a member's block")
    @app_commands.describe(member="Whom to unblock")
    async def unblock(self, interaction: discord.Interaction, member: discord.User) -> None:
        actor = await self._begin(interaction)
        await answer(interaction, await self._moderation.unblock(actor, member.id))

    @admin.command(description="Limit each member's runs in an hour")
    @app_commands.describe(per_hour="0 lifts the limit")
    async def quota(
        self, interaction: discord.Interaction, per_hour: Range[int, 0, 100000]
    ) -> None:
        actor = await self._begin(interaction)
        await answer(interaction, await self._moderation.set_quota(actor, per_hour))

    @admin.command(description="This server's waiting and running runs")
    async def queue(self, interaction: discord.Interaction) -> None:
        actor = await self._begin(interaction)
        await answer(interaction, self._server_status.queue(actor.guild_id, 0))

    @admin.command(description="Stop a member's run. They are told")
    @app_commands.describe(run="The run's number, from /admin queue")
    async def cancel(self, interaction: discord.Interaction, run: int) -> None:
        actor = await self._begin(interaction)
        await answer(interaction, await self._moderation.cancel(actor, run))

    @admin.command(description="The API, the queue, failures, disk use and channel problems")
    async def status(self, interaction: discord.Interaction) -> None:
        actor = await self._begin(interaction)
        status = await self._server_status.status(actor.guild_id, origin_of(interaction).channel_id)
        chart = await self.services.workers.chart(usage_plot(status.usage))
        await answer(interaction, status_card(status).with_chart(chart))

    @admin.command(description="Who changed what, when and why")
    async def audit(self, interaction: discord.Interaction) -> None:
        actor = await self._begin(interaction)
        await answer(interaction, await self._server_status.audit(actor.guild_id, 0))

    @add_channel.autocomplete("leaderboard")
    @subscribe.autocomplete("leaderboard")
    async def _boards(self, interaction: discord.Interaction, typed: str) -> list[Choice[str]]:
        return await suggest_boards(self.services, typed) if self._is_moderator(interaction) else []

    @cancel.autocomplete("run")
    async def _runs(self, interaction: discord.Interaction, typed: str) -> list[Choice[int]]:
        if not self._is_moderator(interaction):
            return []
        runs = (job.run for job in self._server_status.jobs_of(self._actor(interaction).guild_id))
        return choices(
            ((x.number, f"#{x.number} {kind_of(x.request)}, {x.state}") for x in runs), typed
        )

    async def _queue_page(self, interaction: discord.Interaction, page: str) -> None:
        await defer_update(interaction)
        await answer(
            interaction, self._server_status.queue(self._actor(interaction).guild_id, int(page))
        )

    async def _audit_page(self, interaction: discord.Interaction, page: str) -> None:
        await defer_update(interaction)
        guild_id = self._actor(interaction).guild_id
        await answer(interaction, await self._server_status.audit(guild_id, int(page)))

    async def _drop(self, interaction: discord.Interaction) -> None:
        actor = await self._begin(interaction)
        states = await self._server_status.channels(
            actor.guild_id, origin_of(interaction).channel_id
        )
        gone = {state.channel_id for state in states if state.gone}
        await answer(interaction, await self._moderation.drop_channels(actor, gone))

    async def _with_problem(self, said: str, channel: object, *, for_commands: bool) -> str:
        problem = await self.services.server_status.channel_problem(
            channel, for_commands=for_commands
        )
        return lines(said, problem and f"⚠️ But {problem}.")
