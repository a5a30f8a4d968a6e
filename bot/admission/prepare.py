"""Turns a member's file and options into the request and the files that are sent."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from bot.admission.defaults import Defaults, choose
from bot.admission.probe_plan import ProbePlan, plan_probe
from bot.models.outcomes import RunFailed
from bot.models.runs import Request
from bot.popcorn.boards import Board
from bot.popcorn.catalogue import Catalogue
from bot.popcorn.refusals import NO_BREV
from bot.popcorn.source import parse_source
from bot.settings import Settings
from bot.store.files import PROBED_SOURCE, SOURCE, write_durably
from bot.wording import Text
from bot.workers.calls import Call
from bot.workers.pool import LARGE_TEXT_BYTES, Workers


@dataclass(frozen=True)
class Prepared:
    request: Request
    board: Board
    notes: list[Text]  # on what was chosen for the member
    needs_probe: bool  # nothing would be captured without it, and the member has not agreed


class Preparer:
    def __init__(self, settings: Settings, catalogue: Catalogue, workers: Workers) -> None:
        self._settings, self._catalogue, self._workers = settings, catalogue, workers

    def check_provider(self, asked: Request) -> None:
        if asked.provider == "brev" and not self._settings.brev_url:
            raise RunFailed(NO_BREV)

    async def prepare(
        self, asked: Request, name: str, folder: Path, defaults: Defaults, *, wants_probe: bool
    ) -> Prepared:
        """Refuses what the service would, and leaves the folder's file as it is to be sent."""
        data = (folder / SOURCE).read_bytes()
        parsing, is_large = Call(parse_source, name, data), len(data) > LARGE_TEXT_BYTES
        # A usual file takes a millisecond, and an entry at a deadline then waits for no worker.
        source = await self._workers.text(parsing, heavy=True) if is_large else parsing.run_here()
        choice = await choose(asked, source, defaults, self._catalogue)
        if (sent := choice.text.encode()) != data:
            await write_durably(folder / SOURCE, sent)
        settled: dict[str, object] = {"source_digest": hashlib.sha256(sent).hexdigest()}
        plan = ProbePlan()
        if asked.kind == "profile":
            planning = Call(
                plan_probe,
                choice.request,
                choice.text,
                choice.board,
                wanted=wants_probe,
                allowed=self._settings.probe,
            )
            plan = await self._workers.text(planning, heavy=is_large)
            if plan.probed:
                await write_durably(folder / PROBED_SOURCE, plan.probed.encode())
            settled |= {
                "probe": plan.probed is not None,
                "can_probe": plan.possible,
                "only_scored_shape": choice.board.only_scored_shape,
            }
        request = choice.request.model_copy(update=settled)
        return Prepared(request, choice.board, [*choice.notes, *plan.notes], plan.must_ask)
