"""A timeline's lists: Nsight Systems and rocPROF have those in place of the three tables."""

from collections.abc import Sequence

from bot.analysis.models import Analysis
from bot.render.embeds import Field
from bot.render.launch import name_of, total_figures
from bot.render.text import code, escape, joined, lines
from bot.reports.models import Timeline, Total
from bot.units import counted, duration, percent

Section = tuple[str, Sequence[Total], float | None]  # title, rows, and what a share is of


def sections(analysis: Analysis, timeline: Timeline) -> list[Section]:
    replays = [timeline.graph_replays] if timeline.graph_replays else []
    every: list[Section] = [
        ("Kernels by total time", analysis.kernels, analysis.total_ns),
        ("Graph replays", replays, analysis.total_ns),
        ("Copies", timeline.copies, None),
        ("Collectives", timeline.collectives, None),
        ("NVTX ranges", timeline.ranges, None),
    ]
    return [section for section in every if section[1]]


def headline(analysis: Analysis, timeline: Timeline) -> str:
    if analysis.total_ns is None:
        return "The capture has no timed kernel."
    span = f", in a capture of {duration(timeline.span_ns)}" if timeline.span_ns else ""
    gpus = f" on {counted(len(timeline.lanes), 'GPU')}" if len(timeline.lanes) > 1 else ""
    return f"Kernel times{gpus} add up to {duration(analysis.total_ns)}{span}."


def idle_lines(timeline: Timeline) -> list[str]:
    return [
        f"{lane.device}: idle {percent(lane.idle_share)} of the capture"
        for lane in timeline.lanes
        if lane.idle_share is not None
    ]


def totals_field(section: Section, most: int, *, named: bool = True) -> Field:
    title, totals, whole_ns = section
    rows = [
        lines(code(name_of(total), 48), total_figures(total, whole_ns))
        if named
        else joined(f"`{place}`", total_figures(total, whole_ns), by=" ")
        for place, total in enumerate(totals[:most], 1)
    ]
    more = len(totals) - most
    return title, lines(*rows, f"… and {more:,} more" if more > 0 else None)


def timeline_fields(analysis: Analysis, timeline: Timeline, *, named: bool = True) -> list[Field]:
    listed = [
        totals_field(section, 4 if place else 8, named=named)
        for place, section in enumerate(sections(analysis, timeline))
    ]
    return [*listed, ("Idle time", lines(*map(escape, idle_lines(timeline)[:8])))]
