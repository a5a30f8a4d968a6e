"""The cached list of leaderboards. It answers at once while the API is slow or down."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable
from typing import NoReturn

from pydantic import TypeAdapter

from bot.background import Background
from bot.errors import MemberError
from bot.popcorn.boards import Board, matching, open_first, open_names
from bot.popcorn.client import Popcorn
from bot.popcorn.errors import Unavailable

log = logging.getLogger(__name__)

_BOARDS = TypeAdapter(list[Board])
_FRESH_SECONDS = 300
RECHECK_SECONDS = 2  # the least time between two fetches that members can cause
_PATIENCE_SECONDS = 10


class Catalogue:
    def __init__(
        self,
        api: Popcorn,
        background: Background,
        saved: str | None,
        save: Callable[[str], Awaitable[None]],
    ) -> None:
        self._api, self._background, self._save = api, background, save
        self._boards = _BOARDS.validate_json(saved) if saved else []
        self._fetched = self._tried = -math.inf
        self._fetching: asyncio.Task[None] | None = None

    async def refresh(self) -> list[Board]:
        began = time.monotonic()
        boards = await self._api.boards()
        self._fetched = began
        earlier = {board.name: board for board in self._boards}
        for board in boards:
            if known := earlier.get(board.name):  # for a field that the API left out this time
                board.deadline = board.deadline or known.deadline
                board.gpus = board.gpus or known.gpus
        if boards and boards != self._boards:  # an empty list is a glitch, not the end of them all
            self._boards = boards
            await self._save(_BOARDS.dump_json(boards).decode())
        return self._boards

    async def boards(self, patience: float = _PATIENCE_SECONDS) -> list[Board]:
        """Open ones first. Only an empty cache is waited for, and may stay empty."""
        if time.monotonic() - self._fetched > _FRESH_SECONDS:
            await self._recheck(0 if self._boards else patience)
        return self.known()

    def known(self) -> list[Board]:
        return open_first(self._boards)

    async def find(self, typed: str) -> Board:
        """Raises Unavailable if the API has never listed its leaderboards."""
        return (await self.look_up(typed))[0] or self.refuse(typed)

    async def look_up(self, typed: str) -> tuple[Board | None, float]:
        """Also gives how many seconds before this call the list was fetched."""
        asked = time.monotonic()
        await self.boards()
        board = self.cached(typed)
        if board is None or board.ended:  # it may be new, or its deadline moved
            await self._recheck(_PATIENCE_SECONDS / 2)
        return self.cached(typed), asked - self._fetched

    def refuse(self, typed: str) -> NoReturn:
        if not self._boards:
            raise Unavailable("Popcorn")
        raise MemberError(f"There is no leaderboard {typed[:80]}.", open_names(self._boards))

    def cached(self, typed: str) -> Board | None:
        name = matching(typed, [board.name for board in self._boards])
        return next((board for board in self._boards if board.name == name), None)

    async def _recheck(self, patience: float) -> None:
        idle = not self._fetching or self._fetching.done()
        if idle and time.monotonic() - self._tried > RECHECK_SECONDS:
            self._tried = time.monotonic()
            self._fetching = self._background.spawn(self._refresh_quietly())
        if self._fetching and patience:
            await asyncio.wait([self._fetching], timeout=patience)

    async def _refresh_quietly(self) -> None:
        try:
            await self.refresh()
        except MemberError:
            log.warning("The leaderboards could not be fetched; the cached ones stay in use")
