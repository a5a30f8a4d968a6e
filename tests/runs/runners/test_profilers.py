import base64

import pytest
from aiohttp import web

from tests.standins.brev_standin import Brev
from tests.standins.discord_standin import File
from tests.standins.popcorn_standin import event
from tests.support import profiler_files, recordings
from tests.support.failures import evaluation, source
from tests.support.rig import bare, has_chart, has_tables, kernel, plain


def report(name):
    return recordings.entry(recordings.first_zip(f"hosted_{name}"))


def brev_zip(name):
    log = "benchmark.0.spec: n: 2048; seed: 13\ncheck: pass\n"
    return recordings.zipped({"popcorn.log": log, "profile/profile.ncu-rep": report(name)})


@pytest.fixture
async def brev(stopped):
    async with Brev({"profile.2-n-2048.zip": brev_zip("tensor")}) as service:
        await stopped.start(brev_url=service.url)
        yield service


async def test_a_brev_job_shows_its_place_and_outlasts_a_restart_and_a_502(stopped, brev):
    rig, member = stopped, await stopped.linked()
    brev.job = {"status": "queued", "queue_position": 47}
    assert (
        "GPU directive is ignored" in (await rig.profile(member, provider="brev", shape=None)).text
    )
    await rig.until(lambda: len(brev.polls) > 1)
    assert "position 47" in await rig.says(member, "runs", run=1)
    await rig.crash()
    brev.job, brev.poll_faults = {"status": "succeeded"}, [502]
    await rig.start()
    await rig.idle()
    (result,) = rig.results(member)
    assert "shape 2 (n: 2048)" in result.text
    assert (len(brev.uploads), len(rig.p.uploads)) == (1, 0)


async def test_brev_refusals_and_failures_never_move_a_job(stopped, brev):
    rig, member = stopped, await stopped.linked()
    assert "only a B200" in (await rig.profile(member, provider="brev", gpu="H100")).text
    brev.filters = ["ncu_launch_count"]
    assert "does not offer" in (await rig.result(member, provider="brev", kernel="x")).text
    brev.job = {"status": "failed", "error": "out of disk"}
    assert "out of disk" in (await rig.result(member, provider="brev")).text
    assert (len(brev.uploads), len(rig.p.uploads)) == (1, 0)


@pytest.mark.parametrize("board", ["ended_demo", "only_on_brev"])
async def test_brev_decides_which_tasks_it_runs(stopped, brev, board):
    member = await stopped.linked()
    assert has_tables(await stopped.result(member, bare(), provider="brev", leaderboard=board))


async def test_an_error_from_brev_is_placed_in_the_members_file(stopped, brev):
    brev.job = {"status": "failed", "error": evaluation("triton_name", "test")["run"]["stderr"]}
    file = File("mine.py", source("triton_name").encode())
    result = await stopped.result(await stopped.linked(), file, provider="brev")
    assert "Line 12: ofsets is not defined" in result.text
    assert any(name.endswith("-log.txt") for name in result.files)


async def test_the_cli_id_goes_to_no_other_host_that_brev_names(stopped, brev):
    async with Brev(brev.artifacts) as elsewhere:
        brev.artifact_origin = elsewhere.url
        assert has_tables(await stopped.result(await stopped.linked(), provider="brev"))
    assert ["X-Popcorn-Cli-Id" in request.headers for request in elsewhere.requests] == [False]


async def on_amd(rig, member, trace, link=None, table=""):
    """No AMD reply was recorded, so this one is built from the documented shape."""
    profile = {
        "profiler": "rocPROF",
        "trace": base64.b64encode(trace).decode(),
        "download_url": link,
    }
    run = {"success": True, "passed": True, "exit_code": 0, "stderr": "E0101 queue error ignored"}
    run["result"] = {"benchmark.0.report": base64.b64encode(table.encode(), b"+*").decode()}
    result = {"success": True, "runs": {"profile.0": {"run": run, "profile": profile}}}
    rig.p.next_reply(event("result", {"results": [result | {"system": {"gpu": "MI300X"}}]}))
    file = File("tensor.py", bare().data + f"# {len(rig.p.uploads)}".encode())
    return await rig.result(member, file, leaderboard="mixed_demo", gpu="MI300", shape=None)


async def test_an_amd_result_has_kernels_a_timeline_and_the_zip(rig, member):
    trace = profiler_files.kernel_trace(
        (2, "gemm", 0, 53_000), (3, "gemm", 0, 53_000), (2, "scale", 60_000, 70_000)
    )
    archive = recordings.zipped({"combined.pftrace": b"\n\x00", "1_kernel_trace.csv": trace})
    result = await on_amd(rig, member, archive)
    assert "106 µs (91%) · 2 × 53.0 µs" in result.text
    assert "Perfetto" in result.text
    assert "include making the inputs" in result.text
    assert has_chart(result)
    assert archive in [recordings.unstamped(x) for x in result.files.values() if x[:2] == b"PK"]


async def test_on_amd_the_evaluators_table_times_the_call_and_its_change(rig, member):
    async def profiled(gemm_us, *, has_table=True):
        trace = profiler_files.kernel_trace((2, "randn", 0, 9_000_000), (2, "gemm", 0, 90_000))
        table = profiler_files.torch_table(("aten::mm", 20, gemm_us, 1), ("gemm", 0, gemm_us, 1))
        archive = recordings.zipped({"1_kernel_trace.csv": trace})
        return plain((await on_amd(rig, member, archive, table=table if has_table else "")).text)

    await profiled(90, has_table=False)
    first = await profiled(90)
    assert "custom_kernel's kernels take 90.0 µs" in first
    assert "include making the inputs" in first
    assert "Against run" not in first
    assert "90.0 µs → 45.0 µs, 2.0× faster" in await profiled(45)
    assert "2.0× faster" in await rig.says(member, "compare")


async def test_a_result_with_only_a_link_gives_it(rig, member):
    link = "https://example.invalid/runs/1/artifacts/2"
    assert link in (await on_amd(rig, member, b"", link)).text


async def analyzed(rig, member, name, data):
    return await rig.ended(member, rig.slash(member, "analyze", file=File(name, data)))


async def test_analysed_files_need_no_link_and_can_be_compared(rig):
    member = rig.d.member("member-1")
    rig.services.attachments.largest_in_memory = 1_000_000  # one of the two goes straight to disk
    for name, data in (("a.txt", brev_zip("naive")), ("b.csv", report("tiled"))):
        (result,) = await analyzed(rig, member, name, data)
        assert has_tables(result)
    assert "same kernels" in await rig.says(member, "compare")
    assert "19× faster" in await rig.says(member, "compare", before=1, after=2)
    await analyzed(rig, member, "c.zip", brev_zip("naive"))
    assert "Run #1 → Run #3" in await rig.says(member, "compare")


async def test_a_timeline_says_what_is_hidden_and_is_shared_without_names(rig):
    member = rig.d.member("member-1")
    export = (recordings.FIXTURES / "timelines" / "graph_trace_graph.sqlite").read_bytes()
    (result,) = await analyzed(rig, member, "t.sqlite", export)
    for fact in ("--cuda-graph-trace=node", "505 µs", "`fill`", "idle"):
        assert fact in plain(result.text)
    (question,) = (await rig.press(member, result, "Share")).messages
    await rig.changed(question, rig.d.click(member, question, "Post"), to="Shared")
    (public,) = rig.d.visible_to(rig.d.member("member-2"))
    assert "505 µs" in public.text
    assert "fill" not in public.text


async def test_a_file_that_is_no_profile_is_refused_in_plain_words(rig, member):
    (failure,) = await analyzed(rig, member, "kernel.py", kernel().data)
    assert "cannot be read" in failure.text


async def test_the_shape_in_an_uploads_name_keeps_unlike_runs_apart(rig, member):
    shapes = recordings.zips("hosted_tensor_all_shapes")
    await analyzed(rig, member, "profile.2-n-2048.zip", shapes[2])
    await analyzed(rig, member, "tensor-run7-shape0.zip", shapes[0])
    assert "different shapes (2 and 0)" in await rig.says(member, "compare")


async def test_one_missing_artifact_does_not_cost_the_others(stopped, brev):
    class OneMissing(dict):
        def values(self):
            if brev.requests[-1].path.endswith("/0"):
                raise web.HTTPNotFound(text='{"detail": "gone"}')
            if not brev.requests[-1].query:
                raise web.HTTPFound("/artifacts/1?signed=yes")
            return super().values()

    brev.artifacts = OneMissing({"profile.0.zip": b"", **brev.artifacts})
    member = await stopped.linked()
    _, missing, whole = await stopped.ended(
        member, stopped.profile(member, provider="brev", shape=None)
    )
    assert "download fails" in missing.text
    assert has_tables(whole)
