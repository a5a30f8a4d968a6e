"""/submissions."""

import discord
from discord import app_commands
from discord.app_commands import Choice

from bot.render.messages.actions import Act
from bot.render.messages.own_submissions import (
    Bookmark,
    deletion_question,
    file_card,
    own_submission_card,
)
from cogs.base import Cog, Control, picked
from cogs.replies import answer, defer_ephemeral, defer_replacing, defer_update
from cogs.suggestions import suggest_boards


class Submissions(Cog):
    def controls(self) -> dict[str, Control]:
        return {
            Act.SUBMISSIONS: self._page,
            Act.SUBMISSION: self._open,
            Act.DOWNLOAD_SUBMISSION: self._download,
            Act.DELETE_SUBMISSION: self._ask,
            Act.CONFIRM_DELETION: self._delete,
        }

    @app_commands.command(description="List, download or delete your submissions on Popcorn")
    @app_commands.describe(leaderboard="By default all of them")
    async def submissions(
        self, interaction: discord.Interaction, leaderboard: str | None = None
    ) -> None:
        await defer_ephemeral(interaction)
        listed = await self.services.submissions.first_page(interaction.user.id, leaderboard)
        await answer(interaction, listed)

    @submissions.autocomplete("leaderboard")
    async def _boards(self, _: discord.Interaction, typed: str) -> list[Choice[str]]:
        return await suggest_boards(self.services, typed)

    async def _page(self, interaction: discord.Interaction, key: str, page: str) -> None:
        await defer_update(interaction)
        at = Bookmark(key, int(page))
        await answer(interaction, await self.services.submissions.page(interaction.user.id, at))

    async def _open(
        self, interaction: discord.Interaction, key: str, page: str, number: str = ""
    ) -> None:
        await defer_update(interaction)
        wanted = int(number or picked(interaction))
        submission = await self.services.submissions.get(interaction.user.id, wanted)
        await answer(interaction, own_submission_card(submission, Bookmark(key, int(page))))

    async def _download(self, interaction: discord.Interaction, number: str) -> None:
        await defer_ephemeral(interaction)
        submission = await self.services.submissions.get(interaction.user.id, int(number))
        await answer(interaction, file_card(submission))

    async def _ask(
        self, interaction: discord.Interaction, key: str, page: str, number: str
    ) -> None:
        await defer_update(interaction)
        submission = await self.services.submissions.get(interaction.user.id, int(number))
        await answer(interaction, deletion_question(submission, Bookmark(key, int(page))))

    async def _delete(
        self, interaction: discord.Interaction, key: str, page: str, number: str
    ) -> None:
        await defer_replacing(interaction, "Deleting…")
        at = Bookmark(key, int(page))
        done = await self.services.submissions.delete(interaction.user.id, int(number), at)
        await answer(interaction, done)
