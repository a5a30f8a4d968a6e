"""One null or odd field in the leaderboards or the standings costs only that field."""

import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.popcorn.models import parse_standings
from bot.popcorn.streams import ListSplitter
from bot.render.messages.cards import Page
from bot.render.messages.leaderboards import boards_card, shapes_card, standings_card
from tests.support.replies import parse_boards
from tests.support.rig import has_chart, kernel

BOARD = ("matmul_demo", "H100")
ODD = [None, "", "soon", "\ud800", -1, 10**400, float("nan"), float("inf"), [], [None], {"a": None}]


def paths(value, depth):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys if depth else ():
        yield (key,)
        yield from ((key, *rest) for rest in paths(value[key], depth - 1))


def with_each_field_odd(item):
    for *parents, key in paths(item, 3):
        for odd in ODD:
            changed = place = copy.deepcopy(item)
            for parent in parents:
                place = place[parent]
            place[key] = odd
            yield [*parents, key][0], changed


def as_sent(card):
    return json.dumps([x.to_dict() for x in card.embeds], ensure_ascii=False).encode()


def test_only_its_name_can_cost_a_leaderboard(recorded):
    raw = json.loads((recorded / "leaderboards.body").read_bytes())[0]
    (whole,) = parse_boards(json.dumps([raw]).encode())
    for field, changed in with_each_field_odd(raw):
        boards = parse_boards(json.dumps([changed, None, raw]).encode())
        assert boards[-1] == whole
        if field != "name":
            board = boards[-2]
            assert board.deadline == whole.deadline or field == "deadline"
            assert board.gpus == whole.gpus or field == "gpu_types"
            assert board.shapes == whole.shapes or field == "task"
            assert board.model_validate_json(board.model_dump_json()) == board
            assert b"matmul" in as_sent(boards_card([board], 0)) + as_sent(shapes_card(board))


def test_no_field_can_cost_a_row_of_the_standings(recorded):
    (board, *_) = parse_boards((recorded / "leaderboards.body").read_bytes())
    first, second, *_ = json.loads((recorded / "standings_before.body").read_bytes())
    for field, changed in with_each_field_odd(first):
        rows = parse_standings(json.dumps([changed, second]).encode())
        text = as_sent(standings_card(board, "H100", rows, Page(0, 2, 10), None)).decode()
        assert [row.rank for row in rows] == [1, 2]
        assert second["user_name"] in text
        assert first["user_name"] in text or field == "user_name"
        assert ("37.9 µs" in text) == (field != "submission_score")


async def test_a_row_without_a_time_is_shown_among_the_others(rig, member):
    rig.p.set_score(*BOARD, "member-77", 1.0)
    await rig.ended(member, rig.slash(member, "submit", file=kernel(), mode="ranked"))
    rig.p.standings[BOARD][-1] |= {"submission_score": None, "submission_time": None}
    shown = await rig.slash(member, "leaderboard show", leaderboard=BOARD[0], gpu=BOARD[1])
    assert "member-77 · no time given" in shown.text
    assert has_chart(shown.messages[0])
    assert "(you)" in shown.text


async def test_a_leaderboard_without_a_deadline_or_gpus_can_be_profiled(stopped):
    rig = stopped
    listed = rig.p.leaderboards[0]
    whole = dict(listed)
    listed |= {"deadline": None, "gpu_types": None}
    await rig.start()
    member = await rig.linked()
    assert "No deadline given" in await rig.says(member, "leaderboard list")
    listed |= whole  # as the service itself has it
    assert "Warp State" in (await rig.result(member)).text


values = st.recursive(
    st.none() | st.integers() | st.text('[]{}"\\,aé\n🙂', max_size=6),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('a"]'), inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(values, max_size=4), st.integers(1, 9))
def test_a_list_splits_alike_wherever_its_blocks_end(items, size):
    body, splitter = json.dumps(items, ensure_ascii=False).encode(), ListSplitter()
    found = [x for at in range(0, len(body), size) for x in splitter.feed(body[at : at + size])]
    splitter.finish()
    assert list(map(json.loads, found)) == [x for x in items if isinstance(x, list | dict)]


@pytest.mark.parametrize("body", [b"", b"<html>", b'{"a": []}', b'[{"name": "a"}', b'"[]"', b"[]]"])
def test_what_is_no_whole_list_is_refused(body):
    with pytest.raises(ValueError, match="list"):
        parse_boards(body)


def test_a_file_too_large_to_keep_leaves_the_evaluator_unjudged():
    def board(padding):
        files = {"eval.py": "'benchmark'", "more.py": "#" * padding}
        task = {"files": files, "config": {"main": "eval.py"}, "benchmarks": [{"n": 1}]}
        return parse_boards(json.dumps([{"task": task, "name": "a"}]).encode())[0]

    assert board(10).lacks_profile_mode
    assert not board(5_000_000).lacks_profile_mode
    assert board(5_000_000).shapes == ["n: 1"]
