"""The real workers, which all tests share."""

import asyncio
import copy
import hashlib
import json
from functools import partial
from pathlib import Path

from bot.workers import tasks
from bot.workers.pool import Workers


class SharedWorkers(Workers):
    """Most tests profile the same few recordings, so each is read once and each chart drawn once.

    A task still waits in its pool. Failures, uploads and packing are never remembered,
    but an upload goes to a warm reader, since a process of its own takes a second to start.
    """

    def __init__(self, settings):
        super().__init__(settings)
        self._answers = {}
        for cold, warm in zip(self._uploads.workers, self._readers.workers, strict=True):
            cold.call = warm.call
        for worker in self._warm:
            worker.call = partial(self._once, worker.call)

    async def _once(self, perform, call, seconds):
        if call.task not in (tasks.read_shapes, tasks.outline_zip, tasks.draw_chart):
            return await perform(call, seconds)
        if (question := _question(call)) not in self._answers:
            self._answers[question] = await perform(call, seconds)
        await asyncio.sleep(0)
        return copy.deepcopy(self._answers[question])


def _question(call):
    """All that the answer depends on. Each test has its own folder, so a file counts by content."""
    rest = call.request()["arguments"]
    path, source, _ = (rest.pop(name, None) for name in ("path", "source", "scratch"))
    report = path and (Path(path).name, _digest(path))
    return json.dumps(
        [call.task.__name__, report, source and (source[0], _digest(source[1])), rest]
    )


def _digest(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()
