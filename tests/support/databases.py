"""What other programs, and bad disks, do to the bot's database."""

import contextlib
import sqlite3


def connected(data):
    return contextlib.closing(sqlite3.connect(data / "bot.sqlite3", isolation_level=None))


@contextlib.contextmanager
def outside_writer(data):
    with connected(data) as db:
        db.execute("BEGIN IMMEDIATE")
        yield


@contextlib.contextmanager
def outside_reader(data):
    with connected(data) as db:
        db.execute("BEGIN")
        db.execute("SELECT * FROM members").fetchall()
        yield


def damage(data, name):
    """Zero the first page of a table or an index."""
    with connected(data) as db:
        (page,) = db.execute("SELECT rootpage FROM sqlite_schema WHERE name = ?", [name]).fetchone()
        (size,) = db.execute("PRAGMA page_size").fetchone()
    with (data / "bot.sqlite3").open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(bytes(size))
