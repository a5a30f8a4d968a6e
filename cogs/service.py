"""/service, which acts on the Popcorn service for everyone. Being a moderator is not enough."""

import asyncio
import contextlib

import discord
from discord import app_commands
from discord.app_commands import Choice, Range

from bot.community.moderation import Actor
from bot.community.operators import problem_set_name
from bot.errors import MemberError
from bot.popcorn.admin import Category, Visibility
from bot.render.messages.admin import LONGEST_REASON, confirmation
from bot.render.messages.cards import Act
from bot.render.messages.disputes import dispute_question
from bot.render.text import code
from bot.services import Services
from cogs.base import (
    Cog,
    Control,
    Form,
    answer,
    choices,
    defer_ephemeral,
    defer_replacing,
    suggest_boards,
    suggest_closed_boards,
    suggest_gpus,
)

_NAMES_SECONDS = 2.3
_WHO = {"member": "A linked member who has submitted", "account": "Or a Popcorn user id"}
_LIMITED = {
    "leaderboard": "Whose limit",
    "category": "test: tests, benchmarks and profiles together. leaderboard: ranked submissions",
}


class Service(Cog):
    service = app_commands.Group(
        name="service", description="Operate the Popcorn service itself", guild_only=True
    )
    invite = app_commands.Group(
        name="invite", description="Invites to closed leaderboards", parent=service
    )
    limit = app_commands.Group(
        name="limit", description="Popcorn's hourly limits for each member", parent=service
    )

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self._control = services.service_control
        if not services.settings.operators:  # an operator need not be a server's administrator
            self.service.default_permissions = discord.Permissions.none()

    def controls(self) -> dict[str, Control]:
        return {
            Act.FORCE_SYNC: self._force_sync,
            Act.STOP_SERVICE: self._stop,
            Act.BAN: self._ban,
            Act.DISPUTE: self._dispute,
            Act.SETTLE_DISPUTE: self._settle,
        }

    def _actor(self, interaction: discord.Interaction) -> Actor:
        if (
            interaction.guild_id is None
            or interaction.user.id not in self.services.settings.operators
        ):
            raise MemberError("Only the bot's operators may do that, as it affects every server.")
        return Actor(interaction.user.id, interaction.guild_id)

    async def _begin(self, interaction: discord.Interaction) -> Actor:
        await defer_ephemeral(interaction)
        return self._actor(interaction)

    async def _confirmed(self, interaction: discord.Interaction) -> Actor:
        await defer_replacing(interaction, "Asking Popcorn…")
        return self._actor(interaction)

    @service.command(description="Load the published tasks into the service")
    @app_commands.describe(
        problem_set="By default all problem sets",
        force="Also replace tasks whose evaluator or benchmarks changed",
        visibility="The visibility of new leaderboards: closed is invite-only. By default public",
    )
    async def sync(
        self,
        interaction: discord.Interaction,
        problem_set: str | None = None,
        force: bool = False,
        visibility: Visibility | None = None,
    ) -> None:
        actor, name = await self._begin(interaction), problem_set_name(problem_set)
        if force:
            question = (
                f"Force a sync of {code(name) if name else 'all problem sets'}? Changed evaluators "
                "and benchmarks replace the live ones, so new scores may not compare with old. "
                f"New leaderboards will be {visibility or 'public'}."
            )
            arguments = (name, visibility) if visibility else (name,)
            await answer(interaction, confirmation(question, Act.FORCE_SYNC, *arguments))
        else:
            report = await self._control.sync(actor, name, force=False, visibility=visibility)
            await answer(interaction, report)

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

    @service.command(description="See an entry's runs and file, and remove it or ban its account")
    @app_commands.describe(
        leaderboard="The entry's leaderboard",
        name="The name in the standings",
        gpu="Look only at this GPU's standings",
    )
    async def entry(
        self, interaction: discord.Interaction, leaderboard: str, name: str, gpu: str | None = None
    ) -> None:
        actor, board = (
            await self._begin(interaction),
            await self.services.catalogue.find(leaderboard),
        )
        await answer(interaction, await self.services.disputes.entry(actor, board, gpu, name))

    @entry.autocomplete("gpu")
    async def _gpus(self, interaction: discord.Interaction, typed: str) -> list[Choice[str]]:
        return await suggest_gpus(self.services, interaction, typed)

    @entry.autocomplete("name")
    async def _names(self, interaction: discord.Interaction, typed: str) -> list[Choice[str]]:
        given, rows = interaction.namespace, []
        with contextlib.suppress(MemberError, TimeoutError):
            async with asyncio.timeout(_NAMES_SECONDS):
                actor, board = (
                    self._actor(interaction),
                    await self.services.catalogue.find(given.leaderboard or ""),
                )
                rows = await self.services.disputes.entries(actor, board, given.gpu)
        named = ((f"#{x.submission_id}", f"{x.rank}. {x.user_name} ({gpu})") for gpu, x in rows)
        return choices(named, typed)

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

    @invite.command(name="create", description="Make invite codes, each for one account")
    @app_commands.describe(
        leaderboards="The leaderboards that each code opens, separated by commas",
        count="How many codes. By default one",
    )
    async def create_invites(
        self,
        interaction: discord.Interaction,
        leaderboards: Range[str, 1, 1000],
        count: Range[int, 1, 1000] = 1,
    ) -> None:
        actor = await self._begin(interaction)
        await answer(interaction, await self._control.access.invite(actor, leaderboards, count))

    @invite.command(name="list", description="A leaderboard's invite codes, and who used them")
    @app_commands.describe(leaderboard="Whose invites")
    async def list_invites(self, interaction: discord.Interaction, leaderboard: str) -> None:
        actor = await self._begin(interaction)
        await answer(interaction, await self._control.access.invites(actor, leaderboard))

    @invite.command(name="revoke", description="Withdraw an invite, and the access that it gave")
    @app_commands.describe(code="The invite code")
    async def revoke_invite(
        self, interaction: discord.Interaction, code: Range[str, 1, 200]
    ) -> None:
        actor = await self._begin(interaction)
        await answer(interaction, await self._control.access.revoke(actor, code))

    @limit.command(name="show", description="A leaderboard's hourly limits")
    @app_commands.describe(leaderboard="Whose limits")
    async def show_limits(self, interaction: discord.Interaction, leaderboard: str) -> None:
        actor = await self._begin(interaction)
        await answer(interaction, await self._control.access.limits(actor, leaderboard))

    @limit.command(name="set", description="Limit each member's submissions to a leaderboard")
    @app_commands.describe(**_LIMITED, per_hour="From any client. 0 allows none at all")
    async def set_limit(
        self,
        interaction: discord.Interaction,
        leaderboard: str,
        category: Category,
        per_hour: Range[int, 0, 100_000],
    ) -> None:
        actor = await self._begin(interaction)
        said = await self._control.access.set_limit(actor, leaderboard, category, per_hour)
        await answer(interaction, said)

    @limit.command(name="remove", description="Lift one of a leaderboard's hourly limits")
    @app_commands.describe(**_LIMITED)
    async def remove_limit(
        self, interaction: discord.Interaction, leaderboard: str, category: Category
    ) -> None:
        actor = await self._begin(interaction)
        said = await self._control.access.remove_limit(actor, leaderboard, category)
        await answer(interaction, said)

    @create_invites.autocomplete("leaderboards")
    async def _closed_boards(self, _: discord.Interaction, typed: str) -> list[Choice[str]]:
        return await suggest_closed_boards(self.services, typed)

    @entry.autocomplete("leaderboard")
    @list_invites.autocomplete("leaderboard")
    @show_limits.autocomplete("leaderboard")
    @set_limit.autocomplete("leaderboard")
    @remove_limit.autocomplete("leaderboard")
    async def _boards(self, _: discord.Interaction, typed: str) -> list[Choice[str]]:
        return await suggest_boards(self.services, typed)

    async def _force_sync(
        self,
        interaction: discord.Interaction,
        problem_set: str,
        visibility: Visibility | None = None,
    ) -> None:
        actor = await self._confirmed(interaction)
        report = await self._control.sync(actor, problem_set, force=True, visibility=visibility)
        await answer(interaction, report)

    async def _stop(self, interaction: discord.Interaction) -> None:
        actor = await self._confirmed(interaction)
        await answer(interaction, await self._control.set_accepting(actor, False))

    async def _ban(self, interaction: discord.Interaction, account: str) -> None:
        actor = await self._confirmed(interaction)
        await answer(interaction, await self._control.set_banned(actor, account, True))

    async def _dispute(self, interaction: discord.Interaction, deed: str, target: str) -> None:
        await self._begin(interaction)
        await answer(interaction, dispute_question(deed, target))

    async def _settle(self, interaction: discord.Interaction, deed: str, target: str) -> None:
        self._actor(interaction)
        reason = discord.ui.TextInput[Form](max_length=LONGEST_REASON)

        async def settle(submitted: discord.Interaction) -> None:
            actor = await self._begin(submitted)
            if deed == "remove":
                said = await self.services.disputes.remove(actor, int(target), reason.value)
            else:
                said = await self._control.set_banned(actor, target, True, reason.value)
            await answer(submitted, said)

        hint = "It goes into the audit log, which moderators read"
        field = discord.ui.Label[Form](text="Reason", description=hint, component=reason)
        await interaction.response.send_modal(Form(deed.capitalize(), field, settle))
