import asyncio

import pytest

from tests.standins.discord_standin import File
from tests.support.rig import bare, has_tables, kernel, plain

SOURCE = kernel().data


async def suggested(rig, member, focused, **options):
    choices = await rig.d.autocomplete(member, rig.channel, "profile", focused, **options)
    return {choice["value"]: choice["name"] for choice in choices}


async def test_autocomplete_answers_from_the_stored_cache_while_the_api_is_down(rig, member):
    await suggested(rig, member, "leaderboard")
    rig.p.fail("^/leaderboards", 503, times=100)
    await rig.restart()
    assert list(await suggested(rig, member, "leaderboard"))[-1] == "ended_demo"
    assert list(await suggested(rig, member, "gpu", leaderboard="MIXED_demo", gpu="mi")) == [
        "MI300"
    ]
    assert "n: 1024" in (await suggested(rig, member, "shape", leaderboard="matmul_demo"))[1]


async def test_a_leaderboard_without_the_nvtx_range_warns_twice(stopped):
    task = stopped.p.leaderboards[0]["task"]
    task["files"][task["config"]["main"]] = "output = custom_kernel(data)"
    await stopped.start()
    member = await stopped.linked()
    assert "NVTX" in (await suggested(stopped, member, "leaderboard"))["matmul_demo"]
    assert "NVTX" in (await stopped.profile(member)).text


async def test_defaults_rank_from_option_to_directive_to_channel_to_last(rig, member):
    async def path(file, **options):
        await rig.result(member, file, **options)
        return rig.p.uploads[-1].path.removeprefix("/profile/")

    assert await path(bare(), leaderboard="QR_v2") == "qr_v2/H100"
    assert await path(bare()) == "qr_v2/H100"
    await rig.admin("channel add", channel=rig.channel, leaderboard="mixed_demo")
    assert await path(bare(), gpu="b200") == "mixed_demo/B200"
    assert await path(kernel()) == "matmul_demo/H100"


async def test_the_first_reply_says_what_was_chosen_and_warns_of_threads_once(rig, member):
    first = plain((await rig.profile(member)).text)
    assert "matmul_demo on H100" in first
    assert "moderators can read" in first
    assert "moderators can read" not in (await rig.profile(member, kernel("library"))).text


@pytest.mark.parametrize(
    "file",
    [
        File("a.py", b"\xef\xbb\xbf" + SOURCE),
        File("a.PY", SOURCE.decode().encode("utf-16")),
        File("message.txt", SOURCE),
        File("a.py", SOURCE.replace(b"matmul_demo", b"Matmul_DEMO")),
    ],
)
async def test_a_file_as_people_save_it_is_sent_as_the_clean_one(rig, member, file):
    assert has_tables(await rig.result(member, file))
    assert rig.p.uploads[0].file_bytes == SOURCE
    assert rig.p.uploads[0].file_name.endswith(".py")


async def test_what_the_server_would_refuse_costs_no_upload_and_leaves_no_file(rig, member):
    cases = [
        (File("a.py", b""), {}, "empty"),
        (File("a.py", b"\x00\x01\x02\xff" * 50), {}, "binary"),
        (File("a.py", SOURCE.ljust(1_000_001)), {}, "too big"),
        (File("a.py", b"x = 1\n# UpStream\n"), {}, "line 2"),
        (File("a.ipynb", SOURCE), {}, ".ipynb"),
        (kernel(), {"leaderboard": "qr_v2"}, "directive names"),
        (bare(), {}, "Which leaderboard"),
        (bare(), {"leaderboard": "nonesuch"}, "Open now: "),
        (bare(), {"leaderboard": "ended_demo"}, "has ended"),
        (bare(), {"leaderboard": "mixed_demo"}, "Which GPU"),
        (kernel(), {"gpu": "T4"}, "H100, NVIDIA"),
        (kernel(), {"shape": 3}, "from 0 to 2"),
        (kernel(), {"shape": -1}, "from 0 to 2"),
        (kernel(), {"gpu": "NVIDIA", "launches": 2}, "`shape` and `launches`"),
        (kernel(), {"provider": "brev"}, "not configured"),
    ]
    for file, options, said in cases:
        assert said in plain((await rig.profile(member, file, **options)).text)
    assert not rig.p.uploads
    assert not list((rig.data / "runs").iterdir())


async def test_an_older_server_gets_the_legacy_route_only_without_options(rig, member):
    rig.p.july = True
    assert "does not support the option `shape`" in (await rig.result(member)).text
    await rig.ended(member, rig.profile(member, shape=None))
    assert len(rig.results(member)) == 3
    assert rig.p.uploads[-1].path == "/matmul_demo/H100/profile"


async def test_new_version_profiles_another_file_with_the_same_options(rig, member):
    first = await rig.result(member, kernel("naive"), launches=4)
    form = (await rig.d.click(member, first, "New version")).modal
    await asyncio.sleep(0.1)
    sent = await rig.d.submit(member, form, kernel("tiled"))
    (second,) = await rig.ended(member, rig.answer(sent))
    assert rig.p.uploads[1].form == rig.p.uploads[0].form
    assert "35.4 ms → 1.87 ms, 19× faster" in second.text


async def test_a_server_that_is_not_listed_is_not_served(stopped):
    await stopped.start(guilds="1,2")
    assert "not set up for this server" in await stopped.says(stopped.d.moderator, "help")


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (SOURCE.decode().encode("utf-16"), "converted from UTF-16"),
        (SOURCE + "# Größe\n".encode() + b"# 5 \xb5s\n", "converted from Windows-1252"),
        (SOURCE + "# 矩阵乘法 优化\n".encode() + b"# 5 \xb5s\n", "UTF-8"),
    ],
    ids=["UTF-16", "a stray byte", "a stray byte among Chinese"],
)
async def test_a_file_that_is_not_utf8_is_never_changed_silently(rig, member, data, said):
    assert said in plain((await rig.profile(member, File("a.py", data))).text)
    assert (
        "UTF-8"
        not in (await rig.profile(member, File("b.py", b"\xef\xbb\xbf" + SOURCE), shape=1)).text
    )
