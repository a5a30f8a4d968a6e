"""/leaderboard."""

import discord
from discord import app_commands
from discord.app_commands import Choice, Range

from bot.popcorn.boards import Board
from bot.popcorn.errors import Unavailable
from bot.render.messages.cards import Act, Card
from bot.render.messages.leaderboards import boards_card, shapes_card, which_gpu_card
from bot.render.text import escape
from cogs.base import (
    Cog,
    Control,
    answer,
    defer_ephemeral,
    defer_update,
    origin_of,
    picked,
    suggest_boards,
    suggest_gpus,
)


class Leaderboard(Cog):
    leaderboard = app_commands.Group(
        name="leaderboard", description="Leaderboards and standings", guild_only=True
    )

    def controls(self) -> dict[str, Control]:
        return {
            Act.BOARDS: self._boards_page,
            Act.PICK_BOARD: self._pick,
            Act.STANDINGS: self._page,
            Act.WATCH_RANK: self._watch_rank,
        }

    @leaderboard.command(name="list", description="All leaderboards, open ones first")
    async def list_all(self, interaction: discord.Interaction) -> None:
        await self._begin(interaction)
        await answer(interaction, await self._boards_card(0))

    @leaderboard.command(description="The standings, with your place marked")
    @app_commands.describe(
        leaderboard="The leaderboard to show", gpu="Needed only if the leaderboard has several GPUs"
    )
    async def show(
        self, interaction: discord.Interaction, leaderboard: str, gpu: str | None = None
    ) -> None:
        await self._begin(interaction)
        await self._standings(interaction, await self.services.catalogue.find(leaderboard), gpu, 0)

    @leaderboard.command(description="The benchmark shapes, numbered as /profile takes them")
    @app_commands.describe(leaderboard="Whose shapes")
    async def shapes(self, interaction: discord.Interaction, leaderboard: str) -> None:
        await self._begin(interaction)
        board = await self.services.catalogue.find(leaderboard)
        await self.services.tasks.check_access(interaction.user.id, board)
        await answer(interaction, shapes_card(board))

    @leaderboard.command(description="The task's description, with its reference code and files")
    @app_commands.describe(leaderboard="Whose task")
    async def task(self, interaction: discord.Interaction, leaderboard: str) -> None:
        await self._begin(interaction)
        board = await self.services.catalogue.find(leaderboard)
        await answer(interaction, await self.services.tasks.card(interaction.user.id, board))

    @leaderboard.command(description="Enter a closed leaderboard")
    @app_commands.describe(code="Your invite code. Nobody else sees it")
    async def join(self, interaction: discord.Interaction, code: Range[str, 1, 200]) -> None:
        await self._begin(interaction)
        names = await self.services.viewer.join(interaction.user.id, code)
        await answer(interaction, f"You have joined {escape(', '.join(names), 800)}.")

    @show.autocomplete("leaderboard")
    @shapes.autocomplete("leaderboard")
    @task.autocomplete("leaderboard")
    async def _boards(self, _: discord.Interaction, typed: str) -> list[Choice[str]]:
        return await suggest_boards(self.services, typed)

    @show.autocomplete("gpu")
    async def _gpus(self, interaction: discord.Interaction, typed: str) -> list[Choice[str]]:
        return await suggest_gpus(self.services, interaction, typed)

    async def _begin(self, interaction: discord.Interaction) -> None:
        await defer_ephemeral(interaction)
        await self.services.rules.check_channel(origin_of(interaction))

    async def _boards_card(self, page: int) -> Card:
        if not (boards := await self.services.catalogue.boards()):
            raise Unavailable("Popcorn")
        return boards_card(boards, page)

    async def _boards_page(self, interaction: discord.Interaction, page: str) -> None:
        await defer_update(interaction)
        await answer(interaction, await self._boards_card(int(page)))

    async def _pick(self, interaction: discord.Interaction) -> None:
        await self._page(interaction, picked(interaction), "0")

    async def _page(self, interaction: discord.Interaction, key: str, page: str) -> None:
        await defer_update(interaction)
        await self._standings(interaction, *await self.services.viewer.by_key(key), int(page))

    async def _watch_rank(self, interaction: discord.Interaction, key: str, wanted: str) -> None:
        await defer_ephemeral(interaction)
        board, gpu = await self.services.viewer.by_key(key)
        overtaking, gpu = self.services.overtaking, board.gpu_named(gpu)
        if wanted == "1":
            origin = origin_of(interaction)
            await self.services.rules.check_member(origin)
            await answer(interaction, await overtaking.start(origin, board, gpu))
        else:
            await answer(interaction, await overtaking.stop(interaction.user.id, board, gpu))

    async def _standings(
        self, interaction: discord.Interaction, board: Board, gpu: str | None, page: int
    ) -> None:
        if gpu is None and len(board.gpus) > 1:
            await answer(interaction, which_gpu_card(board))
            return
        gpu = board.gpu_named(gpu)
        card, plot = await self.services.viewer.page(interaction.user.id, board, gpu, page)
        await answer(interaction, card.with_chart(await self.services.workers.chart(plot)))
