import asyncio
import json

import pytest

from bot.popcorn import transport
from tests.standins.discord_standin import DROP
from tests.support.rig import COMMAND, Subprocess, has_tables, kernel, own_environment


async def test_after_a_crash_waiting_runs_run_and_a_running_one_is_sent_once_more(rig, member):
    await rig.in_flight(member)
    await rig.profile(member, kernel("library"))
    await rig.crash()
    rig.d.expire_attachments()
    rig.d.expire_tokens()
    rig.p.release()
    await rig.start()
    await rig.idle()
    assert ["sent once more" in result.text for result in rig.results(member)] == [True, False]
    assert len(rig.p.uploads) == 3


@pytest.mark.parametrize("arrived", [1, 2, 4])
async def test_a_half_delivered_run_gets_only_its_missing_messages(rig, member, arrived):
    async def crash(request):
        if len(rig.delivered(member)) == arrived:
            remove()
            crashed.set_result(await rig.crash())

    crashed, remove = asyncio.Future(), rig.d.on_request(crash, after_commit=True)
    await rig.profile(member, shape=None)
    await crashed
    rig.d.forget_nonces()
    await rig.start()
    await rig.idle()
    assert len(rig.delivered(member)) == 4
    assert all(len(result.files) == 2 for result in rig.results(member))
    assert len(rig.p.uploads) == 1


async def test_a_stored_reply_is_read_without_a_second_request(rig, member, monkeypatch):
    reading = asyncio.Event()

    async def never(*_, **__):
        reading.set()
        await asyncio.Future()

    with monkeypatch.context() as patch:
        patch.setattr(rig.services.workers, "shapes", never)
        await rig.profile(member)
        await reading.wait()
        await rig.crash()
    await rig.start()
    await rig.idle()
    assert len(rig.results(member)) == len(rig.p.uploads) == 1


async def test_a_lost_reply_gets_one_more_try_and_no_third(rig, member):
    rig.p.cut_after(50_000)
    assert "sent once more" in (await rig.result(member)).text
    rig.p.fail("^/profile/", 502)
    rig.p.cut_after(50_000)
    assert "lost twice" in (await rig.result(member)).text
    assert len(rig.p.uploads) == 4


async def test_heartbeats_keep_a_run_alive_and_silence_ends_it(stopped):
    rig = stopped
    await rig.start(silence_seconds=1)
    member = await rig.linked()
    rig.p.heartbeat, rig.p.delay = 0.02, 1.5
    assert has_tables(await rig.result(member))
    rig.p.heartbeat = 30
    rig.p.hold()
    assert "lost twice" in (await rig.result(member)).text


async def test_a_reply_past_the_limit_is_refused(rig, member, monkeypatch):
    monkeypatch.setattr(transport.chunks_of, "__defaults__", (10_000,))
    assert "larger than the limit" in (await rig.result(member)).text
    assert [path.name for path in rig.data.glob("runs/*/*")] == ["source"]


@pytest.mark.parametrize("took_effect", [False, True])
@pytest.mark.parametrize("fault", [503, DROP])
async def test_a_discord_fault_neither_loses_nor_doubles_a_result(rig, member, fault, took_effect):
    rig.d.fail("POST", "/messages$", fault, after_commit=took_effect)
    rig.d.on_request(lambda _: rig.d.forget_nonces())
    assert has_tables(await rig.result(member))


async def test_a_real_process_survives_kill_refuses_a_twin_and_ends_cleanly(stopped, tmp_path):
    rig = Subprocess(stopped.d, stopped.p, tmp_path)
    try:
        await rig.start(readers=1)
        member = await rig.linked()
        rig.p.hold()
        await rig.profile(member)
        await rig.until(lambda: rig.p.running)
        twin = await asyncio.create_subprocess_exec(
            *COMMAND, env=own_environment() | rig.env, stderr=asyncio.subprocess.PIPE
        )
        assert b"already using" in (await twin.communicate())[1]
        await rig.restart()
        await rig.until(lambda: len(rig.p.uploads) == 2 and rig.p.running)
        rig.process.terminate()
        await rig.until(lambda: "Stopping" in rig.log)
        assert "restarting" in (await rig.profile(member, kernel("library"))).text
        rig.p.release()
        assert await rig.process.wait() == 0
    finally:
        await rig.crash()
    assert len(rig.results(member)) == 1
    entries = [json.loads(line) for line in rig.log.splitlines()]
    assert {"run": 1, "message": "Ended: done"}.items() <= entries[-1].items()
    assert rig.ids["member-1"] not in rig.log


async def test_stopping_waits_for_a_command_whose_file_is_still_downloading(rig, member):
    async def slow_download(request):
        if request.path.startswith("/attachments"):
            stopping.set_result(asyncio.create_task(rig.services.drain()))
            await asyncio.sleep(0.2)

    stopping = asyncio.Future()
    rig.d.on_request(slow_download)
    asked = await rig.d.slash(member, rig.channel, "profile", file=kernel(), shape=2)
    await (await stopping)
    assert "Run #1" in asked.text
    await rig.restart()
    await rig.idle()
    assert len(rig.results(member)) == 1


async def test_a_form_from_before_a_restart_is_answered(rig, member, monkeypatch):
    form = (await rig.d.click(member, await rig.result(member), "New version")).modal
    monkeypatch.setattr("cogs.base._THIS_PROCESS", "another")
    await rig.restart()
    assert "has expired" in (await rig.answer(await rig.d.submit(member, form, kernel()))).text


async def test_a_delivery_that_discord_holds_up_does_not_block_the_next_run(
    rig, member, monkeypatch
):
    monkeypatch.setattr("bot.runs.scheduler._TURN_SECONDS", 0.05)
    rig.d.fail("PATCH", "^/channels/.*/messages/", 503, times=1000)
    await rig.profile(member)
    await rig.profile(member, kernel("library"))
    await rig.until(lambda: len(rig.results(member)) == 2)
    assert not any(result.files for result in rig.results(member))
