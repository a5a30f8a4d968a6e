"""Makes a backup fit to start from, given that Discord and Popcorn have moved on since.

It works on the unpacked copy, before anything of that is in the data folder.
"""

import asyncio
import contextlib
import sqlite3
import time

from bot.models.causes import Cause
from bot.models.outcomes import Failure, Outcome
from bot.store.database import Database
from bot.store.erasures import Erasures
from bot.store.files import DataFolder, prune

_SKIPPED_NUMBERS = 100_000
_RESTORED = Failure(
    cause=Cause.RESTORED,
    title="The bot was restored from a backup",
    advice="This run was unfinished when the backup was made, and was not sent again. If it ended "
    "later, its result is in your thread or DMs, and a ranked time is in `/leaderboard show`. "
    "Otherwise, run it again.",
)


def settle(files: DataFolder, live: DataFolder) -> set[str]:
    """Returns the folders of the runs that come back."""
    asyncio.run(_erase_again(files, live))
    with contextlib.closing(sqlite3.connect(files.database)) as db, db:
        _end_unfinished_runs(db, files)
        # These have a result, which may have been posted. /runs shows it.
        db.execute("UPDATE runs SET state = 'parked' WHERE state = 'delivering'")
        # Whatever changed in the standings since the backup may have been announced too.
        db.execute("DELETE FROM watched")
        db.execute("DELETE FROM announcements")
        db.execute("DELETE FROM posts WHERE run IS NULL AND message_id IS NULL")
        for table in ("runs", "announcements"):
            _skip_numbers(db, table)
        folders = {row[0] for row in db.execute("SELECT folder FROM runs")}
    files.tidy(folders)
    return folders


async def _erase_again(files: DataFolder, live: DataFolder) -> None:
    """Opening the database also brings it up to this version's schema."""
    db = await Database.open(files.database)
    try:
        await Erasures(db, live).replay()
    finally:
        await db.close()


def _end_unfinished_runs(db: sqlite3.Connection, files: DataFolder) -> None:
    outcome = Outcome(failure=_RESTORED).model_dump_json(exclude={"shapes"})
    unfinished = "SELECT number, folder FROM runs WHERE state IN ('waiting', 'running')"
    for number, folder in db.execute(unfinished).fetchall():
        db.execute("INSERT OR REPLACE INTO outcomes VALUES (?, ?)", (number, outcome))
        db.execute(
            "UPDATE runs SET state = 'closed', ending = 'failed', cause = ?, summary = ?,"
            " ended_at = ? WHERE number = ?",
            (_RESTORED.cause, _RESTORED.title, time.time(), number),
        )
        prune(files.runs / folder, ())


def _skip_numbers(db: sqlite3.Connection, table: str) -> None:
    """Discord still has the buttons and nonces made after the backup, which go by number."""
    row = "FROM sqlite_sequence WHERE name = ?"
    (last,) = db.execute(f"SELECT total(seq) {row}", [table]).fetchone()
    db.execute(f"DELETE {row}", [table])
    db.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", [table, int(last) + _SKIPPED_NUMBERS])
