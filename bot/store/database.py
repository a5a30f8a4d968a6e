"""One SQLite connection, and the numbered migrations that bring a file up to date."""

import asyncio
import sqlite3
from collections.abc import Iterable, Sequence
from importlib import resources
from pathlib import Path
from typing import Any, Self

import aiosqlite

from bot.errors import SetupError

Statement = tuple[str, Sequence[object]]


def migrations() -> list[str]:
    """The script at index N takes the schema from version N to N + 1."""
    scripts = (resources.files("bot.store") / "migrations").iterdir()
    named = sorted((x for x in scripts if x.name.endswith(".sql")), key=lambda x: x.name)
    return [script.read_text("utf-8") for script in named]


def check_version(version: int) -> None:
    if version > len(migrations()):
        raise SetupError(
            f"The database is from a newer version of popcorn-bot (schema {version}; this one "
            f"knows up to {len(migrations())}). Nothing was changed. Upgrade the bot."
        )


class Database:
    def __init__(self, connection: aiosqlite.Connection) -> None:
        self._connection = connection
        self._turn = asyncio.Lock()  # no statement may land inside another task's transaction

    @classmethod
    async def open(cls, path: Path) -> Self:
        connection = await aiosqlite.connect(path, isolation_level=None)
        connection.row_factory = sqlite3.Row
        database = cls(connection)
        try:
            await database._prepare()
        except BaseException:
            await connection.close()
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
        await self._connection.close()

    async def rows(self, sql: str, *values: object) -> list[sqlite3.Row]:
        async with self._turn:
            return list(await self._connection.execute_fetchall(sql, values))

    async def row(self, sql: str, *values: object) -> sqlite3.Row | None:
        return next(iter(await self.rows(sql, *values)), None)

    async def value(self, sql: str, *values: object) -> Any:
        row = await self.row(sql, *values)
        return row[0] if row else None

    async def together(self, statements: Iterable[Statement]) -> list[sqlite3.Row]:
        """Run all or none, and return the rows of the last."""
        rows: Iterable[sqlite3.Row] = ()
        async with self._turn:
            try:
                await self._connection.execute_fetchall("BEGIN IMMEDIATE")
                for sql, values in statements:
                    rows = await self._connection.execute_fetchall(sql, values)
                await self._connection.commit()
            except BaseException:
                await asyncio.shield(self._connection.rollback())
                raise
        return list(rows)

    async def scrub(self) -> bool:
        """Empty the write-ahead log, which still holds deleted rows. A backup can be in the way."""
        return not await self.value("PRAGMA wal_checkpoint(TRUNCATE)")
