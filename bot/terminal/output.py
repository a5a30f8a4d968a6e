"""What `popcorn-bot profile` was asked for and what came of it, as text and as JSON."""

import json
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from bot.analysis.models import Comparison
from bot.models.outcomes import Failure, Outcome, ShapeResult
from bot.models.runs import Request
from bot.popcorn.boards import Board, is_amd
from bot.render.emitters import as_text, text_span
from bot.render.layout.call import WITH_INPUTS, evaluators_section
from bot.render.layout.run import (
    failure_section,
    overview_footer,
    overview_rows,
    printed_section,
    wrong_result_section,
)
from bot.render.phrases import by_possible_gain, probe_would_help, shape_name
from bot.render.sections import TERMINAL, Block, Join, Quote, Section
from bot.render.text import joined, lines, printable
from bot.reports.models import SourceFile
from bot.terminal.report import report_json, report_text
from bot.units import counted
from bot.wording import PROFILE_COMMAND, worded

Form = Literal["text", "json", "brief", "patch"]

_ASKED = {
    *("file_name", "leaderboard", "gpu", "provider", "probe"),
    *("shape", "kernel", "kernel_name_base", "launches"),
}


@dataclass(frozen=True)
class Options:
    file: Path
    asked: Request
    out: Path
    baselines: list[Path]
    patience: float  # seconds of an outage
    every_launch: bool
    form: Form


@dataclass(frozen=True)
class Compared:
    baseline: Path
    comparison: Comparison


@dataclass
class Result:
    request: Request
    outcome: Outcome = field(default_factory=Outcome)  # its files go by their saved paths
    board: Board | None = None
    description: str | None = None  # of the task, for a brief
    source: SourceFile | None = None
    compared: dict[int, Compared] = field(default_factory=dict)  # by the shape's position
    notes: list[str] = field(default_factory=list)
    signal: int | None = None  # that stopped it

    def comparison(self, position: int) -> Comparison | None:
        return self.compared[position].comparison if position in self.compared else None

    @property
    def is_ok(self) -> bool:
        outcome = self.outcome
        return not (outcome.failure or any(x.failure or x.wrong for x in outcome.shapes))

    @property
    def exit_status(self) -> int:
        return 128 + self.signal if self.signal else int(not self.is_ok)

    @property
    def ranking_by(self) -> str | None:
        return self.board.ranking_by if self.board else None

    @property
    def order(self) -> list[int]:
        """The positions of the shapes, from the one that matters most."""
        return by_possible_gain(
            self.outcome.shapes, self.ranking_by, self.request.only_scored_shape
        )

    @property
    def lead(self) -> int | None:
        """The position of the shape that is shown in full."""
        shapes = self.outcome.shapes
        read = [n for n in self.order if shapes[n].analysis]
        return next((n for n in read if n in self.compared), next(iter(read), None))


def result_json(result: Result) -> str:
    outcome = result.outcome
    reports = {
        position: report_json(shape.analysis, result.comparison(position), PROFILE_COMMAND)
        for position, shape in enumerate(outcome.shapes)
        if shape.analysis
    }
    failure = outcome.failure or next((x.failure for x in outcome.shapes if x.failure), None)
    run = {
        "ok": result.is_ok,
        "failure": failure_json(failure),
        "log": outcome.log,
        "notes": result.notes,
        "request": result.request.model_dump(include=_ASKED),
        "shapes": [_shape(result, position) for position in result.order],
    }
    lead = {} if result.lead is None else reports[result.lead]
    every = {"reports": list(reports.values())} if len(outcome.shapes) > 1 else {}
    return json.dumps(run | lead | every, indent=2)


def failure_json(failure: Failure | None) -> dict[str, Any] | None:
    if failure is None:
        return None
    return failure.model_dump(mode="json") | {"advice": worded(failure.advice, PROFILE_COMMAND)}


def _shape(result: Result, position: int) -> dict[str, Any]:
    shape, compared = result.outcome.shapes[position], result.compared.get(position)
    return {
        "shape": shape.index,
        "spec": shape.spec,
        "time_ns": shape.total_ns,
        "floor": shape.floor and shape.floor.model_dump(),
        "verdict": shape.analysis and shape.analysis.verdict,
        "change": compared and compared.comparison.headline,
        "baseline": compared and str(compared.baseline),
        "failure": failure_json(shape.failure),
        "wrong": shape.wrong,
        "printed": shape.printed and shape.printed.model_dump(),
        "evaluators_table": (table := shape.evaluators_table)
        and report_json(table, None, PROFILE_COMMAND)["kernels"],
        "zip": shape.archive,
        "log": shape.log,
        "download_url": shape.download_url,
    }


def result_text(result: Result, options: Options) -> str:
    """Returns the result's text. Beside a brief, it has all but the shape in full."""
    parts = (
        as_text(_overview(result)),
        *failure_texts(result),
        as_text([*_printed(result), *_evaluators_tables(result)]),
        _in_full(result, options) if options.form == "text" else None,
        as_text([Section(None, result.notes)]),
        lines(*_saved(result)),
        lines(*_next_steps(result, options)),
    )
    return printable(joined(*parts, by="\n\n"))


def failure_texts(result: Result) -> Iterator[str]:
    """Yields a text for each failure. Shapes that fail alike are told together."""
    outcome = result.outcome
    if outcome.failure:
        yield failure_text(outcome.failure, None, outcome.log)
    failures = {x.failure.model_dump_json(): x.failure for x in outcome.shapes if x.failure}
    for failure in failures.values():
        alike = [shape for shape in outcome.shapes if shape.failure == failure]
        yield failure_text(failure, _which(alike, result), alike[0].log)
    if wrong := [shape for shape in outcome.shapes if shape.wrong]:
        section = wrong_result_section(wrong[0].wrong or "", PROFILE_COMMAND, _which(wrong, result))
        yield _with_log(section, wrong[0].log)


def failure_text(failure: Failure, which: str | None, log: str | None) -> str:
    return _with_log(failure_section(failure, PROFILE_COMMAND, which), log)


def _with_log(section: Section, log: str | None) -> str:
    # A failure's title is shown even where nothing more is known.
    rows = [*section.rows, Block([f"Log: {log}"] if log else [])]
    return as_text([replace(section, rows=rows)]) or text_span(section.title)


def _printed(result: Result) -> Iterator[Section]:
    # Shapes that printed the same are told together.
    alike: dict[str, list[ShapeResult]] = {}
    for shape in result.outcome.shapes:
        if shape.printed:
            alike.setdefault(shape.printed.model_dump_json(), []).append(shape)
    for shapes in alike.values():
        printed = shapes[0].printed
        yield printed_section(printed, str(printed and printed.file), _which(shapes, result))


def _evaluators_tables(result: Result) -> Iterator[Section]:
    shapes = result.outcome.shapes
    for shape in shapes if result.lead is None else [shapes[result.lead]]:
        yield evaluators_section(shape.evaluators_table, TERMINAL, _which([shape], result))
    if result.lead is not None and is_amd(result.request.gpu or ""):
        yield Section(None, [WITH_INPUTS])


def _which(shapes: list[ShapeResult], result: Result) -> str:
    if len(shapes) == 1:
        return shape_name(shapes[0]) or "the profile"
    if len(shapes) == len(result.outcome.shapes):
        return f"all {len(shapes)} shapes"
    return f"shapes {', '.join(str(shape.index) for shape in shapes)}"


def _overview(result: Result) -> Iterator[Section]:
    shapes, request = result.outcome.shapes, result.request
    if len(shapes) > 1 and result.lead is not None:
        changes = list(map(result.comparison, range(len(shapes))))
        rows = overview_rows(shapes, request, result.ranking_by, changes, TERMINAL)
        title = Join(Quote(request.leaderboard or ""), counted(len(shapes), "shape"))
        yield Section(title, [*rows, overview_footer(shapes)])


def _in_full(result: Result, options: Options) -> str | None:
    if result.lead is None or not (analysis := result.outcome.shapes[result.lead].analysis):
        return None
    compared = result.compared.get(result.lead)
    text = report_text(
        analysis, result.comparison(result.lead), options.every_launch, PROFILE_COMMAND
    )
    return joined(text, f"The baseline is {compared.baseline}" if compared else None, by="\n\n")


def _saved(result: Result) -> Iterator[str]:
    for shape in result.outcome.shapes:
        if shape.archive:
            yield f"Saved {shape.archive}"
        elif shape.download_url:
            yield f"The service keeps {shape_name(shape) or 'the profile'} at {shape.download_url}"


def _next_steps(result: Result, options: Options) -> Iterator[str]:
    shapes, request = result.outcome.shapes, result.request
    others = (shapes[n].archive for n in result.order if n != result.lead)
    if archive := next(filter(None, others), None):
        command = shlex.join(["popcorn-bot", "report", archive, "--source", str(options.file)])
        yield f"To read {'one' if result.lead is None else 'another shape'} in full: {command}"
    analysis = None if result.lead is None else shapes[result.lead].analysis
    if analysis and request.can_probe and not request.probe and probe_would_help(analysis):
        yield "--probe times each of your lines, and points Nsight Compute at the slowest."
