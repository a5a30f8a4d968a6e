"""Fetches the API's two long lists, the leaderboards and the standings, in little memory."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from bot.popcorn.boards import Board, read_board
from bot.popcorn.errors import Unavailable
from bot.popcorn.json_list import ListSplitter
from bot.popcorn.standings import AnyRow, parse_standings
from bot.popcorn.transport import Transport, route, signed

T = TypeVar("T")

_BLOCK_BYTES = 1 << 18
_TABLES_AT_ONCE = 6
_TABLE_SECONDS = 60  # the wait for a turn included


class LongLists:
    def __init__(self, transport: Transport) -> None:
        self._api = transport
        self._table_slots = asyncio.Semaphore(_TABLES_AT_ONCE)

    async def boards(self) -> list[Board]:
        return await self.from_each_board(read_board)

    async def from_each_board(self, read: Callable[[bytes], T | None]) -> list[T]:
        """What `read` keeps of each one's JSON, which has the task's files and its secret seed."""
        splitter, kept = ListSplitter(), list[T]()

        def take(block: bytes) -> None:
            kept.extend(x for x in map(read, splitter.feed(block)) if x is not None)

        try:
            async with self._api.open("GET", f"{self._api.base_url}/leaderboards") as response:
                async for block in response.aiter_bytes(_BLOCK_BYTES):
                    await asyncio.to_thread(take, block)
            splitter.finish()
        except ValueError:
            raise Unavailable(self._api.service) from None
        return kept

    async def standings(
        self, board: str, gpu: str, cli_id: str | None = None, limit: int | None = None
    ) -> list[AnyRow]:
        """A long table takes megabytes, so keep only the rows that you need across an `await`."""
        url = self._api.base_url + route("submissions", board, gpu)
        options = {"headers": signed(cli_id), "params": {"limit": limit} if limit else {}}
        try:
            async with (
                asyncio.timeout(_TABLE_SECONDS),
                self._table_slots,
                self._api.open("GET", url, **options) as response,
            ):
                # `aread` would leave the body on the response, until the collector finds that.
                body = b"".join([block async for block in response.aiter_bytes()])
            return parse_standings(body)
        except (ValueError, TimeoutError):
            raise Unavailable(self._api.service) from None
