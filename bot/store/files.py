"""The data folder: where everything lies, and each run's files."""

import contextlib
import os
import shutil
import uuid
from collections.abc import AsyncIterator, Collection, Iterator
from pathlib import Path

import filelock

from bot.errors import DiskFull, SetupError
from bot.store.room import Room
from bot.threads import in_thread

SOURCE = "source"  # in a run's folder: the member's file
PROBED_SOURCE = "probed-source"  # beside it: the file as it is sent, where it has the probe
RESERVE_BYTES = 100_000_000  # left for the database, and for unpacking reports


class DataFolder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.database = root / "bot.sqlite3"
        self.key_file = root / "secret.key"
        self.runs = root / "runs"
        self._scratch = root / "scratch"
        self.room = Room(lambda: self.free_bytes(), RESERVE_BYTES)

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other processes out. The system lets go of the lock when this one dies."""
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
        """Remove what a crash left behind."""
        shutil.rmtree(self._scratch, ignore_errors=True)
        for folder in (self.runs, self._scratch):
            folder.mkdir(mode=0o700, exist_ok=True)
        for folder in self.runs.iterdir():
            if folder.name not in kept:
                shutil.rmtree(folder, ignore_errors=True)

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.root).free

    def new_run_folder(self, expected_bytes: int) -> Path:
        if self.free_bytes() < expected_bytes + RESERVE_BYTES:
            raise DiskFull
        folder = self.runs / uuid.uuid4().hex
        folder.mkdir()
        return folder

    async def remove(self, folder: str) -> None:
        await in_thread(shutil.rmtree, self.runs / folder, ignore_errors=True)

    async def keep_only(self, folder: str | None, names: Collection[str]) -> None:
        def prune(paths: Iterator[Path]) -> None:
            for path in paths:
                if path.name not in names:
                    path.unlink(missing_ok=True)

        if folder:
            await in_thread(prune, (self.runs / folder).glob("*"))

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
