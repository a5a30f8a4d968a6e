"""A result's diagnosis of the whole call, as a member meets it."""

import json
import re

from tests.standins.discord_standin import File
from tests.standins.popcorn_standin import event
from tests.support import recordings
from tests.support.rig import has_tables, kernel, plain


async def benchmark(rig, member, file, microseconds):
    reply = recordings.last_event("benchmark_pass")
    reply["results"][0]["runs"]["benchmark"]["run"]["result"]["benchmark.2.mean"] = str(
        microseconds * 1000
    )
    rig.p.next_reply(event("result", reply))
    (message,) = await rig.ended(member, rig.slash(member, "submit", file=file, mode="benchmark"))
    return plain(message.text)


async def test_a_later_benchmark_says_what_it_changes_and_a_later_profile_uses_it(rig, member):
    first = await rig.result(member)
    assert first.buttons[0].label == "Benchmark"
    said = await benchmark(rig, member, kernel(), 500)
    for fact in ("What this changes in run 1", "first thing to fix", "of the benchmark's 500 µs"):
        assert fact in said
    assert "The GPU idles" in await rig.says(member, "runs", run=1)
    assert "What this changes" not in await benchmark(rig, member, kernel(), 490)
    again = plain((await rig.result(member)).text)
    assert "**490 µs** in your benchmark" in again
    assert "The GPU idles" in again


async def test_a_benchmark_that_the_kernels_explain_leaves_the_advice(rig, member):
    await rig.result(member)
    assert "that run's advice still applies" in await benchmark(rig, member, kernel(), 35)


async def test_another_files_or_another_members_benchmark_is_not_used(rig, member):
    await benchmark(rig, member, kernel(extra=b"# changed\n"), 500)
    await benchmark(rig, await rig.linked("member-2"), kernel(), 500)
    assert "Host overhead" not in (await rig.result(member)).text


async def test_a_wrong_result_leads_gets_no_tick_and_is_no_baseline(rig, member):
    await rig.result(member, kernel("naive"))
    asked = await rig.profile(member, kernel("wrong_result"))
    await rig.until(lambda: "Open the result" in asked.text)
    assert "✅" not in asked.text
    wrong = rig.results(member)[-1]
    assert wrong.embeds[0]["description"].startswith("⚠️ **Wrong result:**")
    assert "mode:test" in wrong.text
    assert "× faster" not in wrong.text
    assert "⚠️ **#2**" in await rig.says(member, "runs")
    assert "Against run 1:" in (await rig.result(member, kernel("tiled"))).text
    assert "Run #1 → Run #3" in await rig.says(member, "compare")
    await rig.ended(member, rig.press(member, wrong, "Test"))
    assert rig.p.uploads[-1].path.endswith("/test")


async def test_an_analysed_file_is_not_the_baseline_of_a_profile(rig, member):
    await rig.result(member, kernel("naive"))
    other = File("01.zip", (recordings.FIXTURES / "mixed" / "01.zip").read_bytes())
    await rig.ended(member, rig.slash(member, "analyze", file=other))
    await rig.result(member, kernel("tiled"))
    assert "19× faster" in await rig.says(member, "compare")


async def test_a_pytorch_program_is_advised_on_its_lines_and_shown_no_sass(rig, member):
    rig.p.next_reply(recordings.body("probed_grayscale"))
    result = await rig.result(
        member,
        File(
            "a.py", recordings.kernel_source("grayscale").replace(b"grayscale_v2", b"matmul_demo")
        ),
        probe=True,
    )
    text = plain(result.text)
    for fact in (
        "Estimated saving: 8",
        "a.py:7, 14, 15, 16",
    ):
        assert fact in text
    assert "↳ multiply, add" not in text  # the chart has the lines
    assert has_tables(result)
    assert not [word for word in ("SASS", "lineinfo", "threadIdx") if word in text]


async def test_the_overview_marks_a_shape_whose_capture_is_cut_off(rig, member):
    reply = recordings.last_event("hosted_tensor_all_shapes")
    reply["results"][0]["runs"] |= recordings.last_event("hosted_many_launches")["results"][0][
        "runs"
    ]
    rig.p.next_reply(event("result", reply))
    overview, *_ = await rig.ended(member, rig.profile(member, shape=None))
    assert overview.embeds[0]["description"].count("≥") == 1
    assert "only some of the launches" in overview.text


async def test_the_terminal_takes_a_benchmarks_time(cli, tmp_path):
    (path := tmp_path / "a.zip").write_bytes(recordings.first_zip("hosted_tensor"))
    assert "--benchmark-us" in (await cli("report", path))[1]
    printed = json.loads((await cli("report", path, "--benchmark-us", 500, "--json"))[1])
    assert printed["findings"][0]["kind"] == "host_overhead"
    assert (await cli("report", path, "--benchmark-us", "nan"))[0] == 1


async def test_a_starved_pipeline_leads_with_its_floor_and_says_who_waits(rig, member):
    file = File("one_stage.zip", (recordings.FIXTURES / "pipelines/one_stage.zip").read_bytes())
    (result,) = await rig.ended(member, rig.slash(member, "analyze", file=file))
    text = plain(result.text)
    assert re.match(r".*567 µs.*3.8× its floor", result.embeds[0]["description"])
    assert "Phases" not in text
    details = plain((await rig.details(member, result)).text)
    for words in ("Producer waits for a free stage 94%", "MMA waits for data 69%", "64 trips"):
        assert words in details
    for words in ("Phases", "at peak bandwidth", "Instruction mix", "Warp State"):
        assert words in details
