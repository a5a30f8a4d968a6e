"""Which runner takes which kind of run."""

import httpx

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


class Runners:
    def __init__(
        self,
        settings: Settings,
        http: httpx.AsyncClient,
        api: Popcorn,
        catalogue: Catalogue,
        reader: ReportReader,
    ) -> None:
        pause, space = settings.poll_seconds, reader.files.space
        to_popcorn, to_brev = (
            Uploader(space, pause, allows_probe=settings.probe) for _ in range(2)
        )
        brev = Brev(Transport(http, settings.brev_url, "Brev")) if settings.brev_url else None
        self._table: dict[tuple[RunKind, Provider], Runner] = {
            ("profile", "hosted"): PopcornProfiler(api, catalogue, to_popcorn, reader),
            ("profile", "brev"): BrevProfiler(brev, to_brev, reader, pause),
            ("submit", "hosted"): Submitter(api, catalogue, reader.workers, pause),
            ("analyze", "hosted"): Analyzer(reader.workers, reader.files),
        }

    def for_request(self, request: Request) -> Runner:
        return self._table[request.kind, request.provider]
