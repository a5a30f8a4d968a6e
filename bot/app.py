"""The Discord client: its cogs, its one error boundary, and the routing of buttons and menus."""

import hashlib
import json
import logging

import discord
from discord import app_commands
from discord.ext import commands

from bot.admission.server_rules import NOT_SERVED
from bot.errors import MemberError
from bot.render.messages.cards import parse_action
from bot.services import Services
from bot.settings import Settings
from bot.workers.crew import current_member
from cogs import COGS
from cogs.base import Cog, Control, Form
from cogs.replies import report_error

log = logging.getLogger(__name__)

discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False  # the bot has no voice

_SYNCED = "synced commands"  # a fact: the digest of what Discord was last sent


class Tree(app_commands.CommandTree["PopcornBot"]):
    async def interaction_check(self, interaction: discord.Interaction["PopcornBot"]) -> bool:
        current_member.set(interaction.user.id)
        if interaction.client.serves(interaction):
            return True
        if interaction.type is discord.InteractionType.autocomplete:
            await interaction.response.autocomplete([])
        else:
            await report_error(interaction, MemberError(NOT_SERVED))
        return False

    async def on_error(self, interaction: discord.Interaction, error: Exception) -> None:
        await report_error(interaction, error)


class PopcornBot(commands.Bot):
    def __init__(self, settings: Settings) -> None:
        super().__init__(
            commands.when_mentioned,
            help_command=None,
            tree_cls=Tree,
            # A new application can be added to an account too, and then shows in any server.
            allowed_installs=app_commands.AppInstallationType(guild=True, user=False),
            intents=discord.Intents(guilds=True),
            allowed_mentions=discord.AllowedMentions.none(),
            max_messages=None,
        )
        self.settings = settings
        self.gateway_up = False
        self._controls: dict[str, Control] = {}

    async def add_cogs(self, services: Services) -> None:
        for kind in COGS:
            await self.add_controlled_cog(kind(services))

    async def add_controlled_cog(self, cog: Cog) -> None:
        self._controls |= cog.controls()
        await self.add_cog(cog)

    async def sync_if_changed(self, services: Services) -> None:
        """Discord allows only so many command creations a day."""
        payload = [command.to_dict(self.tree) for command in self.tree.get_commands()]
        digest = hashlib.sha256(json.dumps([self.application_id, payload]).encode()).hexdigest()
        if digest == await services.store.facts.get(_SYNCED):
            there = {command.name for command in await self.tree.fetch_commands()}
            if there == {command["name"] for command in payload}:
                return
        await self.tree.sync()
        await services.store.facts.set(_SYNCED, digest)
        log.info("The commands were synced")

    def serves(self, interaction: discord.Interaction) -> bool:
        return interaction.guild_id is None or self.settings.serves(interaction.guild_id)

    async def on_interaction(self, interaction: discord.Interaction) -> None:
        current_member.set(interaction.user.id)
        custom_id = str(dict(interaction.data or {}).get("custom_id"))
        if interaction.type is discord.InteractionType.modal_submit and not Form.is_open(custom_id):
            expired = MemberError("That form has expired, and nothing was done. Open it again.")
            await report_error(interaction, expired)
        elif interaction.type is discord.InteractionType.component:
            await self._operate(interaction, custom_id)

    async def _operate(self, interaction: discord.Interaction, custom_id: str) -> None:
        parsed = parse_action(custom_id)
        try:
            if not self.serves(interaction):
                raise MemberError(NOT_SERVED)
            if not parsed or parsed[0] not in self._controls:
                raise MemberError("That control no longer works. Use the command again.")
            await self._controls[parsed[0]](interaction, *parsed[1])
        except Exception as error:
            await report_error(interaction, error)

    async def on_connect(self) -> None:
        self.gateway_up = True

    async def on_resumed(self) -> None:
        self.gateway_up = True

    async def on_disconnect(self) -> None:
        self.gateway_up = False
