"""The kinds of error whose text may be shown."""

import errno
import sqlite3


class MemberError(Exception):
    """Its text names the cause and the next step, and holds no secret.

    The text is plain: whoever shows it does the escaping.
    """


class MarkupError(MemberError):
    """Its text is Discord markup, such as a timestamp, with other people's words escaped."""


class SetupError(Exception):
    """For the operator: one line on why the bot cannot start or a command cannot work."""


class DiskFull(MemberError):
    def __init__(self) -> None:
        super().__init__(
            "The bot's disk is full, so it cannot accept this. Nothing stored was damaged. "
            "Tell a moderator, and try again later."
        )


def is_storage_fault(error: BaseException) -> bool:
    """One that may pass, so that what met it is worth repeating."""
    return is_disk_full(error) or isinstance(error, sqlite3.OperationalError)


def is_disk_full(error: BaseException) -> bool:
    if isinstance(error, sqlite3.Error):
        return getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
