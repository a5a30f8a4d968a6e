import asyncio
import hashlib

import pytest

from tests.standins.discord_standin import Role
from tests.standins.discord_standin.constants import Permission
from tests.support import recordings
from tests.support.rig import has_chart, has_tables, kernel


@pytest.mark.parametrize("mishap", ["deleted", "archived", "locked"])
async def test_a_thread_that_goes_during_a_run_does_not_cost_the_result(rig, member, mishap):
    thread = (await rig.result(member)).channel
    await rig.in_flight(member)
    if mishap == "deleted":
        rig.d.delete(thread)
    else:
        rig.d.archive(thread, locked=mishap == "locked")
    rig.p.release()
    await rig.idle()
    result = rig.results(member)[-1]
    assert "Run #2" in result.text
    assert result.channel.is_private_thread
    assert (result.channel is thread) == (mishap == "archived")


async def test_results_go_by_dm_on_request_and_its_buttons_obey_the_server(rig, member):
    await rig.slash(member, "delivery", where="dm")
    result = await rig.result(member)
    assert result.channel.is_dm
    await rig.admin("pause", reason="new drivers")
    assert "new drivers" in (await rig.press(member, result, "Run again")).text


async def test_without_a_thread_or_a_dm_the_result_waits_and_keeps_its_files(stopped):
    rig = stopped
    rig.d.deny(rig.channel, "create_private_threads")
    await rig.start(keep_gb=1e-9)
    member = await rig.linked()
    rig.d.close_dms(member)
    asked = await rig.profile(member)
    await rig.until(lambda: "/runs run:1" in asked.text)
    assert not rig.delivered(member)
    await rig.services.erasure.sweep()
    assert "not seen yet" in await rig.says(member, "runs")
    (shown,) = (await rig.slash(member, "runs", run=1)).messages
    await rig.until(lambda: "tensor-run1-shape2.zip" in shown.files)


async def test_old_files_go_first_and_their_figures_stay(stopped):
    rig = stopped
    await rig.start(keep_gb=200e-6)
    member = await rig.linked()
    first, _ = await rig.result(member), await rig.result(member, kernel("library"))
    await rig.services.erasure.sweep()
    assert len(list(rig.data.glob("runs/*"))) == 1
    (shown,) = (await rig.slash(member, "runs", run=1)).messages
    assert has_tables(shown)
    assert "no longer kept" in shown.text
    assert "no longer kept" in (await rig.press(member, first, "Run again")).text
    await rig.restart(keep_days=1e-9)
    await rig.until(lambda: not list(rig.data.glob("runs/*")))


@pytest.mark.parametrize(("limit", "is_split"), [(500_000, False), (200_000, True)])
async def test_a_large_zip_is_recompressed_and_then_split(rig, member, limit, is_split):
    rig.d.upload_limit = limit
    result, *parts = await rig.ended(member, rig.profile(member, kernel("naive")))
    rig.d.violations.clear()  # no real server has so low a limit, so the bot learns it by refusal
    assert has_tables(result)
    assert has_chart(result)
    assert bool(parts) == is_split
    files = {
        name: data for x in (result, *parts) for name, data in x.files.items() if ".zip" in name
    }
    report = recordings.entry(b"".join(files[name] for name in sorted(files)))
    wanted = recordings.expected("hosted_naive")["2"]["report_sha256"]
    assert hashlib.sha256(report).hexdigest() == wanted
    assert "7-Zip" in (parts[0] if is_split else result).text


async def test_a_member_who_cannot_be_added_gets_a_dm_and_costs_one_thread(rig, member):
    rig.d.fail("PUT", "/thread-members/", 403, times=100, code=50001)
    messages = await rig.ended(member, rig.profile(member, shape=None))
    assert [message.channel.is_dm for message in messages] == [True] * 4
    assert len(rig.d.threads) == 1


async def test_a_dm_that_is_opened_too_fast_is_tried_again(rig, member):
    await rig.slash(member, "delivery", where="dm")
    rig.d.fail("POST", "/users/@me/channels", 400, code=40003)
    assert (await rig.result(member)).channel.is_dm


async def test_who_chose_dms_and_has_closed_them_gets_no_thread_and_is_told(rig, member):
    await rig.result(member)
    await rig.slash(member, "delivery", where="dm")
    rig.d.close_dms(member)
    asked = await rig.profile(member, kernel("naive"))
    await rig.until(lambda: "waits in `/runs run:2`" in asked.text)
    assert len(rig.delivered(member)) == 1
    assert "Run 2 has ended" in (await rig.profile(member)).text


def add_role(rig, name, permissions):
    role = Role(rig.d._world.new_id(), name, permissions)
    rig.d._world.roles[role.id] = role


@pytest.mark.parametrize(
    ("who", "is_in_the_way"),
    [("everyone", True), ("Helpers", True), ("rival", True), ("Admins", False), ("Named", False)],
)
async def test_a_thread_is_used_only_if_none_but_moderators_can_read_it(
    stopped, who, is_in_the_way
):
    rig, settings = stopped, {}
    if who == "everyone":
        rig.d._world.everyone.permissions |= Permission.MANAGE_THREADS
    elif who == "rival":
        rig.d.allow(rig.channel, "manage_threads", user=rig.d.member("rival"))
    else:
        add_role(
            rig, who, Permission.ADMINISTRATOR if who == "Admins" else Permission.MANAGE_THREADS
        )
        settings = {"moderator_roles": max(rig.d._world.roles)} if who == "Named" else {}
    await rig.start(**settings)
    assert (await rig.result(await rig.linked())).channel.is_dm == is_in_the_way
    assert (f"{who} can read private threads" in await rig.admin("status")) == is_in_the_way


@pytest.mark.parametrize("change", ["a rival may read it", "the member may not"])
@pytest.mark.parametrize("restarts", [False, True])
async def test_rights_that_change_during_a_run_hold_for_its_result(rig, member, change, restarts):
    await rig.result(member)
    await rig.in_flight(member)
    if change == "a rival may read it":
        rig.d.allow(rig.channel, "manage_threads", user=rig.d.member("rival"))
    else:
        rig.d.deny(rig.channel, "view_channel", user=member)
    await asyncio.sleep(0.05)
    if restarts:
        await rig.crash()
    rig.p.release()
    if restarts:
        await rig.start()
    await rig.idle()
    assert (rig.results(member)[-1].channel.is_dm, len(rig.d.threads[0].messages)) == (True, 1)


async def test_a_rate_limit_on_adding_the_member_does_not_hold_the_result(rig, member, monkeypatch):
    monkeypatch.setattr("bot.delivery.routes._PATIENCE_SECONDS", 0.2)
    rig.d.fail("PUT", "/thread-members/", 429, retry_after=2)
    assert (await rig.result(member)).channel.is_dm


async def test_a_thread_deleted_before_the_files_come_gets_the_whole_result_again(rig, member):
    def delete_the_thread(request):
        if request.method == "PATCH" and request.path.startswith("/channels/"):
            remove()
            rig.d.delete(rig.d.threads[0])

    remove = rig.d.on_request(delete_the_thread)
    result = await rig.result(member)
    assert has_tables(result)
    assert has_chart(result)


async def test_a_rate_limit_on_threads_sends_the_whole_result_by_dm(rig, member, monkeypatch):
    monkeypatch.setattr("bot.delivery.routes._PATIENCE_SECONDS", 0.05)
    limit = rig.d.fail("POST", "/threads$", 429, times=10_000, retry_after=0.2)
    messages = await rig.ended(member, rig.profile(member, shape=None))
    assert [message.channel.is_dm for message in messages] == [True] * 4
    limit.remaining = 0
    monkeypatch.setattr("bot.delivery.routes._PATIENCE_SECONDS", 60)
    assert [(await rig.result(member)).channel] == rig.d.threads


async def test_with_dms_closed_a_rate_limited_thread_is_waited_for(rig, member, monkeypatch):
    monkeypatch.setattr("bot.delivery.routes._PATIENCE_SECONDS", 0.05)
    rig.d.close_dms(member)
    rig.d.fail("POST", "/threads$", 429, retry_after=0.7)
    assert [(await rig.result(member)).channel] == rig.d.threads
