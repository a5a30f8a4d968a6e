"""/help."""

import discord
from discord import app_commands

from bot.render.messages.actions import Act
from bot.render.messages.help import help_card
from cogs.base import Cog, Control
from cogs.replies import answer_at_once, defer_replacing


class Help(Cog):
    def controls(self) -> dict[str, Control]:
        return {Act.HELP: self._topic, Act.DISMISS: self._dismiss}

    @app_commands.command(description="How to get your first profile, and what the findings mean")
    async def help(self, interaction: discord.Interaction) -> None:
        await answer_at_once(
            interaction, help_card("start", privacy_url=self.services.settings.privacy_url)
        )

    async def _topic(self, interaction: discord.Interaction, topic: str) -> None:
        page = help_card(topic, self.services.settings.privacy_url)
        await interaction.response.edit_message(**page.to_edit())

    async def _dismiss(self, interaction: discord.Interaction) -> None:
        await defer_replacing(interaction, "Nothing was done.")
