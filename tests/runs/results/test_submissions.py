from datetime import UTC, datetime

from bot.probe.insertion import with_probe
from tests.standins.popcorn_standin import Submission, event
from tests.support import recordings
from tests.support.rig import kernel, plain


def sent_elsewhere(rig, name="member-1", board=0, **fields):
    """As by popcorn-cli."""
    number, user = len(rig.p.submissions) + 1, rig.p.users[rig.ids[name]]
    made = {"gpu": "H100", "mode": "test", "file_name": f"v{number}.py", "code": "x = 1\r\n# µ"}
    made |= {"time": datetime.now(UTC), "done": True, **fields}
    rig.p.submissions[number] = Submission(number, user, rig.p.leaderboards[board], **made)
    return number


async def listed(rig, member, **options):
    (message,) = (await rig.slash(member, "submissions", **options)).messages
    assert message.ephemeral
    return message


async def opened(rig, member, number):
    message = await listed(rig, member)
    await rig.changed(message, rig.d.select(member, message, str(number)))
    return message


def offered(message):
    return [int(option["value"]) for option in message.selects[0]["options"]]


async def click(rig, member, message, label, to=""):
    return await rig.changed(message, rig.d.click(member, message, label), to=to)


async def test_the_list_is_the_members_own_by_page_and_leaderboard(rig, member):
    assert "/link" in await rig.says(rig.d.member("member-3"), "submissions")
    assert "no submissions" in await rig.says(member, "submissions")
    await rig.linked("member-2")
    for _ in range(9):
        sent_elsewhere(rig)
    sent_elsewhere(rig, board=1, done=False)
    sent_elsewhere(rig, "member-2")
    everything = await listed(rig, member)
    assert offered(everything) == [10, 9, 8, 7, 6, 5, 4, 3]
    assert "v10.py · **not finished**\npatterns" in everything.text
    message = await listed(rig, member, leaderboard="MATMUL_demo")
    await rig.restart()
    await click(rig, member, message, "Older")
    assert offered(message) == [1]
    assert [button.disabled for button in message.buttons] == [False, True]
    await rig.changed(message, rig.d.select(member, message, "1"))
    assert "Page 2" in await click(rig, member, message, "Back")
    del rig.p.submissions[1]
    await rig.changed(message, rig.d.click(member, message, "Newer"))
    assert offered(message) == [9, 8, 7, 6, 5, 4, 3, 2]
    assert not message.buttons
    assert "no leaderboard" in await rig.says(member, "submissions", leaderboard="nothing")


async def test_a_download_is_the_file_as_sent_under_a_safe_name(rig, member):
    message = await opened(rig, member, sent_elsewhere(rig, file_name="../@everyone `x`.py"))
    (reply,) = (await rig.press(member, message, "Download")).messages
    assert reply.files == {"1-everyone_x.py": "x = 1\r\n# µ".encode()}
    assert reply.ephemeral
    assert "probe" not in reply.text
    message = await opened(rig, member, sent_elsewhere(rig, code=with_probe("x = 1\n")))
    assert "with the probe" in (await rig.press(member, message, "Download")).text


async def test_a_ranked_one_shows_its_score_and_is_deleted_only_once_confirmed(rig, member):
    await rig.ended(member, rig.slash(member, "submit", file=kernel(), mode="ranked"))
    (number,) = rig.p.submissions
    assert "27.1 µs on H100" in (await listed(rig, member)).text
    message = await opened(rig, member, number)
    stages = "✅ Tests on H100: passed\n✅ Benchmark on H100: passed\n✅ Ranked run on H100: **27.1"
    assert stages in message.text
    assert "leaves the standings" in await click(rig, member, message, "Delete")
    assert stages in await click(rig, member, message, "Keep it")
    assert number in rig.p.submissions
    await click(rig, member, message, "Delete")
    await click(rig, member, message, "Delete", to="is deleted from Popcorn")
    assert not rig.p.submissions
    assert "no submissions" in await click(rig, member, message, "Back")


async def test_deleting_the_last_of_a_page_leads_back_to_the_first(rig, member):
    for _ in range(9):
        sent_elsewhere(rig)
    message = await listed(rig, member)
    await click(rig, member, message, "Older")
    await rig.changed(message, rig.d.select(member, message, "1"))
    assert "standings" not in await click(rig, member, message, "Delete")
    await click(rig, member, message, "Delete", to="is deleted")
    await click(rig, member, message, "Back")
    assert offered(message) == [9, 8, 7, 6, 5, 4, 3, 2]


async def test_what_is_gone_anothers_or_unconfirmed_is_said_to_be(rig, member):
    number = sent_elsewhere(rig, done=False)
    message, question = await opened(rig, member, number), await opened(rig, member, number)
    assert "has not finished" in await click(rig, member, question, "Delete")
    rig.p.fail(f"/user/submissions/{number}", 504)
    await click(rig, member, question, "Delete", to="did not confirm")
    await rig.services.store.members.set_link(member.id, rig.p.register("member-9"))
    refused = await rig.press(member, message, "Download")
    assert "not from the Popcorn account that you have linked" in plain(refused.text)
    del rig.p.submissions[number]
    assert "no longer on Popcorn" in (await rig.press(member, message, "Download")).text


async def test_of_a_secret_run_only_its_failure_is_told(rig, member):
    result = recordings.last_event("ranked_pass")
    result["results"][1]["runs"]["leaderboard"]["run"] |= {"passed": False, "stdout": "its input"}
    number = sent_elsewhere(rig, mode="leaderboard", outcome=b"\n" + event("result", result))
    assert "µs" not in (await listed(rig, member)).text
    text = (await opened(rig, member, number)).text
    assert "failed on the secret inputs" in text
    assert text.count("Ranked run") == 1
    assert "its input" not in text
