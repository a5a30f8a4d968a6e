import asyncio

import pytest

from tests.support.rig import plain

REFERENCE = "def ref_kernel(data):\n    return data[0] @ data[1]  # ×\n"


def board_of(rig, name="matmul_demo"):
    return next(board for board in rig.p.leaderboards if board["name"] == name)


async def task(rig, member, name="matmul_demo"):
    (message,) = (await rig.slash(member, "leaderboard task", leaderboard=name)).messages
    assert message.ephemeral
    return message


def fetches(rig):
    return sum(request.path == "/leaderboards" for request in rig.p.requests)


async def test_anyone_gets_the_task_as_it_is_now_with_the_reference_first(rig):
    await rig.services.catalogue.boards()
    board = board_of(rig)
    board["task"]["files"]["reference.py"] = REFERENCE
    board["description"] = (
        "Multiply `a_1` by b_1 * 2, in a line that is long enough to have been\n"
        "wrapped. @everyone\n\nInput:\n- a\n  - its rows\n```python\nc = a @ b\n```\n"
    )
    shown = await task(rig, rig.d.member("member-1"), "MATMUL_demo")
    assert list(shown.files) == ["reference.py", "task.py", "eval.py", "utils.py"]
    assert shown.files["reference.py"] == REFERENCE.encode()
    assert r"`a_1` by b\_1 \* 2, in a line that is long enough to have been wrapped." in shown.text
    assert "\n\nInput:\n• a\n◦ its rows\n```\nc = a @ b\n```" in shown.text
    assert "geometric mean" in shown.text
    assert not shown.mentioned


@pytest.mark.parametrize("description", ["A sentence of it. " * 900, "See https://a.invalid/b_c"])
async def test_a_long_description_or_one_with_an_address_is_attached_too(rig, member, description):
    board_of(rig)["description"] = description
    shown = await task(rig, member)
    assert shown.files["description.md"] == description.encode()
    assert description[:10] in plain(shown.text)


async def test_no_seed_gets_out_wherever_it_was_written(rig, member):
    board = board_of(rig)
    seed, board["task"]["seed"] = board["secret_seed"], 128
    spelled = f"{seed} {seed:_} {seed:,} {seed:#X} {seed}ull"
    board["description"] = f"Ranked on {seed}. The seed is 128, and n is 128."
    board["task"]["files"] = {
        "reference.py": f"# {spelled}\nmanual_seed(128)\nSEED = 128\nn, m = 128, {seed}0\n",
        f"data_{seed}.py": "x = 1\n",
    }
    shown = await task(rig, member)
    assert "Ranked on <seed>. The seed is <seed>, and n is 128." in plain(shown.text)
    assert shown.files == {
        "reference.py": b"# <seed> <seed> <seed> <seed> <seed>ull\nmanual_seed(<seed>)\n"
        b"SEED = <seed>\nn, m = 128, %d0\n" % seed,
        "data__seed.py": b"x = 1\n",
    }


async def test_a_closed_task_is_for_those_whom_popcorn_lets_in(rig, member):
    rig.p.invites["open-sesame"] = ["closed_demo"]
    outsider = await task(rig, member, "closed_demo")
    unlinked = await task(rig, rig.d.member("member-3"), "closed_demo")
    assert "/leaderboard join" in outsider.text
    assert "/link" in unlinked.text
    await rig.slash(member, "leaderboard join", code="open-sesame")
    assert "reference.py" in (await task(rig, member, "closed_demo")).files
    rig.p.fail("/gpus/", 503)
    unconfirmed = await task(rig, member, "closed_demo")
    board_of(rig)["visibility"] = "closed"  # while the cached list still says public
    just_closed = await task(rig, member)
    for refused in (outsider, unlinked, unconfirmed, just_closed):
        assert not refused.files
        assert "Multiply" not in refused.text


async def test_files_past_the_limits_are_named_and_odd_fields_cost_only_themselves(rig, member):
    board = board_of(rig)
    board["description"] = None
    board["task"]["files"] |= {"../a b.cuh": "int a;", "big.py": "x" * 300_001, "odd.py": 7}
    board["task"]["files"] |= {f"z{n}.py": "" for n in range(6)}
    shown = await task(rig, member)
    assert list(shown.files)[:3] == ["reference.py", "task.py", "a_b.cuh"]
    assert len(shown.files) == 10
    assert "z5.py, big.py, odd.py" in shown.text
    assert "no description" in shown.text
    board["task"] = None
    assert "lists no files" in (await task(rig, member)).text
    rig.p.leaderboards.remove(board)
    assert "no longer lists" in (await task(rig, member)).text


async def test_those_who_ask_at_once_share_a_fetch_and_its_failure(rig, member):
    await rig.services.catalogue.boards()
    boards = [rig.services.catalogue.cached(name) for name in ("matmul_demo", "patterns") * 10]

    def all_ask():
        cards = (rig.services.tasks.card(member.id, board) for board in boards)
        return asyncio.gather(*cards, return_exceptions=True)

    before = fetches(rig)
    titles = [plain(card.embeds[0].title) for card in await all_ask()]
    assert titles == [f"Task of {board.name}" for board in boards]
    rig.p.fail("/leaderboards", 503, times=2)
    assert all("not answering" in str(error) for error in await all_ask())
    assert fetches(rig) - before == 4  # each time, one for the first and one for the rest
    assert (await task(rig, member)).files


@pytest.mark.parametrize("closed_since", [False, True])
async def test_a_closed_leaderboards_shapes_are_for_the_invited(rig, member, closed_since):
    name = "matmul_demo" if closed_since else "closed_demo"
    await rig.services.catalogue.refresh()
    next(x for x in rig.p.leaderboards if x["name"] == name)["visibility"] = "closed"
    rig.p.users[rig.ids[member.name]].boards.add(name)

    async def seen(user):
        choices = await rig.d.autocomplete(user, rig.channel, "profile", "shape", leaderboard=name)
        return "n: " in await rig.says(user, "leaderboard shapes", leaderboard=name), bool(choices)

    assert await seen(member) == (True, True)
    for other in (await rig.linked("member-2"), rig.d.member("stranger")):
        assert await seen(other) == (False, False)
