"""Which runner takes which kind of run."""

import httpx

from bot.identity.links import Links
from bot.models.runs import Provider, Request, RunKind
from bot.popcorn.brev import Brev
from bot.popcorn.catalogue import Catalogue
from bot.popcorn.client import Popcorn
from bot.popcorn.transport import Transport
from bot.runners.analyze import Analyzer
from bot.runners.brev import BrevProfiler
from bot.runners.popcorn import PopcornProfiler
from bot.runners.reading import ReportReader
from bot.runners.runner import Runner
from bot.runners.submit import Submitter
from bot.runners.uploading import Uploader
from bot.settings import Settings
from bot.store.store import Store


class Runners:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        http: httpx.AsyncClient,
        api: Popcorn,
        catalogue: Catalogue,
        links: Links,
        reader: ReportReader,
    ) -> None:
        pause = settings.poll_seconds
        uploader = Uploader(store, links, pause, allows_probe=settings.probe)
        brev = Brev(Transport(http, settings.brev_url, "Brev")) if settings.brev_url else None
        self._table: dict[tuple[RunKind, Provider], Runner] = {
            ("profile", "hosted"): PopcornProfiler(store, api, uploader, reader, catalogue),
            ("profile", "brev"): BrevProfiler(store, brev, links, uploader, reader, pause),
            ("submit", "hosted"): Submitter(store, api, catalogue, links, uploader, pause),
            ("analyze", "hosted"): Analyzer(store, reader),
        }

    def for_request(self, request: Request) -> Runner:
        return self._table[request.kind, request.provider]
