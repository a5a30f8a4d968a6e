"""A member's submissions on Popcorn. Each step asks Popcorn, which alone knows whose they are."""

from dataclasses import replace

from bot.errors import MemberError
from bot.identity.links import Links
from bot.popcorn.catalogue import Catalogue
from bot.popcorn.errors import NotConnected, Unavailable
from bot.popcorn.submissions import OwnSubmission, SubmissionRoutes
from bot.render.messages.cards import Card
from bot.render.messages.own_submissions import (
    SUBMISSION_ROWS,
    Bookmark,
    deleted_card,
    submissions_card,
)
from bot.render.messages.standings import board_key


class OwnSubmissions:
    def __init__(self, routes: SubmissionRoutes, catalogue: Catalogue, links: Links) -> None:
        self._routes, self._catalogue, self._links = routes, catalogue, links

    async def first_page(self, member_id: int, typed: str | None) -> Card:
        key = board_key((await self._catalogue.find(typed)).name) if typed else ""
        return await self.page(member_id, Bookmark(key, 0))

    async def page(self, member_id: int, at: Bookmark) -> Card:
        cli_id, board = await self._links.cli_id(member_id), await self._board(at.board_key)
        # One more than a page tells whether there is a next.
        listed = await self._routes.listed(
            cli_id, board, at.page * SUBMISSION_ROWS, SUBMISSION_ROWS + 1
        )
        if not listed and at.page:  # deletions have emptied it
            return await self.page(member_id, replace(at, page=0))
        return submissions_card(
            listed[:SUBMISSION_ROWS], board, at, has_more=len(listed) > SUBMISSION_ROWS
        )

    async def get(self, member_id: int, number: int) -> OwnSubmission:
        return await self._routes.get(await self._links.cli_id(member_id), number)

    async def delete(self, member_id: int, number: int, at: Bookmark) -> Card:
        try:
            await self._routes.delete(await self._links.cli_id(member_id), number)
        except NotConnected:
            raise
        except Unavailable:
            raise MemberError(
                f"Popcorn did not confirm that submission {number} is deleted. /submissions shows "
                "whether it is."
            ) from None
        return deleted_card(number, at)

    async def _board(self, key: str) -> str | None:
        if not key:
            return None
        for board in await self._catalogue.boards():
            if board_key(board.name) == key:
                return board.name
        raise MemberError("That leaderboard is gone. /submissions lists the rest.")
