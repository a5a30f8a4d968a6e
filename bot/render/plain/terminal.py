"""The same result as plain text, for `popcorn-bot report` and `profile`."""

import textwrap
from collections.abc import Iterator
from typing import NamedTuple

from bot.analysis.models import Analysis, Comparison, Finding, LaunchAnalysis
from bot.render.plain import inside, line_times, timeline
from bot.render.plain.comparison import MIX_TITLE, kernel_change, mix_rows, moved_rows
from bot.render.plain.floor import assumptions, call_distance, launch_distance, repeats_call
from bot.render.plain.launch import (
    NCU_OPTIONS,
    NO_BENCHMARK,
    autotuning_warning,
    finding_heading,
    finding_place,
    finding_title,
    glance_lines,
    kernel_label,
    launch_place,
    limit_warning,
    line_place,
    name_of,
    profiler_name,
    total_figures,
)
from bot.render.plain.tables import tables_of
from bot.render.plain.text import joined, one_line, printable
from bot.units import duration, percent

_WIDTH, _TOTALS = 100, 20


class Words(NamedTuple):
    """How the reader can act on advice, which depends on who ran the profiler."""

    capture_options: tuple[str, str]  # the filter and the limit
    launches_option: str
    against_autotuning: str
    for_benchmark: str


REPORT_WORDS = Words(
    NCU_OPTIONS,
    "launches",
    "Profile with the probe, or warm up before the capture.",
    "Give the call's time with --benchmark-us.",
)
PROFILE_WORDS = Words(
    ("--kernel", "--launches"),
    "--launches",
    "Add --probe, which warms up before the capture.",
    "Give the call's time to `popcorn-bot report ZIP --benchmark-us N`.",
)


def warnings_of(analysis: Analysis, words: Words = REPORT_WORDS) -> list[str]:
    wrong = "The evaluator rejected this kernel's output." if analysis.passed is False else None
    trials = autotuning_warning(analysis, words.against_autotuning)
    every = [
        wrong,
        trials,
        line_times.fallback_warning(analysis),
        limit_warning(analysis, words.capture_options),
        *analysis.warnings,
    ]
    return [warning for warning in every if warning]


def analysis_text(analysis: Analysis, launches: list[int], words: Words = REPORT_WORDS) -> str:
    shape = None if analysis.shape is None else f"shape {analysis.shape}"
    out = [joined(shape, analysis.label, analysis.device, profiler_name(analysis))]
    out += [wrapped(f"Warning: {warning}") for warning in warnings_of(analysis, words)]
    if not analysis.timeline:
        out += _diagnosis(analysis, words)
    if analysis.timeline:
        out += ["", timeline.headline(analysis, analysis.timeline)]
        out += timeline.idle_lines(analysis.timeline)
        for section in timeline.sections(analysis, analysis.timeline):
            out += _totals(section)
    elif analysis.lines:
        out += _section(f"{line_times.TITLE} (from the probe)", list(_timed_lines(analysis, words)))
    elif analysis.launch_count > 1 and not analysis.has_several_shapes:
        out += _totals(("Kernels by total time", analysis.kernels, analysis.total_ns))
    for index in sorted({*launches, *analysis.shape_leads}):
        # What the call's diagnosis has just said of its only launch is not said again.
        said = analysis.findings if len(analysis.launches) == 1 else []
        launch = analysis.launches[index]
        place = launch_place(launch, index, analysis) or "launch 1 of 1"
        place = f"Shape {place}" if launch.spec else place.capitalize()
        distance = None if repeats_call(analysis, launch) else launch_distance(launch)
        out += _launch(launch, place, distance, {finding.kind for finding in said})
    return printable("\n".join(out))


def comparison_text(comparison: Comparison) -> str:
    out = ["", f"Against the baseline: {comparison.headline}", *map(wrapped, comparison.caveats)]
    out += [f"  Finding gone: {finding_title(x)}" for x in comparison.findings_gone]
    out += [f"  New finding: {finding_title(x)}" for x in comparison.findings_new]
    for names, times in map(kernel_change, comparison.kernels[:_TOTALS]):
        out.append(f"  {' → '.join(names)}: {times}")
    for title, rows in moved_rows(comparison):
        out += _section(f"{title}: rows that moved", rows)
    out += _section(MIX_TITLE, mix_rows(comparison))
    return printable("\n".join(out))


def wrapped(text: str, indent: str = "", after: str = "  ") -> str:
    return textwrap.fill(
        text, _WIDTH, initial_indent=indent, subsequent_indent=after, break_on_hyphens=False
    )


def _section(title: str, rows: list[str]) -> list[str]:
    return ["", title, *(f"  {row}" for row in rows)] if rows else []


def _totals(section: timeline.Section) -> list[str]:
    title, totals, whole_ns = section
    names = [one_line(name_of(total), 48) for total in totals[:_TOTALS]]
    width = max(map(len, names))
    rows = [
        f"{name:<{width}}  {total_figures(total, whole_ns)}"
        for name, total in zip(names, totals, strict=False)
    ]
    if (more := len(totals) - _TOTALS) > 0:
        rows.append(f"… and {more:,} more, in --json")
    return _section(title, rows)


def _timed_lines(analysis: Analysis, words: Words) -> Iterator[str]:
    for line in line_times.telling_lines(analysis, _TOTALS):
        yield f"line {line.line}: {line_times.line_figures(line)}"
        yield f"  {one_line(line.text, _WIDTH - 4)}"
        yield from (f"    {name}" for name in line.kernels or [line_times.without_kernels(line)])
    yield line_times.coverage_text(analysis, words.launches_option)


def _finding(finding: Finding) -> Iterator[str]:
    yield from ("", finding_heading(finding))
    place = joined(finding_place(finding), finding.code and one_line(finding.code, 80), by=": ")
    yield from (wrapped(text, "  ") for text in (place, finding.evidence, finding.advice) if text)


def _diagnosis(analysis: Analysis, words: Words) -> Iterator[str]:
    distance = None if analysis.passed is False else call_distance(analysis)
    if opening := [wrapped(text) for text in (distance, analysis.verdict) if text]:
        yield from ("", *opening)
    for finding in analysis.findings:
        yield from _finding(finding)
    if unknown := analysis.unknown:
        how = words.for_benchmark if analysis.needs_benchmark else None
        yield from ("", wrapped(joined(unknown, how, by=" ")))


def _hot_code(launch: LaunchAnalysis) -> list[str]:
    note = [wrapped(launch.hot_lines_note)] if launch.hot_lines_note else []
    if inside.shows_loops(launch):
        rows = [
            joined(
                inside.loop_place(x),
                percent(x.share),
                inside.loop_figures(x),
                inside.loop_opcodes(x),
                by="  ",
            )
            for x in launch.loops
        ]
        return _section("Hot loops", rows + note)
    rows = [
        joined(line_place(x), percent(x.share), x.stall, one_line(x.text, 70), by="  ")
        for x in launch.hot_lines
    ]
    return _section("Hot lines", rows + note)


def _inside(launch: LaunchAnalysis) -> Iterator[str]:
    note = inside.waits_note(launch)
    yield from _section(inside.WAITS_TITLE, [*inside.wait_lines(launch), note] if note else [])
    yield from _hot_code(launch)
    yield from _section("Phases", inside.phase_lines(launch))
    if launch.origin != "library":
        yield from _section("Instruction mix", inside.mix_lines(launch))
    if launch.floor:
        yield from _section(
            "The floor", textwrap.wrap(" ".join(assumptions(launch.floor)), _WIDTH - 2)
        )


def _launch(
    launch: LaunchAnalysis, place: str, distance: str | None, said: set[str]
) -> Iterator[str]:
    time = f"{duration(launch.duration_ns)} {NO_BENCHMARK}"
    yield ""
    line = f"line {launch.line}" if launch.line else None
    yield joined(
        place,
        kernel_label(launch),
        "a library kernel" if launch.origin == "library" else None,
        line,
        time if launch.duration_ns else "time not measured",
    )
    if distance:
        yield f"{distance}."
    yield wrapped(launch.verdict)
    for finding in launch.findings:
        if finding.kind not in said:
            yield from _finding(finding)
    yield from _inside(launch)
    yield from _section("At a glance", glance_lines(launch.glance))
    for table in tables_of(launch.tables):
        yield from _section(f"{table.title} ({table.unit})", table.lines())
