"""Makes a backup fit to start from, given that Discord and Popcorn have moved on since.

The database may be of any earlier schema, so this uses only what the first one had.
"""

import contextlib
import sqlite3
import time

from bot.models.causes import Cause
from bot.models.outcomes import Failure, Outcome
from bot.store.files import PROBED_SOURCE, SOURCE, DataFolder

_SKIPPED_NUMBERS = 100_000
_RESTORED = Failure(
    cause=Cause.RESTORED,
    title="The bot was restored from a backup",
    advice="This run was unfinished when the backup was made, and was not sent again. If it ended "
    "later, its result is in your thread or DMs, and a ranked time is in `/leaderboard show`. "
    "Otherwise, run it again.",
)


def settle(files: DataFolder) -> None:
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
        for path in files.runs.glob(f"{folder}/*"):
            if path.name not in (SOURCE, PROBED_SOURCE):  # such as half of a reply
                path.unlink()


def _skip_numbers(db: sqlite3.Connection, table: str) -> None:
    """Discord still has the buttons and nonces made after the backup, which go by number."""
    row = "FROM sqlite_sequence WHERE name = ?"
    (last,) = db.execute(f"SELECT total(seq) {row}", [table]).fetchone()
    db.execute(f"DELETE {row}", [table])
    db.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", [table, int(last) + _SKIPPED_NUMBERS])
