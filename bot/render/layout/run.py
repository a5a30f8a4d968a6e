"""Lays out a run as a whole: its sections in order, the overview of its shapes, and a failure."""

from collections.abc import Sequence

from bot.analysis.models import Analysis, Comparison
from bot.models.outcomes import Change, Failure, Printed, ShapeResult
from bot.models.runs import Cause, Request
from bot.render.layout.call import (
    benchmark_row,
    call_sections,
    in_shapes,
    kernels_section,
    timeline_rows,
    timeline_sections,
    verdict_rows,
    warning_rows,
)
from bot.render.layout.launch import launch_sections, table_sections
from bot.render.phrases import (
    NO_BENCHMARK,
    benchmark_of,
    best_known_time,
    by_possible_gain,
    finding_title,
    floor_figure,
    is_cut_off,
    shape_name,
    time_basis,
)
from bot.render.sections import (
    Block,
    Bold,
    Caution,
    Depth,
    Entries,
    Entry,
    Excerpt,
    Join,
    Moment,
    Prose,
    Quote,
    Row,
    Section,
    Span,
)
from bot.units import counted, duration
from bot.wording import Words, worded

CHANGE_MARKS = {"faster": "🟢", "slower": "🔴"}
RESENT = "The connection was lost on the first try, so the file was sent once more."
MAYBE_THE_PROBE = (
    *(Cause.KERNELGUARD, Cause.REFUSED, Cause.TIMEOUT, Cause.CRASH, Cause.EXCEPTION),
    *(Cause.ILLEGAL_ACCESS, Cause.CUDA_ERROR, Cause.NO_LAUNCH, Cause.NO_RESULT),
)
_BY_FLOOR = "The shape with the most to gain comes first."


def call_page(analysis: Analysis, words: Words, depth: Depth) -> list[Section]:
    warnings = Section(None, warning_rows(analysis, words, depth))
    if timeline := analysis.timeline:
        opening = Section(None, timeline_rows(analysis, timeline))
        return [warnings, opening, *timeline_sections(analysis, timeline, depth)]
    return [
        warnings,
        Section(None, verdict_rows(analysis, None)),
        *call_sections(analysis, words, depth),
        Section(None, [benchmark_row(analysis, words)]),
        kernels_section(analysis, depth),
    ]


def launch_page(analysis: Analysis, index: int, depth: Depth) -> list[Section]:
    tables = table_sections(analysis.launches[index], depth)
    return [*launch_sections(analysis, index, depth), *tables]


def overview_rows(
    shapes: Sequence[ShapeResult],
    request: Request,
    ranking_by: str | None,
    changes: Sequence[Change | Comparison | None],
    depth: Depth,
) -> list[Row]:
    """Lists the shapes from the one with most to gain, each with its change."""
    order, remark = list(range(len(shapes))), None
    if request.kind == "profile" and any(map(floor_figure, shapes)):
        scored = request.only_scored_shape
        order = by_possible_gain(shapes, ranking_by, scored)
        remark = _BY_FLOOR if scored is None else f"Only shape {scored} is scored."
    room = 50 if depth.is_full else max(12, 1500 // len(shapes))
    entries = [
        Entry(
            [Bold(Quote(shape_label(shapes[n], n, room)))], _summary(shapes[n], changes[n], depth)
        )
        for n in order
    ]
    return [remark, Entries(entries)]


def shape_label(shape: ShapeResult, position: int, room: int) -> str:
    return shape_name(shape, min(room, 80)) or f"report {position + 1}"


def overview_footer(shapes: Sequence[ShapeResult]) -> str:
    cut_off = (
        " ≥: the capture holds only some of the launches." if any(map(is_cut_off, shapes)) else ""
    )
    profiled = [x.timed for x in shapes if x.timed and not benchmark_of(x)]
    if any(map(benchmark_of, shapes)) and not profiled:
        return "Times are from your benchmark."
    which = "Times without a benchmark" if any(map(benchmark_of, shapes)) else "Times"
    return f"{which} are of {time_basis(profiled)}, {NO_BENCHMARK}.{cut_off}"


def _summary(shape: ShapeResult, change: Change | Comparison | None, depth: Depth) -> list[Span]:
    """Returns the shape's time, its distance from the floor, and what there is to say of it."""
    if shape.failure:
        table = shape.evaluators_table
        timed = f"{duration(table.total_ns)} by torch.profiler" if table else None
        return [None, None, Join(Join("❌", Prose(shape.failure.title, 80), by=" "), timed)]
    findings, analysis = [], shape.analysis
    if analysis and analysis.lead is not None:
        findings = (
            analysis.findings if analysis.workload else analysis.launches[analysis.lead].findings
        )
    time: Span = best_known_time(shape)
    remarks: list[Span] = [*map(finding_title, findings[:1])]
    outcome, headline = (change.outcome, change.headline) if change else ("", "")
    if change and depth.is_full:
        remarks.append(Quote(headline) if outcome in (*CHANGE_MARKS, "same") else "not comparable")
    elif outcome in CHANGE_MARKS:  # a card has no room for both
        time = Join(CHANGE_MARKS[outcome], Quote(headline), by=" ")
    return [
        time,
        floor_figure(shape),
        Join(*remarks, Caution("wrong result") if shape.wrong else None),
    ]


def failure_section(failure: Failure, words: Words, which: str | None = None) -> Section:
    """Lays out a failure. `which` names the shapes that failed."""
    retry = Join("Try again ", Moment(failure.retry_at), ".", by="") if failure.retry_at else None
    return Section(
        in_shapes(Prose(failure.title, 200), which),
        [
            Excerpt(failure.excerpt) if failure.excerpt else None,
            Prose(worded(failure.advice, words)),
            retry,
        ],
    )


def wrong_result_section(wrong: str, words: Words, which: str | None = None) -> Section:
    title = in_shapes("Wrong result", which)
    return Section(title, [Prose(wrong, 400), f"{words.test} shows which cases fail."])


def printed_section(
    printed: Printed | None, file: str = "the attached text file", which: str | None = None
) -> Section:
    """Lays out what a passing run printed. If that is long, it is in `file`."""
    rows: list[Row] = []
    if printed:
        elsewhere = f"{counted(printed.lines, 'line')}, in {file}."
        rows = [elsewhere if printed.file else Block(printed.text.split("\n"))]
    return Section(in_shapes("Your output", which), rows)
