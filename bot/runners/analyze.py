"""A file that the member profiled elsewhere."""

from bot.errors import DiskFull, MemberError
from bot.models.causes import Cause
from bot.models.outcomes import Failure, Outcome
from bot.runners.reading import ReportReader
from bot.runners.runner import Assignment
from bot.specs import is_named_wrong, shape_in
from bot.store.files import SOURCE
from bot.store.store import Store
from bot.workers.crew import Turn, Urgency
from bot.workers.trim import FAILED_CHECK


class Analyzer:
    def __init__(self, store: Store, reader: ReportReader) -> None:
        self._store, self._reader = store, reader

    async def outcome(self, job: Assignment) -> Outcome:
        try:
            path, turn = (
                self._store.folder_of(job.run) / SOURCE,
                Turn(Urgency.RESULT, job.run.number),
            )
            shapes = await self._reader.read(job.run, path, turn=turn)
        except DiskFull:
            raise
        except MemberError as error:
            title = "The file cannot be read"
            return Outcome(failure=Failure(cause=Cause.UNREADABLE, title=title, advice=str(error)))
        if len(shapes) == 1 and (analysis := shapes[0].analysis):
            name = job.run.request.file_name
            if analysis.shape is None:
                shapes[0].index = analysis.shape = shape_in(name)
            if is_named_wrong(name):
                analysis.passed, shapes[0].wrong = False, FAILED_CHECK
        return Outcome(shapes=shapes)
