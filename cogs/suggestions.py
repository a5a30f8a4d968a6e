"""Autocomplete, from the cache: Discord waits three seconds, and the API may take longer."""

import asyncio
from collections.abc import Iterable
from typing import TypeVar

import discord
from discord.app_commands import Choice

from bot.errors import MemberError
from bot.popcorn.boards import Board
from bot.render.messages.embeds import MENU_OPTIONS, choice_name
from bot.render.messages.standings import board_remarks, shape_remark
from bot.render.plain.text import joined
from bot.services import Services
from bot.specs import without_seed
from bot.units import clip
from cogs.base import origin_of

T = TypeVar("T", str, int)
_PATIENCE_SECONDS, _SHAPES_SECONDS = 1.5, 2.3
_LONGEST_VALUE = 100


def choices(candidates: Iterable[tuple[T, str]], typed: str) -> list[Choice[T]]:
    """Of values and their names, those whose name holds what was typed."""
    wanted = str(typed).strip().casefold()
    found = [(value, name) for value, name in candidates if wanted in name.casefold()]
    found.sort(key=lambda candidate: str(candidate[0]).casefold() != wanted)
    usable = [(value, name) for value, name in found if len(str(value)) <= _LONGEST_VALUE]
    return [Choice(name=choice_name(name), value=value) for value, name in usable[:MENU_OPTIONS]]


async def suggest_boards(services: Services, typed: str) -> list[Choice[str]]:
    wanted = typed.strip().casefold()
    boards = [
        x for x in await services.catalogue.boards(_PATIENCE_SECONDS) if wanted in x.name.casefold()
    ]
    named = (
        (x.name, joined(x.name, "ended" if x.ended else None, board_remarks(x))) for x in boards
    )
    return choices(named, typed)


async def suggest_closed_boards(services: Services, typed: str) -> list[Choice[str]]:
    """Completes the last of several names that have commas between them."""
    *before, last = (name.strip() for name in typed.split(","))
    boards = await services.catalogue.boards(_PATIENCE_SECONDS)
    fitting = [x.name for x in boards if x.closed and last.casefold() in x.name.casefold()]
    values = (", ".join([*before, name]) for name in fitting if name not in before)
    return choices(((value, value) for value in values), "")


async def _likely_board(services: Services, interaction: discord.Interaction) -> Board | None:
    """The file's directive cannot be seen yet, so the defaults after it stand in."""
    await services.catalogue.boards(_PATIENCE_SECONDS)
    name = interaction.namespace.leaderboard or await services.admission.default_leaderboard(
        origin_of(interaction)
    )
    return services.catalogue.cached(name) if name else None


async def suggest_gpus(
    services: Services, interaction: discord.Interaction, typed: str
) -> list[Choice[str]]:
    board = await _likely_board(services, interaction)
    boards = [board] if board else [x for x in await services.catalogue.boards(0) if not x.ended]
    return choices({gpu: gpu for each in boards for gpu in each.gpus}.items(), typed)


async def suggest_shapes(
    services: Services, interaction: discord.Interaction, typed: str
) -> list[Choice[int]]:
    try:
        async with asyncio.timeout(_SHAPES_SECONDS):
            if not (board := await _likely_board(services, interaction)):
                return []
            await services.tasks.check_access(interaction.user.id, board)
    except (MemberError, TimeoutError):
        return []
    guessed = None if interaction.namespace.leaderboard else board.name
    named = (
        (n, joined(f"{n}: {clip(without_seed(spec), 70)}", shape_remark(board, n), guessed))
        for n, spec in enumerate(board.shapes)
    )
    return choices(named, typed)
