"""A file that the member profiled elsewhere."""

from bot.analysis.call.diagnosis import diagnosed
from bot.errors import DiskFull, MemberError
from bot.models.causes import Cause
from bot.models.outcomes import Failure, Outcome
from bot.runners.runner import JobHandle
from bot.specs import is_named_wrong, shape_in
from bot.store.files import SOURCE, DataFolder
from bot.workers.crew import Priority, Urgency
from bot.workers.pool import Workers
from bot.workers.trim import FAILED_CHECK


class Analyzer:
    def __init__(self, workers: Workers, files: DataFolder) -> None:
        self._workers, self._files = workers, files

    async def outcome(self, job: JobHandle) -> Outcome:
        path, priority = job.folder / SOURCE, Priority(Urgency.RESULT, job.run.number)
        try:
            async with self._files.scratch() as scratch:
                shapes = await self._workers.shapes(path, scratch, uploaded=True, priority=priority)
        except DiskFull:
            raise
        except MemberError as error:
            title = "The file cannot be read"
            return Outcome(failure=Failure(cause=Cause.UNREADABLE, title=title, advice=str(error)))
        if len(shapes) == 1 and (analysis := shapes[0].analysis):
            name = job.run.request.file_name
            shape = shapes[0]
            shape.index = shape_in(name) if shape.index is None else shape.index
            shape.wrong = shape.wrong or (FAILED_CHECK if is_named_wrong(name) else None)
            passed = False if shape.wrong else analysis.passed
            shape.analysis = diagnosed(analysis.with_(shape=shape.index, passed=passed), None)
        return Outcome(shapes=shapes)
