"""Lays a run's outcome out as messages. The text goes first, and charts and files follow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot.delivery.places import Place
from bot.errors import MemberError
from bot.models.causes import Cause
from bot.models.outcomes import Outcome, Printed, ShapeResult
from bot.models.runs import Run
from bot.render.charts.plots import Plot, analysis_plot, times_plot
from bot.render.messages.archives import (
    EXPIRED,
    ONLY_OUTLINED,
    arrived_text,
    file_name,
    spares_text,
)
from bot.render.messages.cards import Attachment, Card
from bot.render.messages.failure import failure_card
from bot.render.messages.overview import overview_card
from bot.render.messages.result import shape_card
from bot.render.messages.submission import submission_card
from bot.render.plain.shapes import shape_name
from bot.render.plain.text import lines
from bot.results.archives import Archive, ArchiveSender
from bot.results.rereading import StoredReports
from bot.store.store import Store
from bot.workers.crew import CLICK, Priority, Urgency
from bot.workers.pool import Workers

OVERVIEW = "overview"  # the name of that message
_MOST_BARS = 16
_MOST_LOGS = 8


@dataclass(frozen=True)
class _Message:
    name: str
    card: Card
    plot: Plot | None = None
    logs: tuple[Attachment, ...] = ()
    archive: Archive | None = None


class Presenter:
    def __init__(
        self, store: Store, workers: Workers, reports: StoredReports, full_shapes: int
    ) -> None:
        self._store, self._workers, self._full_shapes = store, workers, full_shapes
        self._archives = ArchiveSender(store.files, workers)
        self._reports = reports

    async def show(
        self, place: Place, run: Run, outcome: Outcome, urgency: Urgency = Urgency.CLICK
    ) -> None:
        *messages, last = await self._messages(run, outcome, self._full_shapes, urgency)
        if spares := len(self._store.spare_zips(run, outcome)):
            said = lines(last.card.content, spares_text(spares))
            last = replace(last, card=replace(last.card, content=said))
        messages.append(last)
        await self._post(place, messages, Priority(urgency, run.number))

    async def show_again(self, place: Place, run: Run, outcome: Outcome) -> None:
        """For /runs, where a result that neither a thread nor a DM took is then delivered."""
        await self.show(place, run, outcome)
        if run.state == "parked":
            await self._store.runs.set_state(run, "closed")

    async def show_shape(self, place: Place, run: Run, outcome: Outcome, position: int) -> None:
        await self._reports.read_later(run, outcome, [position])
        if outcome.shapes[position].is_unread:
            raise MemberError(ONLY_OUTLINED)
        await self._post(place, [self._shape(run, outcome, position)])

    async def show_to_friend(self, place: Place, run: Run, outcome: Outcome) -> None:
        """Only the owner can use the controls, so every shape comes in full."""
        messages = await self._messages(run, outcome, len(outcome.shapes), Urgency.RESULT)
        await self._post(place, [replace(x, card=replace(x.card, rows=())) for x in messages])

    async def show_files(self, place: Place, number: int, files: Sequence[Archive]) -> None:
        """The run's own file, and then its spare zips."""
        for position, file in enumerate(files):
            card = Card(f"{'A spare zip' if position else 'The file'} of run {number}.")
            await place.post(f"file {position}", card)
            await self._archives.amend(place, f"file {position}", card, file)

    async def overview(self, run: Run, outcome: Outcome) -> Card:
        chart = await self._workers.chart(_times(outcome.shapes), Priority(Urgency.BACKGROUND))
        card = overview_card(run, outcome).with_chart(chart)
        return card.with_files(*self._printed_by_all(run, outcome.shapes))

    async def _post(
        self, place: Place, messages: list[_Message], priority: Priority = CLICK
    ) -> None:
        for message in messages:
            await place.post(message.name, message.card)
        for message in messages:
            charted = message.card.with_chart(await self._workers.chart(message.plot, priority))
            whole = charted.with_files(*message.logs)
            await self._archives.amend(place, message.name, whole, message.archive)

    async def _messages(
        self, run: Run, outcome: Outcome, most_in_full: int, urgency: Urgency
    ) -> list[_Message]:
        shapes, log = outcome.shapes, self._log(run, None, outcome.log)
        if outcome.failure and outcome.cause == Cause.BOT_FAULT:  # perhaps after other messages
            return [_Message("fault", failure_card(run, outcome, outcome.failure))]
        if outcome.submission:
            card = submission_card(run, outcome, outcome.submission)
            logs = [*log, *self._printed(run, None, outcome.submission.printed)]
            return [_Message("result", card, logs=tuple(logs))]
        if outcome.failure:
            card = failure_card(run, outcome, outcome.failure)
            if not shapes:
                return [_Message("result", card, logs=log)]
            arrived = outcome.model_copy(update={"failure": None, "log": None})
            opening = _Message(
                "failure", replace(card, content=arrived_text(len(shapes))), logs=log
            )
            return [opening, *await self._messages(run, arrived, most_in_full, urgency)]
        if len(shapes) > 1 and (failure := shapes[0].failure) and _all_fail_alike(shapes):
            logs = [x for shape in shapes[:_MOST_LOGS] for x in self._log(run, shape, shape.log)]
            card = failure_card(run, outcome, failure, shapes)
            return [_Message("result", card, logs=tuple(logs))]
        positions = range(len(shapes)) if len(shapes) <= most_in_full else [outcome.slowest]
        await self._reports.read_later(run, outcome, positions, urgency)
        messages = [self._shape(run, outcome, n) for n in positions if not shapes[n].is_unread]
        if len(shapes) > 1:
            printed = self._printed_by_all(run, shapes)
            overview = _Message(OVERVIEW, overview_card(run, outcome), _times(shapes), printed)
            messages.insert(0, overview)
        return messages

    def _shape(self, run: Run, outcome: Outcome, position: int) -> _Message:
        shape, card = outcome.shapes[position], shape_card(run, outcome, position)
        archive = None
        if path := self._store.kept_file(run, shape.archive):
            archive = Archive(file_name(run, shape, ".zip", position), path)
        elif shape.archive:
            card = replace(card, content=EXPIRED)
        plot = analysis_plot(shape.analysis, shape.analysis.lead) if shape.analysis else None
        logs = (*self._log(run, shape, shape.log), *self._printed(run, shape, shape.printed))
        return _Message(f"shape {position}", card, plot, logs, archive)

    def _printed(
        self, run: Run, shape: ShapeResult | None, printed: Printed | None
    ) -> tuple[Attachment, ...]:
        return self._log(run, shape, printed.file, "-output.txt") if printed else ()

    def _printed_by_all(self, run: Run, shapes: list[ShapeResult]) -> tuple[Attachment, ...]:
        """In one file, where not every shape has a message to show its own."""
        parts = []
        for shape in shapes if len(shapes) > self._full_shapes else []:
            if printed := shape.printed:
                path = self._store.kept_file(run, printed.file)
                text = path.read_text("utf-8") if path else f"{printed.text}\n"
                parts.append(f"===== {shape_name(shape)} =====\n{text}")
        data = "\n".join(parts).encode(errors="replace")
        return (Attachment(file_name(run, None, "-output.txt"), data),) if parts else ()

    def _log(
        self, run: Run, shape: ShapeResult | None, name: str | None, suffix: str = "-log.txt"
    ) -> tuple[Attachment, ...]:
        path = self._store.kept_file(run, name)
        return (Attachment(file_name(run, shape, suffix), path),) if path else ()


def _all_fail_alike(shapes: list[ShapeResult]) -> bool:
    return all(
        shape.failure == shapes[0].failure and not (shape.archive or shape.evaluators_table)
        for shape in shapes
    )


def _times(shapes: list[ShapeResult]) -> Plot | None:
    """A chart helps where there are too many to show in full."""
    times = [(shape_name(x).partition(" (")[0], x.total_ns) for x in shapes if x.total_ns]
    return times_plot("Time by shape", times) if 3 < len(times) <= _MOST_BARS else None
