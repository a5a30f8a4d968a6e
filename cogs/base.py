"""What the cogs share."""

import weakref
from collections.abc import Awaitable, Callable
from typing import ClassVar

import discord
from discord.ext import commands

from bot.errors import MemberError
from bot.runs import Origin, Run
from bot.services import Services
from cogs.replies import report_error

# Takes the interaction, and then the arguments in the control's custom id, as text.
Control = Callable[..., Awaitable[None]]


class Cog(commands.Cog):
    def __init__(self, services: Services) -> None:
        self.services = services

    def controls(self) -> dict[str, Control]:
        """The handlers of this cog's buttons and menus, by action."""
        return {}


class Form(discord.ui.Modal):
    _shown: ClassVar = weakref.WeakValueDictionary[str, "Form"]()

    def __init__(self, title: str, field: discord.ui.Label["Form"], answer: Control) -> None:
        super().__init__(title=title, timeout=30 * 60)
        self.add_item(field)
        self._answer = answer
        self._shown[self.custom_id] = self

    @classmethod
    def is_open(cls, custom_id: str) -> bool:
        """Unlike a button, a form outlives neither a restart nor its timeout."""
        form = cls._shown.get(custom_id)
        return form is not None and not form.is_finished()

    async def on_submit(self, interaction: discord.Interaction) -> None:
        await self._answer(interaction)

    async def on_error(
        self, interaction: discord.Interaction, error: Exception, *_: object
    ) -> None:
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
