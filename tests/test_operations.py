import asyncio
import contextlib
import logging
import os
import re
import socket
import sqlite3
import sys
import time

import aiohttp
import httpx
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from cryptography.fernet import Fernet

from bot.app import serve
from bot.errors import SetupError
from bot.logs import JsonFormatter
from bot.settings import Settings, load_settings
from bot.terminal.doctor import Doctor
from tests.support.rig import has_tables


async def test_without_a_token_it_says_how_to_get_one(cli):
    status, text = await cli()
    assert (status, len(text.splitlines())) == (1, 1)
    assert "DISCORD_TOKEN" in text
    assert "demo" in text


async def test_doctor_gives_the_invite_link_and_names_each_fault(stopped, cli):
    status, text = await cli("doctor", env=stopped.env)
    assert status == 0
    assert "oauth2/authorize?client_id=" in text
    assert "WARN  settings: POPCORN_BOT_PRIVACY_URL" in text
    faults = {"DISCORD_TOKEN": "not.the.token", "POPCORN_ADMIN_TOKEN": "wrong"}
    status, text = await cli("doctor", env=faults | {"POPCORN_BOT_SECRET_KEY": "short"})
    stopped.d.violations.clear()
    failed = [line.split(":")[0][6:] for line in text.splitlines() if line.startswith("FAIL")]
    assert (status, failed) == (1, ["Discord token", "admin token", "data folder"])


async def test_doctor_names_itself_as_discord_requires():
    agents = []

    def discord(request):
        agents.append(request.headers["User-Agent"])
        return httpx.Response(200, json={"id": "1"})

    settings = Settings(discord_token="token", discord_api_url="http://127.0.0.1:9")
    async with httpx.AsyncClient(transport=httpx.MockTransport(discord)) as http:
        await Doctor(settings, http).checks()["Discord token"]()
    assert re.fullmatch(r"DiscordBot \(https://\S+, [\d.]+\)", *agents)


async def test_a_backup_of_a_running_bot_restores_links_runs_and_files(rig, member, cli, tmp_path):
    await rig.result(member)
    backup = tmp_path / "backup.tar"
    assert (await cli("backup", backup))[0] == 0
    key = (rig.data / "secret.key").read_text()
    assert key.encode() not in backup.read_bytes()
    await rig.crash()
    assert "would destroy it" in (await cli("restore", backup))[1]
    rig.data.rename(tmp_path / "lost")

    (tmp_path / "cut.tar").write_bytes(backup.read_bytes()[:-20_000])
    assert "damaged" in (await cli("restore", tmp_path / "cut.tar"))[1]
    assert (await cli("restore", backup))[0] == 0
    await rig.start(secret_key=key)
    (shown,) = (await rig.slash(member, "runs", run=1)).messages
    await rig.until(lambda: "tensor-run1-shape2.zip" in shown.files)
    result = await rig.result(member)
    assert has_tables(result)
    assert "Run #100002" in result.text  # buttons of runs made after the backup must find nothing


async def test_a_wrong_key_or_a_newer_database_stops_it_and_changes_nothing(rig, member):
    await rig.crash()
    database = rig.data / "bot.sqlite3"
    before = database.read_bytes()
    with pytest.raises(SetupError, match="original key"):
        await rig.start(secret_key=Fernet.generate_key().decode())
    assert database.read_bytes() == before
    with contextlib.closing(sqlite3.connect(database)) as db:
        db.execute("PRAGMA user_version = 999")
    before = database.read_bytes()
    with pytest.raises(SetupError, match="newer version"):
        await rig.start(secret_key="")
    assert database.read_bytes() == before


async def test_health_fails_for_each_part_that_is_down_and_metrics_count_runs(stopped):
    rig = stopped
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    await rig.start(health_port=port)

    async def get(path):
        async with aiohttp.request("GET", f"http://127.0.0.1:{port}{path}") as reply:
            return reply.status, await reply.text()

    await rig.result(await rig.linked())
    assert 'popcorn_bot_runs_total{cause="done",kind="profile"} 1.0' in (await get("/metrics"))[1]
    assert (await get("/healthz"))[0] == 200
    await rig.d.drop_gateway(resumable=False)
    await rig.until(lambda: not rig.bot.gateway_up)
    (rig.data / "bot.sqlite3").unlink()
    assert await get("/healthz") == (
        503,
        '{"gateway": false, "database": false, "workers": true, "disk": true}',
    )


async def test_commands_are_synced_only_when_they_changed(rig):
    async def syncs_after_start(**settings):
        await rig.restart(**settings)
        await rig.bot.sync_if_changed(rig.services)
        return sum(request.method == "PUT" for request in rig.d.requests)

    while not await rig.services.store.facts.get("synced commands"):
        await asyncio.sleep(0.01)
    assert await syncs_after_start() == 1
    assert await syncs_after_start(operators=1) > 1


def test_a_log_line_holds_no_secret():
    cli_id = "01234567-89ab-cdef-0123-456789abcdef"
    text = f"hunter2 {cli_id} /webhooks/1/aW50ZXJhY3Rpb24"
    error = ValueError(text)
    record = logging.LogRecord("x", logging.ERROR, "", 0, text, (), (ValueError, error, None))
    line = JsonFormatter(["hunter2"]).format(record)
    assert line.count("[secret] [id] /webhooks/1/[token]") == 2


async def test_a_rate_limit_at_login_is_named_and_waited_out(cli, caplog, monkeypatch):
    asked, stopping = [], asyncio.Event()

    async def refuse(_):
        asked.append(time.monotonic())
        if len(asked) == 3:
            stopping.set()
        return web.Response(status=429, text="Error 1015", headers={"Retry-After": "1"})

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", refuse)
    async with TestServer(app, host="127.0.0.1") as server:
        env = {"DISCORD_API_URL": str(server.make_url("/api/v10")), "DISCORD_TOKEN": "token"}
        assert "rate-limited this machine's address" in (await cli("doctor", env=env))[1]
        monkeypatch.setattr("bot.app.stop_signal", lambda: stopping)
        await serve(load_settings(os.environ))
    assert asked[2] - asked[1] >= 1
    assert "rate-limited" in caplog.text


async def test_every_command_needs_the_bot_in_the_server(rig):
    assert {tuple(x["integration_types"]) for x in rig.d.commands.values()} == {(0,)}


async def test_without_its_extra_the_demo_says_how_to_get_it(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "simcord", None)
    status, said = await cli("demo", "--no-browser")
    assert (status, "scripts/run demo" in said, said.count("\n")) == (1, True, 1)
