import asyncio
import contextlib
import gc
import os

import pytest

from bot.cli import main
from bot.settings import Settings
from tests.standins.discord_standin import Discord
from tests.standins.popcorn_standin import Popcorn
from tests.support.rig import InProcess, own_environment, unpack_recordings
from tests.support.shared_workers import SharedWorkers

NOWHERE = "http://127.0.0.1:9"


def pytest_collection_finish():
    gc.freeze()  # or every full collection would walk all that was imported


@pytest.fixture(autouse=True)
def _only_loopback(monkeypatch, tmp_path):
    """No test may meet the settings of whoever runs it, or a default address."""
    own = own_environment()
    for name in set(os.environ) - set(own):
        monkeypatch.delenv(name)
    safe = {"POPCORN_API_URL": NOWHERE, "DISCORD_API_URL": NOWHERE, "NO_PROXY": own["NO_PROXY"]}
    safe["SSL_CERT_DIR"] = str(tmp_path)  # loopback needs no certificate, and they are slow to load
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    for name, value in (safe | {"POPCORN_BOT_DATA_DIR": str(tmp_path / "data")}).items():
        monkeypatch.setenv(name, value)


@pytest.fixture(autouse=True)
def _workers_keep_their_priority(monkeypatch):
    """Or on a busy machine they would starve while their test waits."""
    monkeypatch.setattr("bot.workers.process._NICENESS", 0)


@pytest.fixture
def short_watch(monkeypatch):
    """A lost submission is looked for in a fraction of the real time."""
    for name in ("WATCH_SECONDS", "LONG_WATCH_SECONDS"):
        monkeypatch.setattr(f"bot.runs.runners.handing_in.{name}", 0.2)


@pytest.fixture(scope="session")
def recorded(tmp_path_factory):
    return unpack_recordings(tmp_path_factory.mktemp("recordings"))


@pytest.fixture(scope="session")
async def workers():
    async with contextlib.aclosing(SharedWorkers(Settings(readers=2))) as shared:
        yield shared


@pytest.fixture
async def stopped(recorded, workers, tmp_path):
    """A rig whose bot has yet to start."""
    async with Discord() as discord, Popcorn(recorded) as popcorn:
        rig = InProcess(discord, popcorn, tmp_path, workers)
        yield rig
        await rig.crash()
    assert not discord.violations
    sent = str([request.json for request in discord.requests])
    assert not [name for name, cli_id in rig.ids.items() if cli_id in sent]


@pytest.fixture
async def rig(stopped):
    await stopped.start()
    return stopped


@pytest.fixture
async def member(rig):
    return await rig.linked()


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs the command line, and gives its exit status and all that it printed."""

    async def run(*arguments, env=None):
        for name, value in (env or {}).items():
            monkeypatch.setenv(name, value)
        status = await asyncio.to_thread(main, list(map(str, arguments)))
        printed = capsys.readouterr()
        return status, printed.out + printed.err

    return run
