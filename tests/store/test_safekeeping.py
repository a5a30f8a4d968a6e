"""The operator's data: a lost or damaged database, backups and restores."""

import shutil
import tarfile

import pytest

from bot.errors import SetupError
from tests.support.databases import connected, damage
from tests.support.rig import kernel

KEY = "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8="


def stored_files(rig):
    return sorted(rig.data.glob("runs/*/*"))


@pytest.mark.parametrize("loss", ["deleted", "emptied", "without tables"])
async def test_without_its_database_it_refuses_and_keeps_the_files(
    rig, member, cli, tmp_path, loss
):
    await rig.result(member)
    await rig.crash()
    await cli("backup", tmp_path / "backup")
    files, database = stored_files(rig), rig.data / "bot.sqlite3"
    for path in rig.data.glob("bot.sqlite3*"):
        path.unlink()
    if loss == "emptied":
        database.touch()
    elif loss == "without tables":  # as when all of it was in a write-ahead log that is lost
        with connected(rig.data) as db:
            db.execute("PRAGMA journal_mode = WAL")
    with pytest.raises(SetupError, match=r"missing or empty.*popcorn-bot restore"):
        await rig.start()
    assert "missing or empty" in (await cli("backup", tmp_path / "backup"))[1]
    assert stored_files(rig) == files != []
    assert (await cli("restore", tmp_path / "backup"))[0] == 0
    await rig.start()
    assert "Warp State" in await rig.says(member, "runs", run=1)


@pytest.mark.parametrize("part", ["shapes", "runs_by_member", "header", "end"])
async def test_damage_stops_a_start_and_a_backup_in_one_line(rig, member, cli, tmp_path, part):
    await rig.result(member)
    await rig.crash()
    backup, database = tmp_path / "backup", rig.data / "bot.sqlite3"
    await cli("backup", backup)
    good, whole = backup.read_bytes(), database.read_bytes()
    if part in ("header", "end"):
        database.write_bytes(whole[:-8192] if part == "end" else bytes(100) + whole[100:])
    else:
        damage(rig.data, part)
    with pytest.raises(SetupError, match=r"^[^\n]* is damaged[^\n]*restore[^\n]*$"):
        await rig.start()
    status, text = await cli("backup", backup)
    assert (status, len(text.splitlines()), backup.read_bytes()) == (1, 1, good)
    assert "is damaged" in text


async def test_doctor_notices_damage(rig, cli):
    await rig.crash()
    damage(rig.data, "audit")
    status, text = await cli("doctor", env=rig.env)
    (failed,) = [line for line in text.splitlines() if line.startswith("FAIL")]
    assert status == 1
    assert "is damaged" in failed


async def test_stray_or_lost_files_cost_no_good_backup(rig, member, cli, tmp_path):
    await rig.result(member)
    await rig.crash()
    backup, folder = tmp_path / "backup", stored_files(rig)[0].parent
    (folder / ".DS_Store").touch()
    (folder / "unpacked").mkdir()
    assert (await cli("backup", backup))[0] == 0
    (rig.data / "runs").rename(tmp_path / "unmounted")
    assert "files are missing" in (await cli("backup", backup))[1]
    assert (await cli("restore", backup, env={"POPCORN_BOT_DATA_DIR": str(tmp_path / "b")}))[0] == 0
    assert list(tmp_path.glob("b/runs/*/*.zip"))


async def test_a_restore_sends_and_posts_nothing_again(stopped, cli, tmp_path, monkeypatch):
    monkeypatch.setattr("bot.community.announcements.Watcher.pace_seconds", 0)
    rig, news = stopped, stopped.d.channel("announcements")
    await rig.start(secret_key=KEY)
    member = await rig.linked()
    await rig.admin("announce add", channel=news, leaderboard="matmul_demo")
    await rig.services.announcer.round()
    await rig.result(member)
    with connected(rig.data) as db:  # as it was just before its result was posted
        db.executescript("UPDATE runs SET state = 'delivering'; DELETE FROM posts")
    await rig.in_flight(member, kernel("library"))
    await rig.profile(member, kernel("naive"))
    await cli("backup", tmp_path / "backup")
    rig.p.release()
    rig.p.set_score("matmul_demo", "H100", "member-7", 1e-6)
    await rig.services.announcer.round()
    await rig.idle()
    await rig.until(lambda: news.messages)
    await rig.crash()

    rig.data.rename(tmp_path / "lost")
    assert (await cli("restore", tmp_path / "backup"))[0] == 0
    rig.d.forget_nonces()
    await rig.start()
    await rig.services.announcer.round()
    await rig.idle()
    assert not await rig.services.store.news.due()
    assert (len(rig.p.uploads), len(rig.d.threads[0].messages), len(news.messages)) == (3, 3, 1)
    assert "Warp State" in await rig.says(member, "runs", run=1)
    for number in (2, 3):
        assert "restored from a backup" in await rig.says(member, "runs", run=number)
    (shown,) = (await rig.slash(member, "runs", run=2)).messages
    assert len(await rig.ended(member, rig.press(member, shown, "Run again"))) == 1


async def restore_in_place(rig, cli, backup):
    await rig.crash()
    for path in rig.data.glob("bot.sqlite3*"):
        path.unlink()
    status, text = await cli("restore", backup)
    assert status == 0
    return text


@pytest.mark.parametrize("how", ["restore", "copied back", "new folder"])
async def test_what_was_erased_stays_erased_in_an_older_database(stopped, cli, tmp_path, how):
    rig = stopped
    await rig.start(secret_key=KEY)
    forgotten, unlinked, other = [await rig.linked(f"member-{n}") for n in (1, 2, 3)]
    await rig.services.erasure.forget(other.id)  # before the backup, so it is not done again
    await rig.services.store.members.set_link(other.id, rig.ids[other.name])
    for member in (forgotten, unlinked, other):
        await rig.result(member)
    await cli("backup", backup := tmp_path / "backup")
    await rig.services.erasure.forget(forgotten.id)
    await rig.slash(unlinked, "unlink")
    await rig.crash()
    if how == "new folder":
        rig.data.rename(old := tmp_path / "old")
        assert "erasures.json" in (await cli("restore", backup))[1]
        shutil.copy(old / "erasures.json", rig.data)
    elif how == "copied back":
        with tarfile.open(backup) as archive:
            (rig.data / "bot.sqlite3").write_bytes(archive.extractfile("bot.sqlite3").read())
    else:
        assert "Restored 2 runs" in await restore_in_place(rig, cli, backup)
        assert len(list(rig.data.glob("*/*/source"))) == 2
    await rig.start()
    linked = [await rig.services.links.is_linked(x.id) for x in (forgotten, unlinked, other)]
    assert linked == [False, False, True]
    assert "no run 1" in await rig.says(forgotten, "runs", run=1)
    assert "Warp State" in await rig.says(unlinked, "runs", run=2)
    assert len(list(rig.data.glob("*/*/source"))) == 2


async def test_files_newer_than_the_backup_are_set_aside_under_the_usual_rules(rig, cli, tmp_path):
    members = [await rig.linked(f"member-{n}") for n in (1, 2)]
    await cli("backup", backup := tmp_path / "backup")
    for member in members:
        await rig.result(member)
    assert "The files of 2 runs" in await restore_in_place(rig, cli, backup)
    await rig.start()
    await rig.services.erasure.sweep()
    assert len(list(rig.data.glob("set-aside/*/*.zip"))) == 2
    await rig.services.erasure.forget(members[0].id)
    assert len(list(rig.data.glob("set-aside/*/*.zip"))) == 1
    await rig.restart(keep_days=1e-9)
    await rig.until(lambda: not list(rig.data.glob("set-aside/*")))
