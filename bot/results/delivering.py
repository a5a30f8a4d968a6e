"""Gets an ended run to its member: by thread, else by DM, else it waits in /runs."""

import logging

import discord

from bot.delivery.errors import Undeliverable
from bot.delivery.outbox import Outbox
from bot.delivery.places import Mailbox
from bot.delivery.routes import Routes
from bot.jobs.execution import stored_outcome
from bot.jobs.job import Job
from bot.models.outcomes import Outcome
from bot.models.runs import Run, State
from bot.results.presenter import OVERVIEW, Presenter
from bot.store.store import Store
from bot.workers.crew import Urgency

log = logging.getLogger(__name__)


class ResultDelivery:
    def __init__(
        self,
        client: discord.Client,
        store: Store,
        outbox: Outbox,
        routes: Routes,
        presenter: Presenter,
    ) -> None:
        self._client, self._store, self._outbox = client, store, outbox
        self._routes, self._presenter = routes, presenter

    async def prepare(self, run: Run) -> None:
        await self._routes.prepare(run.origin)

    async def deliver(self, job: Job, outcome: Outcome | None) -> str | None:
        """Returns its link, and is safe to repeat. Without `outcome`, the stored one is used."""
        run, link = job.run, None
        outcome = outcome or await stored_outcome(self._store, run) or Outcome()
        if run.state == "delivering":
            mailbox = self._mailbox(run)
            state = await self._show(mailbox, run, outcome)
            if state == "closed" and mailbox.first:
                link = self._outbox.link_to(mailbox.first)
        else:
            state = run.state
        await self._store.files.keep_only(run.folder, outcome.files)
        size = await self._store.files.size_of(run.folder)
        await self._store.runs.set_stored_bytes(run.number, size)
        await self._store.runs.set_state(run, state)
        return link

    async def renew_overview(self, run: Run, outcome: Outcome) -> None:
        """With what has been read since. It sends nothing new."""
        card = await self._presenter.overview(run, outcome)
        await self._mailbox(run).revise(OVERVIEW, card)

    def _mailbox(self, run: Run) -> Mailbox:
        route, member_id = self._routes.private(run.origin), run.origin.member_id
        return Mailbox(
            self._client, self._outbox, route, run=run.number, purpose="result", ping=member_id
        )

    async def _show(self, mailbox: Mailbox, run: Run, outcome: Outcome) -> State:
        try:
            await self._presenter.show(mailbox, run, outcome, Urgency.RESULT)
        except Undeliverable as error:
            log.warning("The result waits in /runs, since %s", error)
            return "parked"
        return "closed"
