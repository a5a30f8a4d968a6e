"""Figures for Prometheus. No label names a member or a server."""

import time
from collections import Counter as Tally
from collections.abc import Iterable
from typing import Any

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

from bot.models.runs import Run

_SECONDS = (1, 5, 15, 30, 60, 120, 300, 600, 1800, 3600)


class Metrics:
    def __init__(self) -> None:
        registry = self._registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        own: dict[str, Any] = {"namespace": "popcorn_bot", "registry": registry}
        self._ended = Counter("runs", "Runs that ended", ["kind", "cause"], **own)
        self._waited = Histogram("wait_seconds", "Time in the queue", buckets=_SECONDS, **own)
        self._ran = Histogram("run_seconds", "Time from start to end", buckets=_SECONDS, **own)
        self._unfinished = Gauge("runs_unfinished", "Runs by state", ["state"], **own)
        self._disk = Gauge("disk_bytes", "Stored files, and room left", ["use"], **own)

    def run_ended(self, run: Run, cause: str | None) -> None:
        self._ended.labels(run.request.kind, cause or "done").inc()
        if run.started_at:
            self._waited.observe(run.started_at - run.created_at)
            self._ran.observe(time.time() - run.started_at)

    def page(self, unfinished: Iterable[Run], stored_bytes: int, free_bytes: int) -> bytes:
        states = Tally[str](run.state for run in unfinished)
        for state in ("waiting", "running", "delivering"):
            self._unfinished.labels(state).set(states[state])
        self._disk.labels("stored").set(stored_bytes)
        self._disk.labels("free").set(free_bytes)
        return generate_latest(self._registry)
