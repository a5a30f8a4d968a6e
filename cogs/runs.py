"""A member's history: /runs, /progress, /cancel and /submissions."""

from functools import partial

import discord
from discord import app_commands
from discord.app_commands import Choice

from bot.delivery.places import Replies
from bot.render.messages.cards import MENU_OPTIONS, Act
from bot.render.messages.own_submissions import (
    Bookmark,
    deletion_question,
    file_card,
)
from bot.render.messages.runs import cancelled_text, progress_text, run_choice
from bot.runs.results.submissions import Rerun
from cogs.base import (
    Cog,
    Control,
    answer,
    choices,
    defer_ephemeral,
    defer_replacing,
    defer_update,
    origin_of,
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
        member_id, services = interaction.user.id, self.services
        if run is not None:
            await self._show(interaction, run)
        elif not await services.history.has_runs(member_id) and await services.submissions.has_any(
            member_id
        ):
            await answer(interaction, await services.submissions.first_page(member_id, None))
        else:
            await answer(interaction, await services.history.page(member_id, 0))

    @app_commands.command(description="Chart your scores against the leader's")
    @app_commands.describe(
        leaderboard="By default the leaderboard of your latest score",
        gpu="By default the GPU of your latest score",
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
        own = choices({board: board for board, _ in targets}.items(), typed)
        return own or await suggest_boards(self.services, typed)

    @progress.autocomplete("gpu")
    async def _gpus(self, interaction: discord.Interaction, typed: str) -> list[Choice[str]]:
        targets = await self.services.scores.targets(interaction.user.id)
        return choices({gpu: gpu for _, gpu in targets}.items(), typed)

    @app_commands.command(description="Stop one of your runs")
    @app_commands.describe(run="The run's number. By default your newest unfinished run")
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
            Act.RUN_SUBMISSION: self._run,
            Act.COMPARE_SUBMISSION: self._compare,
            Act.DOWNLOAD_SUBMISSION: self._download,
            Act.DELETE_SUBMISSION: self._ask,
            Act.CONFIRM_DELETION: self._delete,
        }

    @app_commands.command(
        description="Your submissions from any client: profile, compare or rank one"
    )
    @app_commands.describe(leaderboard="By default all leaderboards")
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
        wanted, at = int(number or picked(interaction)), Bookmark(key, int(page))
        await answer(
            interaction, await self.services.submissions.card(interaction.user.id, wanted, at)
        )

    async def _run(self, interaction: discord.Interaction, number: str, mode: Rerun) -> None:
        await defer_ephemeral(interaction)
        origin = origin_of(interaction)
        asked, upload = await self.services.submissions.to_run(origin.member_id, int(number), mode)
        admitted = await self.services.admission.admit(origin, asked, upload)
        await self.services.progress.confirm(admitted, partial(answer, interaction))

    async def _compare(
        self, interaction: discord.Interaction, number: str, other: str | None = None
    ) -> None:
        is_menu = other == ""
        await (defer_update if is_menu else defer_ephemeral)(interaction)
        key, comparing = (
            picked(interaction) if is_menu else other,
            self.services.comparing_submissions,
        )
        await answer(interaction, await comparing.card(interaction.user.id, int(number), key))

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
