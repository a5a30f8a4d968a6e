"""Whether the database is there and whole. Nothing here changes it."""

import contextlib
import sqlite3
from pathlib import Path

from bot.errors import SetupError, is_damage
from bot.store.files import DataFolder


def read_only(database: Path) -> contextlib.closing[sqlite3.Connection]:
    return contextlib.closing(sqlite3.connect(f"{database.absolute().as_uri()}?mode=ro", uri=True))


def has_database(files: DataFolder) -> bool:
    """SQLite takes an empty file for a new database, and likewise one that has only its header."""
    # Opening an empty file would delete the write-ahead log beside it.
    if not files.database.exists() or files.database.stat().st_size == 0:
        return False
    try:
        with read_only(files.database) as db:
            return bool(db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0])
    except sqlite3.Error:
        return True  # one that cannot be read


def check_not_lost(files: DataFolder) -> None:
    """A new database would know none of the stored files, so they would all be tidied away."""
    if not has_database(files) and any(files.runs.glob("*/*")):
        raise SetupError(
            f"The database {files.database} is missing or empty, but members' files are still "
            "there. Nothing was changed. Put it back, or run `popcorn-bot restore FILE`. "
            f"To start afresh, move {files.runs} away."
        )


def is_whole(db: sqlite3.Connection) -> bool:
    """It reads every page, and holds each index against its table."""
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
