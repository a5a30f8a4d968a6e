"""Requests to Discord: how they fail, and those that have to outlive their caller."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping
from typing import Any, Generic, TypeVar

import aiohttp
import discord

from bot.errors import SetupError
from bot.units import elapsed

THREAD_ARCHIVED, THREAD_LOCKED, UNKNOWN_CHANNEL = 50083, 160005, 10003
_REQUEST_TOO_LARGE, _OPENING_DMS_TOO_FAST = 40005, 40003
_USUAL_BAN_SECONDS = 600

Key = TypeVar("Key")
Made = TypeVar("Made")


# On Linux, discord.py lets a dropped connection through as aiohttp's own error.
PASSING_FAULTS = (discord.DiscordServerError, aiohttp.ClientError, ConnectionError, TimeoutError)
ANY_FAULT = (discord.HTTPException, *PASSING_FAULTS)


class Undeliverable(Exception):
    """No place would take the message. The text says why, for moderators."""


class Gone(Undeliverable):
    """The message or its channel has been deleted."""


class TooLarge(Exception):
    """The files are over this place's upload limit."""


class AddressLimited(SetupError):
    """Discord, or Cloudflare in front of it, turns this machine's requests away for a time."""

    def __init__(self, headers: Mapping[str, str]) -> None:
        told = headers.get("Retry-After", "")
        self.seconds = max(1, int(told)) if told.isdecimal() else _USUAL_BAN_SECONDS
        super().__init__(
            "Discord has rate-limited this machine's address (HTTP 429), as it does after too "
            "many requests from any program there. The network and the token are not at fault. "
            f"The next try is due in {elapsed(self.seconds)}."
        )


def is_passing(error: BaseException) -> bool:
    if isinstance(error, discord.HTTPException) and (
        error.status == 429 or error.code == _OPENING_DMS_TOO_FAST
    ):
        return True
    return isinstance(error, PASSING_FAULTS)


def is_too_large(error: BaseException) -> bool:
    if not isinstance(error, discord.HTTPException):
        return False
    return error.status == 413 or error.code == _REQUEST_TOO_LARGE


# Requests that make something in Discord, and so must outlive a caller that is stopped. Cancelling
# one would not call it back: it would only lose the id of what it made.


class InFlight(Generic[Key, Made]):
    """Requests under way. One that fails is forgotten, and one that succeeds is kept."""

    def __init__(self) -> None:
        self._tasks: dict[Key, asyncio.Task[Made]] = {}

    def get(self, key: Key) -> asyncio.Task[Made] | None:
        return self._tasks.get(key)

    def join_or_start(
        self, key: Key, request: Callable[[], Coroutine[Any, Any, Made]]
    ) -> asyncio.Task[Made]:
        def forget_failure(task: asyncio.Task[Made]) -> None:
            if task.cancelled() or task.exception():
                self.drop(key)

        if key not in self._tasks:
            self._tasks[key] = asyncio.create_task(request())
            self._tasks[key].add_done_callback(forget_failure)
        return self._tasks[key]

    def drop(self, key: Key) -> None:
        self._tasks.pop(key, None)
