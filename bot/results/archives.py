"""Adds a message's files to it. A zip that is too large is recompressed, and then split."""

import asyncio
import math
from dataclasses import dataclass, replace
from pathlib import Path

from bot.delivery.errors import TooLarge
from bot.delivery.places import Place
from bot.render.messages.archives import RECOMPRESSED, part_name, part_text, too_large_text
from bot.render.messages.cards import Attachment, Card
from bot.render.plain.text import lines
from bot.store.files import DataFolder
from bot.workers.pool import Workers

_REQUEST_BYTES = 24 << 20  # Discord takes 25 MiB in one request, whatever it allows for a file
# It fits wherever Discord still holds to its older limit, and stays the same across a restart.
_PART_BYTES = 10 << 20
_MOST_PARTS = 30


@dataclass(frozen=True)
class Archive:
    name: str
    path: Path


def _saying(card: Card, text: str) -> Card:
    return replace(card, content=lines(card.content, text))


class ArchiveSender:
    def __init__(self, files: DataFolder, workers: Workers) -> None:
        self._files, self._workers = files, workers

    async def amend(self, place: Place, name: str, card: Card, archive: Archive | None) -> None:
        if archive is None:
            if card.files:
                await _fits(place, name, card)
            return
        limit, size = min(place.file_limit(name), _REQUEST_BYTES), archive.path.stat().st_size
        if size <= limit:
            if await _fits(place, name, card.with_files(Attachment(archive.name, archive.path))):
                return
            limit = size - 1  # the place's limit is lower than it says
        await _fits(place, name, card)
        async with self._files.scratch() as scratch:
            await self._shrink(place, name, card, archive, limit, scratch)

    async def _shrink(
        self, place: Place, name: str, card: Card, archive: Archive, limit: int, scratch: Path
    ) -> None:
        path = scratch / "recompressed.zip"
        recompressed = await self._workers.recompress(archive.path, path)
        path = path if recompressed else archive.path
        size = path.stat().st_size
        if size <= limit:
            whole = _saying(card, RECOMPRESSED).with_files(Attachment(archive.name, path))
            if await _fits(place, name, whole):
                return
            limit = size // 2
        limit = min(limit, _PART_BYTES)
        while (count := math.ceil(size / max(limit, 1))) <= _MOST_PARTS:
            try:
                for number in range(1, count + 1):
                    data = await asyncio.to_thread(_read, path, (number - 1) * limit, limit)
                    text = part_text(archive.name, number, count, recompressed=recompressed)
                    part = Attachment(part_name(archive.name, number), data)
                    await place.post(f"{name} part {number} of {limit}", Card(text, files=[part]))
                return
            except TooLarge:
                limit //= 2
        await _fits(place, name, _saying(card, too_large_text(size)))


async def _fits(place: Place, name: str, card: Card) -> bool:
    try:
        await place.amend(name, card)
    except TooLarge:
        return False
    return True


def _read(path: Path, start: int, size: int) -> bytes:
    with path.open("rb") as file:
        file.seek(start)
        return file.read(size)
