"""Looking into one launch of a result: the launch menu, and Details."""

import asyncio

from bot.admission.server_rules import ServerRules
from bot.analysis.models import Analysis
from bot.models.outcomes import Outcome, ShapeResult
from bot.models.runs import Run
from bot.render.charts.plots import Roofs, analysis_plot
from bot.render.messages.cards import Card
from bot.render.messages.details import details_cards
from bot.render.messages.result import shape_card
from bot.results.rereading import StoredReports
from bot.store.store import Store
from bot.workers.pool import Workers


class Launches:
    def __init__(
        self, store: Store, workers: Workers, reports: StoredReports, rules: ServerRules
    ) -> None:
        self._store, self._workers, self._reports, self._rules = store, workers, reports, rules

    async def card(self, run: Run, outcome: Outcome, position: int, launch: int) -> Card:
        """The shape's message, showing this launch."""
        analysis = outcome.shapes[position].analysis
        assert analysis
        # The chart needs none of the launch's instructions, so it does not wait for them.
        chart, _ = await asyncio.gather(
            self._workers.chart(analysis_plot(analysis, launch)),
            self.detailed(run, outcome, position, launch),
        )
        return shape_card(run, outcome, position, launch).with_chart(chart)

    async def details(
        self, run: Run, outcome: Outcome, position: int, launch: int
    ) -> tuple[Card, Card]:
        shown = (await self.detailed(run, outcome, position, launch)).launches[launch]
        figures, advice = details_cards(run, outcome.shapes[position], shown)
        plot = Roofs(roofline=shown.roofline) if shown.roofline else None
        return figures.with_chart(await self._workers.chart(plot)), advice

    async def detailed(self, run: Run, outcome: Outcome, position: int, launch: int) -> Analysis:
        """Only the leading launch's instructions are read at first, since that takes the time."""
        shape = outcome.shapes[position]
        assert shape.analysis
        is_detailed = shape.analysis.launches[launch].detailed
        if not is_detailed and await self.read_again(run, shape, position, launch):
            await self._store.outcomes.update_shape(run.number, position, shape)
        return shape.analysis

    async def read_again(self, run: Run, shape: ShapeResult, position: int, launch: int) -> bool:
        """Give the launch its instructions. False if the report is no longer kept."""
        if not self._reports.report_of(run, shape):
            return False
        if run.request.kind == "analyze":  # that takes a worker that everyone's uploads wait for
            await self._rules.check_start(run.origin)
        return await self._reports.read_launch(run, shape, position, launch)
