"""Looking into a result: its menus, its details, /compare and sharing. All are for its owner."""

from dataclasses import replace

import discord
from discord import app_commands
from discord.app_commands import Choice

from bot.delivery.places import Replies
from bot.errors import MemberError
from bot.render.messages.cards import MENU_OPTIONS, Act
from bot.render.messages.runs import run_choice
from bot.render.messages.share import share_question
from bot.runs.results.history import Ended
from cogs.base import (
    Cog,
    Control,
    answer,
    choices,
    defer_ephemeral,
    defer_replacing,
    defer_update,
    follow_up,
    picked,
    replace_keeping_files,
    where_pressed,
)


class Results(Cog):
    def controls(self) -> dict[str, Control]:
        return {
            Act.SHAPE: self._shape,
            Act.LAUNCH: self._launch,
            Act.DETAILS: self._details,
            Act.BRIEF: self._brief,
            Act.COMPARE: self._compare_with_earlier,
            Act.SHARE: self._offer_sharing,
            Act.POST: self._post,
            Act.FRIEND: self._send_to_friend,
        }

    @app_commands.command(description="Compare two of your profiles or benchmarks")
    @app_commands.describe(
        before="The earlier run's number. By default the latest that can be compared",
        after="The later run's number. By default your latest",
    )
    async def compare(
        self, interaction: discord.Interaction, before: int | None = None, after: int | None = None
    ) -> None:
        await self._compare(interaction, before, after, None)

    @compare.autocomplete("before")
    @compare.autocomplete("after")
    async def _timed_runs(self, interaction: discord.Interaction, typed: str) -> list[Choice[int]]:
        listed = await self.services.history.latest(interaction.user.id, 2 * MENU_OPTIONS)
        timed = (x for x in listed if x.run.ending == "done" and x.run.request.mode != "test")
        return choices((run_choice(*each) for each in timed), typed)

    async def _own(self, interaction: discord.Interaction, number: str) -> Ended:
        run, outcome = await self.services.history.ended(interaction.user.id, int(number))
        return replace(run, origin=where_pressed(interaction, run)), outcome

    async def _shape(self, interaction: discord.Interaction, number: str, _menu: str) -> None:
        await defer_ephemeral(interaction)
        run, outcome = await self._own(interaction, number)
        position = int(picked(interaction))
        await self.services.presenter.show_shape(Replies(interaction), run, outcome, position)

    async def _launch(self, interaction: discord.Interaction, number: str, position: str) -> None:
        await defer_update(interaction)
        run, outcome = await self._own(interaction, number)
        launch = int(picked(interaction))
        await replace_keeping_files(
            interaction, await self.services.launches.card(run, outcome, int(position), launch)
        )

    async def _details(
        self, interaction: discord.Interaction, number: str, position: str, launch: str
    ) -> None:
        await defer_ephemeral(interaction)
        run, outcome = await self._own(interaction, number)
        first, *rest = await self.services.launches.details(
            run, outcome, int(position), int(launch)
        )
        await answer(interaction, first)
        for card in rest:
            await follow_up(interaction, card)

    async def _brief(
        self, interaction: discord.Interaction, number: str, position: str, launch: str
    ) -> None:
        await defer_ephemeral(interaction)
        run, outcome = await self._own(interaction, number)
        card = await self.services.briefs.card(run, outcome, int(position), int(launch))
        await answer(interaction, card)

    async def _compare_with_earlier(
        self, interaction: discord.Interaction, number: str, position: str
    ) -> None:
        await self._compare(interaction, None, int(number), int(position))

    async def _compare(
        self,
        interaction: discord.Interaction,
        before: int | None,
        after: int | None,
        at: int | None,
    ) -> None:
        await defer_ephemeral(interaction)
        card = await self.services.comparing.card(interaction.user.id, before, after, at)
        await answer(interaction, card)

    async def _offer_sharing(
        self, interaction: discord.Interaction, number: str, position: str, launch: str
    ) -> None:
        await defer_ephemeral(interaction)
        run, outcome = await self._own(interaction, number)
        analysis = outcome.shapes[int(position)].analysis
        assert analysis
        await answer(interaction, share_question(run, int(position), int(launch), analysis))

    async def _post(
        self, interaction: discord.Interaction, number: str, position: str, launch: str
    ) -> None:
        await defer_replacing(interaction, "Posting…")
        run, outcome = await self._own(interaction, number)
        link = await self.services.sharing.post(run, outcome, int(position), int(launch))
        await answer(interaction, f"Shared. [Open the post]({link})")

    async def _send_to_friend(self, interaction: discord.Interaction, number: str) -> None:
        await defer_replacing(interaction, "Sending…")
        run, outcome = await self._own(interaction, number)
        friend_id = int(picked(interaction))
        if interaction.client.user and friend_id == interaction.client.user.id:
            raise MemberError("Pick a member, not the bot. In a DM, use /runs in the server first.")
        await self.services.sharing.send_to(friend_id, run, outcome)
        await answer(interaction, f"<@{friend_id}> has the whole run by DM.")
