import json
import re

import discord
import pytest

from bot.demo import api, examples
from bot.demo.examples import _score, profile, submission
from bot.demo.tour import STEPS
from tests.demo.test_demo import runs_end, settled
from tests.support.recordings import last_event

DEAD_END = re.compile(r"refused|moderator|internal error|no longer|no recording|did not finish")


def text_of(message):
    return message.content + str([embed.to_dict() for embed in message.embeds])


async def news_of(stage, act):
    """The messages that an act brings or changes, but for the progress of runs."""
    before = {message.id: text_of(message) for message in stage.messages()}
    await act
    await runs_end(stage)
    changed = [x for x in stage.messages() if before.get(x.id) != text_of(x)]
    return [x for x in changed if not x.content.startswith("**Run #")]


async def use(stage, message, control, file):
    if isinstance(control, discord.SelectMenu):
        choice = next(option for option in control.options if not option.default)
        await stage.member.select(message, [choice.value], custom_id=control.custom_id)
    elif (result := await stage.member.click(message, custom_id=control.custom_id)).modal:
        field = result.modal["components"][0]["component"]["custom_id"]
        await stage.member.submit_modal(result, {field: [(file, examples.content(file))]})


@pytest.mark.parametrize("step", STEPS)
async def test_every_control_of_an_example_works(stage, step):
    results = await news_of(stage, stage.member.select(stage.messages()[0], [step]))
    assert results[0].embeds[0].title.startswith("Run #1 ")
    assert not DEAD_END.search(str(list(map(text_of, results))))
    controls = {
        getattr(control, "label", "menu"): (message, control)
        for message in results
        for row in message.components  # the launch menu last: it changes the buttons
        for control in row.children
    }
    assert "New version" in controls
    for label, (message, control) in controls.items():
        news = await news_of(stage, use(stage, message, control, STEPS[step][1]))
        assert news, label
        assert not DEAD_END.search(str(list(map(text_of, news)))), label
        if label == "New version":
            repeated = news[-1]
    assert "Compare" not in controls  # on a first run
    if step == "probed":  # the example is no consent for the member's own files
        assert "Use the probe" in str(repeated.embeds[0].fields)
    elif "Share" in controls and step != "wrong":  # a wrong result is no baseline
        (compared,) = await news_of(stage, stage.member.click(repeated, label="Compare"))
        assert "→ Run #" in compared.embeds[0].title


@pytest.mark.parametrize(("step", "gain"), [("first", "2.1×"), ("probed", "25.1% faster")])
async def test_try_it_runs_the_recorded_patch_and_its_buttons_go_on(stage, step, gain):
    async def press(messages, label):
        (message,) = (x for x in messages if f"label='{label}'" in str(x.components))
        news = await news_of(stage, stage.member.click(message, label=label))
        assert not DEAD_END.search(str(list(map(text_of, news)))), label
        return news

    results = await news_of(stage, stage.member.select(stage.messages()[0], [step]))
    assert "last wave" not in text_of(results[0])
    tried = await press(await press(results, "Try it"), "Run (3 runs)")
    assert gain in tried[-1].embeds[0].description
    for label in ("Profile it", "Submit ranked"):
        assert await press(tried, label)


@pytest.mark.parametrize("name", examples.RECORDED)
def test_every_shape_and_mode_of_an_example_is_recorded(name):
    shapes = range(len(examples.board(name)["task"]["benchmarks"]))
    compiles = name != "compile_error.py"
    for probed in {True, examples.board_of(name) == examples.PROBED_BOARD}:
        body = profile(name, None, probed=probed)
        runs = json.loads(body.rpartition(b"\ndata: ")[2])["results"][0]["runs"]
        assert list(runs) == [f"profile.{shape}" for shape in shapes]
        assert {bool(run.get("profile")) for run in runs.values()} == {compiles}
    is_right = compiles and name != "wrong_result.py"
    for mode in ("test", "benchmark", "leaderboard"):
        assert submission(name, mode)["runs"][-1]["passed"] == is_right


def test_a_score_is_the_one_that_the_service_gave_that_run():
    rows = examples.reply("standings_before")
    (listed,) = (x["submission_score"] for x in rows if x["submission_name"] == "tiled.py")
    figures = last_event("ranked_tiled")["results"][0]["runs"]["leaderboard"]["run"]["result"]
    assert _score("tiled.py", figures) == pytest.approx(listed)


async def test_what_has_no_recording_says_so_as_the_demo_with_what_works(stage):
    naive = examples.content("naive.py")
    for source, options, advice in (
        (naive + b"x = 1\n", {}, "`tensor.py`"),
        (naive, {"launches": 3, "probe": True}, "Leave out `kernel`"),
        (naive, {"gpu": "NVIDIA"}, "with the GPU H100"),
        (naive, {"provider": "brev"}, "Leave `provider` out"),
    ):
        await stage.member.slash(stage.thread, "profile", file=("naive.py", source), **options)
        said = (await settled(stage)).description
        assert said.startswith(f"**{api.TITLE}")
        assert advice in said
        assert not re.search("moderator|probe was added", said)
