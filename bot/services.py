"""Builds the bot's parts and hands each what it needs. The cogs reach them through `Services`."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from functools import partial

import discord
import httpx

from bot.background import Background
from bot.delivery.outbox import Outbox
from bot.delivery.routes import Routes
from bot.identity.links import Links
from bot.identity.sign_in import SignIns
from bot.jobs.admission import Admission
from bot.jobs.attachments import Attachments
from bot.jobs.brev_profile import BrevProfiler
from bot.jobs.courier import Courier
from bot.jobs.erasure import SWEEP_SECONDS, Erasure
from bot.jobs.execution import Execution
from bot.jobs.gate import Gate
from bot.jobs.history import History
from bot.jobs.job import Runner
from bot.jobs.popcorn_profile import PopcornProfiler
from bot.jobs.presenter import Presenter
from bot.jobs.progress import TICK_SECONDS, Progress
from bot.jobs.reading import Reading
from bot.jobs.scheduler import Scheduler
from bot.jobs.sharing import Sharing
from bot.jobs.submitting import Submitter
from bot.jobs.uploading import Uploader
from bot.metrics import Metrics
from bot.moderation.moderators import Moderation
from bot.moderation.operators import Operation
from bot.moderation.oversight import Oversight
from bot.popcorn.admin import PopcornAdmin
from bot.popcorn.brev import Brev
from bot.popcorn.catalogue import Catalogue
from bot.popcorn.client import Popcorn
from bot.popcorn.transport import Transport, new_client
from bot.runs import Request
from bot.settings import Settings
from bot.standings.announcer import Announcer
from bot.standings.viewer import Viewer
from bot.standings.watcher import Watcher
from bot.store.store import Store, open_store
from bot.workers.pool import Workers

_BOARDS = "leaderboards"  # the fact that holds the cached list


class Services:
    def __init__(
        self,
        settings: Settings,
        client: discord.Client,
        store: Store,
        http: httpx.AsyncClient,
        workers: Workers,
        saved_boards: str | None,
    ) -> None:
        self.settings, self.store, self.workers = settings, store, workers
        self.background = background = Background()
        self.metrics = Metrics()
        transport = Transport(http, settings.api_url, "Popcorn")
        self.api = api = Popcorn(transport, settings.silence_seconds)
        self.catalogue = Catalogue(api, background, saved_boards, partial(store.facts.set, _BOARDS))
        self.links = Links(api, store.members)
        self.sign_ins = SignIns(api, self.links, store.members, background, settings.poll_seconds)
        self.routes = routes = Routes(client, store)
        outbox = Outbox(client, store.posts)

        self.gate = Gate(settings, store.rules)
        self.reading = Reading(store, workers, self.gate)
        self.presenter = Presenter(store, workers, settings.full_shapes)
        courier = Courier(client, store, outbox, routes, self.presenter)
        self.jobs = Scheduler(
            store, self._execution(http), courier, background, settings.max_running
        )
        self.attachments = Attachments(store, http)
        self.admission = Admission(settings, store, self.gate, self.catalogue, self.jobs)
        self.progress = Progress(self.jobs)
        self.history = History(store, self.jobs)
        self.sharing = Sharing(client, self.gate, outbox, routes, self.presenter, workers)
        self.erasure = Erasure(settings, store, self.admission, self.jobs, self.sign_ins, outbox)

        self.viewer = Viewer(api, self.catalogue, self.links)
        watcher = Watcher(settings, api, self.catalogue, store.news)
        self.announcer = Announcer(watcher, store.news, outbox, routes, workers, background)
        self.moderation = Moderation(store, self.catalogue, self.jobs, self.announcer)
        self.oversight = Oversight(client, store, api, self.jobs)
        admin = PopcornAdmin(transport, settings.reveal("admin_token"))
        self.operation = Operation(admin, self.catalogue, self.links, store.rules)

    def _execution(self, http: httpx.AsyncClient) -> Execution:
        store, pause, url = self.store, self.settings.poll_seconds, self.settings.brev_url
        uploader = Uploader(store, self.links, pause, allows_probe=self.settings.probe)
        brev = Brev(Transport(http, url, "Brev")) if url else None
        runners: dict[str, Runner] = {
            "hosted": PopcornProfiler(store, self.api, uploader, self.reading),
            "brev": BrevProfiler(store, brev, self.links, uploader, self.reading, pause),
            "submit": Submitter(store, self.api, self.catalogue, self.links, uploader, pause),
            "analyze": self.reading,
        }

        def runner_for(request: Request) -> Runner:
            return runners[request.provider if request.kind == "profile" else request.kind]

        return Execution(store, runner_for, self.metrics.run_ended)

    async def start(self) -> None:
        """Call it once logged in, since recovered runs are delivered at once."""
        await self.catalogue.boards(patience=0)
        await self.jobs.recover()
        await self.sign_ins.resume()
        self.background.repeat(self.progress.tick, TICK_SECONDS)
        self.background.repeat(self.announcer.round, self.settings.standings_seconds)
        self.background.repeat(self.erasure.sweep, SWEEP_SECONDS)

    async def drain(self) -> None:
        grace = self.settings.grace_seconds
        await asyncio.gather(self.jobs.close(grace), self.admission.finish(grace))
        await self.progress.flush()


@contextlib.asynccontextmanager
async def open_services(
    settings: Settings,
    client: discord.Client,
    workers: Workers,
    transport: httpx.AsyncBaseTransport | None = None,
) -> AsyncIterator[Services]:
    key = settings.reveal("secret_key")
    async with open_store(settings.data_dir, key) as store, new_client(transport) as http:
        services = Services(settings, client, store, http, workers, await store.facts.get(_BOARDS))
        try:
            yield services
        finally:
            services.jobs.closing = True
            await services.background.close()
