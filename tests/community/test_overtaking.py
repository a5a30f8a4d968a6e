"""A member who asks for it is told in private when they are overtaken."""

import asyncio

from tests.support.rig import kernel, plain

BOARD = ("matmul_demo", "H100")


async def told(rig, member, rival, us):
    rig.p.set_score(*BOARD, rival, us * 1e-6)
    before = rig.delivered(member)
    await rig.services.overtaking.round()
    await asyncio.sleep(0.3)
    return [x for x in rig.delivered(member) if x not in before]


async def test_it_is_off_until_asked_for_and_tells_of_each_pass_once(rig, member):
    (ranked,) = await rig.ended(member, rig.slash(member, "submit", file=kernel(), mode="ranked"))
    assert not await told(rig, member, "member-7", 20)
    await rig.press(member, ranked, "Tell me if")
    assert not await told(rig, member, "member-7", 19)  # who was ahead already
    assert not await told(rig, member, "member-8", 90)

    await rig.restart()
    rig.p.set_score(*BOARD, "@everyone", 21e-6)
    await asyncio.gather(rig.services.overtaking.round(), rig.services.overtaking.round())
    notice = await rig.d.wait_for(member, lambda x: "overtaken you" in x.text)
    assert "with 21.0 µs. Your 27.1 µs is now at rank **3**" in plain(notice.text)
    assert "@everyone" not in notice.text
    assert notice.channel.is_private_thread
    assert not await told(rig, member, "member-8", 80)

    assert sum("overtaken you" in x.text for x in rig.delivered(member)) == 1

    await rig.press(member, notice, "Stop telling me")
    assert not await told(rig, member, "member-9", 5)


async def test_the_standings_offer_it_and_unlinking_ends_it(rig, member):
    assert "Tell me if" not in await rig.says(
        member, "leaderboard show", leaderboard=BOARD[0], gpu=BOARD[1]
    )
    await rig.ended(member, rig.slash(member, "submit", file=kernel(), mode="ranked"))
    shown = await rig.slash(member, "leaderboard show", leaderboard=BOARD[0], gpu=BOARD[1])
    await rig.press(member, shown.messages[0], "Tell me if")
    assert await rig.services.store.rank_watches.all()
    await rig.slash(member, "unlink")
    assert not await rig.services.store.rank_watches.all()
