"""Posts the announcements that are due. Each channel has its own task, so none holds up another."""

import contextlib
import logging

from bot.background import Background
from bot.delivery.errors import TooLarge, Undeliverable
from bot.delivery.outbox import Outbox
from bot.delivery.routes import Routes
from bot.models.news import News
from bot.render.charts.plots import record_plot
from bot.render.messages.news import news_card
from bot.standings.watcher import Watcher
from bot.store.news import Due, NewsStore
from bot.workers.pool import Workers

log = logging.getLogger(__name__)


class Announcer:
    def __init__(
        self,
        watcher: Watcher,
        store: NewsStore,
        outbox: Outbox,
        routes: Routes,
        workers: Workers,
        background: Background,
    ) -> None:
        self._watcher, self._store, self._outbox = watcher, store, outbox
        self._routes, self._workers, self._background = routes, workers, background
        self._posting: set[int] = set()

    async def round(self) -> None:
        await self._watcher.poll()
        for channel_id in {due.channel_id for due in await self._store.due()} - self._posting:
            self._posting.add(channel_id)
            self._background.spawn(self._post_all(channel_id))

    def round_soon(self) -> None:
        """A new subscription hears of everything from this moment on."""
        self._background.spawn(self.round())

    async def _post_all(self, channel_id: int) -> None:
        try:
            for due in await self._store.due():
                if due.channel_id == channel_id:
                    await self._store.settle(due, await self._post(due))
        finally:
            self._posting.discard(channel_id)

    async def _post(self, due: Due) -> str | None:
        """Returns what is wrong with the channel, if it would not take the message."""
        news, name = News.model_validate_json(due.news), f"news {due.id}"
        card, route = news_card(news), self._routes.public(due.channel_id)
        if chart := await self._record_chart(news):
            with contextlib.suppress(Undeliverable, TooLarge):  # it may lack only Attach Files
                await self._outbox.send(name, route, card.with_chart(chart), run=None)
                return None
        try:
            await self._outbox.send(name, route, card, run=None)
        except Undeliverable as error:
            log.warning("An announcement to channel %d is dropped: %s", due.channel_id, error)
            return str(error)
        return None

    async def _record_chart(self, news: News) -> bytes | None:
        for item in news.items:
            if item.kind == "podium" or any(move.kind == "record" for move in item.moves):
                points = await self._store.records(item.board, item.gpus[0])
                return await self._workers.chart(record_plot(item.board, item.gpus[0], points))
        return None
