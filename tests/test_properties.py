"""What has to hold for any input."""

import base64
import json
import re
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from bot.community.changes import Top, moves_between
from bot.errors import MemberError
from bot.models.runs import Request
from bot.popcorn import streams
from bot.popcorn.models import StandingsRow
from bot.popcorn.source import parse_source
from bot.render.messages.cards import action, card, embed, parse_action, units
from bot.render.text import block, code, escape, lines, prose
from bot.runs.runners.popcorn import judge_replies

seeded = settings(derandomize=True, max_examples=120, deadline=None, database=None)
PIECES = [
    "`",
    "```",
    "\\",
    "*",
    "[a](b)",
    "<@1>",
    "@everyone",
    "https://a.b",
    "\n",
    "# ",
    "😀",
    "a",
]
hostile = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=30).map("".join)


def live(markup):
    """What Discord would still read as markup, outside escapes and code."""
    rest = re.sub(r"(?s)\\.|```.*?```|`[^`]+`", "", markup)
    return re.findall(r"[`*_~|\[<]|@\w|://|^#", rest)


@seeded
@given(hostile)
def test_no_text_becomes_markup(text):
    for escaped in (escape(text), prose(text), code(text), block([text]), block([text], 20)):
        assert not live(escaped)


@seeded
@given(hostile, st.integers(1, 400), st.integers(0, 40))
def test_no_card_passes_a_limit_or_breaks_its_escaping(text, repeats, field_count):
    long = lines(*[code(text), block([text]), escape(text)] * repeats)
    body = embed("😀" * repeats, long, [("name", long)] * field_count, footer=text * repeats)
    made = card(body, content=long).embeds[0]
    values = [field.value for field in made.fields]
    assert units(made.title) <= 256
    assert units(made.description) <= 4096
    assert max(map(units, values), default=0) <= 1024
    assert len(made) <= 6000
    assert not any(map(live, [made.description, *values]))


@seeded
@given(st.lists(st.text(st.characters(codec="utf-8"), max_size=8), max_size=3))
def test_a_custom_id_gives_its_arguments_back(arguments):
    assert parse_action(action("name", *arguments)) == ("name", arguments)


@seeded
@given(
    st.lists(st.binary(min_size=1, max_size=60), max_size=3),
    st.integers(1, 40),
    st.booleans(),
    st.data(),
)
def test_a_reply_unpacks_alike_in_any_blocks_and_keeps_each_whole_zip_when_cut(
    zips, size, escaped, data
):
    runs = {
        f"profile.{n}": {
            "run": {"stdout": '"trace": "a decoy"'},
            "profile": {"trace": base64.b64encode(archive).decode()},
        }
        for n, archive in enumerate(zips)
    }
    text = json.dumps({"results": [{"runs": runs}]}).replace("/", "\\/" if escaped else "/")
    body = f"event: status\ndata: {{}}\n\nevent: result\ndata: {text}\n\n".encode()
    cut = data.draw(st.integers(0, len(body) - 3))
    for sent in (body, body[:cut]):
        with tempfile.TemporaryDirectory() as name:
            (folder := Path(name)).joinpath("source").touch()
            splitter = streams.Splitter("events-1", "trace-1-")
            for start in range(0, len(sent), size):
                streams.write_pieces(folder, splitter.feed(sent[start : start + size]))
            streams.write_pieces(folder, splitter.finish())
            replies = judge_replies(folder, Request(kind="profile"))
            kept = {x.shape.index: (folder / x.shape.archive).read_bytes() for x in replies.shapes}
        assert replies.is_whole == (sent is body)
        assert kept == dict(
            enumerate(zips[: len(re.findall(rb'"profile": {"trace": "[^"]*"', sent))])
        )


@seeded
@given(
    st.text(st.characters(codec="utf-8", exclude_categories=["Cc"])),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
)
def test_source_in_any_encoding_is_sent_as_the_same_utf8(text, encoding):
    source = f"#!POPCORN leaderboard a\r\nx = 1  # {text}"
    assert parse_source("a.py", source.encode(encoding)).text_for("a") == source


@seeded
@given(st.text(), st.sampled_from(["k.py", "k.CU", "k.py.txt"]))
def test_any_name_becomes_a_safe_one(start, end):
    source = parse_source(start + end, b"x = 1")
    assert re.fullmatch(r"\w[\w.-]*\.(py|cu)", source.file_name("py"), re.ASCII)


@seeded
@given(st.text(), st.binary())
def test_any_file_is_read_or_refused_in_a_sentence(name, data):
    try:
        assert parse_source(name, data).text.strip()
    except MemberError as refusal:
        assert str(refusal).endswith(".")


def top_of(scores, earlier=None):
    ranked = sorted(scores.items(), key=lambda pair: pair[1])
    entries = [
        StandingsRow(
            submission_id=score, rank=rank, submission_time=0, submission_score=score, user_id=user
        )
        for rank, (user, score) in enumerate(ranked, 1)
    ]
    return Top.of(entries, earlier)


@seeded
@given(st.lists(st.integers(10, 999), min_size=2, max_size=40, unique=True), st.data())
def test_removals_are_nobodys_record_and_a_better_time_always_is(times, data):
    scores = dict(enumerate(times))
    old = top_of(scores)
    gone = data.draw(st.sets(st.sampled_from(list(scores)), max_size=len(scores) - 1))
    left = {user: score for user, score in scores.items() if user not in gone}
    assert {move.kind for move in moves_between(old, top_of(left, old))} <= {"removed"}
    winner = data.draw(st.integers(0, 50))
    (move,) = moves_between(old, top_of(scores | {winner: 1}, old))
    assert (move.kind, move.entry.user_id, move.passed.seconds) == (
        "record",
        str(winner),
        min(times),
    )
