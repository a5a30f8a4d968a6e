import re

from bot.units import duration
from tests.standins.discord_standin import File
from tests.support.rig import has_tables, kernel, plain

ONLY_METRICS = """\
  secret_kernel(float *) (64, 1, 1)x(256, 1, 1), Context 1, Stream 7, Device 0, CC 9.0
    Section: Command line profiler metrics
    ---------------------- ----------- ------------
    Metric Name            Metric Unit Metric Value
    ---------------------- ----------- ------------
    {}
    ---------------------- ----------- ------------
"""


async def question_about(rig, member, result):
    (question,) = (await rig.press(member, result, "Share")).messages
    return question


async def send(rig, member, result, friend, said):
    question = await question_about(rig, member, result)
    await rig.changed(question, rig.d.select(member, question, friend), to=said)


async def analysed(rig, member, row):
    file = File("metrics.txt", ONLY_METRICS.format(row).encode())
    (result,) = await rig.ended(member, rig.slash(member, "analyze", file=file))
    return result


async def test_sharing_posts_figures_alone_and_only_once(rig, member):
    result, rival = await rig.result(member, kernel("naive")), rig.d.member("member-2")
    for _ in range(2):
        (question,) = (await rig.press(member, result, "Share")).messages
        await rig.changed(question, rig.d.click(member, question, "Post"), to="Shared")
    (public,) = rig.d.visible_to(rival)
    assert has_tables(public)
    assert list(public.files) == ["chart.png"]
    assert not re.search("naive|half2float", public.text)


async def test_sharing_is_no_way_around_a_read_only_channel(rig, member):
    (question,) = (await rig.press(member, await rig.result(member), "Share")).messages
    rig.d.deny(rig.channel, "send_messages", user=member)
    await rig.changed(question, rig.d.click(member, question, "Post"), to="may not write")
    assert not rig.d.visible_to(rig.d.member("member-2"))


async def test_a_friend_gets_the_whole_run_by_dm(rig, member):
    friend = await rig.linked("member-2")
    await send(rig, member, await rig.result(member), friend, "has the whole run")
    (copy,) = rig.results(friend)
    assert copy.channel.is_dm
    assert "tensor.py:" in copy.text
    assert "tensor-run1-shape2.zip" in copy.files
    assert not copy.buttons


async def test_someone_who_never_used_the_bot_gets_no_dm(rig, member):
    stranger = rig.d.member("member-2")
    await send(rig, member, await rig.result(member), stranger, "Nothing was sent")
    assert not rig.d.visible_to(stranger)


async def test_one_button_refuses_more_shares_and_delivery_allows_them_again(rig, member):
    friend = await rig.linked("member-2")
    first, second = await rig.result(member), await rig.result(member, kernel("naive"))
    await send(rig, member, first, friend, "has the whole run")
    assert "will not send" in (await rig.press(friend, rig.delivered(friend)[0], "Refuse")).text
    await rig.restart()
    await send(rig, member, second, friend, "Nothing was sent")
    assert len(rig.results(friend)) == 1
    (choices,) = (await rig.slash(friend, "delivery", where="thread")).messages
    await rig.press(friend, choices, "Allow shared runs")
    await send(rig, member, second, friend, "has the whole run")
    assert len(rig.results(friend)) == 2


async def test_a_result_without_tables_is_posted_with_its_times(rig, member):
    result = await analysed(rig, member, "gpu__time_duration.sum          us        12.50")
    question = await question_about(rig, member, result)
    assert "puts the times" in question.text
    await rig.changed(question, rig.d.click(member, question, "Post"), to="Shared")
    (public,) = rig.d.visible_to(rig.d.member("member-2"))
    assert "12.5 µs" in public.text
    assert "secret_kernel" not in plain(public.text)


async def test_a_result_without_any_figure_cannot_be_posted(rig, member):
    result = await analysed(rig, member, "dram__bytes_read.sum         Mbyte         4.20")
    question = await question_about(rig, member, result)
    assert "nothing to post" in question.text
    assert "Post" not in [button.label for button in question.buttons]


async def posted(rig, member, result):
    question = await question_about(rig, member, result)
    await rig.changed(question, rig.d.click(member, question, "Post"), to="Shared")
    return plain(rig.d.visible_to(rig.d.member("rival"))[-1].text)


async def test_a_post_leads_with_the_calls_time_and_not_one_launchs(rig, member):
    result = await rig.result(member, kernel("graph"))
    (shape,) = (await rig.services.store.outcomes.get(1)).shapes
    launch_ns = shape.analysis.launches[shape.analysis.lead].duration_ns
    text = await posted(rig, member, result)
    assert f"**{duration(shape.total_ns)}**" in text
    assert f"one of 4 captured launches, which takes {duration(launch_ns)}" in text
    assert "n: 2048" in text


async def test_a_post_names_no_size_of_a_closed_leaderboard(rig, member):
    result = await rig.result(member)
    rig.p.leaderboards[0]["visibility"] = "closed"
    assert "2048" not in await posted(rig, member, result)
