import asyncio
import json
import os
import subprocess

import pytest

from bot.models.outcomes import ShapeResult
from bot.models.runs import Request
from bot.runs.runners.reading import stamp_zips
from tests.standins.brev_standin import Brev
from tests.standins.popcorn_standin import event
from tests.support import recordings
from tests.support.replies import reply_with

TENSOR, TILED = (recordings.zips(f"hosted_{x}_all_shapes") for x in ("tensor", "tiled"))


MATMUL = Request(kind="profile", leaderboard="matmul_demo", gpu="H100")


async def test_it_prints_the_result_and_overwrites_neither_a_zip_nor_the_baseline(terminal):
    old = terminal.here / "naive-run1-shape2.zip"
    old.write_bytes(TILED[2])
    ran = await terminal.profile("--shape", 2, "--baseline", old, kernel="naive")
    assert ran.status == 0
    for fact in ("shape 2", "Warp State", "220.23", "naive.py:16", "19× slower"):
        assert fact in ran.out
    assert "Profiling naive.py: matmul_demo, H100, shape 2." in ran.err
    assert terminal.saved == [old.name, "naive-run2-shape2.zip"]
    assert old.read_bytes() == TILED[2]
    saved = old.with_name(terminal.saved[1]).read_bytes()
    assert recordings.unstamped(saved) == recordings.first_zip("hosted_naive")
    (upload,) = terminal.p.uploads
    assert upload.headers["X-Popcorn-Cli-Id"] == terminal.cli_id


async def test_many_shapes_give_an_overview_and_one_in_full_against_a_folder(terminal):
    earlier = {
        "a-run1-shape0.zip": TENSOR[0],
        "b-run2-shape0.zip": TILED[0],
        "c-run3-shape0-wrong.zip": TENSOR[0],
        "c-run3-shape1.zip": TENSOR[1][:1000],
    }
    for age, (name, data) in enumerate(earlier.items()):
        (terminal.here / name).write_bytes(data)
        if name.startswith("b-"):
            stamp_zips(terminal.here, MATMUL, [ShapeResult(index=0, archive=name)])
        os.utime(terminal.here / name, (age, age))
    terminal.p.next_reply(reply_with([TENSOR[0], TENSOR[2], TENSOR[1], TENSOR[0]]))
    ran = await terminal.profile("--baseline", ".")
    rows = {row.split()[1]: row for row in ran.out.splitlines()[2:6]}
    assert (ran.status, sorted(rows)) == (0, list("0123"))
    assert next(iter(rows)) == "2"  # the two smallest are mostly the cost of a launch
    assert [n for n, row in rows.items() if "faster" in row] == ["0"]
    assert ran.out.count("Warp State (") == 1
    assert "c-run3-shape1.zip cannot be read" in ran.err
    assert "The baseline is b-run2-shape0.zip" in ran.out
    assert terminal.saved[4:] == [f"tensor-run4-shape{n}.zip" for n in range(4)]


async def test_its_json_is_that_of_report_with_the_facts_of_the_run(terminal):
    terminal.p.next_reply("hosted_graph")
    flags = "--shape", 2, "--launches", 7, "--kernel", "regex:.", "--kernel-name-base", "mangled"
    data = (await terminal.profile(*flags, "--json", "--out", "new/folder", kernel="graph")).json
    assert terminal.p.uploads[0].form == {
        "benchmark_index": "2",
        "ncu_launch_count": "7",
        "ncu_kernel_name": "regex:.",
        "ncu_kernel_name_base": "mangled",
    }
    assert (data["ok"], data["failure"], data["request"]["gpu"]) == (True, None, "H100")
    source = terminal.kernel("graph")
    report = await terminal.run("report", data["shapes"][0]["zip"], "--json", "--source", source)
    assert set(report.json) < set(data)
    assert data["launches"] == report.json["launches"]


async def test_a_leaderboard_that_needs_the_probe_gets_it_only_by_the_flag(terminal):
    board = next(x for x in terminal.p.leaderboards if x["name"] == "matmul_demo")
    board["task"]["files"]["eval.py"] = 'if mode in ("benchmark", "profile"): custom_kernel(data)'
    refused = await terminal.profile()
    assert (refused.status, terminal.p.uploads, terminal.saved) == (1, [], [])
    assert "Add --probe" in refused.text
    terminal.p.next_reply(recordings.body("probed_graph_state"))
    ran = await terminal.profile("--probe")
    assert (ran.status, "Time by line" in ran.out) == (0, True)
    shown = await terminal.run("probe", terminal.kernel())
    assert terminal.p.uploads[0].file_bytes.decode() == shown.out


async def test_brev_runs_only_when_asked_for(terminal, monkeypatch):
    unset = await terminal.profile("--provider", "brev")
    assert (unset.status, "or set POPCORN_BREV_PROFILER_URL" in unset.text) == (1, True)
    async with Brev({"profile.2-n-2048.zip": TENSOR[2]}) as brev:
        monkeypatch.setenv("POPCORN_BREV_PROFILER_URL", brev.url)
        brev.poll_faults = [502]
        ran = await terminal.profile("--provider", "brev")
    assert (ran.status, "Warp State" in ran.out, terminal.p.uploads) == (0, True, [])
    assert terminal.saved == ["tensor-run1-shape2.zip"]


async def test_what_the_run_printed_is_shown_when_short_and_saved_when_long(terminal):
    reply = recordings.last_event("hosted_tensor_all_shapes")
    printed = "tile 64\n", "".join(f"try {n}\n" for n in range(30)), "tile 64\n"
    for shape, text in enumerate(printed):
        reply["results"][0]["runs"][f"profile.{shape}"]["run"]["stdout"] += f"\n{text}"
    terminal.p.next_reply(event("result", reply))
    ran = await terminal.profile()
    assert "Your output, in shapes 0, 2\n  tile 64\n" in ran.out
    assert "30 lines, in tensor-run1-shape1-output.txt" in ran.out
    assert (terminal.here / "tensor-run1-shape1-output.txt").read_text().endswith("try 29\n")


async def test_a_brief_is_all_of_stdout(terminal):
    terminal.p.next_reply("hosted_many_launches")
    terminal.p.leaderboards[0]["description"] = "Multiply two halves."
    ran = await terminal.profile("--shape", 2, "--brief")
    assert ran.out.startswith("# Profile brief\n\n- Task: `matmul_demo`")
    for fact in ("two halves", "## Source: `tensor.py`", "Warp State", "Filter with --kernel"):
        assert fact in ran.out
    assert ("Saved" in ran.out, "Saved tensor-run1-shape2.zip" in ran.err) == (False, True)


async def test_another_leaderboards_zip_is_no_baseline_and_gives_no_ratio(terminal):
    kernel = recordings.kernel_source("matmul/tiled").replace(b"matmul_demo", b"twin_demo")
    terminal.p.leaderboards.append(terminal.p.leaderboards[0] | {"name": "twin_demo", "id": 99})
    terminal.p.next_reply("hosted_tiled")
    await terminal.profile("--shape", 2, data=kernel)
    (other,) = terminal.saved
    assert "Nothing was compared" in (await terminal.profile("--shape", 2, "--baseline", ".")).text
    named = await terminal.run("report", terminal.saved[1], "--baseline", other)
    assert "different leaderboards (twin_demo and matmul_demo)" in named.text


async def test_a_wrong_results_zip_gets_no_ratio_under_any_name(terminal):
    await terminal.profile("--shape", 2, kernel="naive")
    await terminal.profile("--shape", 2, kernel="wrong_result")
    correct, wrong = (name for name in terminal.saved if name.endswith(".zip"))
    (terminal.here / wrong).rename("new.zip")
    report = (await terminal.run("report", "new.zip", "--baseline", correct, "--json")).json
    assert (report["passed"], report["comparison"]["outcome"]) == (False, "unknown")
    assert "the later version gave a wrong result" in report["comparison"]["headline"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
async def test_a_patch_applies_to_the_file_as_it_is_saved(terminal, encoding):
    tiles = recordings.FIXTURES / "journeys" / "07-matmul-tiles-triton"
    text = "BM, BN, BK = 32, 32, 32\n" + (tiles / "base.py").read_text().replace(
        "BM, BN, BK = 32, 32, 32\n", ""
    )
    (source := terminal.here / "k.py").write_text(text.replace("\n", "\r\n"), encoding, newline="")
    ran = await terminal.run("report", tiles / "base.zip", "--source", source, "--patch")
    git = await asyncio.create_subprocess_exec(
        "git", "apply", stdin=subprocess.PIPE, cwd=terminal.here
    )
    await git.communicate(ran.out.encode())
    assert source.read_text(encoding).startswith("BM, BN, BK = 128, 256, 64\n")
    assert "no mask" in ran.err


async def test_a_profiles_patch_is_printed_and_is_in_its_json_and_brief(terminal):
    tiles = recordings.FIXTURES / "journeys" / "07-matmul-tiles-triton"
    (source := terminal.here / "k.py").write_bytes((tiles / "base.py").read_bytes())
    flags = "--leaderboard", "matmul_demo", "--shape", 0
    printed = {}
    for form in ("--patch", "--json", "--brief"):
        terminal.p.next_reply(reply_with([(tiles / "base.zip").read_bytes()]))
        printed[form] = (await terminal.run("profile", source, *flags, "--gpu", "H100", form)).out
    assert "+BM, BN, BK = 128, 128, 64\n" in printed["--patch"]
    assert json.loads(printed["--json"])["findings"][0]["patch"] == printed["--patch"]
    assert printed["--patch"] in printed["--brief"]
    none = await terminal.profile("--shape", 2, "--patch", kernel="naive")
    assert (none.status, none.out, "made into a patch" in none.err) == (1, "", True)
