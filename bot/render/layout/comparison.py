"""Lays out what changed between two captures."""

from bot.analysis.models import Comparison, Finding, KernelChange
from bot.render.phrases import finding_title
from bot.render.sections import (
    Bold,
    Caution,
    Code,
    Depth,
    Entries,
    Entry,
    Grid,
    Join,
    Prose,
    Row,
    Section,
    Span,
)
from bot.render.tables import short_label
from bot.reports.ncu.metrics import TITLES
from bot.units import clip, count_unit, duration

_ROWS_ON_A_CARD, _KERNELS_ON_A_CARD = 5, 6


def comparison_rows(comparison: Comparison) -> list[Row]:
    return [Bold(Prose(comparison.headline)), *(Caution(Prose(x)) for x in comparison.caveats)]


def comparison_sections(comparison: Comparison, depth: Depth) -> list[Section]:
    sections = [
        Section("Findings gone", list(map(_finding, comparison.findings_gone))),
        Section("New findings", list(map(_finding, comparison.findings_new))),
    ]
    for key, title in TITLES.items():
        moved = [
            (clip(short_label(row.label), 18), f"{row.before:6.2f} → {row.after:6.2f}")
            for row in comparison.rows
            if row.table == key
        ]
        shown = moved if depth.is_full else moved[:_ROWS_ON_A_CARD]
        sections.append(Section(f"{title}: rows that moved", [Grid(shown)]))
    kernels = comparison.kernels[: depth.totals if depth.is_full else _KERNELS_ON_A_CARD]
    return [*sections, _mix(comparison), Section("Kernels", [Entries(list(map(_kernel, kernels)))])]


def _finding(finding: Finding) -> Span:
    name = Join(
        Bold(finding_title(finding)), finding.kernel and Code(finding.kernel, 48), by=" in "
    )
    return Join(name, Prose(finding.evidence, 250), by=": ")


def _mix(comparison: Comparison) -> Section:
    scale, unit = count_unit(max((max(x.before, x.after) for x in comparison.mix), default=0))
    cells = [
        (clip(x.group, 18), f"{x.before / scale:5.1f}{unit} → {x.after / scale:5.1f}{unit}")
        for x in comparison.mix
    ]
    return Section("Instructions run", [Grid(cells)])


def _kernel(change: KernelChange) -> Entry:
    names = dict.fromkeys(filter(None, (change.before_name, change.after_name)))
    times = f"{duration(change.before_ns)} → {duration(change.after_ns)}"
    if change.before_name is None:
        times = f"new, {duration(change.after_ns)}"
    elif change.after_name is None:
        times = f"gone, was {duration(change.before_ns)}"
    elif change.before_launches != change.after_launches:
        times += f", in {change.before_launches:,} → {change.after_launches:,} launches"
    return Entry([Join(*map(Code, names), by=" → ")], [times])
