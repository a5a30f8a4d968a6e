"""Serves the demo's page on loopback, and keeps it up to date."""

import asyncio
import contextlib
import logging
import tempfile
import threading
import webbrowser
from collections.abc import AsyncIterator
from pathlib import Path

import simcord
from simcord.preview import Preview

from bot.demo.mirror import Mirror
from bot.demo.page import Page, preview_of
from bot.demo.stage import Stage, set_clock, staged
from bot.errors import SetupError
from bot.lifecycle import stop_signal
from bot.logs import configure_logging
from bot.settings import Settings
from bot.workers.pool import Workers

_REFRESH_SECONDS = 0.4


class Refresher:
    """The page shows what happens in the background only after a refresh.

    A click that arrives during a refresh would leave the page stuck, so the two take turns.
    """

    def __init__(self, stage: Stage, page: Preview) -> None:
        self._stage, self._page, self._mirror = stage, Page(page), Mirror(stage)
        self._lock = asyncio.Lock()
        self._shown = self._page.version
        self._newest = stage.messages()[-1].id
        self._awaits_news = False  # nothing has come by itself since the member's last act
        self.closed = asyncio.create_task(page.wait_closed())
        self._page.surround_actions(self._acting)

    async def refresh(self) -> None:
        async with self._lock:
            if await self._catch_up(follow=self._awaits_news):
                self._awaits_news = False

    @contextlib.asynccontextmanager
    async def _acting(self) -> AsyncIterator[None]:
        async with self._lock:
            set_clock(self._stage.env)
            yield
            self._awaits_news |= await self._catch_up(follow=True)

    async def _catch_up(self, *, follow: bool) -> bool:
        """Whether there are new messages.

        The page moves to the first with `follow`, and always to the start of a result.
        """
        if self._shown == self._page.version or self.closed.done():
            return False
        set_clock(self._stage.env)
        self._shown = self._page.version  # first, since more may come during the copying
        await self._mirror.copy_news()
        new = [x for x in self._stage.messages() if x.id > self._newest]
        pings = [x for x in new if x.content.endswith(self._stage.member.mention)]
        if landing := pings or (follow and new):
            self._page.move_to(landing[0].id)
        self._newest = new[-1].id if new else self._newest
        self._page.keep_links_inside(self._mirror.copy_ids())
        await self._page.preview.refresh()
        return bool(new)


async def _show(stage: Stage, port: int, browser: bool) -> None:
    stopping = stop_signal()
    async with contextlib.AsyncExitStack() as stack:
        try:
            page = await stack.enter_async_context(preview_of(stage, port))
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
