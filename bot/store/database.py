"""The connections to SQLite, the numbered migrations, and whether a database is there and whole."""

import asyncio
import contextlib
import sqlite3
from collections.abc import Iterable, Sequence
from importlib import resources
from pathlib import Path
from typing import Any, Self

import aiosqlite

from bot.errors import SetupError, is_damage, is_storage_fault
from bot.store.files import DataFolder

Statement = tuple[str, Sequence[object]]
_LOCK_WAIT_MS = 5000
_SCRUB_WAIT_MS = 200  # every write waits meanwhile


def migrations() -> list[str]:
    """Returns the scripts. The one at index N takes the schema from version N to N + 1."""
    scripts = (resources.files("bot.store") / "migrations").iterdir()
    named = sorted((x for x in scripts if x.name.endswith(".sql")), key=lambda x: x.name)
    return [script.read_text("utf-8") for script in named]


def check_version(version: int) -> None:
    if version > len(migrations()):
        raise SetupError(
            f"The database is from a newer version of popcorn-bot (schema {version}; this one "
            f"knows up to {len(migrations())}). Nothing was changed. Upgrade the bot."
        )


async def _connect(path: Path) -> aiosqlite.Connection:
    connection = await aiosqlite.connect(path, isolation_level=None, timeout=_LOCK_WAIT_MS / 1000)
    connection.row_factory = sqlite3.Row
    return connection


class Database:
    """Two connections, so that a SELECT never queues behind a write that waits for a lock."""

    def __init__(self, connection: aiosqlite.Connection) -> None:
        self._connection = self._reader = connection
        self._lock = asyncio.Lock()  # no statement may land inside another task's transaction

    @classmethod
    async def open(cls, path: Path) -> Self:
        database = cls(await _connect(path))
        try:
            await database._prepare()
            database._reader = await _connect(path)
        except BaseException:
            await database.close()
            raise
        return database

    async def _prepare(self) -> None:
        version = await self.value("PRAGMA user_version")
        check_version(version)
        await self._connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;"
            "PRAGMA secure_delete = ON;"
        )
        for number, script in enumerate(migrations()[version:], version + 1):
            await self._connection.executescript(
                f"BEGIN; {script}\nPRAGMA user_version = {number}; COMMIT;"
            )

    async def close(self) -> None:
        await self._reader.close()
        await self._connection.close()

    async def rows(self, sql: str, *values: object) -> list[sqlite3.Row]:
        if sql.startswith("SELECT"):
            return list(await self._reader.execute_fetchall(sql, values))
        async with self._lock:
            return list(await self._connection.execute_fetchall(sql, values))

    async def row(self, sql: str, *values: object) -> sqlite3.Row | None:
        return next(iter(await self.rows(sql, *values)), None)

    async def value(self, sql: str, *values: object) -> Any:
        row = await self.row(sql, *values)
        return row[0] if row else None

    async def together(self, statements: Iterable[Statement]) -> list[sqlite3.Row]:
        """Runs all or none, and returns the rows of the last."""
        rows: Iterable[sqlite3.Row] = ()
        async with self._lock:
            try:
                await self._connection.execute_fetchall("BEGIN IMMEDIATE")
                for sql, values in statements:
                    rows = await self._connection.execute_fetchall(sql, values)
                await self._connection.commit()
            except BaseException:
                await asyncio.shield(self._connection.rollback())
                raise
        return list(rows)

    async def shrink(self) -> None:
        """Gives the disk back what was deleted, where that is most of the file."""
        free, pages = [await self.value(f"PRAGMA {x}_count") for x in ("freelist", "page")]
        if 2 * free > pages:
            with contextlib.suppress(sqlite3.OperationalError):  # no room for the copy, or locked
                await self.rows("VACUUM")
            await self.scrub()

    async def scrub(self) -> bool:
        """Empties the write-ahead log, which still holds deleted rows.

        A backup can be in the way.
        """
        run = self._connection.execute_fetchall
        async with self._lock:
            try:
                await run(f"PRAGMA busy_timeout = {_SCRUB_WAIT_MS}")
                ((is_blocked, *_),) = await run("PRAGMA wal_checkpoint(TRUNCATE)")
            except sqlite3.Error as error:
                if not is_storage_fault(error):
                    raise
                return False
            finally:
                await run(f"PRAGMA busy_timeout = {_LOCK_WAIT_MS}")
        return not is_blocked


def read_only(database: Path) -> contextlib.closing[sqlite3.Connection]:
    return contextlib.closing(sqlite3.connect(f"{database.absolute().as_uri()}?mode=ro", uri=True))


def has_database(files: DataFolder) -> bool:
    """Whether there is one. SQLite would take an empty file, or a bare header, for a new one."""
    # Opening an empty file would delete the write-ahead log beside it.
    if not files.database.exists() or files.database.stat().st_size == 0:
        return False
    try:
        with read_only(files.database) as db:
            return bool(db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0])
    except sqlite3.Error:
        return True  # one that cannot be read


def check_not_lost(files: DataFolder) -> None:
    """Refuses to start without the database, as a new one would tidy all stored files away."""
    if not has_database(files) and any(files.runs.glob("*/*")):
        raise SetupError(
            f"The database {files.database} is missing or empty, but members' files are still "
            "there. Nothing was changed. Put it back, or run `popcorn-bot restore FILE`. "
            f"To start afresh, move {files.runs} away."
        )


def is_whole(db: sqlite3.Connection) -> bool:
    """Reads every page, and holds each index against its table."""
    try:
        return bool(db.execute("PRAGMA integrity_check(1)").fetchone()[0] == "ok")
    except sqlite3.Error as error:
        if is_damage(error):
            return False
        raise


def damaged(files: DataFolder, untouched: str = "Nothing was changed.") -> SetupError:
    return SetupError(
        f"The database {files.database} is damaged. {untouched} With the bot stopped, move "
        f"{files.database.name}* aside, and run `popcorn-bot restore FILE` on a backup."
    )
