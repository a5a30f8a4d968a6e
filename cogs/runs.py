"""A member's history: /runs, /progress, /cancel and /submissions."""

import discord
from discord import app_commands
from discord.app_commands import Choice

from bot.delivery.places import Replies
from bot.render.messages.cards import MENU_OPTIONS, Act
from bot.render.messages.own_submissions import (
    Bookmark,
    deletion_question,
    file_card,
    own_submission_card,
)
from bot.render.messages.runs import cancelled_text, progress_text, run_choice
from cogs.base import (
    Cog,
    Control,
    answer,
    choices,
    defer_ephemeral,
    defer_replacing,
    defer_update,
    picked,
    suggest_boards,
)


class Runs(Cog):
    def controls(self) -> dict[str, Control]:
        return {Act.RUNS: self._turn_page, Act.OPEN_RUN: self._open, Act.SOURCE: self._file}

    @app_commands.command(description="List your runs, or show one again")
    @app_commands.describe(run="The number of the run to show in full")
    async def runs(self, interaction: discord.Interaction, run: int | None = None) -> None:
        await defer_ephemeral(interaction)
        if run is None:
            await answer(interaction, await self.services.history.page(interaction.user.id, 0))
        else:
            await self._show(interaction, run)

    @app_commands.command(description="Chart your scores against the leader's")
    @app_commands.describe(
        leaderboard="By default that of your latest score",
        gpu="By default that of your latest score",
    )
    async def progress(
        self,
        interaction: discord.Interaction,
        leaderboard: str | None = None,
        gpu: str | None = None,
    ) -> None:
        await defer_ephemeral(interaction)
        card, plot = await self.services.scores.progress(interaction.user.id, leaderboard, gpu)
        await answer(interaction, card.with_chart(await self.services.workers.chart(plot)))

    @progress.autocomplete("leaderboard")
    async def _boards(self, interaction: discord.Interaction, typed: str) -> list[Choice[str]]:
        targets = await self.services.scores.targets(interaction.user.id)
        return choices({board: board for board, _ in targets}.items(), typed)

    @progress.autocomplete("gpu")
    async def _gpus(self, interaction: discord.Interaction, typed: str) -> list[Choice[str]]:
        targets = await self.services.scores.targets(interaction.user.id)
        return choices({gpu: gpu for _, gpu in targets}.items(), typed)

    @app_commands.command(description="Stop one of your runs")
    @app_commands.describe(run="Its number. By default your newest unfinished run")
    async def cancel(self, interaction: discord.Interaction, run: int | None = None) -> None:
        await defer_ephemeral(interaction)
        cancelled = await self.services.history.cancel(interaction.user.id, run)
        await answer(interaction, cancelled_text(cancelled))

    @runs.autocomplete("run")
    async def _own(self, interaction: discord.Interaction, typed: str) -> list[Choice[int]]:
        listed = await self.services.history.latest(interaction.user.id, MENU_OPTIONS)
        return choices((run_choice(*each) for each in listed), typed)

    @cancel.autocomplete("run")
    async def _unfinished(self, interaction: discord.Interaction, typed: str) -> list[Choice[int]]:
        jobs = self.services.jobs.unended_of(interaction.user.id)
        return choices((run_choice(job.run, None) for job in reversed(jobs)), typed)

    async def _turn_page(self, interaction: discord.Interaction, page: str) -> None:
        await defer_update(interaction)
        await answer(interaction, await self.services.history.page(interaction.user.id, int(page)))

    async def _file(self, interaction: discord.Interaction, number: str) -> None:
        await defer_ephemeral(interaction)
        files = await self.services.history.files(interaction.user.id, int(number))
        await self.services.presenter.show_files(Replies(interaction), int(number), files)

    async def _open(self, interaction: discord.Interaction) -> None:
        await defer_ephemeral(interaction)
        await self._show(interaction, int(picked(interaction)))

    async def _show(self, interaction: discord.Interaction, number: int) -> None:
        services = self.services
        run = await services.history.own(interaction.user.id, number)
        if run.ending is None and (job := services.jobs.job(number)):
            await answer(interaction, progress_text(run, services.progress.status(job)))
            return
        run, outcome = await services.history.ended(interaction.user.id, number)
        await services.presenter.show_again(Replies(interaction), run, outcome)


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
