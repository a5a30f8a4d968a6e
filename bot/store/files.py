"""The data folder: where everything lies, each run's files, and the disk space for them."""

import asyncio
import contextlib
import hashlib
import os
import secrets
import shutil
import time
import uuid
import zipfile
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from pathlib import Path

import filelock

from bot.background import in_thread
from bot.errors import DiskFull, SetupError, is_disk_full
from bot.logs import without_cli_ids
from bot.models.runs import NO_SPACE, Note

Notify = Callable[[Note | None], None]
_LOOK_SECONDS = 1.0
_WORTH_A_TRY_BYTES = 10_000_000

SOURCE = "source"  # in a run's folder: the member's file
PROBED_SOURCE = "probed-source"  # beside it: the file as it is sent, where it has the probe
EMPTY_ZIP_BYTES = 22
RESERVE_BYTES = 100_000_000  # left for the database, and for unpacking reports


class DiskSpace:
    def __init__(self, free_bytes: Callable[[], int], reserve: int) -> None:
        # With no reserve, nothing is set aside: only a write that fails is waited for.
        self._free_bytes, self._reserve = free_bytes, reserve
        self._set_aside = self._waiting = 0

    @property
    def is_short(self) -> bool:
        return bool(self._waiting) or self._free_bytes() < self._reserve

    @contextlib.asynccontextmanager
    async def set_aside(self, size: int, notify: Notify) -> AsyncIterator[None]:
        """Waits until `size` fits beside the reserve and what is set aside for others."""
        while self._reserve and self._free_bytes() < self._reserve + self._set_aside + size:
            with self._waited_for(notify):
                await asyncio.sleep(_LOOK_SECONDS)
        self._set_aside += size
        try:
            yield
        finally:
            self._set_aside -= size

    async def wait_for_more(self, most_seconds: float, notify: Notify) -> None:
        """Waits after a write failed.

        The time is capped, as a quota can be full on an empty disk.
        """
        enough, end = self._free_bytes() + _WORTH_A_TRY_BYTES, time.monotonic() + most_seconds
        with self._waited_for(notify):
            while self._free_bytes() < enough and (left := end - time.monotonic()) > 0:
                await asyncio.sleep(min(left, _LOOK_SECONDS))

    async def retry_write(self, write: Callable[[], None], notify: Notify) -> None:
        """Repeats a write, in a thread, until there is room for it."""
        while True:
            try:
                return await in_thread(write)
            except OSError as error:
                if not is_disk_full(error):
                    raise
            await self.wait_for_more(_LOOK_SECONDS, notify)

    @contextlib.contextmanager
    def _waited_for(self, notify: Notify) -> Iterator[None]:
        notify(NO_SPACE)
        self._waiting += 1
        try:
            yield
        finally:
            self._waiting -= 1
            notify(None)


def member_key(member_id: int) -> str:
    """Stands for a member where their Discord id is not to be kept."""
    return hashlib.sha256(str(member_id).encode()).hexdigest()[:16]


def whole_zips(folder: Path) -> list[Path]:
    """Returns a run's zips in the order in which they arrived, without the empty ones."""
    paths = sorted(folder.glob("trace-*.zip"), key=lambda path: (len(path.name), path.name))
    return [x for x in paths if x.stat().st_size > EMPTY_ZIP_BYTES and zipfile.is_zipfile(x)]


def prune(folder: Path, names: Collection[str]) -> None:
    """Deletes all of a run's files but its source, its whole zips and those named."""
    kept = {SOURCE, PROBED_SOURCE, *names, *(path.name for path in whole_zips(folder))}
    for path in folder.glob("*"):
        if path.name not in kept:
            path.unlink(missing_ok=True)


class DataFolder:
    def __init__(self, root: Path, reserve: int = RESERVE_BYTES) -> None:
        self.root, self._reserve = root, reserve
        self.database = root / "bot.sqlite3"
        self.key_file = root / "secret.key"
        self.runs = root / "runs"
        self.erasures = root / "erasures.json"
        self.set_aside = root / "set-aside"  # runs' folders that a restored database does not know
        self._scratch = root / "scratch"
        self.space = DiskSpace(lambda: self.free_bytes(), reserve)

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        """Keeps other processes out. The system lets go of the lock when this one dies."""
        lock = filelock.FileLock(self.root / "lock", thread_local=False)
        try:
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock.acquire(blocking=False)
        except filelock.Timeout:
            raise SetupError(
                f"Another popcorn-bot is already using {self.root}. Stop it first, or set "
                "POPCORN_BOT_DATA_DIR to another folder."
            ) from None
        except OSError as error:
            raise SetupError(
                f"POPCORN_BOT_DATA_DIR: cannot write to {self.root}: {error.strerror}."
            ) from None
        try:
            yield
        finally:
            lock.release()

    def tidy(self, kept: Collection[str]) -> None:
        """Removes what a crash left behind."""
        shutil.rmtree(self._scratch, ignore_errors=True)
        for folder in (self.runs, self._scratch):
            folder.mkdir(mode=0o700, exist_ok=True)
        for folder in self.runs.iterdir():
            if folder.name not in kept:
                shutil.rmtree(folder, ignore_errors=True)

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.root).free

    def new_run_folder(self, expected_bytes: int, member_id: int) -> Path:
        """Makes a folder that is named for its member, so /forget reaches it without a row."""
        if self.free_bytes() < expected_bytes + self._reserve:
            raise DiskFull
        folder = self.runs / (member_key(member_id) + secrets.token_hex(8))
        folder.mkdir()
        return folder

    async def remove(self, folder: str) -> None:
        await in_thread(shutil.rmtree, self.runs / folder, ignore_errors=True)

    async def keep_only(self, folder: str | None, names: Collection[str]) -> None:
        """Removes all else but whole zips, which the service cannot send again."""
        if folder:
            await in_thread(prune, self.runs / folder, names)

    async def size_of(self, folder: str | None) -> int:
        def add_up() -> int:
            size = 0
            for path in (self.runs / folder).glob("*") if folder else []:
                with contextlib.suppress(FileNotFoundError):  # its run may still be writing
                    size += path.stat().st_size
            return size

        return await asyncio.to_thread(add_up)

    async def drop_set_aside(self, *, before: float = 0, of_member: int | None = None) -> None:
        """Deletes those that were set aside before a time, and those of a member."""
        for folder in list(self.set_aside.glob("*")):
            is_theirs = of_member is not None and folder.name.startswith(member_key(of_member))
            if is_theirs or folder.stat().st_mtime < before:
                await in_thread(shutil.rmtree, folder, ignore_errors=True)

    @contextlib.asynccontextmanager
    async def scratch(self) -> AsyncIterator[Path]:
        folder = self._scratch / uuid.uuid4().hex
        folder.mkdir()
        try:
            yield folder
        finally:
            await in_thread(shutil.rmtree, folder, ignore_errors=True)


async def write_durably(path: Path, data: bytes) -> None:
    def write() -> None:
        with path.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())

    await in_thread(write)


async def keep_log(folder: Path, name: str, text: str) -> str:
    await write_durably(folder / name, without_cli_ids(text).encode(errors="replace"))
    return name
