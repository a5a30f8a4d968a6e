"""The score, a member's history of it, their own output, and the brief."""

import io
import json
import math
import re
import zipfile

import httpx
import pytest

from bot.models.outcomes import Time, combined
from bot.popcorn.models import Output
from bot.popcorn.verdicts import printed_by_member
from bot.render.messages.cards import GOOD, WARNING
from tests.standins.popcorn_standin import event
from tests.support import recordings
from tests.support.replies import reply_with
from tests.support.rig import has_chart, has_tables, kernel, plain

TIMES = (10_000, 20_000, 40_000)  # whose geometric mean is 20 µs


async def benchmarked(rig, member, factors=(1, 1, 1), version="", *, error=10, stdout=""):
    reply = recordings.last_event("benchmark_pass")
    run = reply["results"][0]["runs"]["benchmark"]["run"]
    run["stdout"] = stdout
    for shape, (ns, factor) in enumerate(zip(TIMES, factors, strict=True)):
        figures = {"mean": ns * factor, "err": error}
        run["result"] |= {f"benchmark.{shape}.{key}": str(x) for key, x in figures.items()}
    rig.p.next_reply(event("result", reply))
    file = kernel(extra=f"# {version}\n".encode())
    (message,) = await rig.ended(member, rig.slash(member, "submit", file=file, mode="benchmark"))
    return message


def files_of(interaction):
    return {name: data for x in interaction.messages for name, data in x.files.items()}


@pytest.mark.parametrize(
    ("ranking_by", "ns", "error_ns"),
    [("geom", 200, 200 * math.hypot(0.03, 0.01) / 2), ("mean", 250, 2.5), ("last", 400, 4)],
)
def test_the_score_follows_the_leaderboards_rule(ranking_by, ns, error_ns):
    score = combined([Time(ns=100, error_ns=3), Time(ns=400, error_ns=4)], ranking_by)
    assert (score.ns, score.error_ns) == pytest.approx((ns, error_ns))
    assert combined([score], "median") is None


async def test_a_benchmark_leads_with_its_score_its_rank_and_what_the_next_needs(rig, member):
    rig.p.set_score("matmul_demo", "H100", "member-9", 15e-6)
    text = plain((await benchmarked(rig, member)).embeds[0]["description"])
    assert text.startswith("**Score: 20.0 µs** · the geometric mean of 3 shapes")
    assert "rank **2** of 6. Rank 1 needs 15.0 µs, 25.0% less" in text
    rig.p.set_score("matmul_demo", "H100", "member-1", 18e-6)
    text = (await benchmarked(rig, member)).text
    assert "rank **2** of 6" in text  # their own entry is no rival
    assert "Your ranked 18.0 µs holds rank 2" in text


async def test_a_closed_leaderboards_times_stay_out_of_the_thread(stopped):
    rig = stopped
    rig.p.leaderboards[0]["visibility"] = "closed"
    await rig.start()
    member = await rig.linked()
    rig.p.users[rig.ids["member-1"]].boards.add("matmul_demo")
    rig.p.set_score("matmul_demo", "H100", "member-9", 15e-6)
    text = (await benchmarked(rig, member)).text
    assert "rank **2**" in text
    assert "15.0 µs" not in text


async def test_a_run_behind_the_best_is_never_green_and_small_steps_show(rig, member):
    await benchmarked(rig, member, version="first")
    await benchmarked(rig, member, (2, 2, 2), "second")
    behind = await benchmarked(rig, member, (1.18, 1.18, 1.18), "third")
    assert "🔴 18.0% slower than your best, run 1" in behind.text
    assert "41.0% faster than your previous, run 2" in behind.text
    assert ("🟢" in behind.text, behind.embeds[0]["color"]) == (False, WARNING)
    ahead = await benchmarked(rig, member, (0.985, 0.985, 0.985), "fourth")
    assert ("🟢 1.5% faster than your best" in ahead.text, ahead.embeds[0]["color"]) == (True, GOOD)
    noisy = await benchmarked(rig, member, (0.96, 0.96, 0.96), "fifth", error=900)
    assert "2.5% faster than run 4, your previous and best (19.7 µs), which is within" in noisy.text

    listed = plain(await rig.says(member, "runs"))
    assert listed.count("⭐ your best") == 2  # in its row, and in the menu
    assert "score 19.2 µs · ⭐ your best" in listed
    rig.p.set_score("matmul_demo", "H100", "member-9", 16e-6)
    charted = await rig.slash(member, "progress", leaderboard="MATMUL_demo")
    assert "Best: **19.2 µs**, run 5" in charted.text
    assert "The leader has 16.0 µs. You are behind by 3.20 µs" in charted.text
    assert charted.messages[0].ephemeral
    rig.p.set_score("matmul_demo", "H100", "member-1", 15e-6)
    assert "You lead the standings, with 15.0 µs" in await rig.says(member, "progress")
    assert has_chart(charted.messages[0])
    assert "You have scores for matmul_demo on H100" in plain(
        await rig.says(member, "progress", gpu="B200")
    )


async def test_the_same_file_is_never_faster_than_itself(rig, member):
    await benchmarked(rig, member)
    again = await benchmarked(rig, member, (0.9, 0.9, 0.9))
    compared = await rig.says(member, "compare")
    for text in (again.text, compared):
        assert "The same file as run 1" in text
        assert "faster" not in text
    rig.p.next_reply(event("result", recordings.last_event("hosted_tiled")))
    await rig.result(member)
    assert "× faster" not in (await rig.result(member)).text
    assert "for the same file" in await rig.says(member, "compare")


async def test_it_says_where_the_score_can_be_won_and_profiles_any_shape(rig, member):
    await benchmarked(rig, member, version="first")
    mixed = await benchmarked(rig, member, (1.5, 0.5, 1.1), "second")
    assert "Run 1 was faster on shapes 0, 2" in mixed.text
    assert "Each shape's best version would score 15.9 µs" in mixed.text
    assert [x["value"] for x in mixed.selects[0]["options"]] == ["0", "2", "1"]

    overview, *_ = await rig.ended(member, rig.profile(member, shape=None))
    assert overview.text.index("shape 0") < overview.text.index("shape 2")
    assert overview.text.count("× its floor") == 3
    floored = await benchmarked(rig, member, (1, 20, 1), "third")
    assert [x["value"] for x in floored.selects[0]["options"]] == ["1", "2", "0"]  # 0 is all launch
    assert "× its floor" in floored.text
    rig.p.next_reply(event("result", recordings.last_event("hosted_tensor")))
    picked = await rig.d.select(member, floored, "2")
    (profile,) = await rig.ended(member, rig.answer(picked))
    assert has_tables(profile)
    assert rig.p.uploads[-1].form == {"benchmark_index": "2"}


async def test_one_files_luckiest_shapes_are_no_better_version(rig, member):
    await benchmarked(rig, member, (0.9, 1.1, 1), "first")
    await benchmarked(rig, member, (1.1, 0.9, 1), "first")
    assert "was faster" not in (await benchmarked(rig, member, version="second")).text


async def test_a_comparison_has_both_scores_each_shape_and_the_diff_while_it_is_kept(rig, member):
    await benchmarked(rig, member, version="narrow")
    later = await benchmarked(rig, member, (0.5, 1, 0.25), "wide")
    shown = await rig.press(member, later, "Compare")
    for words in ("20.0 µs → 10.0 µs", "4.0× faster (was 40.0 µs)", "+0.0%, noise"):
        assert words in shown.text
    assert b"-# narrow\n+# wide\n" in files_of(shown)["tensor-run2-against1.diff"]
    own = await rig.press(member, later, "Get file")
    await rig.until(lambda: files_of(own))
    assert files_of(own) == {"tensor-run2.py": kernel(extra=b"# wide\n").data}

    await rig.result(member)
    assert "not a benchmark time" in await rig.says(member, "compare", before=1, after=3)
    await rig.services.store.runs.drop_files(1)
    assert "no longer kept" in await rig.says(member, "compare", before=1, after=2)
    other = await rig.linked("member-2")
    assert "You have no run 1" in await rig.says(other, "compare", before=1, after=2)


async def test_output_is_shown_when_short_and_attached_when_long(rig, member):
    short = await benchmarked(rig, member, stdout="tile 128 @everyone\n" * 200)
    assert "tile 128 @everyone  [200 times]" in short.text
    assert short.mentioned == {member}
    long = await benchmarked(rig, member, stdout="".join(f"try {n}\n" for n in range(30)))
    assert "try 29" not in long.text
    assert long.files["tensor-run2-output.txt"].endswith(b"try 29\n")


async def test_the_overview_has_what_every_shape_printed(rig, member):
    reply = reply_with([recordings.first_zip("hosted_tensor")] * 4)
    rig.p.next_reply(reply.replace(b"==PROF== Disconnected", b"tile 64\\n==PROF== Disconnected"))
    overview, shown = await rig.ended(member, rig.profile(member, shape=None))
    await rig.all_read()
    assert "tile 64" in shown.text
    assert overview.files["tensor-run1-output.txt"].count(b"tile 64") == 4


@pytest.mark.parametrize("name", ["hosted_naive", "probed_grayscale", "probed_cholesky_loop"])
def test_the_profilers_and_the_builds_lines_are_not_the_members(name):
    for run in recordings.last_event(name)["results"][0]["runs"].values():
        assert printed_by_member(Output(**run["run"])) == []


def test_a_kernels_print_and_the_members_own_warning_are_kept():
    output = Output(
        stdout='==PROF== Profiling "k" - 0 (1/10): 0%block 3\n....50%....100% - 38 passes\n',
        stderr="/r/submission.py:9: UserWarning: slow\n  warn()\n"
        "/r/submission.py:99: UserWarning: in the probe\n  warn()\n",
    )
    own = ["block 3", "/r/submission.py:9: UserWarning: slow", "  warn()"]
    assert printed_by_member(output, own_lines=20) == own


async def test_a_submissions_progress_says_whether_it_waits_and_behind_how_many(rig, member):
    rig.p.hold()
    rig.p.backlog = 17
    await rig.slash(member, "submit", file=kernel(), mode="test")
    await rig.until(lambda: rig.services.jobs.job(1).note)
    assert "Running. Popcorn has accepted the file. Its runner's queue held 17" in await rig.says(
        member, "runs", run=1
    )
    next(iter(rig.p.submissions.values())).job = "pending"
    await rig.until(lambda: rig.services.jobs.job(1).note.kind == "pending")
    text = await rig.says(member, "runs", run=1)
    assert ("waiting for a free worker" in text, "Running" in text) == (True, False)


async def test_the_brief_has_the_annotated_source_and_sass_that_is_never_stored(rig, member):
    rig.p.leaderboards[0]["description"] = "Multiply two halves."
    result = await rig.result(member, kernel("naive"))
    brief = files_of(await rig.press(member, result, "Brief"))[
        "naive-run1-shape2-brief.md"
    ].decode()
    for words in (
        "`matmul_demo`",
        "two halves",
        "n: 2048",
        "Warp State",
        "LDG",
        "its arithmetic needs",
    ):
        assert words in brief
    assert "`memory_l2_theoretical_sectors_global_ideal` = " in brief
    (line,) = (row for row in brief.splitlines() if row.startswith("  16 "))
    assert "of the launch, LG Throttle" in line
    (stored,) = await rig.services.store.db.rows("SELECT result FROM shapes")
    assert '"listing"' not in stored[0]
    await rig.services.store.runs.drop_files(1)
    assert "neither its source nor its SASS" in (await rig.press(member, result, "Brief")).text


async def test_a_diff_that_takes_too_long_is_left_out(rig, member, monkeypatch):
    monkeypatch.setattr("bot.runs.results.history._DIFF_SECONDS", 0.3)
    for order in (range(100), range(99, -1, -1)):
        rig.p.next_reply("hosted_tensor")
        repeated = "".join(f"acc{n} = {n}\n" for n in order).encode() * 99
        await rig.result(member, kernel(extra=repeated))
    assert "repeat too many lines" in await rig.says(member, "compare")


async def test_a_benchmark_from_another_client_is_used_only_for_the_same_file(rig, member):
    async def by_popcorn_cli(file):
        rig.p.next_reply("benchmark_pass")
        cli_id = rig.p.uploads[0].headers["X-Popcorn-Cli-Id"]
        async with httpx.AsyncClient(headers={"X-Popcorn-Cli-Id": cli_id}) as http:
            url = rig.p.env["POPCORN_API_URL"] + "/matmul_demo/H100/benchmark"
            await http.post(url, files={"file": ("submission.py", file.data)})

    await rig.result(member)
    await by_popcorn_cli(kernel(extra=b"# another version\n"))
    assert "in your benchmark" not in (await rig.result(member)).text
    await by_popcorn_cli(kernel())
    assert "in your benchmark" in (await rig.result(member)).text


async def test_the_tasks_tolerance_reaches_the_diagnosis_and_the_zip(rig, member):
    rig.p.leaderboards[0]["task"]["files"]["reference.py"] = "check = match(ref, rtol=2e-2)"
    await rig.restart()
    await rig.until(lambda: rig.services.catalogue.known())
    await rig.services.catalogue.refresh()
    result = await rig.result(member)
    (archive,) = (data for name, data in result.files.items() if name.endswith(".zip"))
    assert json.loads(zipfile.ZipFile(io.BytesIO(archive)).comment)["work"]["tolerance"] == 2e-2


async def test_noise_is_learnt_from_a_files_own_repeats(rig, member):
    await benchmarked(rig, member, version="a")
    assert "🟢 8.0% faster" in (await benchmarked(rig, member, [0.92] * 3, "b")).text
    await benchmarked(rig, member, [0.92 * 1.17] * 3, "b")
    later = await benchmarked(rig, member, [0.92 * 1.17 * 0.92] * 3, "c")
    assert "🟢" not in later.text
    assert "8.0% faster than your previous, run 3 (21.5 µs), which is within noise" in later.text
    assert "🟢" not in await rig.says(member, "compare", before=3, after=4)
    assert "🟢" in (await benchmarked(rig, member, [0.7] * 3, "d")).text


async def test_a_file_that_differs_threefold_from_itself_is_a_fault_and_no_noise(rig, member):
    await benchmarked(rig, member)
    assert "too much for noise" in (await benchmarked(rig, member, [3] * 3)).text
    assert "🟢 10.0% faster" in (await benchmarked(rig, member, [0.9] * 3, "b")).text


async def test_a_card_has_one_ratio_against_a_run_and_profiles_the_shape_that_it_names(rig, member):
    await benchmarked(rig, member, (0.9, 1, 1))
    await benchmarked(rig, member)
    slower = await benchmarked(rig, member, (50, 1, 100 / 40), "b")
    assert set(re.findall(r"(\d\d)× slower", slower.text)) == {"50"}
    assert slower.buttons[0].label == "Profile shape 0"
