"""Tells a member in private when they are overtaken, where they have asked for that."""

import asyncio
import contextlib
import logging
import time
from collections import defaultdict
from collections.abc import Sequence

from bot.background import Background
from bot.community.links import Links
from bot.delivery.outbox import Outbox
from bot.delivery.requests import Undeliverable
from bot.delivery.routes import Routes
from bot.errors import MemberError
from bot.models.runs import Origin
from bot.popcorn.boards import Board
from bot.popcorn.catalogue import Catalogue
from bot.popcorn.client import Popcorn
from bot.popcorn.models import StandingsRow
from bot.render.messages.cards import Card
from bot.render.messages.leaderboards import overtaken_card, watch_card
from bot.settings import Settings
from bot.store.rank_watches import RankWatch
from bot.store.store import Store

log = logging.getLogger(__name__)

_LAST_VERDICT_SECONDS = 3600  # after the deadline


class Overtaking:
    def __init__(
        self,
        settings: Settings,
        api: Popcorn,
        catalogue: Catalogue,
        links: Links,
        store: Store,
        outbox: Outbox,
        routes: Routes,
        background: Background,
    ) -> None:
        self._settings, self._api, self._catalogue, self._links = settings, api, catalogue, links
        self._store, self._outbox, self._routes = store, outbox, routes
        self._watches, self._background = store.rank_watches, background
        self._in_round = asyncio.Lock()  # two at once would tell of one pass twice

    async def start(self, origin: Origin, board: Board, gpu: str) -> Card:
        if board.closed or board.ended:
            raise MemberError("The bot follows only public leaderboards that are still open.")
        account = await self._links.account_id(origin.member_id)
        rows = await self._api.standings(board.name, gpu, None)
        if not (own := next((x for x in rows if x.user_id == account), None)):
            raise MemberError("You have no ranked time there yet. /submit with `ranked` gives one.")
        await self._watches.add(RankWatch(origin, board.name, gpu, own.rank, own.submission_score))
        return watch_card(board.name, gpu, is_on=True)

    async def stop(self, member_id: int, board: Board, gpu: str) -> Card:
        await self._watches.drop(member_id, board.name, gpu)
        return watch_card(board.name, gpu, is_on=False)

    async def round(self) -> None:
        async with self._in_round:
            await self._round()

    async def _round(self) -> None:
        targets: defaultdict[tuple[str, str], list[RankWatch]] = defaultdict(list)
        for watch in await self._watches.all():
            board = self._catalogue.cached(watch.board)
            if board and (board.closed or time.time() > board.ends_at + _LAST_VERDICT_SECONDS):
                await self._watches.drop(watch.origin.member_id, watch.board, watch.gpu)
            elif board and self._settings.serves(watch.origin.guild_id):
                targets[watch.board, watch.gpu].append(watch)
        for (name, gpu), watches in targets.items():
            with contextlib.suppress(MemberError):  # the next round asks again
                async with self._api.polls.slot():
                    rows = await self._api.standings(name, gpu, None)
                for watch in watches:
                    await self._see(watch, rows)

    async def _see(self, watch: RankWatch, rows: Sequence[StandingsRow]) -> None:
        account = (await self._store.members.get(watch.origin.member_id)).account_id
        own = next((x for x in rows if x.user_id == account), None)
        if own is None or (own.rank, own.submission_score) == (watch.rank, watch.seconds):
            return
        await self._watches.move(watch, own.rank, own.submission_score)
        ahead = [x for x in rows if x.rank < own.rank]
        # A member who deleted their best has dropped, and was not overtaken.
        if ahead and own.rank > watch.rank and own.submission_score <= watch.seconds:
            rival = max(ahead, key=lambda row: row.submission_time)
            card = overtaken_card(watch.board, watch.gpu, own, rival)
            self._background.spawn(self._tell(watch.origin, card))

    async def _tell(self, origin: Origin, card: Card) -> None:
        name, route = f"overtaken {time.time_ns()}", self._routes.private(origin)
        try:
            await self._outbox.send(name, route, card, run=None, ping=origin.member_id)
        except Undeliverable as error:
            log.warning("A member could not be told of their rank, since %s", error)
