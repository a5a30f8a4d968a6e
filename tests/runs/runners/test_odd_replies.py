"""One null or odd field costs that field."""

import copy
import json

import pytest

from bot.models.runs import Request
from bot.popcorn.models import Submission
from bot.popcorn.streams import Splitter, final_event
from bot.popcorn.verdicts import judge_submission, profiled_shapes
from tests.standins.popcorn_standin import event
from tests.support import recordings
from tests.support.replies import reply_with
from tests.support.rig import has_tables, kernel

ODD = (None, [1], {"a": None}, "odd", float("nan"), 1.5)


def spoilt(data, path=()):
    """Each way to put one odd value into the data, with where it is."""
    for key in data if isinstance(data, dict) else range(len(data)):
        for value in ODD:
            changed = copy.copy(data)
            changed[key] = value
            yield (*path, key), changed
        if isinstance(data[key], dict | list):
            for place, inner in spoilt(data[key], (*path, key)):
                changed = copy.copy(data)
                changed[key] = inner
                yield place, changed


def test_no_field_beside_the_zip_costs_the_zip():
    reply = recordings.last_event("hosted_tensor")
    reply["results"][0]["runs"]["profile.2"]["profile"]["trace"] = "emlw"
    way_to_it = ("results", 0, "runs", "profile.2", "profile", "trace")
    for place, changed in spoilt(reply):
        if place == way_to_it[: len(place)]:
            continue
        splitter = Splitter("events", "trace-")
        pieces = [*splitter.feed(event("result", changed)), *splitter.finish()]
        assert [piece.data for piece in pieces if piece.is_zip] == [b"zip"]
        result = final_event(b"".join(x.data for x in pieces if not x.is_zip)).results[0]
        (shape,) = (x.shape for x in profiled_shapes(result, Request(kind="profile"), ""))
        assert (shape.archive, shape.failure) == ("trace-0.zip", None), place


async def test_no_field_of_a_submission_costs_its_score_or_shows_a_secret_run(rig, member):
    await rig.ended(member, rig.slash(member, "submit", file=kernel(), mode="ranked"))
    (number,) = rig.p.submissions
    whole = (await rig.services.api.submission(rig.ids["member-1"], number)).model_dump(mode="json")
    request = Request(kind="submit", mode="ranked")
    score = judge_submission(Submission(**whole), request, "").result.score_seconds
    (scored,) = [n for n, x in enumerate(whole["runs"]) if x["score"] and not x["secret"]]
    needed = {("runs",), ("runs", scored), ("runs", scored, "score"), ("runs", scored, "mode")}
    for place, changed in spoilt(whole):
        submission = Submission.model_validate_json(json.dumps(changed))
        judged = judge_submission(submission, request, "")
        assert submission.finished, place
        if place not in needed and place != ("job", "status"):
            assert (judged.result.score_seconds, judged.failure) == (score, None), place


async def test_a_broken_character_or_a_null_shape_costs_no_other_shape(rig, member):
    reply = recordings.last_event("hosted_tensor_all_shapes")
    runs = reply["results"][0]["runs"]
    runs["profile.0"]["run"]["stdout"] = "half \ud83d, whole 🍿, escaped \\ud83d, and BYTE"
    runs["profile.1"] = None
    rig.p.next_reply(event("result", reply).replace(b"BYTE", b"\xff"))
    messages = await rig.ended(member, rig.profile(member, shape=None))
    assert list(map(has_tables, messages)) == [False, True, False, True]
    assert len(rig.p.uploads) == 1


@pytest.mark.parametrize(("limit_mib", "is_whole"), [(20, True), (10, False)])
async def test_a_zip_under_20_mib_is_tried_whole_and_shrunk_if_refused(
    rig, member, monkeypatch, limit_mib, is_whole
):
    async def no_smaller(*_):
        return False

    monkeypatch.setattr(rig.services.workers, "recompress", no_smaller)  # that takes seconds
    report = recordings.entry(recordings.first_zip("hosted_tensor"))
    archive = recordings.zipped({"profile.ncu-rep": report, "padding": bytes(11 << 20)}, 0)
    rig.d.upload_limit = limit_mib << 20
    rig.p.next_reply(reply_with([archive]))
    messages = await rig.ended(member, rig.profile(member))
    rig.d.violations.clear()  # the refusal
    files = [data for x in messages for name, data in x.files.items() if ".zip" in name]
    assert recordings.unstamped(b"".join(files)) == archive
    assert len(files) == (1 if is_whole else 2)
