"""One shape in full, and the overview of several."""

import discord

from bot.analysis.models import Analysis, LaunchAnalysis, LineTime
from bot.models.outcomes import Change, Outcome, ShapeResult
from bot.models.runs import Run
from bot.popcorn.boards import is_amd, is_hosted
from bot.render.messages import probe
from bot.render.messages.actions import Act
from bot.render.messages.cards import Button, Card, Menu, action
from bot.render.messages.embeds import (
    GOOD,
    MENU_OPTIONS,
    WARNING,
    Field,
    card,
    embed,
    option,
    spread_fields,
)
from bot.render.messages.failure import download_line, failure_card, wrong_result
from bot.render.messages.heading import (
    RESENT,
    device_of,
    provenance,
    repeat_buttons,
    shape_name,
    title,
)
from bot.render.messages.timeline import timeline_fields, totals_field
from bot.render.plain import line_times
from bot.render.plain.launch import (
    DISCORD_OPTIONS,
    NCU_OPTIONS,
    NO_BENCHMARK,
    finding_heading,
    finding_title,
    glance_lines,
    limit_warning,
    line_place,
    time_basis,
)
from bot.render.plain.tables import PHONE_ROWS, tables_of
from bot.render.plain.text import block, code, escape, joined, lines, prose
from bot.render.plain.timeline import headline
from bot.units import counted, duration, percent

_HOT_LINES, _KERNELS, _TIMED_LINES = 3, 5, 5
_MARKS = {"faster": "🟢", "slower": "🔴"}
_PERFETTO = "The zip's `combined.pftrace` opens in Perfetto, at ui.perfetto.dev."


def shape_card(run: Run, outcome: Outcome, position: int, launch: int | None = None) -> Card:
    """By default it shows the launch that leads."""
    shape = outcome.shapes[position]
    if shape.failure:
        return failure_card(run, outcome, shape.failure, [shape])
    heading = title(run, shape_name(shape), device_of(outcome, shape))
    footer, colour = provenance(run, outcome, shape), WARNING if shape.wrong else GOOD
    analysis = shape.analysis
    launch = analysis.lead if analysis and launch is None else launch
    notes = _notes(run, outcome, shape)
    if analysis and launch is not None:
        shown = analysis.launches[launch]
        opening = lines(wrong_result(shape), _verdict(shown), _time_line(shape, analysis, launch))
        text = lines(opening, change_line(shape.change), notes)
        embeds = [
            embed(heading, text, _launch_fields(run, analysis, shown), colour=colour),
            embed(fields=table_fields(shown, PHONE_ROWS), footer=footer, colour=colour),
        ]
    else:
        opening, fields = "", []
        if analysis and analysis.timeline:
            caveat = f" That is {NO_BENCHMARK}." if analysis.total_ns else ""
            opening = f"**{headline(analysis, analysis.timeline)}**{caveat}"
            fields = timeline_fields(analysis, analysis.timeline)
        text = lines(wrong_result(shape), opening, change_line(shape.change), notes)
        embeds = [embed(heading, text, fields, footer=footer, colour=colour)]
    return card(*embeds, rows=_controls(run, shape, position, launch))


def _verdict(launch: LaunchAnalysis) -> str | None:
    return f"**{prose(launch.verdict, 300)}**" if launch.verdict else None


def _time_line(shape: ShapeResult, analysis: Analysis, launch: int) -> str:
    shown, count = analysis.launches[launch], analysis.launch_count
    measured = shown.duration_ns is not None
    return joined(
        code(shown.short_name),
        f"launch {shape.launch_number(launch) + 1} of {count:,}" if count > 1 else None,
        f"line {shown.line}" if shown.line else None,
        f"**{duration(shown.duration_ns)}** {NO_BENCHMARK}" if measured else "time not measured",
    )


def change_line(change: Change | None) -> str | None:
    if change is None:
        return None
    mark = _MARKS.get(change.outcome, "⚪")
    said = f"{mark} Against run {change.since_run}: {prose(change.headline, 300)}"
    return lines(said, *(f"*{prose(caveat, 200)}*" for caveat in change.caveats))


def _options(run: Run) -> tuple[str, str] | None:
    """The names of the kernel filter and the launch limit, where the member can set them."""
    gpu = run.request.gpu or ""
    return DISCORD_OPTIONS if is_hosted(gpu) else None if gpu else NCU_OPTIONS


def _notes(run: Run, outcome: Outcome, shape: ShapeResult) -> str:
    analysis, gpu = shape.analysis, run.request.gpu or ""
    warnings = []
    if analysis:
        fallback = line_times.fallback_warning(analysis)
        warnings = [fallback, limit_warning(analysis, _options(run)), *analysis.warnings]
    return lines(
        *(f"⚠️ {prose(warning, 400)}" for warning in warnings[:6] if warning),
        RESENT if outcome.resent else None,
        "The service sent only a link to this profile." if analysis is None else None,
        download_line(shape),
        _PERFETTO if is_amd(gpu) else None,
    )


def finding_fields(launch: LaunchAnalysis) -> list[Field]:
    return [
        (finding_heading(x), lines(prose(x.evidence, 400), f"➜ {prose(x.advice, 400)}"))
        for x in launch.findings
    ]


def hot_lines_field(launch: LaunchAnalysis, most: int) -> Field:
    rows = [
        lines(
            joined(code(line_place(line), 70), f"**{percent(line.share)}**", line.stall),
            code(line.text, 110) if line.text.strip() else None,
        )
        for line in launch.hot_lines[:most]
    ]
    note = launch.hot_lines_note
    if not launch.detailed:
        note = "The report is no longer kept, so this launch's lines cannot be read."
    return "Hot lines", lines(*rows, note and prose(note, 300))


def _timed_line(line: LineTime) -> str:
    kernels = ", ".join(code(name, 44) for name in line.kernels[:2])
    more = f" +{len(line.kernels) - 2}" if len(line.kernels) > 2 else ""
    return lines(
        f"**Line {line.line}** · {line_times.line_figures(line)}",
        code(line.text, 80),
        f"↳ {kernels + more or line_times.without_kernels(line)}",
    )


def line_times_fields(run: Run, analysis: Analysis, most: int) -> list[Field]:
    if not analysis.lines:
        return []
    rows = list(map(_timed_line, line_times.telling_lines(analysis, most)))
    options, more = _options(run), len(analysis.lines) - len(rows)
    if more:
        rows.append(f"… and {counted(more, 'more line')}.")
    rows.append(prose(line_times.coverage_text(analysis, options and options[1])))
    return spread_fields(line_times.TITLE, rows)


def _offers_probe(run: Run, analysis: Analysis | None) -> bool:
    return analysis is not None and probe.can_offer(run) and probe.would_help(analysis)


def _launch_fields(run: Run, analysis: Analysis, launch: LaunchAnalysis) -> list[Field | None]:
    section = f"Kernels, {duration(analysis.total_ns)} in all", analysis.kernels, analysis.total_ns
    lists_kernels = analysis.launch_count > 1 and not analysis.lines
    return [
        *finding_fields(launch),
        *line_times_fields(run, analysis, _TIMED_LINES),
        probe.offer_field() if _offers_probe(run, analysis) else None,
        hot_lines_field(launch, _HOT_LINES),
        totals_field(section, _KERNELS) if lists_kernels else None,
        ("At a glance", lines(*glance_lines(launch.glance))),
    ]


def table_fields(launch: LaunchAnalysis, most: int | None) -> list[Field]:
    fields = []
    for table in tables_of(launch.tables, most):
        share = ", and share of stalls" if any(row.share for row in table.rows) else ""
        fields.append((table.title, f"{table.unit}{share}\n{block(table.lines(), 950)}"))
    return fields


def _controls(
    run: Run, shape: ShapeResult, position: int, launch: int | None
) -> list[Menu | list[Button]]:
    rows: list[Menu | list[Button]] = []
    analysis, which = shape.analysis, (run.number, position, launch or 0)
    if analysis and len(analysis.launches) > 1:
        options = [
            option(
                f"{shape.launch_number(n) + 1}. {each.short_name}",
                n,
                joined(
                    duration(each.duration_ns),
                    f"line {each.line}" if each.line else None,
                    *map(finding_title, each.findings[:1]),
                ),
                chosen=n == launch,
            )
            for n, each in enumerate(analysis.launches[:MENU_OPTIONS])
        ]
        rows.append(Menu("Launch", action(Act.LAUNCH, run.number, position), options))
    if analysis and analysis.kernels:
        details = [Button("Details", action(Act.DETAILS, *which))] if analysis.launches else []
        compare = Button("Compare", action(Act.COMPARE, run.number, position))
        rows.append([*details, compare, Button("Share", action(Act.SHARE, *which))])
    repeats = repeat_buttons(run)
    if run.request.kind == "profile":
        repeats.append(Button("Benchmark", action(Act.BENCHMARK, run.number)))
    if _offers_probe(run, analysis):
        rows.append(probe.offer_buttons(run))
    elif run.request.probe:
        repeats.append(probe.show_button(run))
    return [*rows, repeats]


def overview_card(run: Run, outcome: Outcome) -> Card:
    shapes = outcome.shapes
    noun = "shape" if run.request.kind == "profile" else "report"
    room = max(12, 1500 // len(shapes))
    rows = [
        f"**{escape(_label(shape, n, room))}**\n{_summary(shape)}" for n, shape in enumerate(shapes)
    ]
    body = embed(
        title(run, counted(len(shapes), noun), device_of(outcome, shapes[outcome.slowest])),
        lines(*rows),
        footer=f"Times are of {time_basis(x.analysis for x in shapes)}, {NO_BENCHMARK}.",
        colour=WARNING if any(shape.failure or shape.wrong for shape in shapes) else GOOD,
    )
    options = [
        option(_label(shape, n, 80), n, shape.failure.title if shape.failure else _time(shape))
        for n, shape in enumerate(shapes)
    ]
    return card(body, rows=_shape_menus(run, noun, options)[:5])


def _shape_menus(run: Run, noun: str, options: list[discord.SelectOption]) -> list[Menu]:
    return [
        Menu(
            f"Show a {noun} in full" + (f" ({start} and up)" if start else ""),
            action(Act.SHAPE, run.number, start),
            options[start : start + MENU_OPTIONS],
        )
        for start in range(0, len(options), MENU_OPTIONS)
    ]


def _label(shape: ShapeResult, position: int, room: int) -> str:
    return shape_name(shape, min(room, 80)) or f"report {position + 1}"


def _time(shape: ShapeResult) -> str:
    return duration(shape.total_ns)


def _summary(shape: ShapeResult) -> str:
    if shape.failure:
        return f"❌ {prose(shape.failure.title, 80)}"
    analysis, change = shape.analysis, shape.change
    lead = analysis.launches[analysis.lead] if analysis and analysis.lead is not None else None
    moved = change and change.outcome in _MARKS
    return joined(
        f"{_MARKS[change.outcome]} {escape(change.headline)}" if change and moved else _time(shape),
        *map(finding_title, lead.findings[:1] if lead else []),
        "⚠️ wrong result" if shape.wrong else None,
    )
