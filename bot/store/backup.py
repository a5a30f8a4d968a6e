"""Backs up the database and the runs' files, never the key, and restores them fit to start from."""

import asyncio
import contextlib
import os
import re
import shutil
import sqlite3
import tarfile
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from bot.errors import SetupError, is_damage
from bot.models.outcomes import Failure, Outcome
from bot.models.runs import Cause
from bot.store.database import (
    Database,
    check_not_lost,
    check_version,
    damaged,
    has_database,
    is_whole,
    read_only,
)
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

_NO_BACKUP = "No backup was written or replaced."
_ENTRY = re.compile(r"bot\.sqlite3|runs/[0-9a-f]{32}/\w[\w.-]*")


# Makes a backup fit to start from, given that Discord and Popcorn have moved on since. It works on
# the unpacked copy, before anything of that is in the data folder.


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
    # Opening the database also brings it up to this version's schema.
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
    # Discord still has the buttons and nonces made after the backup, which go by number.
    row = "FROM sqlite_sequence WHERE name = ?"
    (last,) = db.execute(f"SELECT total(seq) {row}", [table]).fetchone()
    db.execute(f"DELETE {row}", [table])
    db.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", [table, int(last) + _SKIPPED_NUMBERS])


def back_up(files: DataFolder, target: Path) -> int:
    """Writes a backup, also while the bot runs, and returns how many runs it holds.

    An earlier backup is replaced only by one that `restore` would take.
    """
    check_not_lost(files)
    if not has_database(files):
        raise SetupError(f"There is no database in {files.root}. Check POPCORN_BOT_DATA_DIR.")
    if target.exists() and not _is_backup(target, files):
        raise SetupError(f"{target} exists and is not a backup. Choose another name.")
    try:
        with tempfile.TemporaryDirectory(dir=target.parent) as drafts:
            snapshot, draft = Path(drafts, files.database.name), Path(drafts, "backup")
            runs, folders = _snapshot(files, snapshot)
            if target.exists() and folders and not any((files.runs / x).exists() for x in folders):
                raise SetupError(
                    f"All the runs' files are missing from {files.runs}, and {target} may have "
                    f"them. {_NO_BACKUP} Put them back, or choose another name."
                )
            draft.touch(mode=0o600)
            with draft.open("wb") as file:
                with tarfile.open(fileobj=file, mode="w") as archive:
                    archive.add(snapshot, snapshot.name)
                    for folder in folders:
                        _add_folder(archive, files, folder)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
    except (OSError, sqlite3.Error) as error:
        if is_damage(error):
            raise damaged(files, _NO_BACKUP) from None
        raise SetupError(f"Cannot write the backup {target}: {_reason(error)}.") from None
    return runs


def _is_backup(path: Path, files: DataFolder) -> bool:
    with contextlib.suppress(OSError, tarfile.TarError), tarfile.open(path) as archive:
        first = archive.next()
        return first is not None and first.name == files.database.name
    return path.is_file() and path.stat().st_size == 0


def _snapshot(files: DataFolder, to: Path) -> tuple[int, list[str]]:
    with read_only(files.database) as live, contextlib.closing(sqlite3.connect(to)) as copy:
        live.backup(copy)
        copy.execute("PRAGMA journal_mode = DELETE")
        if not is_whole(copy):
            raise damaged(files, _NO_BACKUP)
        folders = [row[0] for row in copy.execute("SELECT folder FROM runs")]
    return len(folders), [folder for folder in folders if folder]


def _add_folder(archive: tarfile.TarFile, files: DataFolder, folder: str) -> None:
    for path in sorted((files.runs / folder).glob("*")):
        name = f"runs/{folder}/{path.name}"
        if not path.is_file() or not _ENTRY.fullmatch(name):
            continue  # not the bot's, and `restore` would refuse the whole backup for it
        # The running bot may remove a file at any moment; one that is open stays whole.
        with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
            archive.addfile(archive.gettarinfo(None, name, file), file)


class Restored(NamedTuple):
    runs: int
    set_aside: int  # runs whose files are newer than the backup


def restore(files: DataFolder, source: Path) -> Restored:
    """Restores a backup into a folder with no database."""
    with files.claimed():
        if has_database(files):
            raise SetupError(
                f"{files.root} already holds a database, and restoring would destroy it. "
                f"Move {files.database.name}* aside, or set POPCORN_BOT_DATA_DIR to a new folder."
            )
        try:
            with tempfile.TemporaryDirectory(dir=files.root) as drafts:
                draft = DataFolder(Path(drafts))
                _extract(source, draft)
                _verify(draft.database)
                known = settle(draft, files)
                restored = Restored(_verify(draft.database), _set_aside(files, known))
                for stale in files.root.glob(f"{files.database.name}-*"):  # another database's log
                    stale.unlink()
                shutil.copytree(
                    draft.runs, files.runs, copy_function=os.replace, dirs_exist_ok=True
                )
                draft.database.replace(files.database)  # last, so that a failure can be retried
        except OSError as error:
            raise SetupError(f"Cannot restore {source}: {_reason(error)}.") from None
        except (tarfile.TarError, sqlite3.Error, EOFError):
            raise SetupError(
                f"{source} is damaged, or is not a file made by `popcorn-bot backup`."
            ) from None
    return restored


def _set_aside(files: DataFolder, known: set[str]) -> int:
    # The next start would delete the folders that the database does not know.
    unknown = [folder for folder in files.runs.glob("*") if folder.name not in known]
    for folder in unknown:
        files.set_aside.mkdir(mode=0o700, exist_ok=True)
        os.utime(folder)  # the time that they are kept for starts now
        shutil.move(folder, files.set_aside / folder.name)
    # An earlier restore, of an older backup, may have set aside what this one knows.
    for folder in [x for x in files.set_aside.glob("*") if x.name in known]:
        shutil.copytree(folder, files.runs / folder.name, dirs_exist_ok=True)
        shutil.rmtree(folder)
    return len(unknown)


def _extract(source: Path, to: DataFolder) -> None:
    to.runs.mkdir(mode=0o700)
    with tarfile.open(source) as archive:
        for entry in archive:
            content = archive.extractfile(entry) if entry.isfile() else None
            if content is None or not _ENTRY.fullmatch(entry.name):
                raise tarfile.TarError
            path = to.root / entry.name
            path.parent.mkdir(exist_ok=True)
            path.touch(mode=0o600)
            with path.open("wb") as file:
                shutil.copyfileobj(content, file)
        # tarfile takes a file that was cut between two entries for a whole one.
        archive.fileobj.seek(archive.offset)
        if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError


def _verify(database: Path) -> int:
    with read_only(database) as db:
        check_version(db.execute("PRAGMA user_version").fetchone()[0])
        if not is_whole(db):
            raise sqlite3.DatabaseError
        return int(db.execute("SELECT count(*) FROM runs").fetchone()[0])


def _reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)
