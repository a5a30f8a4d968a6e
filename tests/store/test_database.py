import asyncio
import contextlib
import sqlite3

import pytest

from bot.errors import is_storage_fault
from tests.support.databases import outside_writer


async def test_reads_do_not_queue_behind_a_write_that_waits_for_a_lock(rig, member):
    await rig.result(member)
    with outside_writer(rig.data):
        write = asyncio.create_task(rig.services.store.facts.set("a", "b"))
        assert "Warp State" in await rig.says(member, "runs", run=1)
        assert not write.done()
    await write
    assert await rig.services.store.facts.get("a") == "b"


async def test_a_command_that_meets_a_lock_says_so(rig, member):
    await rig.services.store.db.rows("PRAGMA busy_timeout = 0")
    with outside_writer(rig.data):
        assert "locked the bot's database" in await rig.says(member, "delivery", where="dm")


@pytest.mark.parametrize(
    ("script", "passes"),
    [
        ("SELECT nothing FROM nowhere", False),
        ("SELEKT 1", False),
        ("PRAGMA max_page_count = 1; CREATE TABLE t (x)", True),
    ],
)
def test_a_mistake_in_sql_is_not_worth_repeating(script, passes):
    with contextlib.closing(sqlite3.connect(":memory:")) as db, pytest.raises(sqlite3.Error) as met:
        db.executescript(script)
    assert is_storage_fault(met.value) == passes
