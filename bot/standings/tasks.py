"""Who may see a leaderboard's task and shapes. Popcorn is asked each time, so none can leak."""

import asyncio
from http import HTTPStatus

from bot.errors import MemberError
from bot.identity.links import Links
from bot.popcorn.boards import Board
from bot.popcorn.errors import Refused, Unavailable
from bot.popcorn.tasks import Task, Tasks
from bot.render.messages.cards import Card
from bot.render.messages.task import task_card

_CHECK_SECONDS = 0.5


class TaskViewer:
    def __init__(self, tasks: Tasks, links: Links) -> None:
        self._tasks, self._links = tasks, links

    async def card(self, member_id: int, board: Board) -> Card:
        return task_card(await self.task(member_id, board))

    async def task(self, member_id: int, board: Board) -> Task:
        """Raises MemberError unless the member may see it."""
        task = await self._tasks.fetch(board.name)
        if task.board.closed:  # as of now: it may have been closed since `board` was cached
            await self._check_invited(member_id, board)
        return task

    async def check_access(self, member_id: int, board: Board) -> None:
        """Raises MemberError unless the member may see the leaderboard's shapes."""
        if not await self.is_public(board):
            await self._check_invited(member_id, board)

    async def is_public(self, board: Board) -> bool:
        """It may have been closed since it was cached. With no quick answer, the cache decides."""
        if board.closed:
            return False
        try:
            await asyncio.wait_for(self._tasks.check_access(board.name, None), _CHECK_SECONDS)
        except Refused as error:
            return error.status not in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
        except (Unavailable, TimeoutError):
            pass
        return True

    async def _check_invited(self, member_id: int, board: Board) -> None:
        if not await self._links.is_linked(member_id):
            raise MemberError(
                f"{board.name} is a closed leaderboard. Use /link, and then /leaderboard join "
                "with your invite code."
            )
        await self._tasks.check_access(board.name, await self._links.cli_id(member_id))
