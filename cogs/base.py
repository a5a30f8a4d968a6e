"""What the cogs share."""

import secrets
import time
from collections.abc import Awaitable, Callable

import discord
from discord.ext import commands

from bot.errors import MemberError
from bot.models.runs import Origin, Run
from bot.services import Services
from bot.workers.crew import current_member
from cogs.replies import report_error

# Takes the interaction, and then the arguments in the control's custom id, as text.
Control = Callable[..., Awaitable[None]]
_THIS_PROCESS = secrets.token_hex(8)
_FORM_SECONDS = 30 * 60


class Cog(commands.Cog):
    def __init__(self, services: Services) -> None:
        self.services = services

    def controls(self) -> dict[str, Control]:
        """The handlers of this cog's buttons and menus, by action."""
        return {}


class Form(discord.ui.Modal):
    """Unlike a button, it outlives neither a restart nor its timeout. Its id tells which."""

    def __init__(self, title: str, field: discord.ui.Label["Form"], answer: Control) -> None:
        custom_id = f"{_THIS_PROCESS} {secrets.token_hex(8)} {time.time() + _FORM_SECONDS:.0f}"
        super().__init__(title=title, timeout=_FORM_SECONDS, custom_id=custom_id)
        self.add_item(field)
        self._answer = answer

    @staticmethod
    def is_open(custom_id: str) -> bool:
        return custom_id.startswith(_THIS_PROCESS) and time.time() < int(custom_id.split()[-1])

    async def on_submit(self, interaction: discord.Interaction) -> None:
        current_member.set(interaction.user.id)
        try:
            await self._answer(interaction)
        except Exception as error:
            await report_error(interaction, error)


def origin_of(interaction: discord.Interaction) -> Origin:
    channel = interaction.channel
    if interaction.guild_id is None or channel is None:
        raise MemberError("Use this command in a server.")
    channel_id = channel.parent_id if isinstance(channel, discord.Thread) else channel.id
    return Origin(interaction.user.id, interaction.guild_id, channel_id)


def where_pressed(interaction: discord.Interaction, run: Run) -> Origin:
    """In a DM or another server, a button obeys the server that its run came from."""
    return origin_of(interaction) if interaction.guild_id == run.origin.guild_id else run.origin


def picked(interaction: discord.Interaction) -> str:
    """What was chosen in a menu."""
    values = dict(interaction.data or {}).get("values")
    if not isinstance(values, list) or not values:
        raise MemberError("Nothing was chosen. Pick an entry of the menu.")
    return str(values[0])
