import asyncio
from datetime import datetime, timedelta

import pytest
from aiohttp import web

from bot.models.runs import Origin, Request
from bot.popcorn.client import Pace
from tests.standins import popcorn_standin
from tests.standins.brev_standin import Brev
from tests.support import recordings
from tests.support.rig import has_tables, kernel

pytestmark = pytest.mark.usefixtures("short_watch")


def end_outage(rig):
    for fault in rig.p._faults:
        fault.times = 0


async def submitted(rig, member, mode="ranked"):
    (message,) = await rig.ended(member, rig.slash(member, "submit", file=kernel(), mode=mode))
    return message


@pytest.fixture
def lose_answers(monkeypatch):
    """While the list has a status, the next submission is stored and its answer is that."""
    real, statuses = popcorn_standin.Popcorn._submit_polling, []

    async def answer(self, request):
        response = await real(self, request)
        return web.Response(status=statuses.pop(), text="proxy") if statuses else response

    monkeypatch.setattr(popcorn_standin.Popcorn, "_submit_polling", answer)
    return statuses


@pytest.mark.parametrize("status", [404, 502, 503, 504])
async def test_an_outage_pauses_the_queue_tells_who_waits_and_loses_nothing(stopped, status):
    rig = stopped
    await rig.start(max_running=3)
    members = [await rig.linked(f"member-{n}") for n in range(4)]
    rig.p.fail("^/profile/", status, times=10**6)
    for member in members:
        await rig.profile(member)
    await rig.until(lambda: len(rig.p.uploads) >= 7)
    assert "position 1. The service is not answering" in await rig.says(members[3], "runs", run=4)
    # The one whose turn it is to try the service says that it runs.
    running = [await rig.says(member, "runs", run=n) for n, member in enumerate(members[:3], 1)]
    assert any("not answering" in text for text in running)
    # One try for the whole lane, at the longest pause by now: six times poll_seconds.
    assert rig.p.uploads[6].started - rig.p.uploads[4].started > 0.15
    end_outage(rig)
    await rig.idle()
    assert [list(map(has_tables, rig.delivered(x))) for x in members] == [[True]] * 4
    assert ("sent once more" in rig.results(members[0])[0].text) == (status in (502, 504))


async def test_an_outage_that_lasts_is_told_once_to_each_member_even_across_a_restart(
    stopped, monkeypatch
):
    rig = stopped
    monkeypatch.setattr("bot.services.NOTICE_SECONDS", 0.01)
    await rig.start(max_running=1)
    sending, queued = await rig.linked("member-1"), await rig.linked("member-2")
    rig.p.fail("^/profile/", 503, times=10**6)
    for member, name in ((sending, "tensor"), (sending, "library"), (queued, "tensor")):
        await rig.profile(member, kernel(name))
    await rig.until(lambda: rig.delivered(sending) and rig.delivered(queued))
    await rig.restart()
    await rig.until(lambda: len(rig.services.notices._told) == 2)
    end_outage(rig)
    await rig.idle()
    assert ["not answering" in x.text for x in rig.delivered(sending)] == [True, False, False]
    assert ["not answering" in x.text for x in rig.delivered(queued)] == [True, False]


async def test_a_proxy_that_hangs_up_before_any_answer_is_an_outage_too(rig, member, monkeypatch):
    async def answer(request, handler, seen, real=rig.p._answer):
        if request.method == "POST" and len(rig.p.uploads) < 4:
            request.transport.abort()
            return web.Response()
        return await real(request, handler, seen)

    monkeypatch.setattr(rig.p, "_answer", answer)
    assert "sent once more" in (await rig.result(member)).text


async def test_a_run_that_a_deploy_cut_off_keeps_its_second_try(rig, member):
    rig.p.cut_after(50_000)
    await rig.in_flight(member)
    rig.p.fail("^/profile/", 502, times=3)
    rig.p.release()
    await rig.idle()
    assert (len(rig.results(member)), len(rig.p.uploads)) == (1, 5)


async def test_an_unreachable_service_is_waited_for_across_a_restart_but_not_for_ever(
    rig, member, monkeypatch
):
    await rig.services.catalogue.refresh()
    rig.env["POPCORN_API_URL"] = "http://127.0.0.1:9"
    await rig.restart()
    await rig.profile(member)
    await rig.until(lambda: rig.services.jobs.job(1).note)
    await asyncio.wait_for(rig.services.drain(), 5)  # and not the grace period's 20 s
    rig.env |= rig.p.env
    await rig.restart()
    await rig.idle()
    assert "once more" not in rig.results(member)[0].text

    monkeypatch.setattr("bot.runs.runners.uploading.LONGEST_SECONDS", 0.2)
    rig.p.fail("^/profile/", 503, times=10**6)
    assert "cannot be reached" in (await rig.result(member)).text


async def test_brev_being_down_does_not_pause_hosted_runs(stopped):
    rig, zips = stopped, {"profile.2.zip": recordings.first_zip("hosted_tensor")}
    await rig.start(brev_url="http://127.0.0.1:9")
    waiting, other = await rig.linked("member-1"), await rig.linked("member-2")
    await rig.profile(waiting, provider="brev", launches=2)
    await rig.until(lambda: rig.services.jobs.job(1).note)
    await rig.profile(other)
    await rig.until(lambda: rig.results(other))
    await rig.until(lambda: rig.services.jobs.job(1).run.uploads == 0)
    async with Brev(zips) as brev:
        brev.filters = ["ncu_launch_count"]
        await rig.restart(brev_url=brev.url)
        await rig.idle()
    assert len(rig.results(waiting)) == 1


@pytest.mark.parametrize("status", [502, 503])
async def test_a_submission_outlasts_an_outage_of_every_route(rig, member, status):
    await submitted(rig, member)
    await rig.result(member)  # Popcorn lists a profile among the submissions too
    rig.p.fail("^/", status, times=25)
    assert "Score" in (await submitted(rig, member)).text
    assert len(rig.p.submissions) == 3


@pytest.mark.parametrize("hours", [-5, 5])
async def test_a_lost_submission_is_found_whatever_the_clocks_say(
    lose_answers, rig, member, monkeypatch, hours
):
    class Skewed(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + timedelta(hours=hours)

    monkeypatch.setattr(popcorn_standin, "datetime", Skewed)
    lose_answers.append(503)
    assert "Score" in (await submitted(rig, member)).text
    assert len(rig.p.uploads) == 1


@pytest.mark.parametrize(("mode", "is_over"), [("ranked", True), ("test", True), ("test", False)])
async def test_the_same_file_from_popcorn_cli_is_not_taken_for_a_lost_one(
    rig, member, mode, is_over
):
    rig.p.hold()
    target = {"file_name": "tensor.py", "leaderboard": "matmul_demo", "gpu": "H100"}
    request = Request(kind="submit", mode=mode, **target)
    await rig.services.api.hand_in(rig.ids["member-1"], request, kernel().data)
    if is_over:
        rig.p.release()
        await rig.until(lambda: not rig.p.running)
    rig.p.fail("^/submission/", 503)
    await rig.slash(member, "submit", file=kernel(), mode="ranked")
    await rig.until(lambda: rig.services.jobs.job(1) is None or rig.services.jobs.job(1).note)
    rig.p.release()
    await rig.idle()
    assert "Score" in rig.delivered(member)[0].text
    assert [x.mode for x in rig.p.submissions.values()][1:] == ["leaderboard"]


async def test_a_submission_that_keeps_failing_is_given_up(rig, member):
    rig.p.fail("^/submission/", 500, times=5)
    assert "did not arrive" in (await submitted(rig, member)).text
    assert len(rig.p.uploads) == 3


async def test_polls_are_spaced_few_at_once_and_a_crowd_of_them_holds_up_no_other():
    pace, started, answered = Pace(poll_seconds=0.25), [], asyncio.Event()

    async def poll(name, member):
        async with pace.slot(member=member):
            started.append((name, asyncio.get_running_loop().time()))
            await answered.wait()

    polls = [asyncio.create_task(poll(n, n)) for n in range(12)]
    await asyncio.sleep(0.15)
    assert len(started) == 3
    polls.append(asyncio.create_task(poll("standings", None)))
    await asyncio.sleep(0)
    answered.set()
    await asyncio.gather(*polls)
    assert [name for name, _ in started].index("standings") == 4
    assert started[-1][1] - started[0][1] > 0.15 + 0.08


async def test_a_submission_outlasts_an_outage_of_popcorns_database(rig, member):
    rig.p.fail("^/", 500, times=6, detail="Database error during validation: no connection")
    assert "Score" in (await submitted(rig, member)).text
    assert len(rig.p.submissions) == 1


@pytest.mark.parametrize(("status", "uploads"), [(504, 2), (503, 3)])
async def test_a_profile_that_popcorn_stores_each_time_is_not_sent_on_and_on(
    rig, member, monkeypatch, status, uploads
):
    async def answer(request, handler, seen, real=rig.p._answer):
        if request.method == "GET":
            return await real(request, handler, seen)
        rig.p._admit(rig.p._new(seen, rig.p._user(request), "matmul_demo", "H100", "profile"), {})
        return web.Response(status=status)

    monkeypatch.setattr(rig.p, "_answer", answer)
    assert "may have counted" in (await rig.result(member)).text
    assert len(rig.p.uploads) == uploads


async def start(rig, member, kind):
    if kind == "profile":
        return await rig.profile(member)
    return await rig.slash(member, "submit", file=kernel(), mode=kind)


@pytest.mark.parametrize("kind", ["profile", "ranked"])
async def test_a_run_that_waits_out_an_outage_is_not_sent_after_a_block(rig, member, kind):
    rig.p.fail("^/(profile|submission)/", 503, times=10**6)
    await start(rig, member, kind)
    await rig.until(lambda: rig.p.uploads)
    await rig.admin("block", member=member)
    await asyncio.sleep(0.05)  # for a try that was under way
    end_outage(rig)
    await rig.idle()
    assert "A moderator cancelled" in rig.delivered(member)[-1].text
    assert not rig.p.submissions


@pytest.mark.parametrize("kind", ["profile", "ranked"])
async def test_a_run_that_waits_out_an_outage_waits_out_a_pause_too(rig, member, kind):
    rig.p.fail("^/(profile|submission)/", 503, times=10**6)
    await start(rig, member, kind)
    await rig.until(lambda: rig.p.uploads)
    await rig.admin("pause")
    await rig.until(lambda: rig.services.jobs.job(1).waiting)
    end_outage(rig)
    assert "lift the pause" in await rig.says(member, "runs", run=1)
    assert not rig.p.submissions
    await rig.admin("resume")
    await rig.idle()
    assert (len(rig.p.submissions), len(rig.delivered(member))) == (1, 1)


async def test_a_pause_in_one_server_holds_up_no_run_from_another(stopped):
    rig = stopped
    await rig.start(max_running=1)
    member = await rig.linked()
    rig.p.fail("^/profile/", 503, times=10**6)
    await rig.profile(member)
    await rig.admin("pause")
    await rig.until(lambda: rig.services.jobs.job(1).waiting)
    end_outage(rig)
    paused = rig.services.jobs.job(1).run
    elsewhere = Origin(member.id, rig.d.guild_id + 1, rig.channel.id)
    upload = rig.services.attachments.stored(paused)
    admitted = await rig.services.admission.admit(elsewhere, paused.request, upload)
    await rig.until(lambda: admitted.job.over)
    assert (admitted.job.run.number, admitted.job.run.ending) == (2, "done")
