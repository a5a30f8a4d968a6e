import asyncio

import pytest

from tests.support.rig import has_chart, kernel, plain


@pytest.fixture
async def rig(stopped):
    stopped.operator = stopped.d.member("member-5")
    await stopped.start(operators=stopped.operator.id)
    return stopped


async def service(rig, command, **options):
    (message,) = (await rig.slash(rig.operator, f"service {command}", **options)).messages
    assert message.ephemeral
    return message


async def test_an_invite_lets_one_member_in_until_it_is_revoked(rig, member):
    made = await service(rig, "invite create", leaderboards="CLOSED_demo, patterns,", count=2)
    used, unused = rig.p.invites
    assert rig.p.invites[used] == ["closed_demo", "patterns"]
    assert f"`{used}`\n`{unused}`" in made.text
    assert "nobody needs an invite: patterns" in made.text
    await rig.slash(member, "leaderboard join", code=used)
    listed = plain((await service(rig, "invite list", leaderboard="closed_demo")).text)
    assert f"`{used}` · used by member-1 ({member.id})\n`{unused}` · unused" in listed
    assert "has lost its access" in (await service(rig, "invite revoke", code=f"`{used}`")).text
    assert "no access" in await rig.says(member, "leaderboard task", leaderboard="closed_demo")
    assert "Nobody had used it" in (await service(rig, "invite revoke", code=unused)).text
    assert "Invalid invite code" in (await service(rig, "invite revoke", code=unused)).text
    audit = await rig.admin("audit")
    assert "made 2 invites to `closed_demo, patterns`" in audit
    assert audit.count("revoked an invite") == 3
    assert used not in audit
    assert unused not in audit


async def test_many_invites_are_attached_and_bad_input_makes_none(rig):
    for typed, said in (("closed_demo, nothing", "no leaderboard"), (",", "Name a leaderboard")):
        assert said in (await service(rig, "invite create", leaderboards=typed)).text
    assert "not an invite code" in (await service(rig, "invite revoke", code="a/b")).text
    assert not [x for x in rig.p.requests if x.path.startswith("/admin")]
    made = await service(rig, "invite create", leaderboards="closed_demo", count=1000)
    assert made.files["invites.txt"].decode().split() == list(rig.p.invites)
    listed = await service(rig, "invite list", leaderboard="closed_demo")
    assert listed.files["invites.txt"].count(b"\tunused\n") == 1000
    offered = await rig.d.autocomplete(
        rig.operator, rig.channel, "service invite create", "leaderboards", leaderboards="a,cl"
    )
    assert [choice["value"] for choice in offered] == ["a, closed_demo"]


async def test_an_hourly_limit_is_set_shown_met_and_lifted(rig, member):
    board = {"leaderboard": "matmul_demo"}
    await service(rig, "limit set", **board, category="leaderboard", per_hour=3)
    none = await service(rig, "limit set", **board, category="test", per_hour=0)
    assert "Nobody can send any" in none.text
    (refused,) = await rig.ended(member, rig.slash(member, "submit", file=kernel(), mode="test"))
    assert "hourly limit" in refused.text
    await service(rig, "limit remove", **board, category="test")
    assert rig.p.rate_limits == {("matmul_demo", "leaderboard"): 3}
    shown = (await service(rig, "limit show", **board)).text
    assert "profiles\nNo limit\nRanked submissions\n3 an hour" in shown
    assert "No rate limit" in (await service(rig, "limit remove", **board, category="test")).text
    assert "limited ranked submissions on `matmul_demo` to 3 an hour" in await rig.admin("audit")


@pytest.mark.parametrize("force", [False, True])
async def test_a_sync_creates_a_closed_set_and_names_what_stays_public(rig, force):
    reply = await service(rig, "sync", problem_set="x" * 70, visibility="closed", force_=force)
    if force:
        assert "will be closed" in reply.text
        await rig.changed(reply, rig.d.click(rig.operator, reply, "Confirm"), to="Created")
    assert rig.services.catalogue.cached("added_demo").closed
    assert "new leaderboards are closed" in reply.text
    assert "Not closed:** matmul_demo." in plain(reply.text)
    assert "with new leaderboards closed" in await rig.admin("audit")


async def test_an_operator_reads_removes_and_bans_an_entry_with_audited_reasons(rig, member):
    await rig.ended(member, rig.slash(member, "submit", file=kernel(), mode="ranked"))
    board = {"leaderboard": "matmul_demo"}  # which has two GPUs
    assert "Only the bot's operators" in await rig.says(
        rig.d.moderator, "service entry", name="member-1", **board
    )
    assert not await rig.d.autocomplete(
        rig.d.moderator, rig.channel, "service entry", "name", **board
    )
    first, *_ = await rig.d.autocomplete(
        rig.operator, rig.channel, "service entry", "name", **board
    )
    assert first["name"] == "1. member-1 (H100)"
    assert "No entry has" in (await service(rig, "entry", name="nobody", **board)).text
    entry = await service(rig, "entry", name=first["value"], **board)
    assert list(entry.files.values()) == [kernel().data]
    for fact in ("Rank **1**", "secret leaderboard on H100", "shape 2 (n: 2048)"):
        assert fact in entry.text

    for button, warning in (("Remove", "lost for good"), ("Ban", "entries stay")):
        (question,) = (await rig.press(rig.operator, entry, button)).messages
        assert warning in question.text
        form = (await rig.d.click(rig.operator, question, "Give a reason")).modal
        await asyncio.sleep(0.1)  # discord.py listens for a form only once Discord has confirmed it
        await rig.answer(await rig.d.submit(rig.operator, form, f"{button}: it caches outputs"))
    assert not rig.p.submissions
    audit = await rig.admin("audit")
    for fact in (
        "read submission",
        "Remove: it caches",
        f"account `{member.id}`",
        "Ban: it caches",
    ):
        assert fact in audit
    assert "triton" not in audit


async def test_the_status_counts_a_month_and_takes_no_offer_of_the_probe_for_a_failure(rig, member):
    for name in ("tensor", "syntax_error", "naive", "tiled"):
        await rig.result(member, kernel(name))
    await rig.result(await rig.linked("member-2"))
    for change in (
        "created_at = created_at - 5 * 86400 WHERE number = 1",
        "created_at = created_at - 40 * 86400 WHERE number = 3",
        "ending = 'failed', cause = 'needs_probe' WHERE number = 4",
    ):
        await rig.services.store.db.rows(f"UPDATE runs SET {change}")
    status = await rig.slash(rig.d.moderator, "admin status")
    for fact in ("Last day\n2 runs", "matmul_demo: 3 runs by 2 members", "cause\n1 × syntax error"):
        assert fact in plain(status.text)
    assert "probe" not in status.text
    assert has_chart(status.messages[0])
