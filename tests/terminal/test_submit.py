"""`submit`, `standings` and `skill`."""

import asyncio
import re
import signal
import sys

import pytest

from tests.standins.popcorn_standin import event
from tests.support import recordings
from tests.support.rig import COMMAND


async def submitted(terminal, mode, *flags, kernel="tensor", data=None):
    return await terminal.run("submit", terminal.kernel(kernel, data), "--mode", mode, *flags)


async def test_a_benchmark_has_its_score_shapes_rank_output_and_change(terminal):
    reply = recordings.last_event("benchmark_pass")
    run = reply["results"][0]["runs"]["benchmark"]["run"]
    for shape in range(3):
        run["result"][f"benchmark.{shape}.mean"] = "100000"
    run["stdout"] = "".join(f"row {n}\n" for n in range(30))
    terminal.p.next_reply(event("result", reply))
    first = await submitted(terminal, "benchmark")
    for fact in ("Score: 100 µs", "shape 2 (n: 2048) 100 µs", "Rank 2 needs 62.3 µs", "row 29"):
        assert fact in first.text
    source = recordings.kernel_source("matmul/tensor") + b"# faster\n"
    terminal.p.next_reply("benchmark_pass")
    second = await submitted(terminal, "benchmark", data=source)
    assert (
        f"3.8× faster than submission {min(terminal.p.submissions)}, your previous" in second.text
    )
    assert (first.status, second.status, terminal.saved) == (0, 0, [])
    assert terminal.p.uploads[-1].file_bytes == source


async def test_popcorn_clis_line_ranks_and_the_standings_mark_the_member(terminal):
    flags = "--leaderboard", "matmul_demo", "--gpu", "h100", "--no-tui", "--output", "out.json"
    ran = await submitted(terminal, "Leaderboard", *flags, "--json")
    assert (ran.json["ok"], ran.json["placing"]["rank"]) == (True, 1)
    assert ran.json["score_ns"] == pytest.approx(27_098, abs=1)
    assert (terminal.here / "out.json").read_text() == ran.out
    standings = await terminal.run("standings", "MATMUL_DEMO", "--gpu", "H100")
    assert "1 member-1 (you) 27.1 µs 2 member-2 37.9 µs +10.8 µs" in standings.text
    assert len(terminal.p.uploads) == 1
    unknown = await terminal.run("standings", "absent")
    assert unknown.status == 1
    assert "/leaderboard" not in unknown.text


async def test_a_wrong_result_fails_with_its_cases_and_saves_its_log(terminal):
    ran = await submitted(terminal, "test", kernel="wrong_result")
    assert ran.status == 1
    assert "75.9" in ran.out
    assert "The test run failed" in ran.err
    assert "75.9" in (terminal.here / terminal.saved[0]).read_text()


async def test_a_refused_file_is_not_sent_and_has_json_too(terminal):
    ran = await submitted(terminal, "test", "--json", data=b"# stream\n")
    assert (ran.status, ran.json["ok"], ran.json["score_ns"]) == (1, False, None)
    assert not terminal.p.uploads


async def test_mode_profile_is_the_profile_command(terminal):
    terminal.p.next_reply("hosted_tensor")
    assert "Warp State" in (await submitted(terminal, "profile")).out


@pytest.mark.skipif(sys.platform == "win32", reason="it has no SIGINT to send")
async def test_ctrl_c_says_that_the_submission_stands(terminal):
    terminal.p.hold()
    arguments = "submit", terminal.kernel(), "--mode", "ranked"
    process = await asyncio.create_subprocess_exec(
        *COMMAND, *arguments, stderr=asyncio.subprocess.PIPE
    )
    async with asyncio.timeout(30):
        await process.stderr.readuntil(b"Popcorn has accepted the file")
        process.send_signal(signal.SIGINT)
        said = " ".join((await process.communicate())[1].decode().split())
    terminal.p.release()
    assert process.returncode == 130
    assert f"submissions show {max(terminal.p.submissions)}" in said


async def test_every_flag_in_the_skill_exists(terminal, capsys):
    skill, helps = (await terminal.run("skill")).out, ""
    for command in ("profile", "submit", "report"):
        with pytest.raises(SystemExit):
            await terminal.run(command, "--help")
        helps += capsys.readouterr().out
    assert set(re.findall(r"--[a-z]+", skill)) <= set(re.findall(r"--[a-z]+", helps))


async def test_the_brief_says_what_the_next_version_has_to_meet(terminal):
    reference = "check = make_match_reference(ref_kernel, rtol=2e-3)\n"
    terminal.p.leaderboards[0]["task"]["files"]["reference.py"] = reference
    brief = (await terminal.profile("--shape", 2, "--brief", kernel="wrong_result")).out
    command = "popcorn-bot submit wrong_result.py --leaderboard matmul_demo --gpu H100 --mode test"
    for fact in ("relative 0.002", "geometric mean", "1: n: 1024", '"stream"', "354.6", command):
        assert fact in brief
    assert not re.search(r"(?m) 0\.00$", brief)


async def test_report_picks_a_kernel_with_its_instructions(terminal):
    (path := terminal.here / "a.zip").write_bytes(recordings.first_zip("hosted_many_launches"))
    assert "matmul_tensor" not in (await terminal.run("report", path)).out.partition("Launch 5")[2]
    picked = await terminal.run("report", path, "--kernel", "MATMUL")
    assert "Hot lines" in picked.out
    assert "elementwise" not in picked.out
    missed = await terminal.run("report", path, "--kernel", "absent")
    assert missed.status == 1
    assert "matmul_tensor" in missed.err
