import base64
import hashlib
import re
import textwrap

import pytest

from bot.analysis.kinds import KINDS
from bot.analysis.stalls import STALLS
from tests.standins.discord_standin import File
from tests.standins.popcorn_standin import event
from tests.support import recordings
from tests.support.rig import bare, has_chart, has_tables, kernel, plain


def many_shapes(count):
    reply = recordings.last_event("hosted_tensor_all_shapes")
    runs = reply["results"][0]["runs"]
    reply["results"][0]["runs"] = {f"profile.{n}": runs[f"profile.{n % 3}"] for n in range(count)}
    return event("result", reply)


async def test_a_result_has_ncus_figures_its_origin_a_chart_and_the_report(rig, member):
    asked = await rig.profile(member, kernel("naive"))
    await rig.idle()
    (result,) = rig.delivered(member)
    expected = recordings.expected("hosted_naive")["2"]
    text = plain(result.text)
    for rows in expected["launches"][0]["tables"].values():
        for label, value in sorted(rows.items(), key=lambda row: -row[1])[:2]:
            short = re.escape(label.removeprefix("Stall ").removesuffix(" [%]"))
            assert re.search(rf"(?m)^{short} +{value:.2f}", text)
    for fact in ("Run #1", "H200", "2025.3.1", "578e566605b6", "not a benchmark", "naive.py:16"):
        assert fact in text
    assert (
        max(len(x) for table in re.findall(r"(?s)```(.*?)```", text) for x in table.split("\n"))
        <= 34
    )
    assert has_chart(result)
    report = recordings.entry(result.files["naive-run1-shape2.zip"])
    assert hashlib.sha256(report).hexdigest() == expected["report_sha256"]
    assert result.channel.is_private_thread
    assert not rig.d.visible_to(rig.d.member("member-2"))
    await rig.until(lambda: str(result.id) in asked.text)


async def test_three_shapes_come_in_full_with_one_ping(rig, member):
    messages = await rig.ended(member, rig.profile(member, shape=None))
    assert list(map(has_tables, messages)) == [False, True, True, True]
    assert [bool(message.pinged) for message in messages] == [True, False, False, False]


async def test_many_shapes_give_an_overview_the_slowest_and_menus_of_all(rig, member):
    rig.p.next_reply(many_shapes(27))
    overview, slowest = await rig.ended(member, rig.profile(member, shape=None))
    assert "shape 2 (n: 2048" in slowest.text
    assert sum(len(menu["options"]) for menu in overview.selects) == 27
    shown = await rig.d.select(member, overview, "4")
    await rig.until(lambda: shown.messages and "tensor-run1-shape4.zip" in shown.messages[0].files)
    assert has_tables(shown.messages[0])
    assert shown.messages[0].ephemeral


async def test_the_launch_menu_switches_in_place_and_keeps_the_zip(rig, member):
    result = await rig.result(member, kernel("many_launches"))
    assert "limit of 10 launches" in result.text
    await rig.restart()
    text = await rig.changed(result, rig.d.select(member, result, "6"))
    assert "launch 7 of 10" in text
    assert "many_launches.py:" in text
    assert sorted(result.files) == ["chart.png", "many_launches-run1-shape2.zip"]


async def test_details_have_every_row_nvidias_rules_and_a_roofline(rig, member):
    clicked = await rig.details(member, await rig.result(member, kernel("naive")))
    assert "Tex Throttle" in clicked.text
    assert "Uncoalesced Global Accesses" in clicked.text
    assert has_chart(clicked.messages[1])


@pytest.mark.parametrize(
    ("recording", "said", "has_log"),
    [
        ("hosted_syntax_error", "expected ':'", True),
        ("hosted_compile_error", '"total" is undefined', True),
        ("hosted_illegal_access", "illegal memory access", True),
        ("hosted_timeout", "timed out", True),
        ("hosted_no_nvtx", "not your fault", True),
        ("hosted_no_match", "matmul_tensor", True),
        ("legacy_no_nvtx", "NVTX", True),
        ("legacy_empty_zip", "all 3 shapes", True),
        ("runner_crash", "timed out on the service", False),
        ("launcher_exception", "internal error", False),
        ("refuse_rate_limit", "Try again <t:", False),
        ("refuse_banned", "banned", False),
        ("refuse_closed", "/leaderboard join", False),
    ],
)
async def test_a_failure_is_explained_and_never_retried(rig, member, recording, said, has_log):
    rig.p.next_reply(recording)
    failure = await rig.result(member, kernel="gemm")
    assert said in plain(failure.text)
    assert not has_tables(failure)
    assert any(name.endswith("-log.txt") for name in failure.files) == has_log
    assert len(rig.p.uploads) == 1


async def test_a_wrong_result_warns_and_keeps_its_profile(rig, member):
    result = await rig.result(member, kernel("wrong_result"))
    assert "Wrong result" in result.text
    assert has_tables(result)


async def test_one_failing_shape_does_not_hide_the_others(rig, member):
    messages = await rig.ended(member, rig.profile(member, kernel("one_shape_fails"), shape=None))
    assert list(map(has_tables, messages)) == [False, True, False, True]
    assert "no tuning for n = 1024" in messages[2].text


async def test_a_damaged_report_fails_alone_and_its_zip_still_arrives(rig, member):
    reply = recordings.last_event("hosted_tensor")
    whole = recordings.entry(recordings.first_zip("hosted_tensor"))
    damaged = recordings.zipped({"profile.ncu-rep": whole[:5000]})
    reply["results"][0]["runs"]["profile.2"]["profile"]["trace"] = base64.b64encode(
        damaged
    ).decode()
    rig.p.next_reply(event("result", reply))
    failure = await rig.result(member)
    assert "report could not be read" in failure.text
    assert [recordings.unstamped(x) for x in failure.files.values() if x[:2] == b"PK"] == [damaged]
    assert has_tables(await rig.result(member))


async def test_a_members_text_stays_text(rig, member):
    other = rig.d.member("member-2")
    bait = f"``` [x](https://example.invalid) @everyone {other.mention} " + "y" * 900
    rig.p.next_reply("hosted_no_match")
    failure = await rig.result(member, File("@everyone ``` $^{.py", kernel().data), kernel=bait)
    assert "\\[x\\](https:\u200b//example.invalid)" in failure.text
    assert {x for message in rig.d.visible_to(member) for x in message.mentioned} == {member}


async def test_compare_picks_the_latest_pair_that_can_be_compared(rig, member):
    assert "needs two runs" in await rig.says(member, "compare")
    assert "Compare" not in (await rig.result(member, kernel("naive"))).text
    await rig.result(member, kernel("tiled"))
    await rig.result(member, bare(), leaderboard="qr_v2")
    compared = await rig.slash(member, "compare")
    for fact in ("Run #1 → Run #2", "19× faster", "Findings gone", "LG Throttle"):
        assert fact in compared.text
    assert has_chart(compared.messages[0])
    assert "different leaderboards" in await rig.says(member, "compare", before=1, after=3)
    assert "You have no run 1" in await rig.says(
        rig.d.member("member-2"), "compare", before=1, after=2
    )


async def test_a_repeat_is_no_change_and_a_filter_makes_runs_incomparable(rig, member):
    await rig.result(member)
    assert "the same file, so that is noise" in (await rig.result(member)).text
    rig.p.next_reply("hosted_filtered")
    filtered = await rig.result(member, kernel="regex:matmul")
    assert "Against run" not in filtered.text
    assert "different kernel filters" in await rig.says(member, "compare", before=2, after=3)
    assert "Against run 2" in (await rig.result(member)).text


async def test_only_the_owner_can_use_a_results_controls(rig, member):
    await rig.result(member)
    result = await rig.result(member)
    for label in ("Details", "Compare", "Share", "New version", "Run again", "Benchmark"):
        assert "You have no run 2" in (await rig.press(rig.d.owner, result, label)).text
    assert len(rig.p.uploads) == 2


async def test_help_explains_every_finding_and_stall(rig):
    member = rig.d.member("member-1")
    (page,) = (await rig.slash(member, "help")).messages
    assert "/link" in page.text
    await rig.changed(page, rig.d.click(member, page, "Findings"))
    explained = [field["value"] for field in page.embeds[0]["fields"]]
    await rig.changed(page, rig.d.click(member, page, "Whole call"))
    explained += [field["value"] for field in page.embeds[0]["fields"]]
    assert sorted(explained) == sorted(kind.meaning for kind in KINDS.values())
    await rig.changed(page, rig.d.click(member, page, "Stall"))
    assert len(page.embeds[0]["fields"]) == len(STALLS)


async def test_help_links_the_privacy_page_on_every_topic(stopped):
    await stopped.start(privacy_url="https://example.org/privacy")
    member = stopped.d.member("member-1")
    (page,) = (await stopped.slash(member, "help")).messages
    assert [x.url for x in page.buttons if x.url] == ["https://example.org/privacy"]
    await stopped.changed(page, stopped.d.click(member, page, "Stall"))
    assert [x.label for x in page.buttons if x.url] == ["Privacy"]


@pytest.mark.parametrize("name", ["naive", "tiled", "tensor", "library", "many_launches"])
async def test_a_result_fits_a_phones_screen_and_highlights_its_first_button(rig, member, name):
    result = await rig.result(member, kernel(name))
    first, tables = result.embeds
    beside = [first["title"], first["description"], tables["description"], tables["footer"]["text"]]
    rows = re.sub(r"[*`\\]", "", "\n".join(beside)).splitlines()
    assert not first.get("fields")
    assert sum(len(textwrap.wrap(row, 40)) for row in rows) <= 30
    styles = [x["style"] for row in result.components for x in row["components"] if "style" in x]
    assert styles == [1] + [2] * (len(styles) - 1)
