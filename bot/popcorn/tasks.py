"""A leaderboard's description and files, fetched on demand and without its seeds."""

import asyncio
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import partial

from bot.errors import MemberError
from bot.popcorn.boards import Board, board_from, read_listed
from bot.popcorn.errors import Unavailable
from bot.popcorn.listings import LongLists
from bot.popcorn.transport import Transport, route, signed

_DESCRIPTION_CHARACTERS = 100_000
FILES_BYTES = 300_000  # of one task together; a published one has under 60 kB
_FIRST_FILES = ("reference", "task")
_SUBMISSION_SLOT = "@SUBMISSION@"
_FETCH_SECONDS = 60
_DISTINCTIVE = 100_000  # a smaller seed is also an everyday number, such as a size
_HIDDEN = "<seed>"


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
    """Only `/leaderboards` has them. It is fetched once at a time, for all who wait by then."""

    def __init__(self, transport: Transport) -> None:
        self._api, self._long_lists = transport, LongLists(transport)
        self._lock, self._next = asyncio.Lock(), _Round()

    async def fetch(self, name: str) -> Task:
        """Closed or not: Popcorn gives every task to anyone, so `check_access` comes next."""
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
    """A task's author may have written one into a file, its name or the description."""
    for digits in filter(None, (re.search(r"\d{1,40}", str(seed)) for seed in seeds)):
        seed = int(digits[0])
        spellings = f"{seed}|{seed:_}|{seed:,}|0x0*{seed:x}(?![a-f])"
        if seed >= _DISTINCTIVE:
            text = re.sub(rf"(?i)(?<!\d)(?:{spellings})(?!\d)", _HIDDEN, text)
        else:
            after_the_word = rf"(?i)(seed(?:\W{{1,6}}|\sis\s))(?:{spellings})\b"
            text = re.sub(after_the_word, rf"\1{_HIDDEN}", text)
    return text
