"""The Brief button."""

from bot.admission.server_rules import ServerRules
from bot.models.outcomes import Outcome
from bot.models.runs import Run
from bot.render.messages.archives import file_name
from bot.render.messages.cards import Attachment, Card
from bot.render.plain.brief import brief
from bot.reports.models import SourceFile
from bot.runners.reading import ReportReader
from bot.store.files import SOURCE
from bot.store.store import Store

_FOR_WHOM = "The brief, for you or a coding agent. It holds your code."
_EXPIRED = "The run's files are no longer kept, so this brief has neither its source nor its SASS."


class Briefs:
    def __init__(self, store: Store, reader: ReportReader, rules: ServerRules) -> None:
        self._store, self._reader, self._rules = store, reader, rules

    async def card(self, run: Run, outcome: Outcome, position: int, launch: int) -> Card:
        """The report is read again, since no listing of the member's code is stored."""
        shape, uploaded = outcome.shapes[position], run.request.kind == "analyze"
        analysis, own_file = shape.analysis, self._store.kept_file(run, SOURCE)
        assert analysis
        path = own_file if uploaded else self._store.kept_file(run, shape.archive)
        if path and analysis.format == "ncu-rep":
            if uploaded:  # that takes a worker that everyone's uploads wait for
                await self._rules.check_start(run.origin)
            only = position if uploaded else 0
            (read,) = await self._reader.read(run, path, shape.launch_number(launch), only)
            assert read.analysis
            analysis.launches[launch] = read.analysis.launches[launch]
        source = None
        if own_file and not uploaded:
            source = SourceFile(name=run.request.file_name, text=own_file.read_bytes().decode())
        text = brief(analysis, source=source, task=run.request.leaderboard, launch=launch)
        file = Attachment(
            file_name(run, shape, "-brief.md", position), text.encode(errors="replace")
        )
        return Card(_FOR_WHOM if path else _EXPIRED, files=[file])
