import errno

import pytest

from bot.errors import DiskFull
from bot.models.runs import NO_SPACE
from bot.runs.runners import popcorn
from bot.store.files import RESERVE_BYTES, DataFolder
from tests.support.rig import has_tables, kernel


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr("bot.store.files._LOOK_SECONDS", 0.02)
    monkeypatch.setattr("bot.runs.scheduler._RETRY_SECONDS", 0.05)


def leave_free(patch, size):
    patch.setattr(DataFolder, "free_bytes", lambda _: size)


def is_held_up(rig, number=1):
    return rig.services.jobs.job(number).note == NO_SPACE


async def test_a_new_run_is_refused(rig, member, monkeypatch):
    leave_free(monkeypatch, 1000)
    assert "disk is full" in (await rig.profile(member)).text
    assert not list(rig.data.glob("runs/*"))


async def test_no_profile_is_sent_without_room_for_it_beside_those_under_way(
    rig, member, monkeypatch
):
    other = await rig.linked("member-2")
    leave_free(monkeypatch, RESERVE_BYTES + 35_000_000)  # for three shapes, and not for four
    await rig.in_flight(member, shape=None)
    await rig.profile(other)
    await rig.profile(other, kernel("library"))
    await rig.until(lambda: is_held_up(rig, 2))
    assert "position 1. The bot's disk is full" in await rig.says(other, "runs", run=3)
    assert len(rig.p.uploads) == 1
    await rig.slash(other, "submit", file=kernel(), mode="ranked")  # which keeps no reply
    await rig.until(lambda: len(rig.p.uploads) == 2)
    rig.p.release()
    await rig.idle()
    assert (len(rig.results(member)), len(rig.results(other))) == (3, 2)


async def test_health_fails_while_the_disk_is_full(stopped, monkeypatch, unused_tcp_port):
    await stopped.start(health_port=unused_tcp_port)

    async def health():
        return await stopped.services.attachments._http.get(
            f"http://127.0.0.1:{unused_tcp_port}/healthz"
        )

    assert (await health()).status_code == 200
    leave_free(monkeypatch, 1000)
    assert ((await health()).status_code, (await health()).json()["disk"]) == (503, False)


@pytest.mark.parametrize("step", ["reply", "report", "log", "packing"])
async def test_a_reply_waits_for_room_at_every_step(rig, member, monkeypatch, step):
    def half_written(folder, pieces, write=popcorn.write_pieces):
        if popcorn.write_pieces is write:  # there is room again
            return write(folder, pieces)
        write(folder, [x._replace(data=x.data[:1000], is_last=False) for x in pieces])
        raise OSError(errno.ENOSPC, "No space left on device")

    async def full(*_, **__):
        raise DiskFull if step != "log" else OSError(errno.ENOSPC, "No space left on device")

    rig.d.upload_limit = 100_000 if step == "packing" else rig.d.upload_limit
    with monkeypatch.context() as patch:
        patch.setattr(
            *{
                "reply": (popcorn, "write_pieces", half_written),
                "report": (rig.services.workers._readers, "call", full),
                "log": ("bot.runs.runners.popcorn.keep_log", full),
                "packing": (rig.services.workers._packers, "call", full),
            }[step]
        )
        await rig.profile(member, kernel("wrong_result" if step == "log" else "tensor"))
        await rig.until(lambda: is_held_up(rig) and rig.services.store.files.space.is_short)
    await rig.idle()
    rig.d.violations.clear()  # no real server has so low a limit
    assert has_tables(rig.delivered(member)[0])
    assert any(".zip" in name for x in rig.delivered(member) for name in x.files)
    assert len(rig.p.uploads) == 1
    assert not rig.services.store.files.space.is_short


async def test_a_run_waits_while_the_database_is_full_and_then_goes_on(rig, member):
    await rig.in_flight(member)
    await rig.services.store.db.rows("PRAGMA max_page_count = 1")
    rig.p.release()
    await rig.until(lambda: is_held_up(rig))
    assert "disk is full" in await rig.says(member, "runs", run=1)
    await rig.services.store.db.rows("PRAGMA max_page_count = 100000")
    await rig.idle()
    assert len(rig.results(member)) == len(rig.p.uploads) == 1


async def test_parked_results_expire_and_push_out_no_one_elses_files(stopped):
    rig = stopped
    await rig.start(keep_gb=200e-6)  # for one run
    member, absent = await rig.linked("member-1"), await rig.linked("member-2")
    await rig.result(member)
    rig.d.deny(rig.channel, "create_private_threads")
    rig.d.close_dms(absent)
    for _ in range(2):
        await rig.ended(absent, rig.profile(absent))

    async def kept():
        await rig.services.erasure.sweep()
        return [n for n in (1, 2, 3) if (await rig.services.store.runs.get(n)).folder]

    assert await kept() == [1, 3]
    await rig.services.store.db.rows("UPDATE runs SET created_at = 0 WHERE number = 3")
    assert await kept() == [1]
    assert len(list(rig.data.glob("runs/*"))) == 1
    assert has_tables((await rig.slash(absent, "runs", run=3)).messages[0])
