"""An untrusted SQLite file: read-only, plain tables only, and with a limit on the work done."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from bot.reports import limits
from bot.reports.models import UnreadableFile

_STEPS_PER_CHECK = 100_000


class Database:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        # Views, virtual tables and generated columns would run the file's own SQL.
        query = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0"
        self.tables = {name for (name,) in connection.execute(query) if isinstance(name, str)}
        connection.set_authorizer(self._authorize)
        self._columns: dict[str, set[str]] = {}

    @staticmethod
    def _authorize(action: int, *details: str | None) -> int:
        allowed = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_PRAGMA)
        inside_view_or_trigger = details[-1]
        is_allowed = action in allowed and not inside_view_or_trigger
        return sqlite3.SQLITE_OK if is_allowed else sqlite3.SQLITE_DENY

    def _stored_columns(self, table: str) -> set[str]:
        if table not in self._columns:
            described = self._connection.execute(f"PRAGMA table_xinfo({table})")
            self._columns[table] = {name for _, name, *_, hidden in described if not hidden}
        return self._columns[table]

    def endings(self, start: str) -> list[str]:
        """Returns what follows in the names of the tables that start so.

        Each is safe to put in a query.
        """
        named = (re.fullmatch(rf"{start}(\w*)", table, re.ASCII) for table in self.tables)
        return sorted(found[1] for found in named if found)

    def rows(
        self, table: str, *columns: str, row_id: object = None, key: str = "id"
    ) -> Iterator[tuple[Any, ...]]:
        """Yields these columns of the table's rows.

        No rows if the table is missing, and None for a column that this version lacks. The names
        are the caller's own constants, with an ending from `endings` at most.
        """
        if table not in self.tables:
            return iter(())
        stored = self._stored_columns(table)
        selected = ", ".join(f"[{name}]" if name in stored else "NULL" for name in columns)
        query = f"SELECT {selected} FROM {table}"
        if row_id is None:
            return self._connection.execute(query)
        if key not in stored:
            return iter(())
        return self._connection.execute(f"{query} WHERE {key} = ?", [row_id])

    def row(self, table: str, row_id: object, *columns: str, key: str = "id") -> tuple[Any, ...]:
        """Returns these columns of one row, all None if there is no such row."""
        missing = (None,) * len(columns)
        if not isinstance(row_id, int):
            return missing
        return next(self.rows(table, *columns, row_id=row_id, key=key), missing)

    def text(self, table: str, row_id: object, *columns: str) -> str:
        """Returns the text from the first of these columns that has any."""
        return next((x for x in self.row(table, row_id, *columns) if x and isinstance(x, str)), "")


def integer(value: object) -> int | None:
    return value if isinstance(value, int) else None


@contextmanager
def open_database(path: Path) -> Iterator[Database]:
    checks = count(1)
    try:
        address = f"{path.resolve().as_uri()}?mode=ro&immutable=1"
        with closing(sqlite3.connect(address, uri=True)) as connection:
            connection.text_factory = lambda data: data.decode(errors="replace")
            connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, limits.MAX_LINE_CHARS)
            connection.set_progress_handler(
                lambda: next(checks) * _STEPS_PER_CHECK > limits.MAX_SQLITE_STEPS, _STEPS_PER_CHECK
            )
            connection.execute("PRAGMA trusted_schema = OFF")
            connection.execute("PRAGMA cell_size_check = ON")
            yield Database(connection)
    except (sqlite3.Error, UnicodeDecodeError) as error:
        # SQLite's own message may quote the file.
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_INTERRUPT:
            raise UnreadableFile(
                "The export takes too much work to read.", "Trace a shorter part of the run."
            ) from error
        raise UnreadableFile(
            "The SQLite file is damaged or cut short.", "Export it again and resend it."
        ) from error
