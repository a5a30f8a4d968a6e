import asyncio
import contextvars

import pytest

from bot.demo.stage import staged
from bot.settings import Settings


@pytest.fixture
async def stage(workers, tmp_path, monkeypatch):
    monkeypatch.setattr("bot.demo.api._RUN_SECONDS", 0)
    monkeypatch.setattr("bot.demo.stage._POLL_SECONDS", 0.01)
    real = Settings(data_dir=tmp_path / "real")
    ready, over = asyncio.Future(), asyncio.Event()

    async def hold():  # simcord has to end in the task that started it
        async with staged(real, workers, tmp_path, live=False) as stage:
            ready.set_result((stage, contextvars.copy_context()))
            await over.wait()

    holding = asyncio.create_task(hold())
    await asyncio.wait([ready, holding], return_when=asyncio.FIRST_COMPLETED)
    stage, context = ready.result() if ready.done() else holding.result()
    for variable, value in context.items():  # one of them leads the bot's replies to simcord
        variable.set(value)
    yield stage
    over.set()
    await holding
    assert not real.data_dir.exists()
