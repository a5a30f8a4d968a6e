from tests.support.rig import has_tables, kernel


def version(number):
    return kernel(extra=b"\n" * number)


async def test_members_take_turns_and_see_their_position(stopped):
    rig = stopped
    await rig.start(max_running=1)
    eager, patient = await rig.linked("member-1"), await rig.linked("member-2")
    await rig.in_flight(eager)
    for number in (1, 2):
        assert f"position {number}" in (await rig.profile(eager, version(number))).text
    assert "position 1" in (await rig.profile(patient)).text
    rig.p.release()
    await rig.idle()
    owners = {cli_id: name for name, cli_id in rig.ids.items()}
    order = [owners[upload.headers["X-Popcorn-Cli-Id"]] for upload in rig.p.uploads]
    assert order == ["member-1", "member-2", "member-1", "member-1"]
    assert rig.p.peak_running == 1


async def test_a_member_over_the_limit_is_told_at_once(rig, member):
    await rig.in_flight(member)
    for number in range(1, 6):
        assert "Queued" in (await rig.profile(member, version(number))).text
    assert "one running and 5 waiting" in (await rig.profile(member, version(6))).text


async def test_a_repeat_points_to_the_unfinished_run(rig, member):
    await rig.in_flight(member)
    assert "Run #1" in (await rig.profile(member)).text
    assert "Run #2" in (await rig.profile(member, launches=3)).text


async def test_cancel_hangs_up_frees_the_slot_and_is_for_the_owner(stopped):
    rig = stopped
    await rig.start(max_running=1)
    member, other = await rig.linked("member-1"), await rig.linked("member-2")
    first = await rig.in_flight(member)
    await rig.profile(other)
    assert "You have no run 1" in await rig.says(other, "cancel", run=1)
    assert "Run #1 is cancelled" in await rig.says(member, "cancel")
    await rig.until(lambda: rig.p.uploads[0].cancelled and len(rig.p.uploads) == 2)
    await rig.until(lambda: "Cancelled" in first.text)
    rig.p.release()
    await rig.idle()
    assert not rig.delivered(member)
    assert "already ended" in await rig.says(other, "cancel", run=2)
    assert "no unfinished run" in await rig.says(other, "cancel")


async def test_runs_are_listed_in_pages_and_shown_again_to_their_owner(rig, member):
    await rig.result(member)
    for _ in range(8):
        await rig.result(member, kernel("syntax_error"))
    (listed,) = (await rig.slash(member, "runs")).messages
    assert "#9" in listed.text
    assert "**#1**" not in listed.text
    assert "**#1**" in await rig.changed(listed, rig.d.click(member, listed, "Next"))
    shown = await rig.answer(await rig.d.select(member, listed, "1"))
    await rig.until(lambda: "tensor-run1-shape2.zip" in shown.messages[0].files)
    assert has_tables(shown.messages[0])
    assert "You have no run 1" in await rig.says(rig.d.member("member-2"), "runs", run=1)


async def test_an_unfinished_run_shows_its_state(rig, member):
    await rig.in_flight(member)
    assert "Running" in await rig.says(member, "runs", run=1)


async def test_cancelling_a_waiting_run_keeps_the_members_place(stopped):
    rig = stopped
    await rig.start(max_running=1)
    first, second, third = [await rig.linked(f"member-{n}") for n in (1, 2, 3)]
    await rig.in_flight(first)
    for member, file in ((second, version(0)), (second, version(1)), (third, version(0))):
        await rig.profile(member, file)
    await rig.slash(second, "cancel")
    await rig.until(lambda: len(rig.services.jobs.jobs()) == 3)
    assert "position 1" in await rig.says(second, "runs", run=2)
