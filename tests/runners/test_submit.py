from tests.standins.popcorn_standin import event
from tests.support import recordings
from tests.support.rig import bare, has_tables, kernel, plain


async def submitted(rig, member, mode, name="tensor"):
    (message,) = await rig.ended(member, rig.slash(member, "submit", file=kernel(name), mode=mode))
    return message


async def test_a_failed_test_names_its_cases_though_the_job_succeeded(rig, member):
    assert "Every test passed" in (await submitted(rig, member, "test")).text
    text = (await submitted(rig, member, "test", "wrong_result")).text
    assert "0 of 2 tests passed" in text
    assert "by up to 75.9" in text


async def test_a_benchmark_shows_the_change_but_not_noise(rig, member):
    rig.p.next_reply(event("result", recordings.last_event("benchmark_pass")))
    assert "**32.7 µs**" in (await submitted(rig, member, "benchmark", "tiled")).text
    reply = recordings.last_event("benchmark_pass")
    figures = reply["results"][0]["runs"]["benchmark"]["run"]["result"]
    figures["benchmark.0.mean"] = str(float(figures["benchmark.0.mean"]) / 2)
    rig.p.next_reply(event("result", reply))
    text = (await submitted(rig, member, "benchmark")).text
    assert text.count("2.0× faster") == 1
    assert text.count("+0.0%, noise") == 2


async def test_a_ranked_run_finds_a_github_account_in_the_standings(rig):
    member = rig.d.member("member-1")
    await rig.services.store.members.set_link(member.id, rig.p.register("member-1", 4242))
    rig.p.set_score("matmul_demo", "H100", "member-9", 25e-6)
    text = plain((await submitted(rig, member, "ranked")).text)
    assert "Score: 27.1 µs" in text
    assert "Rank **2** of 6" in text
    assert "member-9 in the place above by 2.10 µs (8.4%)" in text
    assert "member-1 (you)" in await rig.says(
        member, "leaderboard show", leaderboard="matmul_demo", gpu="H100"
    )


async def test_a_secret_failure_gives_the_jobs_error_and_no_score(rig, member):
    reply = recordings.last_event("ranked_pass")
    reply["results"][1]["runs"]["leaderboard"]["run"]["passed"] = False
    rig.p.next_reply(event("result", reply))
    text = (await submitted(rig, member, "ranked")).text
    assert "ranked validation failed" in text
    assert "Score" not in text


async def test_a_submission_skips_the_queue_and_a_restart_never_resends_it(stopped):
    rig = stopped
    await rig.start(max_running=1)
    member = await rig.linked()
    await rig.in_flight(member, kernel("library"))
    await rig.slash(member, "submit", file=kernel(), mode="ranked")
    await rig.until(lambda: any("/user/submissions/" in x.path for x in rig.p.requests))
    await rig.restart()
    rig.p.release()
    await rig.idle()
    assert sum("Score: " in message.text for message in rig.delivered(member)) == 1
    assert sum(upload.file_name == "tensor.py" for upload in rig.p.uploads) == 1


async def test_a_submission_whose_reply_was_lost_is_found_by_its_code(rig, member):
    await rig.result(member)  # a profile of the same code, which is no submission to mistake for it
    rig.p.hold()
    await rig.slash(member, "submit", file=kernel(), mode="test")
    await rig.until(lambda: any("/user/submissions/" in x.path for x in rig.p.requests))
    await rig.services.store.db.rows("UPDATE runs SET remote_id = NULL")
    await rig.restart()
    rig.p.release()
    await rig.idle()
    assert "Every test passed" in rig.delivered(member)[-1].text
    assert len(rig.p.uploads) == 2


async def test_a_closed_leaderboards_rivals_are_not_named_in_the_thread(rig, member):
    rig.p.users[rig.ids["member-1"]].boards.add("closed_demo")
    rig.p.set_score("closed_demo", "H100", "member-77", 1e-6)
    asked = rig.slash(member, "submit", file=bare(), mode="ranked", leaderboard="closed_demo")
    (result,) = await rig.ended(member, asked)
    assert "Rank **2** of 2" in result.text
    assert "member-77" not in result.text


async def test_an_accepted_submission_is_never_said_to_be_undone(rig, member):
    async def accepted(name):
        await rig.slash(member, "submit", file=kernel(name), mode="test")
        await rig.until(lambda: rig.services.jobs.jobs()[0].run.remote_id)

    rig.p.hold()
    await accepted("tensor")
    (notice,) = await rig.ended(member, rig.admin("cancel", run=1))
    assert "still runs and counts it" in notice.text
    await accepted("wrong_result")
    (notice,) = await rig.ended(member, rig.slash(member, "unlink"))
    assert "do not send it again" in notice.text


async def test_buttons_lead_from_profile_to_benchmark_to_profile_and_to_ranked(rig, member):
    (timed,) = await rig.ended(member, rig.press(member, await rig.result(member), "Benchmark"))
    (profile,) = await rig.ended(member, rig.press(member, timed, "Profile slowest shape"))
    assert has_tables(profile)
    assert rig.p.uploads[-1].form == {"benchmark_index": "2"}
    (ranked,) = await rig.ended(member, rig.press(member, timed, "Submit ranked"))
    assert "Rank **1**" in ranked.text
    assert {upload.file_bytes for upload in rig.p.uploads} == {kernel().data}


async def test_where_only_the_last_shape_is_scored_it_keeps_its_number(stopped):
    rig = stopped
    rig.p.leaderboards[0]["task"]["ranking_by"] = "last"
    await rig.start()
    member = await rig.linked()
    versions = ("tiled", "n: 2048; seed: 13", "40000"), ("tensor", "seed: 13; n: 2048", "20000")
    for name, spec, mean in versions:
        reply = recordings.last_event("benchmark_pass")
        figures = {"check": "pass", "benchmark.0.spec": spec, "benchmark.0.mean": mean}
        reply["results"][0]["runs"]["benchmark"]["run"]["result"] = figures
        rig.p.next_reply(event("result", reply))
        result = await submitted(rig, member, "benchmark", name)
    assert "shape 2 (n: 2048)\n**20.0 µs** · 🟢 2.0× faster" in result.text
    await rig.ended(member, rig.press(member, result, "Profile slowest shape"))
    assert rig.p.uploads[-1].form == {"benchmark_index": "2"}

    listed = await rig.says(member, "leaderboard shapes", leaderboard="matmul_demo")
    assert "Only the last, shape 2, is benchmarked and scored" in listed
    choices = await rig.d.autocomplete(
        member, rig.channel, "profile", "shape", leaderboard="matmul_demo"
    )
    assert [choice["name"] for choice in choices][1:] == [
        "1: n: 1024 · not scored",
        "2: n: 2048 · the only one scored",
    ]
