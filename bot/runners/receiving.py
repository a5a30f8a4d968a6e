"""Stores a profile's replies as they arrive, and makes one result of all that they hold.

A profile cannot be fetched again. So each try has files of its own, a zip gets its name only once
it is whole, and on a full disk the reading stops and waits for room.
"""

from collections.abc import AsyncIterator, Callable, Iterator
from functools import partial
from pathlib import Path

from pydantic import BaseModel

from bot.models.outcomes import Failure, ShapeResult
from bot.models.runs import Request
from bot.popcorn.diagnosis import service_fault
from bot.popcorn.events import Piece, Splitter, final_event, partial_result, write_pieces
from bot.popcorn.models import ErrorEvent, FullResult, ResultEvent
from bot.popcorn.refusals import refusal
from bot.popcorn.verdicts import JudgedShape, profiled_shapes
from bot.store.files import SOURCE, whole_zips
from bot.store.room import DiskSpace, Notify

_TEXTS = "events*"
_WHOLE_REPLY = "reply"  # as data format 1 stored it
_WRITE_BYTES = 1 << 20
_LONGEST_FAULT = 100_000


def stored_replies(folder: Path) -> list[Path]:
    """The text of each try's reply, the earliest first."""
    texts = sorted(folder.glob(_TEXTS), key=lambda path: (len(path.name), path.name))
    return [*folder.glob(_WHOLE_REPLY), *texts]


class ReplyWriter:
    """Writes one reply to disk as it arrives: each zip as a file, and the text that names them."""

    def __init__(
        self, folder: Path, space: DiskSpace, notify: Notify, zip_arrived: Callable[[Path], None]
    ) -> None:
        self._folder, self._space, self._notify, self._zip_arrived = (
            folder,
            space,
            notify,
            zip_arrived,
        )
        attempt = len(stored_replies(folder)) + 1
        self._splitter = Splitter(f"events-{attempt}", f"trace-{attempt}-")
        self._pieces: list[Piece] = []

    async def take(self, chunks: AsyncIterator[bytes]) -> None:
        unwritten = 0
        async for chunk in chunks:
            pieces = list(self._splitter.feed(chunk))
            self._pieces += pieces
            unwritten += len(chunk)
            if unwritten >= _WRITE_BYTES or any(piece.ends_zip for piece in pieces):
                unwritten = 0
                await self._write()

    async def finish(self) -> None:
        """Call it however the reply ended: its last event may have come before the cut."""
        self._pieces += self._splitter.finish()
        if self._pieces:
            await self._write()

    async def _write(self) -> None:
        pieces = _joined(self._pieces)
        await self._space.retry_write(partial(write_pieces, self._folder, pieces), self._notify)
        self._pieces = []
        for piece in pieces:
            if piece.ends_zip:
                self._zip_arrived(self._folder / piece.name)


def _joined(pieces: list[Piece]) -> list[Piece]:
    """One for each file, as every write of a thread has to win the interpreter back."""
    by_name: dict[str, list[Piece]] = {}
    for piece in sorted(pieces, key=lambda piece: piece.is_zip):  # a whole zip is always named
        by_name.setdefault(piece.name, []).append(piece)
    return [
        parts[-1]._replace(offset=parts[0].offset, data=b"".join(x.data for x in parts))
        for parts in by_name.values()
    ]


class Replies(BaseModel):
    """What the tries of one profile have brought."""

    is_whole: bool = False  # the last reply came to its end
    shapes: list[JudgedShape] = []
    spares: list[ShapeResult] = []  # of an earlier try, where a later one has the shape too
    failure: Failure | None = None
    log: str = ""
    device: str | None = None
    fingerprint: str | None = None
    is_hosted: bool = False


def judge_replies(folder: Path, request: Request) -> Replies:
    source, replies = (folder / SOURCE).read_bytes().decode(), Replies()
    has_result = False
    for text in _texts(folder):
        event = final_event(text)
        result = _result_of(event or partial_result(text))
        if event and not replies.is_whole:
            replies.is_whole, has_result = True, bool(result.runs)
            if not has_result:
                _add_fault(replies, event, result)
        replies.device = replies.device or (result.system and result.system.gpu) or None
        if metadata := result.profile_metadata:
            replies.is_hosted, replies.fingerprint = True, metadata.config_sha256
        profiled = {
            x.shape.index for x in replies.shapes if x.shape.archive and not x.shape.failure
        }
        for judged in profiled_shapes(result, request, source):
            shape = judged.shape
            has_zip = shape.archive is not None and (folder / shape.archive).exists()
            if has_zip and shape.index in profiled:
                replies.spares.append(shape)
            elif has_zip or event:
                replies.shapes.append(judged)
    if not has_result:
        named = {x.archive for x in (*replies.spares, *(x.shape for x in replies.shapes))}
        unnamed = (path.name for path in whole_zips(folder) if path.name not in named)
        replies.shapes += [
            JudgedShape(shape=ShapeResult(index=request.shape, archive=name)) for name in unnamed
        ]
    replies.shapes.sort(key=lambda judged: judged.shape.index or 0)
    return replies


def _texts(folder: Path) -> Iterator[bytes]:
    """The latest first."""
    for path in reversed(stored_replies(folder)):
        if path.name == _WHOLE_REPLY:
            splitter = Splitter("events", "trace-")
            with path.open("rb") as file:
                while block := file.read(_WRITE_BYTES):
                    write_pieces(folder, splitter.feed(block))
            write_pieces(folder, splitter.finish())
            path.unlink()
            path = folder / "events"
        yield path.read_bytes() if path.exists() else b""


def _result_of(event: ResultEvent | ErrorEvent | None) -> FullResult:
    return event.results[0] if isinstance(event, ResultEvent) and event.results else FullResult()


def _add_fault(replies: Replies, event: ResultEvent | ErrorEvent, result: FullResult) -> None:
    detail = result.error or "The runner sent no result."
    if isinstance(event, ErrorEvent):
        if event.status_code and not event.raw_error:
            replies.failure = refusal("Popcorn", event.status_code, event.detail).failure
            return
        detail = f"{event.detail}\n{event.raw_error}".strip()
    replies.failure = service_fault(detail[-_LONGEST_FAULT:])
    replies.log = "" if replies.failure.excerpt == detail else detail[-_LONGEST_FAULT:]
