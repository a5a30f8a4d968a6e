"""Standings for one member. Nothing is cached, so a closed leaderboard's cannot leak."""

import contextlib

from bot.errors import MemberError
from bot.identity.links import Links
from bot.popcorn.boards import Board
from bot.popcorn.catalogue import Catalogue
from bot.popcorn.client import Popcorn
from bot.popcorn.standings import timed
from bot.render.charts.plots import Plot, standings_plot
from bot.render.messages.actions import Page
from bot.render.messages.cards import Card
from bot.render.messages.standings import ROWS, board_key, standings_card


class Viewer:
    def __init__(self, api: Popcorn, catalogue: Catalogue, links: Links) -> None:
        self._api, self._catalogue, self._links = api, catalogue, links

    async def by_key(self, key: str) -> tuple[Board, str | None]:
        for board in await self._catalogue.boards():
            for gpu in (None, *board.gpus):
                if board_key(board.name, gpu) == key:
                    return board, gpu
        raise MemberError("That leaderboard is gone. /leaderboard list shows the current ones.")

    async def page(
        self, member_id: int, board: Board, gpu: str, number: int
    ) -> tuple[Card, Plot | None]:
        # An id that has stopped working would be refused even where none is needed.
        cli_id = await self._links.cli_id(member_id) if board.closed else None
        account = None
        with contextlib.suppress(MemberError):
            account = await self._links.account_id(member_id) or None
        # Last, so that the whole table is never held while something else is awaited.
        entries = await self._api.long_lists.standings(board.name, gpu, cli_id)
        page = Page(number, len(entries), ROWS)
        plot = standings_plot(timed(entries[page.span]), account)
        return standings_card(board, gpu, entries, page, account), plot

    async def join(self, member_id: int, code: str) -> list[str]:
        return await self._api.join(await self._links.cli_id(member_id), code.strip().strip("`\"'"))
