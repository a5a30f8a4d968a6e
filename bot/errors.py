"""The kinds of error whose text may be shown."""

import errno
import sqlite3

from bot.wording import DISCORD, Text, worded


class MemberError(Exception):
    """An error that a member may read: it names the cause and the next step, and holds no secret.

    Both are plain text, which whoever shows them escapes. Discord shows `markup` in their place.
    """

    def __init__(self, cause: str, advice: Text = "", *, markup: str | None = None) -> None:
        super().__init__(f"{cause} {worded(advice, DISCORD)}".strip())
        self.cause, self.advice, self.markup = cause, advice, markup


class MarkupError(MemberError):
    """An error that arises only in Discord. Its text is markup, with others' words escaped."""

    def __init__(self, markup: str) -> None:
        super().__init__(markup, markup=markup)


class SetupError(Exception):
    """An error for the operator: one line on why the bot cannot start or a command cannot work."""


class DiskFull(MemberError):
    def __init__(self) -> None:
        super().__init__(
            "The bot's disk is full, so it cannot accept this. Nothing stored was damaged. "
            "Tell a moderator, and try again later."
        )


class DatabaseLocked(MemberError):
    def __init__(self) -> None:
        super().__init__(
            "Another program has locked the bot's database, so this could not be done. "
            "Try again in a minute, and tell a moderator if it lasts."
        )


def is_storage_fault(error: BaseException) -> bool:
    """Whether the fault may pass, so that a step is worth repeating.

    A mistake in SQL never does.
    """
    return is_disk_full(error) or is_locked(error)


def is_locked(error: BaseException) -> bool:
    return _sqlite_code(error) & 0xFF in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED)


def is_damage(error: BaseException) -> bool:
    return _sqlite_code(error) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def is_disk_full(error: BaseException) -> bool:
    if isinstance(error, DiskFull):
        return True
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    # The second is a write-ahead log whose index cannot grow.
    return _sqlite_code(error) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE)


def _sqlite_code(error: BaseException) -> int:
    # Its low byte is the kind of error.
    return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_OK)
