"""A child process for native code and untrusted files, with caps, and the typed calls to it.

Both ways, a message is one line of JSON.
"""

import asyncio
import contextlib
import inspect
import json
import logging
import os
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar, cast

import psutil
from pydantic import TypeAdapter

from bot.errors import DiskFull, MemberError
from bot.reports.models import UnreadableFile
from bot.wording import Text
from bot.workers.child import spawn
from bot.workers.serving import adapters_of

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

_START_SECONDS, _LAST_WORDS_BYTES = 120, 2000
_WATCH_SECONDS = 0.2
_NICENESS = 10  # answering Discord in time comes first
_TASKS_IN_A_LIFE, _MOST_GROWTH_BYTES = 200, 200 << 20
_REFUSAL: TypeAdapter[tuple[str, Text]] = TypeAdapter(tuple[str, Text])


class Call(Generic[T]):
    """A call of `task`, which has to stand at the top level of its module."""

    def __init__(self, task: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> None:
        self.task: Callable[..., T] = task
        self.arguments = inspect.signature(task).bind(*args, **kwargs).arguments

    def request(self) -> dict[str, Any]:
        adapters = adapters_of(self.task)
        arguments = {
            # A file's name need not be valid Unicode, which pydantic insists on.
            name: str(x) if isinstance(x, Path) else adapters[name].dump_python(x, mode="json")
            for name, x in self.arguments.items()
        }
        return {"module": self.task.__module__, "task": self.task.__name__, "arguments": arguments}

    def result(self, answer: str) -> T:
        return cast(T, adapters_of(self.task)["return"].validate_json(answer))

    def run_here(self) -> T:
        return self.task(**self.arguments)


class WorkerFailed(MemberError):
    """The task crashed the worker, or went past a cap."""


class _Died(Exception):
    pass


def _give_way(pid: int) -> None:
    if sys.platform != "win32":
        with contextlib.suppress(ProcessLookupError):
            os.setpriority(os.PRIO_PROCESS, pid, os.nice(0) + _NICENESS)


class Worker:
    """A warm worker serves task after task. Any other gets a new process for each."""

    def __init__(self, module: str, role: str, *, warm: bool, seconds: float, mib: int) -> None:
        self._module, self._role = module, role
        self._warm, self._seconds, self._max_bytes = warm, seconds, mib << 20
        self._process: asyncio.subprocess.Process | None = None
        self._starting: asyncio.subprocess.Process | None = None  # someone else began it
        self.used_at: float | None = None  # None: its process has seen no file
        self._lock = asyncio.Lock()
        self._tasks_left = self._worn_at_bytes = 0
        self._last_words = ""  # what its last process printed while it started
        self.healthy = True  # False while its process cannot be started

    @property
    def is_ready(self) -> bool:
        """Whether it would start on a task at once."""
        return bool(self._process and self._process.returncode is None) and not self._lock.locked()

    def adopt(self, process: asyncio.subprocess.Process) -> None:
        """Takes a process that has just been spawned, in place of starting one."""
        self._starting = process

    def take_from(self, other: "Worker") -> bool:
        """Takes the other's process, if that is ready and has seen no file."""
        if self._process or not other.is_ready or other.used_at is not None:
            return False
        self._process, other._process, self._tasks_left = other._process, None, 1
        return True

    async def renew(self, idle_seconds: float) -> None:
        """Ends a process that has seen a file, once it has been idle for so long."""
        if self.is_ready and self.used_at and time.monotonic() > self.used_at + idle_seconds:
            async with self._lock:
                await self.close()

    async def keep_warm(self) -> None:
        """Starts the process, and returns when it has ended."""
        with contextlib.suppress(WorkerFailed):
            async with self._lock:
                process = await self._started()
            await process.wait()

    async def call(self, call: Call[T], seconds: float | None = None) -> T:
        """Runs a call in the process. `seconds` shortens the time that it is allowed."""
        request = call.request() | {"seconds": min(seconds or self._seconds, self._seconds)}
        async with self._lock:
            try:
                try:
                    return call.result(await self._exchange(request))
                except _Died:  # perhaps not of this task: the system may have killed it
                    return call.result(await self._exchange(request))
            except _Died:
                raise WorkerFailed("It crashed the report reader.") from None
            finally:
                # Native code leaks a little with each task, and gives little memory back.
                self._tasks_left, self.used_at = self._tasks_left - 1, time.monotonic()
                if self._tasks_left <= 0 or self._resident_bytes() > self._worn_at_bytes:
                    await self.close()

    async def close(self) -> None:
        process, self._process, self._starting = self._process or self._starting, None, None
        if process:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            assert process.stderr and process.stdin
            process.stdin.close()
            printed, _ = await asyncio.gather(process.stderr.read(), process.wait())
            self._last_words = printed[-_LAST_WORDS_BYTES:].decode(errors="replace")

    async def _started(self) -> asyncio.subprocess.Process:
        if self._process and self._process.returncode is None:
            return self._process
        begun, self._starting = self._starting, None
        await self.close()
        try:
            self._process = begun or await spawn(self._module, self._role)
            _give_way(self._process.pid)
            await self._answer(_START_SECONDS)
        except (OSError, _Died, WorkerFailed) as error:
            self.healthy = False
            log.error("The %s worker does not start: %r %s", self._role, error, self._last_words)
            raise WorkerFailed("The report reader does not start.") from None
        self.used_at = None
        self.healthy, self._tasks_left = True, _TASKS_IN_A_LIFE if self._warm else 1
        self._worn_at_bytes = min(self._resident_bytes() + _MOST_GROWTH_BYTES, self._max_bytes // 2)
        return self._process

    async def _exchange(self, request: Mapping[str, Any]) -> str:
        process = await self._started()
        assert process.stdin
        process.stdin.write(json.dumps(request).encode() + b"\n")
        status, _, text = (await self._answer(request["seconds"])).partition(" ")
        if status == "ok":
            return text
        if status in ("unreadable", "refused"):
            kind = UnreadableFile if status == "unreadable" else MemberError
            raise kind(*_REFUSAL.validate_python(json.loads(text)))
        if status == "full":
            raise DiskFull
        log.error("The task %s failed in its worker: %s", request["task"], text)
        raise WorkerFailed("The report reader had an internal error.")

    async def _answer(self, seconds: float) -> str:
        """Reads one line. A process that does not give it is ended, as its next would be stale."""
        assert self._process and self._process.stdout
        reading = asyncio.ensure_future(self._process.stdout.readline())
        deadline = time.monotonic() + seconds
        try:
            while not (await asyncio.wait([reading], timeout=_WATCH_SECONDS))[0]:
                if time.monotonic() > deadline:
                    raise WorkerFailed(f"Reading it took more than the {seconds:g} s allowed.")
                if self._resident_bytes() > self._max_bytes:
                    cap = self._max_bytes >> 20
                    raise WorkerFailed(f"Reading it took more than the {cap} MiB allowed.")
            if isinstance(reading.exception(), ValueError):
                raise WorkerFailed("It holds more than can be kept of one file.")
            if not (line := reading.result()).endswith(b"\n"):
                raise _Died
        except BaseException:
            reading.cancel()
            await asyncio.wait([reading])
            await self.close()
            raise
        return line[:-1].decode()

    def _resident_bytes(self) -> int:
        with contextlib.suppress(psutil.Error):
            if self._process:
                return int(psutil.Process(self._process.pid).memory_info().rss)
        return 0
