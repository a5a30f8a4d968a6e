"""Stores a profile's reply as it arrives: each zip as a file, and then the text that names them.

A profile cannot be fetched again, so on a full disk it stops reading and waits for room.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from functools import partial
from pathlib import Path

from bot.popcorn.events import Piece, Splitter, final_event, unpack_events, write_pieces
from bot.popcorn.models import ErrorEvent, ResultEvent
from bot.store.room import Room, Say
from bot.threads import in_thread

_TEXT = "events"
_WHOLE_REPLY = "reply"  # as the first release stored it
_WRITE_BYTES = 1 << 20


async def stored_event(folder: Path) -> ResultEvent | ErrorEvent | None:
    """None unless a whole reply is there."""
    if (text := folder / _TEXT).exists():
        return await asyncio.to_thread(lambda: final_event(text.read_bytes()))
    reply = folder / _WHOLE_REPLY
    return await in_thread(unpack_events, reply) if reply.exists() else None


class Reception:
    """Of one try."""

    def __init__(
        self, folder: Path, room: Room, say: Say, zip_arrived: Callable[[Path], None]
    ) -> None:
        self._folder, self._room, self._say, self._zip_arrived = folder, room, say, zip_arrived
        self._splitter = Splitter()
        self._pieces: list[Piece] = []

    async def take(self, chunks: AsyncIterator[bytes]) -> None:
        unwritten = 0
        async for chunk in chunks:
            pieces = list(self._splitter.feed(chunk))
            self._pieces += pieces
            unwritten += len(chunk)
            if unwritten >= _WRITE_BYTES or any(piece.is_last for piece in pieces):
                unwritten = 0
                await self._write()

    async def finish(self) -> ResultEvent | ErrorEvent | None:
        """The final event, now safe on disk. It may have come even though the connection broke."""
        text = self._splitter.text
        if event := await asyncio.to_thread(final_event, text):
            whole = [Piece(_TEXT, 0, text, is_last=True)]
            await self._room.insist(partial(write_pieces, self._folder, whole), self._say)
        return event

    async def _write(self) -> None:
        pieces, self._pieces = _joined(self._pieces), []
        await self._room.insist(partial(write_pieces, self._folder, pieces), self._say)
        for piece in pieces:
            if piece.is_last:
                self._zip_arrived(self._folder / piece.name)


def _joined(pieces: list[Piece]) -> list[Piece]:
    """One for each zip, as every write of a thread has to win the interpreter back."""
    by_name: dict[str, list[Piece]] = {}
    for piece in pieces:
        by_name.setdefault(piece.name, []).append(piece)
    return [
        Piece(name, parts[0].offset, b"".join(x.data for x in parts), parts[-1].is_last)
        for name, parts in by_name.items()
    ]
