import base64
import json
import uuid

import aiohttp
import pytest
from yarl import URL

from tests.support.rig import plain


@pytest.mark.parametrize("typed", ["{}", '  cli_id: "{}" ', "CLI_ID='{}'\r\n"])
async def test_a_pasted_id_links_and_is_stored_encrypted(rig, typed):
    member = rig.register("member-1")
    cli_id = rig.ids["member-1"]
    assert "Linked" in await rig.paste(member, typed.format(cli_id))
    await rig.result(member)
    assert rig.p.uploads[0].headers["X-Popcorn-Cli-Id"] == cli_id
    stored = b"".join(path.read_bytes() for path in rig.data.rglob("*") if path.is_file())
    assert cli_id.encode() not in stored


@pytest.mark.parametrize(
    ("typed", "said"), [("no id at all", "not a CLI id"), (str(uuid.UUID(int=7)), "does not know")]
)
async def test_a_wrong_id_does_not_link(rig, typed, said):
    member = rig.d.member("member-1")
    assert said in await rig.paste(member, typed)
    assert "/link" in (await rig.profile(member)).text
    assert not rig.p.uploads


async def test_unlinking_says_that_it_revokes_nothing(rig, member):
    assert "revokes nothing" in await rig.says(member, "unlink")
    assert "/link" in (await rig.profile(member)).text


async def test_a_replaced_id_points_to_link_and_is_not_retried(rig, member):
    rig.p.register("member-1")
    assert "/link" in (await rig.result(member)).text
    assert len(rig.p.uploads) == 1


async def sign_in_page(rig, member):
    page = (await rig.slash(member, "link")).messages[0]
    await rig.changed(page, rig.d.click(member, page, "Sign in"))
    await rig.changed(page, rig.d.click(member, page, "GitHub"))
    return page


async def finish_sign_in(rig, page):
    query = {"code": "member-1", "state": URL(page.buttons[0].url).query["state"]}
    async with aiohttp.request("GET", f"{rig.p.url}/auth/cli/github", params=query) as reply:
        assert reply.ok


async def test_sign_in_offers_both_links_with_warnings_and_notices_its_end(rig):
    member = rig.d.member("member-1")
    page = await sign_in_page(rig, member)
    states = [URL(button.url).query["state"] + "===" for button in page.buttons]
    assert [json.loads(base64.urlsafe_b64decode(x))["is_reset"] for x in states] == [False, True]
    assert page.ephemeral
    assert "signs your popcorn-cli out" in plain(page.text)
    assert "Do not share these links" in page.text
    await rig.changed(page, finish_sign_in(rig, page), to="Linked")
    assert not page.buttons


async def test_a_sign_in_outlasts_a_restart(rig):
    member = rig.d.member("member-1")
    page = await sign_in_page(rig, member)
    await rig.crash()
    await finish_sign_in(rig, page)
    await rig.start()
    while "linked already" not in await rig.says(member, "link"):
        assert len(rig.d.interactions) < 200


async def test_the_operator_can_turn_off_pasting(rig):
    member = rig.register("member-1")
    (earlier,) = (await rig.slash(member, "link")).messages
    await rig.restart(paste_cli_id="false")
    refused = await rig.press(member, earlier, "Paste CLI id")
    assert "turned off" in refused.text
    assert refused.modal is None
    (offer,) = (await rig.slash(member, "link")).messages
    assert [button.label for button in offer.buttons] == ["Sign in"]
    assert "paste" not in (offer.text + (await sign_in_page(rig, member)).text).lower()
