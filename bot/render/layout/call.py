"""Lays out what is known of the whole call: its verdict, findings, lines and kernels."""

from collections.abc import Sequence

from bot.analysis.models import Analysis, Finding, LineTime
from bot.render.phrases import (
    NO_BENCHMARK,
    call_distance,
    finding_heading,
    finding_place,
    name_of,
    total_figures,
)
from bot.render.sections import (
    Bold,
    Caution,
    Code,
    Depth,
    Entries,
    Entry,
    Join,
    Prose,
    Quote,
    Row,
    Section,
    Span,
)
from bot.render.text import joined
from bot.reports.models import Timeline, Total
from bot.units import counted, duration, percent
from bot.wording import Words

LINE_TIMES = "Time by line"
WITH_INPUTS = "rocPROF follows the whole process, so its totals include making the inputs."
_REJECTED = "The evaluator rejected this kernel's output."
_TRIALS = "These launches are Triton's autotuning trials, not the configuration that it picks."
_WARNINGS_ON_A_CARD, _KERNELS_ON_A_CARD = 6, 3


def verdict_rows(analysis: Analysis, launch: int | None) -> list[Row]:
    # What the first releases stored has only its launches' verdicts.
    verdict = analysis.verdict or ("" if launch is None else analysis.launches[launch].verdict)
    distance = None if analysis.passed is False else call_distance(analysis)
    return [distance, Bold(Prose(verdict, 300))]


def warnings_of(analysis: Analysis, words: Words) -> list[str]:
    return [*([_REJECTED] if analysis.passed is False else []), *_capture_warnings(analysis, words)]


def warning_rows(analysis: Analysis, words: Words, depth: Depth) -> list[Row]:
    """Returns the warnings. A card says in a row of its own that the result is wrong."""
    shown = (
        warnings_of(analysis, words)
        if depth.is_full
        else _capture_warnings(analysis, words)[:_WARNINGS_ON_A_CARD]
    )
    return [Caution(Prose(warning, 400)) for warning in shown]


def _capture_warnings(analysis: Analysis, words: Words) -> list[str]:
    said, probe = [], analysis.probe
    if probe and probe.failure:
        said.append(
            f"The probe could not time your lines ({probe.failure}), so it made one plain call."
        )
    if probe and probe.differs:
        said.append("Your calls did different work, so the benchmark may run other code.")
    if analysis.autotuning:
        said.append(f"{_TRIALS} {words.against_autotuning}")
    elif analysis.hit_launch_limit and not (probe and probe.aimed):
        limit = counted(analysis.launch_limit or 0, "launch", "launches")
        step = words.kernel and f" Filter with {words.kernel}, or raise {words.launches}."
        said.append(
            f"The capture stopped at its limit of {limit}, so later launches may be missing.{step}"
        )
    return [*said, *analysis.warnings]


def benchmark_row(analysis: Analysis, words: Words) -> Span:
    """Names the benchmark that the diagnosis used, or what is unknown without one."""
    if analysis.passed is False:
        return None
    ns, is_wanted = analysis.benchmark_ns, analysis.unknown and analysis.needs_benchmark
    known = f"Your benchmark of this file: {duration(ns)}." if ns else None
    return Join(
        known,
        analysis.outside,
        # That the GPU may idle is worth saying only with the way to find out.
        analysis.unknown if words.for_benchmark or not is_wanted else None,
        words.for_benchmark if is_wanted else None,
        by=" ",
    )


def finding_section(finding: Finding, depth: Depth) -> Section:
    place = Join(finding_place(finding), finding.code and Code(finding.code, 90), by=": ")
    rows: list[Row] = [
        place,
        Prose(finding.evidence, 400),
        Join("➜", Prose(finding.advice, 400), by=" "),
    ]
    if depth.cites:
        cited = ", ".join(f"`{name}` = {value:.6g}" for name, value in finding.metrics.items())
        rows += [
            finding.kernel and Join("Kernel:", Code(finding.kernel, 80), by=" "),
            cited and f"Metrics: {cited}",
        ]
    return Section(finding_heading(finding), rows)


def call_sections(analysis: Analysis, words: Words, depth: Depth) -> list[Section]:
    findings = [finding_section(finding, depth) for finding in analysis.findings]
    return [*findings, line_times_section(analysis, depth, words.launches)]


def line_time(line: LineTime) -> str:
    share = "" if line.share is None or line.time_ns is None else f" ({percent(line.share)})"
    return duration(line.time_ns) + share


def line_figures(line: LineTime) -> str:
    """Returns a text such as "446 µs (61%) · 32 runs"."""
    if line.time_ns is None:
        return joined(line_time(line), "waits for the GPU" if line.waits else None)
    return joined(line_time(line), f"{line.runs} runs" if line.runs > 1 else None)


def costliest_lines(analysis: Analysis, most: int) -> list[LineTime]:
    """Returns the costliest lines, and one that waits, which may cost more than its kernels."""
    shown = analysis.lines[:most]
    waiting = next((line for line in analysis.lines if line.waits), None)
    return shown if waiting is None or waiting in shown else [*shown[:-1], waiting]


def line_times_section(analysis: Analysis, depth: Depth, launches_option: str) -> Section:
    shown = costliest_lines(analysis, depth.totals)
    rows: list[Row] = [_timed_line(line, depth) for line in shown]
    if more := len(analysis.lines) - len(shown):
        rows.append(f"… and {counted(more, 'more line')}.")
    return Section(LINE_TIMES, rows and [*rows, Prose(_coverage(analysis, launches_option))])


def _timed_line(line: LineTime, depth: Depth) -> Span:
    named = line.kernels if depth.is_full else line.kernels[:_KERNELS_ON_A_CARD]
    more = len(line.kernels) - len(named)
    kernels: Span = Join(*(Quote(name, 70 if depth.is_full else 32) for name in named), by=", ")
    if not named:
        kernels = "no kernel: a memcpy or memset" if line.only_copies else "no launch captured"
    return Join(
        Join(Bold(f"Line {line.line}"), line_figures(line)),
        Code(line.text, 80),
        Join("↳", kernels, f"+{more}" if more else None, by=" "),
        by="\n",
    )


def _coverage(analysis: Analysis, launches_option: str) -> str:
    """Says how much the lines add up to, and how much of that the capture stands for."""
    probe, lines = analysis.probe, analysis.lines
    if probe and probe.total_ns and probe.coverage is not None:
        said = (
            f"The lines take {duration(probe.total_ns)} on the GPU, and the captured launches "
            f"cover {percent(probe.coverage)} of that."
        )
    else:
        captured = sum(bool(line.kernels) for line in lines)
        said = (
            "Not every line could be timed, so there is no total. The capture has launches from "
            f"{captured} of {counted(len(lines), 'line')}."
        )
    can_raise = launches_option and analysis.hit_launch_limit
    return f"{said} Raise {launches_option} for more." if can_raise else said


def totals_rows(
    totals: Sequence[Total], whole_ns: float | None, most: int, *, named: bool = True
) -> list[Row]:
    entries = [
        Entry([Code(name_of(total), 48)], [total_figures(total, whole_ns)])
        if named
        else Entry([Join(Code(str(place)), total_figures(total, whole_ns), by=" ")])
        for place, total in enumerate(totals[:most], 1)
    ]
    more = len(totals) - most
    return [Entries(entries), f"… and {more:,} more" if more > 0 else None]


def kernels_section(analysis: Analysis, depth: Depth) -> Section:
    lines_stand_in = analysis.lines and not depth.is_full
    is_wanted = analysis.launch_count > 1 and not (lines_stand_in or analysis.has_several_shapes)
    rows = totals_rows(analysis.kernels, analysis.total_ns, depth.totals) if is_wanted else []
    return Section(f"Kernels, {duration(analysis.total_ns)} in all", rows)


def timeline_headline(analysis: Analysis, timeline: Timeline) -> str:
    if analysis.total_ns is None:
        return "The capture has no timed kernel."
    if timeline.unlisted_ns:
        return (
            f"The listed kernels add up to {duration(analysis.total_ns)}, and at least "
            f"{duration(timeline.unlisted_ns)} of GPU time is not listed."
        )
    span = f", in a capture of {duration(timeline.span_ns)}" if timeline.span_ns else ""
    gpus = f" on {counted(len(timeline.lanes), 'GPU')}" if len(timeline.lanes) > 1 else ""
    return f"Kernel times{gpus} add up to {duration(analysis.total_ns)}{span}."


def timeline_rows(
    analysis: Analysis, timeline: Timeline, table: Analysis | None = None, remark: str | None = None
) -> list[Row]:
    """Opens a timeline. `table` is the evaluator's, which times custom_kernel alone."""
    headline = timeline_headline(analysis, timeline)
    caveat = f"That is {NO_BENCHMARK}." if (table or analysis).total_ns else None
    if table:
        own = Prose(f"custom_kernel's kernels take {duration(table.total_ns)}.")
        return [Join(Bold(own), caveat, by=" "), Join(remark, headline, by=" ")]
    return [Join(Bold(headline), caveat, by=" "), remark]


def timeline_sections(
    analysis: Analysis, timeline: Timeline, depth: Depth, *, named: bool = True
) -> list[Section]:
    """Returns the lists that a trace or a summary has in place of the three tables."""
    replays = [timeline.graph_replays] if timeline.graph_replays else []
    ranges = "NVTX ranges" if analysis.format.startswith("nsys") else "Ranges, timed on the host"
    lists: list[tuple[str, Sequence[Total], float | None]] = [
        ("Kernels by total time", analysis.kernels, analysis.total_ns),
        ("Graph replays", replays, analysis.total_ns),
        ("Copies", timeline.copies, None),
        ("Collectives", timeline.collectives, None),
        ("GPU time by operator", timeline.operators, None),
        (ranges, timeline.ranges, None),
    ]
    sections: list[Section] = []
    for title, totals, whole_ns in lists:
        if totals:
            most = depth.totals if depth.is_full else 4 if sections else 8
            sections.append(Section(title, totals_rows(totals, whole_ns, most, named=named)))
    idle = [
        Join(Quote(lane.device), f"idle {percent(lane.idle_share)} of the capture", by=": ")
        for lane in timeline.lanes
        if lane.idle_share is not None
    ]
    return [*sections, Section("Idle time", idle if depth.is_full else idle[:8])]


def in_shapes(title: Span, which: str | None) -> Span:
    """Returns the title with the shapes that it is about, if `which` names any."""
    return Join(title, which and Quote(which), by=", in ")


def evaluators_section(table: Analysis | None, depth: Depth, which: str | None = None) -> Section:
    """Lays out the torch.profiler table that some evaluators make."""
    title = in_shapes("custom_kernel alone, by torch.profiler", which)
    if not (table and table.timeline):
        return Section(title, [])
    copies = "Copies are left out, because they include the evaluator's input copies."
    said = Join(
        timeline_headline(table, table.timeline), copies if table.timeline.copies else None, by=" "
    )
    most = depth.totals if depth.is_full else 8
    return Section(title, [said, *totals_rows(table.kernels, table.total_ns, most)])
