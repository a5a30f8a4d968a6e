"""/service, which acts on the Popcorn service for everyone. Being a moderator is not enough."""

import discord
from discord import app_commands

from bot.errors import MemberError
from bot.moderation.moderators import Actor
from bot.moderation.operators import problem_set_name
from bot.render.messages.actions import Act
from bot.render.messages.admin import confirmation
from bot.render.plain.text import code
from bot.services import Services
from cogs.base import Cog, Control
from cogs.replies import answer, take_over, think

_WHO = {"member": "A linked member who has submitted", "account": "Or a Popcorn user id"}


class Service(Cog):
    service = app_commands.Group(
        name="service", description="Operate the Popcorn service itself", guild_only=True
    )

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self._control = services.service_control
        if not services.settings.operators:  # an operator need not be a server's administrator
            self.service.default_permissions = discord.Permissions.none()

    def controls(self) -> dict[str, Control]:
        return {Act.FORCE_SYNC: self._force_sync, Act.STOP_SERVICE: self._stop, Act.BAN: self._ban}

    def _actor(self, interaction: discord.Interaction) -> Actor:
        if (
            interaction.guild_id is None
            or interaction.user.id not in self.services.settings.operators
        ):
            raise MemberError("Only the bot's operators may do that, as it affects every server.")
        return Actor(interaction.user.id, interaction.guild_id)

    async def _begin(self, interaction: discord.Interaction) -> Actor:
        await think(interaction)
        return self._actor(interaction)

    async def _confirmed(self, interaction: discord.Interaction) -> Actor:
        await take_over(interaction, "Asking Popcorn…")
        return self._actor(interaction)

    @service.command(description="Load the published tasks into the service")
    @app_commands.describe(
        problem_set="By default all of them",
        force="Also replace tasks whose evaluator or benchmarks changed",
    )
    async def sync(
        self, interaction: discord.Interaction, problem_set: str | None = None, force: bool = False
    ) -> None:
        actor, name = await self._begin(interaction), problem_set_name(problem_set)
        if force:
            question = (
                f"Force a sync of {code(name) if name else 'all problem sets'}? Changed evaluators "
                "and benchmarks replace the live ones, so new scores may not compare with old."
            )
            await answer(interaction, confirmation(question, Act.FORCE_SYNC, name))
        else:
            await answer(interaction, await self._control.sync(actor, name, force=False))

    @service.command(description="Let the service accept submissions")
    async def start(self, interaction: discord.Interaction) -> None:
        actor = await self._begin(interaction)
        await answer(interaction, await self._control.set_accepting(actor, True))

    @service.command(description="Make the service refuse all submissions, from everyone")
    async def stop(self, interaction: discord.Interaction) -> None:
        await self._begin(interaction)
        question = "Stop the Popcorn service? Nobody can submit anywhere until /service start."
        await answer(interaction, confirmation(question, Act.STOP_SERVICE))

    @service.command(description="The service's own statistics")
    async def stats(self, interaction: discord.Interaction) -> None:
        actor = await self._begin(interaction)
        await answer(interaction, await self._control.stats(actor))

    @service.command(description="Ban a Popcorn account from submitting, everywhere")
    @app_commands.describe(**_WHO)
    async def ban(
        self,
        interaction: discord.Interaction,
        member: discord.User | None = None,
        account: str | None = None,
    ) -> None:
        await self._begin(interaction)
        account = await self._control.account(member.id if member else None, account)
        whose = f" of {member.mention}" if member else ""
        question = f"Ban the Popcorn account {code(account)}{whose} from every leaderboard?"
        await answer(interaction, confirmation(question, Act.BAN, account))

    @service.command(description="Lift a Popcorn account's ban")
    @app_commands.describe(**_WHO)
    async def unban(
        self,
        interaction: discord.Interaction,
        member: discord.User | None = None,
        account: str | None = None,
    ) -> None:
        actor = await self._begin(interaction)
        account = await self._control.account(member.id if member else None, account)
        await answer(interaction, await self._control.set_banned(actor, account, False))

    async def _force_sync(self, interaction: discord.Interaction, problem_set: str) -> None:
        actor = await self._confirmed(interaction)
        await answer(interaction, await self._control.sync(actor, problem_set, force=True))

    async def _stop(self, interaction: discord.Interaction) -> None:
        actor = await self._confirmed(interaction)
        await answer(interaction, await self._control.set_accepting(actor, False))

    async def _ban(self, interaction: discord.Interaction, account: str) -> None:
        actor = await self._confirmed(interaction)
        await answer(interaction, await self._control.set_banned(actor, account, True))
