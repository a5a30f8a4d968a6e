"""Keeps every released import path working. The bot's own code uses none of them.

`MOVED` is the one table. An old module that is gone is made up when it is imported, and one that
still exists is given the names that left it.
"""

import importlib
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any, NamedTuple


class _Now:
    """The modules that have an old one's names. A name that changed is given with its new one,
    or with a function that makes it."""

    def __init__(self, *modules: str, **changed: str | Callable[[], object]) -> None:
        self.modules, self.changed = modules, changed


class _Entry(NamedTuple):
    title: str
    meaning: str


def _findings() -> dict[str, _Entry]:
    from bot.analysis.kinds import KINDS

    return {name: _Entry(kind.title, kind.meaning) for name, kind in KINDS.items()}


def _stalls() -> dict[str, _Entry]:
    from bot.analysis.stalls import STALLS

    return {title: _Entry(title, meaning) for title, meaning in STALLS.items()}


def _backoff(first: float, longest: float, total: float) -> Iterator[float]:
    pause, spent = first, 0.0
    while spent < total:
        yield pause
        spent += pause
        pause = min(pause * 2, longest)


@cache
def _reading_class() -> type:
    from bot.results.launches import Launches
    from bot.runners.analyze import Analyzer
    from bot.runners.reading import ReportReader

    class Reading(ReportReader, Analyzer, Launches):
        def __init__(self, store: Any, workers: Any, gate: Any) -> None:
            Launches.__init__(self, store, workers, self, gate)

    return Reading


class ReleasedServices:
    """The attributes that `Services` had."""

    @property
    def operation(self: Any) -> Any:
        return self.service_control

    @property
    def reading(self: Any) -> Any:
        return _reading_class()(self.store, self.workers, self.gate)


def _courier_class() -> type:
    from bot.results.delivering import ResultDelivery

    class Courier(ResultDelivery):
        async def deliver(self, job: Any, outcome: Any) -> Any:
            job.link = await super().deliver(job, outcome)
            return job.link

    return Courier


MOVED = {
    "bot.analysis.counters": _Now("bot.analysis.launch.counters"),
    "bot.analysis.findings": _Now("bot.analysis.launch.diagnosis"),
    "bot.analysis.glance": _Now("bot.analysis.launch.glance"),
    "bot.analysis.glossary": _Now(
        "bot.analysis.stalls", Entry=lambda: _Entry, FINDINGS=_findings, STALLS=_stalls
    ),
    "bot.analysis.hardware": _Now("bot.analysis.launch.hardware"),
    "bot.analysis.hot_lines": _Now("bot.analysis.launch.hot_lines"),
    "bot.analysis.rules": _Now("bot.analysis.launch.rules"),
    "bot.analysis.rules.base": _Now("bot.analysis.launch.rules.base"),
    "bot.analysis.rules.compute": _Now("bot.analysis.launch.rules.compute"),
    "bot.analysis.rules.limits": _Now("bot.analysis.launch.rules.limits"),
    "bot.analysis.rules.memory": _Now("bot.analysis.launch.rules.memory"),
    "bot.analysis.rules.parallelism": _Now("bot.analysis.launch.rules.parallelism"),
    "bot.analysis.source_map": _Now("bot.analysis.launch.source_map", Place="SourceLine"),
    "bot.analysis.time_model": _Now("bot.analysis.launch.time_model"),
    "bot.analysis.waits": _Now("bot.analysis.launch.waits"),
    "bot.background": _Now(backoff=lambda: _backoff),
    "bot.cards": _Now("bot.render.messages.cards"),
    "bot.jobs.admission": _Now("bot.admission.admit", "bot.jobs.job"),
    "bot.jobs.attachments": _Now("bot.admission.attachments"),
    "bot.jobs.brev_profile": _Now("bot.runners.brev"),
    "bot.jobs.choices": _Now("bot.admission.defaults", "bot.popcorn.refusals"),
    "bot.jobs.courier": _Now("bot.results.delivering", Courier=_courier_class),
    "bot.jobs.enclosing": _Now("bot.results.archives", Encloser="ArchiveSender"),
    "bot.jobs.erasure": _Now("bot.results.erasure"),
    "bot.jobs.gate": _Now("bot.admission.server_rules", Gate="ServerRules"),
    "bot.jobs.history": _Now("bot.results.history"),
    "bot.jobs.job": _Now("bot.runners.runner"),
    "bot.jobs.lane": _Now("bot.jobs.fair_queue", Lane="FairQueue"),
    "bot.jobs.polling": _Now("bot.runners.polling"),
    "bot.jobs.popcorn_profile": _Now("bot.runners.popcorn"),
    "bot.jobs.presenter": _Now("bot.results.presenter"),
    "bot.jobs.reading": _Now("bot.runners.reading", Reading=_reading_class),
    "bot.jobs.sharing": _Now("bot.results.sharing"),
    "bot.jobs.submitting": _Now("bot.runners.submit"),
    "bot.jobs.uploading": _Now("bot.runners.uploading", Upload="Send"),
    "bot.moderation.operators": _Now(Operation="ServiceControl"),
    "bot.news": _Now("bot.models.news"),
    "bot.outcomes": _Now("bot.models.outcomes"),
    "bot.popcorn.models": _Now(
        Entry="StandingsRow", Job="SubmissionJob", Execution="EvaluatorOutput"
    ),
    "bot.render.account": _Now("bot.render.messages.account"),
    "bot.render.actions": _Now("bot.render.messages.actions"),
    "bot.render.admin": _Now("bot.render.messages.admin"),
    "bot.render.archives": _Now("bot.render.messages.archives"),
    "bot.render.compare": _Now("bot.render.messages.compare", "bot.render.plain.comparison"),
    "bot.render.details": _Now("bot.render.messages.details"),
    "bot.render.drawing": _Now("bot.render.charts.drawing"),
    "bot.render.embeds": _Now("bot.render.messages.embeds"),
    "bot.render.failure": _Now("bot.render.messages.failure"),
    "bot.render.heading": _Now(
        "bot.render.messages.heading", "bot.render.plain.shapes", "bot.render.plain.failure"
    ),
    "bot.render.help": _Now("bot.render.messages.help"),
    "bot.render.launch": _Now("bot.render.plain.launch"),
    "bot.render.news": _Now("bot.render.messages.news"),
    "bot.render.plots": _Now("bot.render.charts.plots"),
    "bot.render.result": _Now("bot.render.messages.result", "bot.render.messages.overview"),
    "bot.render.runs": _Now("bot.render.messages.runs"),
    "bot.render.share": _Now("bot.render.messages.share"),
    "bot.render.standings": _Now("bot.render.messages.standings"),
    "bot.render.submission": _Now("bot.render.messages.submission"),
    "bot.render.tables": _Now("bot.render.plain.tables"),
    "bot.render.terminal": _Now("bot.render.plain.terminal"),
    "bot.render.text": _Now("bot.render.plain.text"),
    "bot.render.timeline": _Now("bot.render.messages.timeline", "bot.render.plain.timeline"),
    "bot.reports.archive": _Now("bot.reports.containers.archive"),
    "bot.reports.archive_notes": _Now("bot.reports.containers.notes", "bot.specs"),
    "bot.reports.binaries": _Now(REPORT_SUFFIX=lambda: ".ncu-rep"),
    "bot.reports.database": _Now("bot.reports.timelines.database"),
    "bot.reports.exports": _Now("bot.reports.text_file"),
    "bot.reports.metrics": _Now("bot.reports.ncu.metrics"),
    "bot.reports.ncu_csv": _Now("bot.reports.ncu.csv_export"),
    "bot.reports.ncu_figures": _Now("bot.reports.ncu.figures"),
    "bot.reports.ncu_labels": _Now("bot.reports.ncu.labels"),
    "bot.reports.ncu_printed": _Now("bot.reports.ncu.printed"),
    "bot.reports.ncu_rep": _Now("bot.reports.ncu.rep"),
    "bot.reports.ncu_rep_blocks": _Now("bot.reports.ncu.rep_blocks"),
    "bot.reports.ncu_rep_instructions": _Now("bot.reports.ncu.rep_instructions"),
    "bot.reports.ncu_text": _Now("bot.reports.ncu.text_export"),
    "bot.reports.nsys": _Now("bot.reports.timelines.nsys"),
    "bot.reports.rocprof": _Now("bot.reports.timelines.rocprof"),
    "bot.reports.signatures": _Now("bot.reports.refusals", Kind="FileKind"),
    "bot.reports.tables": _Now("bot.reports.ncu.tables"),
    "bot.reports.timeline": _Now("bot.reports.timelines.builder"),
    "bot.reports.unpack": _Now("bot.reports.containers.unpack", Entry="ZipEntry"),
    "bot.runs": _Now("bot.models.runs", Kind="RunKind"),
}


def _forward(module: ModuleType) -> None:
    now = MOVED[module.__name__]

    def look_up(name: str) -> object:
        if name.startswith("_") and name != "__all__":
            raise AttributeError(name)
        homes = [module, *map(importlib.import_module, now.modules)]
        if name == "__all__":
            return [*(x for home in homes for x in vars(home) if x[0] != "_"), *now.changed]
        new = now.changed.get(name, name)
        if not isinstance(new, str):
            return vars(module).setdefault(name, new())
        for home in homes:
            if new in vars(home):
                return vars(home)[new]
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

    vars(module)["__getattr__"] = look_up


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        if self.path:
            super().exec_module(module)
        _forward(module)


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in MOVED:
            return None
        if (spec := PathFinder.find_spec(name, path)) and spec.origin:
            spec.loader = _Loader(name, spec.origin)
            return spec
        is_package = any(other.startswith(f"{name}.") for other in MOVED)
        return ModuleSpec(name, _Loader(name, ""), is_package=is_package)


def install() -> None:
    sys.meta_path.insert(0, _Finder())
