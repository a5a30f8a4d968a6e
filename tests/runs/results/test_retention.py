import json
import os

from tests.standins.discord_standin import File
from tests.support import recordings
from tests.support.rig import has_chart, kernel


def traces(reports, launches):
    events = [
        {"ph": "X", "cat": "kernel", "name": f"{'long_name_' * 28}{n % 7}", "ts": n * 9, "dur": 5}
        | {"pid": gpu, "tid": 7, "args": {"device": gpu}}
        for gpu in range(4)
        for n in range(launches)
    ]
    trace = json.dumps({"schemaVersion": 1, "traceEvents": events})
    return File("traces.zip", recordings.zipped({f"{n}.json": trace for n in range(reports)}))


async def test_when_room_is_short_whoever_holds_most_loses_their_oldest(stopped):
    rig = stopped
    await rig.start(keep_gb=0.001)
    member, stranger = await rig.linked(), rig.d.member("stranger")
    await rig.result(member, kernel("syntax_error"))
    for n in range(3):
        junk = File(f"{n}.bin", os.urandom(400_000))
        await rig.ended(stranger, rig.slash(stranger, "analyze", file=junk))
    await rig.services.erasure.sweep()
    assert [n for n in (1, 2, 3, 4) if (await rig.services.store.runs.get(n)).folder] == [1, 3, 4]


async def test_a_zip_of_traces_stores_little_and_its_figures_have_a_room(stopped, monkeypatch):
    rig = stopped
    monkeypatch.setattr("bot.runs.results.erasure._SAFE_FIGURES_BYTES", 100_000)
    await rig.start(keep_gb=0.001)
    member, stranger = await rig.linked(), rig.d.member("stranger")
    await rig.result(member)
    shown = await rig.ended(stranger, rig.slash(stranger, "analyze", file=traces(12, 1000)))
    assert has_chart(shown[-1])
    assert 250_000 < (await rig.services.store.runs.holdings("figures"))[stranger.id] < 3_000_000
    await rig.services.erasure.sweep()
    assert "no longer kept" in await rig.says(stranger, "runs", run=2)
    assert "Warp State" in await rig.says(member, "runs", run=1)
