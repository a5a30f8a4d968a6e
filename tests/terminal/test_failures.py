import asyncio
import errno
import signal
import sys
from pathlib import Path

import pytest

from bot.runs.runners.reading import ArrivingZips
from tests.support import recordings
from tests.support.replies import chunks_with, reply_with

TENSOR = list(recordings.zips("hosted_tensor_all_shapes").values())
KERNEL = recordings.kernel_source("matmul/tensor")


@pytest.mark.parametrize(
    ("flags", "data", "said"),
    [
        (["--shape", 9], None, "has no shape 9 Its shapes go from 0 to 2."),
        (["--gpu", "Z80"], None, "has no GPU Z80"),
        ([], b"import torch", "Set the --leaderboard option, or start the file with"),
        ([], KERNEL + b"# upstream", 'refuses the letters "stream"'),
        (["--baseline", "missing.zip"], None, "Cannot read the baseline missing.zip"),
        (["--out", "../tensor.py"], None, "Name another folder with --out"),
    ],
    ids=["shape", "gpu", "leaderboard", "source", "baseline", "out"],
)
async def test_a_mistake_costs_no_run(terminal, flags, data, said):
    ran = await terminal.profile(*flags, data=data)
    assert (ran.status, ran.out, terminal.p.uploads, terminal.saved) == (1, "", [], [])
    assert said in ran.text


async def test_advice_names_flags_and_leaves_the_members_own_words_alone(terminal):
    typed = "the bot. /analyze {gpu} `shape`"
    terminal.p.next_reply("hosted_no_match")
    failure = (await terminal.profile("--shape", 2, "--kernel", typed, "--json")).json["failure"]
    assert failure["advice"].startswith(f'No launch matched "{typed}". Set --kernel to one of')
    missing = (await terminal.run("profile", "my. dir/k.py", "--json")).json["failure"]
    assert missing["title"].startswith(f"Cannot read {Path('my. dir/k.py')}: ")


@pytest.mark.parametrize(
    ("status", "detail", "said"),
    [
        (401, "Invalid or unauthorized auth header", "`popcorn-cli reregister discord`"),
        (400, "The deadline to submit has passed", "use `popcorn-bot report`"),
        (403, "You do not have access to this leaderboard", "redeem it with popcorn-cli"),
        (400, "Something new", "ask the organisers"),
    ],
)
async def test_a_refusal_names_a_step_that_a_terminal_can_take(terminal, status, detail, said):
    terminal.p.fail("profile", status, detail=detail)
    assert said in (await terminal.profile()).text


async def test_a_compile_error_gives_its_lines_and_saves_the_log(terminal):
    ran = await terminal.profile("--shape", 2, kernel="compile_error")
    assert (ran.status, terminal.saved) == (1, ["compile_error-run1-shape2-log.txt"])
    for fact in (
        "does not compile",
        'Line 17: identifier "total"',
        "The saved log",
        terminal.saved[0],
    ):
        assert fact in ran.text


async def test_a_wrong_result_fails_and_keeps_its_profile(terminal):
    ran = await terminal.profile("--shape", 2, kernel="wrong_result")
    assert (ran.status, ran.out[:12], "Warp State" in ran.out) == (1, "Wrong result", True)
    assert "wrong_result-run1-shape2-wrong.zip" in terminal.saved


async def test_one_failed_shape_fails_the_run_and_costs_no_other(terminal):
    terminal.p.next_reply("hosted_one_shape_fails")
    ran = await terminal.profile("--json")
    failed = [bool(shape["failure"]) for shape in ran.json["shapes"]]
    assert (ran.status, ran.json["ok"], failed) == (1, False, [True, False, False])
    assert len(ran.json["reports"]) == sum(name.endswith(".zip") for name in terminal.saved) == 2


async def test_a_refusal_is_json_too_and_names_the_next_step(terminal):
    terminal.p.register("member-1")
    ran = await terminal.profile("--json")
    assert (ran.status, ran.json["failure"]["cause"]) == (1, "stale_id")
    assert "popcorn-cli reregister" in ran.json["failure"]["advice"]


async def test_an_outage_is_waited_out_only_for_so_long(terminal):
    terminal.p.fail("/leaderboards", 502, times=3)
    assert "Nothing was sent" in (await terminal.profile()).text
    terminal.p.fail("/profile/", 503, times=3)
    gave_up = await terminal.profile("--wait", 0)
    assert (gave_up.status, "--wait SECONDS" in gave_up.text) == (1, True)
    waited = await terminal.profile("--shape", 2, kernel="compile_error")
    assert waited.err.count("not answering") == 1
    assert "does not compile" in waited.err


async def test_an_error_of_its_own_loses_no_zip(terminal, monkeypatch):
    monkeypatch.setattr(ArrivingZips, "read_first", None)
    terminal.p.next_reply(reply_with(TENSOR))
    ran = await terminal.profile()
    assert (ran.status, "internal error" in ran.text) == (1, True)
    assert terminal.saved == [f"tensor-run1-shape{n}.zip" for n in range(3)]


async def test_a_zip_that_cannot_be_moved_stays_where_it_arrived(terminal, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(Path, "touch", refuse)
    ran = await terminal.profile("--shape", 2, "--json")
    assert (ran.status, "Permission denied" in ran.err) == (1, True)
    kept = Path(ran.json["shapes"][0]["zip"]).read_bytes()
    assert recordings.unstamped(kept) == recordings.first_zip("hosted_tensor")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
async def test_a_stop_keeps_the_zips_that_arrived_whole(terminal, number):
    async def stalling():
        *whole, last_zip, _ = chunks_with([TENSOR[0], TENSOR[2]])
        yield b"".join([*whole, last_zip[:-1000]])
        await asyncio.Event().wait()

    terminal.p.next_reply(stalling())
    # A shell's background job inherits an ignored SIGINT.
    program = "import signal, bot.cli; signal.signal(2, signal.default_int_handler)"
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-c", f"{program}; exit(bot.cli.main())", "profile", terminal.kernel()),
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    try:
        async with asyncio.timeout(30):
            while not list(terminal.here.rglob("trace-*.zip")):
                await asyncio.sleep(0.02)
        files = [path for path in terminal.here.rglob("*") if path.is_file()]
        assert not [path for path in files if terminal.cli_id.encode() in path.read_bytes()]
    finally:
        process.send_signal(number)
        printed = (await process.communicate())[0].decode()
    assert (process.returncode, terminal.saved) == (128 + number, ["tensor-run1-shape0.zip"])
    assert recordings.unstamped((terminal.here / terminal.saved[0]).read_bytes()) == TENSOR[0]
    assert "may count toward your hourly limit" in printed
    assert "Traceback" not in printed


@pytest.mark.parametrize(("second_is_cut", "spares"), [(True, 0), (False, 2)])
async def test_a_second_try_destroys_no_zip_of_the_first(terminal, second_is_cut, spares):
    reply = b"".join(chunks_with([TENSOR[0], TENSOR[1], TENSOR[2]]))
    for cut in (len(reply) - 20_000, 30_000 if second_is_cut else len(reply)):
        terminal.p.next_reply(reply)
        terminal.p.cut_after(cut)
    ran = await terminal.profile()
    assert ran.status == second_is_cut
    kept = [recordings.unstamped((terminal.here / name).read_bytes()) for name in terminal.saved]
    assert kept == [TENSOR[n] for n in ([0, 1] if second_is_cut else [0, 1, 2, 0, 1])]
    assert sum("spare" in name for name in terminal.saved) == spares


async def test_it_waits_only_for_room_that_it_needs_and_only_as_long_as_told(terminal, monkeypatch):
    monkeypatch.setattr("bot.store.files.DataFolder.free_bytes", lambda _: 3_000_000)
    assert (await terminal.profile("--wait", 0)).status == 0

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("bot.runs.runners.popcorn.write_pieces", full)
    ran = await terminal.profile("--wait", 0)
    assert (ran.status, "The disk of --out is full" in ran.text) == (1, True)


@pytest.mark.parametrize("command", ["report", "probe", "profile"])
async def test_a_file_names_escapes_never_reach_the_terminal(terminal, command):
    (path := terminal.here / "\x1b]0;title\x07\x1b[31m.bin").write_bytes(bytes(range(256)))
    for each in (path, path.with_suffix(".missing")):
        ran = await terminal.run(command, each)
        assert (ran.status, {"\x1b", "\x07"} & set(ran.out + ran.err)) == (1, set())
