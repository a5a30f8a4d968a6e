"""A leaderboard's task for one member. Nothing is cached, so a closed one's cannot leak."""

from bot.errors import MemberError
from bot.identity.links import Links
from bot.popcorn.boards import Board
from bot.popcorn.tasks import Task, Tasks
from bot.render.messages.cards import Card
from bot.render.messages.task import task_card


class TaskViewer:
    def __init__(self, tasks: Tasks, links: Links) -> None:
        self._tasks, self._links = tasks, links

    async def card(self, member_id: int, board: Board) -> Card:
        return task_card(await self.task(member_id, board))

    async def task(self, member_id: int, board: Board) -> Task:
        """Raises MemberError unless the member may see it."""
        task = await self._tasks.fetch(board.name)
        if task.board.closed:  # as of now: it may have been closed since `board` was cached
            if not await self._links.is_linked(member_id):
                raise MemberError(
                    f"{board.name} is a closed leaderboard. Use /link, and then /leaderboard join "
                    "with your invite code."
                )
            await self._tasks.check_access(board.name, await self._links.cli_id(member_id))
        return task
