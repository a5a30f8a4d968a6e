"""Puts a result's sections in the order of a page, for the terminal and the brief."""

from bot.analysis.models import Analysis
from bot.render.layout.call import (
    benchmark_row,
    call_sections,
    kernels_section,
    timeline_rows,
    timeline_sections,
    verdict_rows,
    warning_rows,
)
from bot.render.layout.launch import launch_sections, table_sections
from bot.render.sections import Depth, Section
from bot.wording import Words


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
    return [*launch_sections(analysis, index, index, depth), *tables]
