"""Ctrl-C, a closed terminal or an agent's time limit stops the work, and not the saving."""

import asyncio
import contextlib
import signal
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")
_SIGNALS = [x for x in signal.Signals if x.name in ("SIGINT", "SIGTERM", "SIGHUP")]


class Stopped(Exception):
    pass


class Stopper:
    """It holds the signals until the event loop closes."""

    def __init__(self) -> None:
        self.signal: int | None = None
        self._work: asyncio.Task[Any] | None = None
        for number in _SIGNALS:
            if signal.getsignal(number) == signal.SIG_IGN:  # as under nohup
                continue
            # Off the main thread, and on Windows, Ctrl-C comes as a plain cancellation.
            with contextlib.suppress(RuntimeError):
                asyncio.get_running_loop().add_signal_handler(number, self._stop, number)

    async def run(self, work: Coroutine[Any, Any, T]) -> T:
        self._work = task = asyncio.create_task(work)
        if self.signal:
            task.cancel()
        try:
            return await task
        except asyncio.CancelledError:
            self.signal = self.signal or signal.SIGINT
            raise Stopped from None

    def _stop(self, number: int) -> None:
        self.signal = number
        if self._work:
            self._work.cancel()
