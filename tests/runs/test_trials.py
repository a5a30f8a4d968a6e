"""Try it: the diff, the runs that it costs, and the one message of their outcome."""

import asyncio

import pytest

from tests.standins.discord_standin import File
from tests.standins.popcorn_standin import event
from tests.support import recordings
from tests.support.recordings import FIXTURES
from tests.support.replies import reply_with
from tests.support.rig import plain

TILES = FIXTURES / "journeys" / "07-matmul-tiles-triton"
SOURCE = (
    TILES / "base.py"
).read_bytes() + b"#!POPCORN leaderboard matmul_demo\n#!POPCORN gpu H100\n"
FILE = File("base.py", SOURCE)


def benchmark(microseconds):
    reply = recordings.last_event("benchmark_pass")
    figures = reply["results"][0]["runs"]["benchmark"]["run"]["result"]
    for shape in range(3):
        figures |= {
            f"benchmark.{shape}.mean": str(microseconds * 1000),
            f"benchmark.{shape}.err": "10",
        }
    return event("result", reply)


def labels(message):
    return [button.label for button in message.buttons]


def modes(rig):
    return [
        upload.path.rpartition("/")[2] for upload in rig.p.uploads if "/submission/" in upload.path
    ]


@pytest.fixture
async def profiled(rig, member):
    rig.p.next_reply(reply_with([(TILES / "base.zip").read_bytes()]))
    return await rig.result(member, FILE, shape=0)


async def offered(rig, member, message, label="Try it"):
    return (await rig.press(member, message, label)).messages[-1]


async def run(rig, member, offer, *replies):
    for reply in replies:
        rig.p.next_reply(reply)
    earlier = rig.delivered(member)
    await rig.d.click(member, offer, "Run")
    await rig.until(lambda: len(rig.delivered(member)) > len(earlier))
    await rig.idle()
    (outcome,) = (x for x in rig.delivered(member) if x not in earlier)
    return outcome


async def test_the_whole_journey(rig, member, profiled):
    assert labels(profiled)[0] == "Try it"
    offer = await offered(rig, member, profiled)
    assert "-BM, BN, BK = 32, 32, 32\n+BM, BN, BK = 128, 128, 64" in offer.text
    assert ("up to 3 runs" in offer.text, offer.ephemeral, modes(rig)) == (True, True, [])

    outcome = await run(rig, member, offer, "test_pass", benchmark(300), benchmark(1200))
    assert modes(rig) == ["test", "benchmark", "benchmark"]
    tested, timed, original = (upload.file_bytes for upload in rig.p.uploads[1:])
    assert (tested, original) == (timed, SOURCE)
    assert "4.0× faster than your original" in plain(outcome.text)
    assert "It passed 2 tests" in outcome.text
    assert "would be about rank" in outcome.text
    assert list(outcome.files.values()) == [timed]
    assert labels(outcome) == ["Submit ranked", "Profile it"]

    await rig.ended(member, rig.press(member, outcome, "Submit ranked"))
    assert (modes(rig)[-1], rig.p.uploads[-1].file_bytes) == ("leaderboard", timed)


async def test_a_patch_that_fails_is_not_timed_and_the_next_is_offered(rig, member, profiled):
    outcome = await run(rig, member, await offered(rig, member, profiled), "test_fail")
    assert (modes(rig), labels(outcome)) == (["test"], ["Try the next patch"])
    assert "keep your original" in outcome.text
    assert "+BM, BN, BK = 64, 128, 64" in (await offered(rig, member, outcome, "Try the next")).text


async def test_one_that_gains_nothing_says_so_and_an_earlier_benchmark_saves_a_run(
    rig, member, profiled
):
    rig.p.next_reply(benchmark(1300))
    await rig.ended(member, rig.press(member, profiled, "Benchmark"))
    offer = await offered(rig, member, profiled)
    assert "up to 2 runs" in offer.text
    outcome = await run(rig, member, offer, "test_pass", benchmark(1299))
    assert modes(rig) == ["benchmark", "test", "benchmark"]
    assert "gains nothing" in outcome.text
    assert labels(outcome)[0] == "Try the next patch"


async def test_without_room_in_the_quota_nothing_is_spent(rig, member, profiled):
    offer = await offered(rig, member, profiled)
    await rig.admin("quota", per_hour=3)
    refused = await offered(rig, member, profiled)
    assert ("fewer are left" in refused.text, labels(refused)) == (True, [])
    await rig.changed(offer, rig.d.click(member, offer, "Run"), to="fewer are left")
    assert modes(rig) == []


async def test_once_popcorn_has_refused_a_run_its_limit_is_known(rig, member, profiled):
    rig.p.rate_limits["matmul_demo", "test"] = 1
    outcome = await run(rig, member, await offered(rig, member, profiled))
    assert "keep your original" not in outcome.text
    assert "Popcorn's hourly limit" in (await offered(rig, member, profiled)).text


async def test_a_pause_ends_it_with_what_is_known(rig, member, profiled):
    offer = await offered(rig, member, profiled)
    rig.p.hold()
    rig.p.next_reply("test_pass")
    await rig.d.click(member, offer, "Run")
    await rig.until(lambda: rig.p.running)
    await rig.admin("pause")
    rig.p.release()
    await rig.idle()
    assert modes(rig) == ["test"]
    assert "It passed 2 tests" in rig.delivered(member)[-1].text
    assert "paused" in rig.delivered(member)[-1].text


async def test_a_crash_between_two_stages_sends_nothing_twice(rig, member, profiled, monkeypatch):
    offer = await offered(rig, member, profiled)
    reached = asyncio.Event()

    async def stand_still(*_):
        reached.set()
        await asyncio.Event().wait()

    # The next stage is admitted, and the test's run is not yet closed.
    monkeypatch.setattr(rig.services.store.files, "keep_only", stand_still)
    for reply in ("test_pass", benchmark(300), benchmark(1200)):
        rig.p.next_reply(reply)
    await rig.d.click(member, offer, "Run")
    await reached.wait()
    await rig.until(lambda: len(modes(rig)) >= 2)
    await rig.restart()
    await rig.until(lambda: any("faster" in x.text for x in rig.delivered(member)))
    await rig.idle()
    assert modes(rig) == ["test", "benchmark", "benchmark"]
    assert len(rig.delivered(member)) == 2
