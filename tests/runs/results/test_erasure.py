"""Nothing that was in flight outlasts an erasure, and one that fails changes nothing."""

import asyncio
import re

import pytest

from tests.support.databases import outside_reader, outside_writer
from tests.support.rig import kernel

MESSAGES = r"^/channels/\d+/messages"


class Held:
    """Discord has the first such request, and takes its time over it."""

    def __init__(self, rig, method, path):
        self.arrived, self.go_on = asyncio.Event(), asyncio.Event()

        async def hold(request):
            if request.method == method and re.search(path, request.path):
                remove()
                self.request = request
                self.arrived.set()
                await self.go_on.wait()

        remove = rig.d.on_request(hold)

    async def let_land(self, rig):
        self.go_on.set()
        await rig.until(lambda: self.request.status)


async def forgetting(rig, member):
    """A /forget that has erased the rows."""
    task = asyncio.create_task(rig.services.erasure.forget(member.id))
    await rig.until(lambda: not list(rig.data.glob("runs/*")))
    return task


@pytest.mark.parametrize("method", ["POST", "PATCH"])
async def test_forget_takes_a_message_or_an_edit_that_is_on_its_way(rig, member, method):
    held = Held(rig, method, MESSAGES)
    await rig.profile(member)
    await held.arrived.wait()
    forget = await forgetting(rig, member)
    await held.let_land(rig)
    assert await forget == 0
    assert not rig.delivered(member)


@pytest.mark.parametrize("restarts", [False, True])
async def test_a_message_that_lands_after_forget_has_answered_is_swept(
    rig, member, monkeypatch, restarts
):
    monkeypatch.setattr("bot.delivery.outbox._LANDING_SECONDS", 0.01)
    held = Held(rig, "POST", MESSAGES)
    await rig.profile(member)
    await held.arrived.wait()
    assert await rig.services.erasure.forget(member.id) == 1
    if restarts:
        await rig.restart()
        await rig.services.erasure.sweep()
    await held.let_land(rig)
    assert rig.delivered(member)
    await rig.services.erasure.sweep()
    assert not rig.delivered(member)
    assert not await rig.services.store.posts.to_retract()


async def test_forget_stops_a_copy_for_a_friend_midway(rig, member):
    await rig.result(member)
    friend, held = await rig.linked("member-2"), Held(rig, "POST", MESSAGES)
    ended = await rig.services.history.ended(member.id, 1)
    sending = asyncio.create_task(rig.services.sharing.send_to(friend.id, *ended))
    await held.arrived.wait()
    forget = await forgetting(rig, member)
    await held.let_land(rig)
    await asyncio.gather(forget, sending, return_exceptions=True)
    assert not rig.delivered(friend)


@pytest.mark.parametrize("command", ["forget", "cancel"])
async def test_a_thread_that_is_made_too_late_stays_empty_and_serves_the_next_run(
    rig, member, command
):
    held = Held(rig, "POST", "/threads$")
    await rig.in_flight(member)
    await held.arrived.wait()
    if command == "forget":
        await rig.services.erasure.forget(member.id)
    else:
        await rig.slash(member, "cancel")
    await held.let_land(rig)
    rig.p.release()
    await rig.idle()
    assert not rig.delivered(member)
    assert not await rig.services.store.db.rows("SELECT * FROM threads")
    await rig.services.store.members.set_link(member.id, rig.ids[member.name])
    assert [(await rig.result(member)).channel] == rig.d.threads


async def test_a_forget_that_fails_leaves_the_runs_as_they_were(rig, member):
    await rig.in_flight(member)
    await rig.profile(member, kernel("library"))
    await rig.until(
        lambda: any(
            request.method == "PUT" and "thread" in request.path for request in rig.d.requests
        )
    )
    (question,) = (await rig.slash(member, "forget")).messages
    await rig.services.store.db.rows("PRAGMA busy_timeout = 0")
    with outside_writer(rig.data):
        await rig.changed(question, rig.d.click(member, question, "Delete"), to="locked")
    rig.p.release()
    await rig.idle()
    assert len(rig.results(member)) == len(rig.p.uploads) == 2


@pytest.mark.parametrize("way", ["unlink", "forget", "relink", "unlink during a backup"])
async def test_no_file_keeps_an_id_that_was_given_up(rig, member, way):
    def files_with_it():
        return [path for path in rig.data.glob("bot.*") if sealed in path.read_bytes()]

    sealed = await rig.services.store.db.value("SELECT sealed_id FROM members")
    await rig.slash(member, "delivery", where="dm")
    if way == "unlink":
        await rig.slash(member, "unlink")
    elif way == "forget":
        await rig.services.erasure.forget(member.id)
    elif way == "relink":
        await rig.paste(member, rig.p.register(member.name))
    else:
        with outside_reader(rig.data):
            assert "forgotten" in await rig.says(member, "unlink")
        await rig.services.erasure.sweep()
    assert not files_with_it()
