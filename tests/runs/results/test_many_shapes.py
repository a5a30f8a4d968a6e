"""Only the shape that is shown is read before the result. The others are outlined."""

import asyncio

import pytest

from bot.analysis.analyse import analyse
from bot.models.runs import Capture
from bot.reports.read import read_file
from bot.runs.results.launches import UnreadShapes
from bot.workers.pool import CLICK
from tests.support import recordings
from tests.support.replies import chunks_with, reply_with
from tests.support.rig import has_chart, has_tables, kernel, plain

TENSOR, TILED = (recordings.zips(f"hosted_{x}_all_shapes") for x in ("tensor", "tiled"))
FIVE = [TENSOR[n] for n in (0, 1, 0, 2, 1)]


@pytest.fixture
def no_backlog(monkeypatch):
    async def nothing(_):
        pass

    monkeypatch.setattr(UnreadShapes, "work_off", nothing)


async def profiled(rig, member, zips=FIVE, **options):
    rig.p.next_reply(reply_with(zips))
    return await rig.ended(member, rig.profile(member, shape=None, **options))


async def unread(rig, number=1):
    shapes = (await rig.services.store.outcomes.get(number)).shapes
    return [n for n, shape in enumerate(shapes) if shape.is_unread]


@pytest.mark.parametrize(
    "name",
    [
        "hosted_naive",
        "hosted_graph",
        "probed_cholesky_loop",
        "probed_autotuned",
        "probed_long_loop",
    ],
)
async def test_an_outline_has_the_reports_times_to_the_digits_of_the_csv(workers, tmp_path, name):
    (path := tmp_path / "shape.zip").write_bytes(recordings.first_zip(name))
    outline = await workers.outline(path, Capture("", 10), CLICK)
    (report,) = read_file(path, tmp_path, detail=-1)
    whole = analyse(report)
    assert outline.analysis.total_ns == pytest.approx(whole.total_ns, rel=0.005)
    assert outline.analysis.call_ns == whole.call_ns
    assert outline.analysis.hit_launch_limit == whole.hit_launch_limit
    assert not (outline.analysis.findings or outline.analysis.launches or outline.analysis.verdict)
    for outlined, launch in zip(outline.launches, report.launches, strict=True):
        assert outlined.repeats == pytest.approx(launch.repeats, rel=0.01)
        dram = launch.metrics["gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed"]
        _, sm = launch.tables.throughput.values()
        assert (outlined.sm_percent, outlined.dram_percent) == pytest.approx((sm, dram), abs=0.01)


async def test_the_slowest_is_shown_and_another_is_read_on_a_click(no_backlog, rig, member):
    overview, slowest = await profiled(rig, member)
    assert "shape 3" in slowest.embeds[0]["title"]
    assert "unknown" not in overview.text
    assert {2, 4} <= set(await unread(rig))  # neither was ever the slowest so far
    shown = await rig.answer(await rig.d.select(member, overview, "4"))
    assert has_tables(shown.messages[0])
    assert 4 not in await unread(rig)
    await rig.until(lambda: shown.messages[0].files)
    await rig.services.store.runs.drop_files(1)
    assert "only the time" in (await rig.answer(await rig.d.select(member, overview, "2"))).text


async def test_the_rest_is_read_afterwards_even_after_a_restart(stopped, monkeypatch):
    rig = stopped
    with monkeypatch.context() as patch:
        patch.setattr(UnreadShapes, "work_off", lambda _: asyncio.sleep(0))
        await rig.start()
        member = await rig.linked()
        overview, _ = await profiled(rig, member)
    first = overview.text
    await rig.restart()
    await rig.all_read()
    assert not await unread(rig)
    assert overview.text.count(" · ") >= first.count(" · ") + 2  # their findings
    assert has_chart(overview)
    assert overview.mentioned == {member}
    assert len(rig.delivered(member)) == 2


async def test_outlined_shapes_are_compared_too(no_backlog, rig, member):
    await profiled(rig, member, [TILED[n] for n in (0, 1, 0, 2, 1)], file=kernel("tiled"))
    overview, _ = await profiled(rig, member)
    assert overview.text.count("faster") == 5
    assert "shape 4 (n: 2048): " in plain(await rig.says(member, "compare"))
    _, _, pairs = await rig.services.history.compare(member.id, 1, 2, position=4)
    assert pairs[0].before.launches
    assert pairs[0].after.launches


async def test_a_shape_is_read_while_the_rest_arrives_and_the_slot_is_free_before_any_is(
    no_backlog, stopped, monkeypatch
):
    rig = stopped
    await rig.start(max_running=1)
    member, other = await rig.linked("member-1"), await rig.linked("member-2")
    real, reading, go_on = rig.services.workers.shapes, asyncio.Event(), asyncio.Event()

    async def held(*arguments, **options):
        reading.set()
        await go_on.wait()
        return await real(*arguments, **options)

    async def reply():
        for number, chunk in enumerate(chunks_with(FIVE)):
            yield chunk
            if number == 2:
                await reading.wait()

    monkeypatch.setattr(rig.services.workers, "shapes", held)
    rig.p.next_reply(reply())
    await rig.profile(member, shape=None)
    await rig.profile(other)
    await rig.until(lambda: len(rig.p.uploads) == 2)
    go_on.set()
    await rig.idle()
    assert len(rig.results(member)) == len(rig.results(other)) == 1


async def test_the_zips_of_a_cut_reply_are_kept_beside_those_of_the_second(no_backlog, rig, member):
    cut = reply_with([TILED[2], *FIVE])
    rig.p.next_reply(cut)
    rig.p.cut_after(len(reply_with([TILED[2]])) + 10_000)
    _, slowest = await profiled(rig, member)
    assert "shape 3" in slowest.embeds[0]["title"]
    assert "matmul_tensor" in plain(slowest.text)
    assert "**Get file** has 1 more zip" in slowest.text
    sent = await rig.press(member, slowest, "Get file")
    await rig.until(lambda: sum(len(x.files) for x in sent.messages) == 2)
    assert recordings.unstamped(sent.messages[1].files["tensor-run1-spare0.zip"]) == TILED[2]


@pytest.mark.parametrize("second", ["cut", "refused", "restart and cut"])
async def test_the_shapes_that_came_whole_are_shown_whatever_the_second_try_brings(
    rig, member, second
):
    reply = reply_with([TENSOR[0], TENSOR[1], TENSOR[2]])

    async def stalling():
        yield reply[:-20_000]
        await asyncio.Event().wait()

    rig.p.next_reply(stalling() if second.startswith("restart") else reply)
    if second == "refused":
        rig.p.rate_limits["matmul_demo", "test"] = 1
    if not second.startswith("restart"):
        rig.p.cut_after(len(reply) - 20_000)
        rig.p.cut_after(30_000)
    await rig.profile(member, shape=None)
    if second.startswith("restart"):
        await rig.until(lambda: len(list(rig.data.glob("runs/*/*.zip"))) == 2)
        await rig.crash()
        rig.p.cut_after(30_000)
        await rig.start()
    await rig.idle()
    failure, _, *shapes = rig.delivered(member)
    assert "2 shapes still arrived complete" in failure.text
    zips = [data for x in shapes for name, data in x.files.items() if name.endswith(".zip")]
    assert list(map(recordings.unstamped, zips)) == [TENSOR[0], TENSOR[1]]


async def test_a_reply_that_is_cut_after_its_last_zip_costs_no_second_run(rig, member):
    reply = recordings.body("hosted_tensor")
    rig.p.cut_after(len(reply) - 50)
    assert "Warp State" in (await rig.result(member)).text
    assert len(rig.p.uploads) == 1


async def test_a_zip_without_a_csv_is_read_and_a_damaged_slowest_gives_way(
    no_backlog, rig, member, monkeypatch
):
    real, turn = rig.services.workers.outline, asyncio.Lock()

    async def in_order(*arguments):
        async with turn:  # a shape that overtook the first would be the slowest so far, and be read
            return await real(*arguments)

    monkeypatch.setattr(rig.services.workers, "outline", in_order)
    report, table = (recordings.entry(TENSOR[2], ending) for ending in (".ncu-rep", ".csv"))
    damaged = recordings.zipped({"profile.ncu-rep": report[:5000], "ncu-details.csv": table})
    bare = recordings.zipped({"profile.ncu-rep": recordings.entry(TENSOR[0])})
    overview, shown = await profiled(rig, member, [damaged, TENSOR[0], bare, TENSOR[1]])
    assert "could not be read" in overview.text
    assert "shape 3" in shown.embeds[0]["title"]
    assert await unread(rig) == [1]


async def test_a_filter_or_a_limit_makes_the_capture_a_part_of_the_call(workers, tmp_path):
    (path := tmp_path / "shape.zip").write_bytes(TENSOR[0])
    for capture, is_whole in ((Capture("", 10), True), (Capture("gemm", 10), False)):
        (shape,) = await workers.shapes(path, tmp_path, uploaded=False, capture=capture)
        assert shape.analysis.workload.is_whole == is_whole


async def test_forgetting_stops_the_reading_of_the_rest(rig, member, monkeypatch):
    real, reading = rig.services.workers.shapes, asyncio.Event()

    async def held(path, scratch, **options):
        if rig.services.jobs.jobs():
            return await real(path, scratch, **options)
        (scratch / "unpacked").write_bytes(b"the member's code")
        reading.set()
        return await asyncio.Future()

    monkeypatch.setattr(rig.services.workers, "shapes", held)
    await profiled(rig, member)
    await reading.wait()
    await rig.services.erasure.forget(member.id)
    assert not [*rig.data.glob("runs/*"), *rig.data.glob("scratch/*")]


async def test_a_reply_that_the_first_release_stored_is_read(rig, member):
    await rig.in_flight(member, kernel())
    await rig.crash()
    (folder,) = rig.data.glob("runs/*")
    (folder / "reply").write_bytes(recordings.body("hosted_tensor"))
    await rig.start()
    await rig.idle()
    assert len(rig.results(member)) == len(rig.p.uploads) == 1
