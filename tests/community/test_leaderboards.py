from tests.support.rig import has_chart


async def test_the_list_has_open_ones_first_and_leads_to_standings(rig):
    member = rig.d.member("member-1")
    (listed,) = (await rig.slash(member, "leaderboard list")).messages
    assert listed.text.index("<t:2082758400") < listed.text.index("Ended")
    assert "Which GPU" in await rig.changed(listed, rig.d.select(member, listed, "matmul_demo"))
    assert "37.9 µs" in await rig.changed(listed, rig.d.select(member, listed, "H100"))


async def test_shapes_are_numbered_as_profile_takes_them(rig, member):
    assert "`2` n: 2048" in await rig.says(member, "leaderboard shapes", leaderboard="MATMUL_DEMO")


async def test_standings_have_pages_gaps_and_a_chart(rig, member):
    for number in range(10, 30):
        rig.p.set_score("matmul_demo", "H100", f"$\\frac{{@everyone_{number}", number * 1e-3)
    shown = await rig.slash(member, "leaderboard show", leaderboard="matmul_demo", gpu="h100")
    (page,) = shown.messages
    assert "+24.4 µs (64.3%)" in page.text
    assert "Page 2 of 3" in await rig.changed(page, rig.d.click(member, page, "Next"))
    assert has_chart(page)


async def test_closed_standings_are_for_those_who_joined(rig, member):
    rig.p.invites["code-1"] = ["closed_demo"]
    rig.p.set_score("closed_demo", "H100", "member-77", 5e-5)
    show = {"command": "leaderboard show", "leaderboard": "closed_demo"}
    assert "Invalid invite code" in await rig.says(member, "leaderboard join", code="wrong")
    assert "closed_demo" in await rig.says(member, "leaderboard join", code=" code-1 ")
    assert "member-77" in await rig.says(member, **show)
    assert "/leaderboard join" in await rig.says(await rig.linked("member-8"), **show)
    assert "/link" in await rig.says(rig.d.member("member-9"), **show)
    news = {"channel": rig.channel, "leaderboard": "closed_demo"}
    assert "never announced" in await rig.admin("announce add", **news)
