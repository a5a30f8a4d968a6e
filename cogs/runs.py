"""/runs, /progress and /cancel."""

import discord
from discord import app_commands
from discord.app_commands import Choice

from bot.delivery.places import Replies
from bot.render.messages.actions import Act
from bot.render.messages.embeds import MENU_OPTIONS
from bot.render.messages.runs import cancelled_text, progress_text, run_choice
from cogs.base import Cog, Control, picked
from cogs.replies import answer, defer_ephemeral, defer_update
from cogs.suggestions import choices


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
