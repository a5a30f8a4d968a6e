"""Requests that make something in Discord, and so must outlive a caller that is stopped.

Cancelling one would not call it back: it would only lose the id of what it made.
"""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, Generic, TypeVar

Key = TypeVar("Key")
Made = TypeVar("Made")


class InFlight(Generic[Key, Made]):
    """One that fails is forgotten. One that succeeds is kept until it is dropped."""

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
