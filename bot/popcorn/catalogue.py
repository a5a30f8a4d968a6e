"""The cached list of leaderboards, and each one's task, which is fetched on demand."""

import asyncio
import logging
import math
import re
import time
from collections.abc import Awaitable, Callable, Collection, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import NoReturn

from pydantic import TypeAdapter

from bot.background import Background
from bot.errors import MemberError
from bot.popcorn.boards import Board, board_from, matching, open_first, open_names, read_listed
from bot.popcorn.client import LongLists, Popcorn
from bot.popcorn.errors import Unavailable
from bot.popcorn.transport import Transport, route, signed

log = logging.getLogger(__name__)

_BOARDS = TypeAdapter(list[Board])
_FRESH_SECONDS = 300
RECHECK_SECONDS = 2  # the least time between two fetches that members can cause
_PATIENCE_SECONDS = 10

_DESCRIPTION_CHARACTERS = 100_000
FILES_BYTES = 300_000  # of one task together; a published one has under 60 kB
_FIRST_FILES = ("reference", "task")
_SUBMISSION_SLOT = "@SUBMISSION@"
_FETCH_SECONDS = 60
_DISTINCTIVE = 100_000  # a smaller seed is also an everyday number, such as a size
_HIDDEN = "<seed>"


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
        """Returns the list, open ones first.

        Only an empty cache is waited for, and may stay empty.
        """
        if time.monotonic() - self._fetched > _FRESH_SECONDS:
            await self._recheck(0 if self._boards else patience)
        return self.known()

    def known(self) -> list[Board]:
        return open_first(self._boards)

    async def find(self, typed: str) -> Board:
        """Raises Unavailable if the API has never listed its leaderboards."""
        return (await self.look_up(typed))[0] or self.refuse(typed)

    async def look_up(self, typed: str) -> tuple[Board | None, float]:
        """Returns the leaderboard, and how many seconds before this call the list was fetched."""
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


@dataclass(frozen=True)
class Task:
    board: Board
    description: str
    files: dict[str, bytes]  # the reference and the task first
    left_out: list[str]  # files that are too large, or that came without their text


@dataclass
class _Round:
    """The members who share one fetch."""

    names: set[str] = field(default_factory=set)
    tasks: dict[str, Task] | None = None
    has_failed: bool = False


class Tasks:
    """Tasks from `/leaderboards`, which is fetched once at a time for all who wait by then."""

    def __init__(self, transport: Transport) -> None:
        self._api, self._long_lists = transport, LongLists(transport)
        self._lock, self._next = asyncio.Lock(), _Round()

    async def fetch(self, name: str) -> Task:
        """Returns the task, even a closed one, so `check_access` has to come next."""
        own = self._next
        own.names.add(name)
        async with self._lock:
            if own is self._next:
                self._next = _Round()
            # The member who began the fetch may have given up on it.
            if own.tasks is None and not own.has_failed:
                try:
                    own.tasks = await self._fetch(own.names)
                except MemberError:
                    own.has_failed = True
                    raise
        if own.tasks is None:
            raise Unavailable(self._api.service)
        if name not in own.tasks:
            raise MemberError(f"Popcorn no longer lists {name}. See /leaderboard list.")
        return own.tasks[name]

    async def check_access(self, name: str, cli_id: str | None) -> None:
        """Raises Refused unless the member may see it. This is the cheapest route that checks."""
        await self._api.call(list[object], "GET", route("gpus", name), headers=signed(cli_id))

    async def _fetch(self, names: Collection[str]) -> dict[str, Task]:
        try:
            async with asyncio.timeout(_FETCH_SECONDS):
                tasks = await self._long_lists.from_each_board(partial(_read_task, names))
        except TimeoutError:
            raise Unavailable(self._api.service) from None
        return {task.board.name: task for task in tasks}


def _read_task(names: Collection[str], item: bytes) -> Task | None:
    listed = read_listed(item)
    if listed is None or listed.name not in names:
        return None
    clean = partial(_without_seeds, seeds=(listed.secret_seed, listed.task.seed))
    sources, listed.task.files = listed.task.files, {}  # so that `board_from` does not search them
    files, left_out, room = {}, [], FILES_BYTES
    for name in sorted(sources, key=_place):
        if (text := sources[name]) == _SUBMISSION_SLOT:
            continue
        if (
            isinstance(text, str)
            and len(text) <= room
            and len(data := clean(text).encode()) <= room
        ):
            files[clean(name)] = data
            room -= len(data)
        else:
            left_out.append(clean(name))
    description = clean(listed.description)[:_DESCRIPTION_CHARACTERS]
    return Task(board_from(listed), description, files, left_out)


def _place(name: str) -> tuple[int, str]:
    stem = name.partition(".")[0]
    return _FIRST_FILES.index(stem) if stem in _FIRST_FILES else len(_FIRST_FILES), name


def _without_seeds(text: str, seeds: Iterable[object]) -> str:
    # A task's author may have written one into a file, its name or the description.
    for digits in filter(None, (re.search(r"\d{1,40}", str(seed)) for seed in seeds)):
        seed = int(digits[0])
        spellings = f"{seed}|{seed:_}|{seed:,}|0x0*{seed:x}(?![a-f])"
        if seed >= _DISTINCTIVE:
            text = re.sub(rf"(?i)(?<!\d)(?:{spellings})(?!\d)", _HIDDEN, text)
        else:
            after_the_word = rf"(?i)(seed(?:\W{{1,6}}|\sis\s))(?:{spellings})\b"
            text = re.sub(after_the_word, rf"\1{_HIDDEN}", text)
    return text
