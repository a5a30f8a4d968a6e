"""A store for one run in a terminal. Its rows and its key live in memory, and die with it."""

import contextlib
import sqlite3
from collections.abc import AsyncIterator
from pathlib import Path

import aiosqlite
from cryptography.fernet import Fernet

from bot.store.database import Database, migrations
from bot.store.files import DataFolder
from bot.store.store import Store
from bot.store.vault import Vault


@contextlib.asynccontextmanager
async def transient_store(folder: Path) -> AsyncIterator[Store]:
    """Only the runs' files go into `folder`, which has to be empty."""
    files = DataFolder(folder, reserve=0)
    files.tidy(kept=())
    async with aiosqlite.connect(":memory:", isolation_level=None) as connection:
        connection.row_factory = sqlite3.Row
        await connection.executescript("\n".join(migrations()))
        yield Store(files, Database(connection), Vault(Fernet.generate_key().decode(), "memory"))
