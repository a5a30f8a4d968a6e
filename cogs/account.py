"""/help, /link, /unlink, /delivery and /forget."""

import contextlib
from typing import Literal

import discord
from discord import app_commands

from bot.community.links import SIGN_IN_MINUTES
from bot.delivery.requests import ANY_FAULT
from bot.errors import MemberError
from bot.popcorn.client import SignInProvider
from bot.render.messages import account
from bot.render.messages.account import help_card
from bot.render.messages.cards import Act
from cogs.base import (
    Cog,
    Control,
    Form,
    answer,
    answer_at_once,
    defer_ephemeral,
    defer_replacing,
    defer_update,
)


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


class Account(Cog):
    def controls(self) -> dict[str, Control]:
        return {
            Act.PASTE_ID: self._paste,
            Act.SIGN_IN: self._ask_provider,
            Act.SIGN_IN_WITH: self._sign_in,
            Act.FORGET: self._forget,
            Act.TAKE_SHARES: self._take_shares,
        }

    @property
    def _can_paste(self) -> bool:
        return self.services.settings.paste_cli_id

    @app_commands.command(description="Connect your Popcorn account, once")
    async def link(self, interaction: discord.Interaction) -> None:
        await defer_ephemeral(interaction)
        linked = await self.services.links.is_linked(interaction.user.id)
        await answer(interaction, account.link_offer(linked=linked, can_paste=self._can_paste))

    @app_commands.command(description="Make the bot forget your Popcorn CLI id")
    async def unlink(self, interaction: discord.Interaction) -> None:
        await defer_ephemeral(interaction)
        await self.services.sign_ins.abandon(interaction.user.id)
        was_linked = await self.services.links.unlink(interaction.user.id)
        await answer(interaction, account.UNLINKED if was_linked else account.WAS_NOT_LINKED)

    @app_commands.command(description="Choose where your results arrive")
    @app_commands.describe(where="A private thread, or your DMs")
    async def delivery(
        self, interaction: discord.Interaction, where: Literal["thread", "dm"]
    ) -> None:
        await defer_ephemeral(interaction)
        await self.services.preferences.deliver_by_dm(interaction.user.id, where == "dm")
        takes = await self.services.preferences.takes_shares(interaction.user.id)
        await answer(interaction, account.shares_card(account.DELIVERY[where], takes_shares=takes))

    @app_commands.command(description="Delete your link, files and runs")
    async def forget(self, interaction: discord.Interaction) -> None:
        await answer_at_once(interaction, account.forget_question())

    async def _take_shares(self, interaction: discord.Interaction, choice: str) -> None:
        await defer_ephemeral(interaction)
        takes = choice == "1"
        await self.services.preferences.take_shares(interaction.user.id, takes)
        await answer(interaction, account.shares_card(None, takes_shares=takes))

    async def _paste(self, interaction: discord.Interaction) -> None:
        if not self._can_paste:  # a button from before it was turned off
            raise MemberError(account.NO_PASTING)
        typed = discord.ui.TextInput[Form](placeholder="cli_id: …", max_length=1000)

        async def link(submitted: discord.Interaction) -> None:
            await defer_ephemeral(submitted)
            await self.services.links.link_pasted(submitted.user.id, typed.value)
            await self.services.sign_ins.abandon(submitted.user.id)
            await answer(submitted, account.LINKED)

        hint = "The cli_id line of ~/.popcorn.yaml"
        field = discord.ui.Label[Form](text="CLI id", description=hint, component=typed)
        await interaction.response.send_modal(Form("Link your Popcorn account", field, link))

    async def _ask_provider(self, interaction: discord.Interaction) -> None:
        await interaction.response.edit_message(**account.provider_question().to_edit())

    async def _sign_in(self, interaction: discord.Interaction, provider: SignInProvider) -> None:
        async def notify(linked: bool) -> None:
            with contextlib.suppress(*ANY_FAULT):
                await answer(interaction, account.LINKED if linked else account.SIGN_IN_EXPIRED)

        await defer_update(interaction)
        links = await self.services.sign_ins.begin(interaction.user.id, provider, notify)
        page = account.sign_in_card(
            links.new_account, links.existing_account, SIGN_IN_MINUTES, can_paste=self._can_paste
        )
        await answer(interaction, page)

    async def _forget(self, interaction: discord.Interaction) -> None:
        await defer_replacing(interaction, "Deleting…")
        left = await self.services.erasure.forget(interaction.user.id)
        await answer(interaction, account.forgotten(left))
