"""Serves the demo's page on loopback, and keeps it up to date."""

import asyncio
import contextlib
import logging
import tempfile
import threading
import webbrowser
from pathlib import Path
from typing import Any

import discord
import simcord
from simcord.preview import Preview

from bot.demo.stage import Stage, set_clock, staged
from bot.errors import SetupError
from bot.lifecycle import stop_signal
from bot.logs import configure_logging
from bot.settings import Settings
from bot.workers.pool import Workers

_REFRESH_SECONDS = 0.4


class Mirror:
    """simcord's page shows one channel, so what goes elsewhere is copied into it."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._copies: dict[int, tuple[discord.Message, object]] = {}

    async def copy_news(self) -> None:
        stage = self._stage
        places = {"In #competition": stage.channel, "By DM": stage.member.user.dm_channel}
        for where, place in places.items():
            for message in place.history():
                if not message.is_system():
                    await self._copy(where, message)

    async def _copy(self, where: str, message: discord.Message) -> None:
        copy, version = self._copies.get(message.id, (None, None))
        if copy and version == message.edited_at:
            return
        files = [await attachment.to_file() for attachment in message.attachments]
        content = f"-# {where}:\n{message.content}"
        if copy:
            await copy.edit(content=content, embeds=message.embeds, attachments=files)
        else:
            thread = self._stage.bot.get_partial_messageable(self._stage.thread.id)
            copy = await thread.send(content, embeds=message.embeds, files=files)
        self._copies[message.id] = copy, message.edited_at


class Refresher:
    """The page shows what happens in the background only after a refresh.

    A click that arrives during a refresh leaves simcord's page stuck, and it has no public hook
    for clicks, so its handler is wrapped to make the two take turns.
    """

    def __init__(self, stage: Stage, page: Preview) -> None:
        self._env, self._page, self._mirror = stage.env, page, Mirror(stage)
        self._turn = asyncio.Lock()
        self._shown = len(self._env.http_requests)
        self.closed = asyncio.create_task(page.wait_closed())
        handle = page._action

        async def in_turn(context_id: str | None, body: Any) -> dict[str, Any]:
            async with self._turn:
                set_clock(self._env)
                receipt = await handle(context_id, body)
            await self.refresh()  # now, since a later one could make the next click stale
            return receipt

        page._action = in_turn  # type: ignore[method-assign]

    async def refresh(self) -> None:
        async with self._turn:
            if self._shown != len(self._env.http_requests) and not self.closed.done():
                set_clock(self._env)
                await self._mirror.copy_news()
                self._shown = len(self._env.http_requests)
                await self._page.refresh()


async def _show(stage: Stage, port: int, browser: bool) -> None:
    stopping = stop_signal()
    async with contextlib.AsyncExitStack() as stack:
        try:
            page = await stack.enter_async_context(
                stage.env.preview(stage.thread, viewers=[stage.member], layout="channel", port=port)
            )
        except (OSError, simcord.SetupError) as error:
            raise SetupError(f"The demo's page cannot be served: {error}") from None
        refresher = Refresher(stage, page)
        print(f"The demo is at {page.url}\nPress Ctrl-C to end it.", flush=True)
        if browser:
            threading.Thread(target=webbrowser.open, args=[page.url], daemon=True).start()
        while not stopping.is_set() and not refresher.closed.done():
            with contextlib.suppress(simcord.SetupError):  # the page has just been closed
                await refresher.refresh()
            await asyncio.sleep(_REFRESH_SECONDS)


async def run_demo(given: Settings, *, live: bool, port: int, browser: bool) -> None:
    configure_logging(given.secrets(), logging.ERROR)
    with tempfile.TemporaryDirectory(prefix="popcorn-demo-") as folder:
        async with (
            contextlib.aclosing(Workers(given)) as workers,
            staged(given, workers, Path(folder), live=live) as stage,
        ):
            workers.keep_warm(stage.services.background)
            await _show(stage, port, browser)
