import asyncio
import threading

import pytest

from bot.runs.runners import popcorn
from tests.support.rig import has_tables, kernel


def broken(*_, **__):
    raise KeyError("a mistake")


async def expect_failed(rig, member, asked):
    await rig.idle()
    await rig.until(lambda: "It failed" in asked.text)
    assert "❌ **#1**" in await rig.says(member, "runs")
    assert "internal error" in await rig.says(member, "runs", run=1)
    assert "already ended" in await rig.says(member, "cancel", run=1)
    assert not await rig.services.store.runs.unfinished()


@pytest.mark.parametrize(
    "where",
    [
        "bot.runs.runners.popcorn.keep_printed",
        "bot.runs.execution.summary_of",
        "bot.runs.results.delivery.shape_card",
        "bot.runs.results.delivery.ArchiveSender.amend",
    ],
)
async def test_an_unexpected_exception_ends_the_run_as_failed_for_every_command(
    rig, member, monkeypatch, where
):
    with monkeypatch.context() as patch:
        patch.setattr(where, broken)
        asked = await rig.profile(member)
        await rig.idle()
    await expect_failed(rig, member, asked)
    assert "internal error" in rig.delivered(member)[-1].text
    assert len(rig.p.uploads) == 1


@pytest.mark.parametrize("table", ["outcomes", "shapes", "posts"])
async def test_a_mistake_in_sql_is_not_retried_and_holds_no_slot(stopped, table):
    rig = stopped
    await rig.start(max_running=1)
    member, other = await rig.linked("member-1"), await rig.linked("member-2")
    asked = await rig.in_flight(member)
    await rig.profile(other)
    await rig.services.store.db.rows(f"ALTER TABLE {table} RENAME TO mislaid")
    rig.p.release()
    await expect_failed(rig, member, asked)
    assert len(rig.p.uploads) == 2


async def test_a_submission_that_we_fail_on_is_said_to_count(rig, member, monkeypatch):
    monkeypatch.setattr("bot.runs.runners.submit.keep_printed", broken)
    (told,) = await rig.ended(member, rig.slash(member, "submit", file=kernel(), mode="ranked"))
    assert "still runs and counts it" in told.text
    assert "Run it again" not in told.text


@pytest.mark.parametrize("command", ["cancel", "forget"])
async def test_no_file_that_a_thread_still_writes_outlives_its_run(
    rig, member, monkeypatch, command
):
    writing, go_on, written = threading.Event(), threading.Event(), threading.Event()

    def slow(folder, pieces, write=popcorn.write_pieces):
        writing.set()
        go_on.wait(10)
        folder.mkdir(exist_ok=True)
        write(folder, pieces)
        written.set()

    with monkeypatch.context() as patch:
        patch.setattr(popcorn, "write_pieces", slow)
        await rig.profile(member)
        await rig.until(writing.is_set)
        asyncio.get_running_loop().call_later(0.3, go_on.set)
        if command == "cancel":
            await rig.slash(member, "cancel")
        else:
            await rig.services.erasure.forget(member.id)
        await rig.idle()
        await rig.until(written.is_set)
    left = sorted(path.name for path in rig.data.glob("runs/*/*"))
    assert left == (["source", "trace-1-0.zip"] if command == "cancel" else [])
    assert not any(map(has_tables, rig.delivered(member)))
