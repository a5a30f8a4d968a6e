"""Two runs side by side."""

from collections.abc import Sequence

from bot.analysis.models import Comparison, Finding, KernelChange
from bot.cards import Card
from bot.outcomes import ShapeResult
from bot.render.embeds import BAD, GOOD, NEUTRAL, Field, card, embed
from bot.render.heading import shape_name
from bot.render.launch import NO_BENCHMARK, finding_title
from bot.render.tables import short_label
from bot.render.text import block, code, escape, joined, lines, prose
from bot.reports.tables import TITLES
from bot.runs import Run
from bot.units import duration

_COLOURS = {"faster": GOOD, "slower": BAD}
_ROWS, _KERNELS = 5, 6


def moved_rows(comparison: Comparison, most: int | None = None) -> list[tuple[str, list[str]]]:
    """Each table's title, and its rows that moved."""
    tables = []
    for key, title in TITLES.items():
        if rows := [row for row in comparison.rows if row.table == key][:most]:
            labels = [short_label(row.label)[:18] for row in rows]
            width = max(map(len, labels))
            text = [
                f"{label:<{width}} {row.before:6.2f} → {row.after:6.2f}"
                for label, row in zip(labels, rows, strict=True)
            ]
            tables.append((title, text))
    return tables


def kernel_change(change: KernelChange) -> tuple[list[str], str]:
    """Its name, or its old and new name, and what became of its time."""
    names = list(dict.fromkeys(filter(None, (change.before_name, change.after_name))))
    if change.before_name is None:
        return names, f"new, {duration(change.after_ns)}"
    if change.after_name is None:
        return names, f"gone, was {duration(change.before_ns)}"
    return names, f"{duration(change.before_ns)} → {duration(change.after_ns)}"


def _findings(heading: str, findings: Sequence[Finding]) -> Field:
    return heading, lines(*(f"**{finding_title(x)}:** {prose(x.evidence, 250)}" for x in findings))


def compare_card(before: Run, after: Run, pairs: Sequence[tuple[ShapeResult, Comparison]]) -> Card:
    """The first pair is shown in full."""
    shape, comparison = pairs[0]
    kernels = [
        lines(" → ".join(map(code, names)), times)
        for names, times in map(kernel_change, comparison.kernels[:_KERNELS])
    ]
    others = [f"{escape(shape_name(x, 24))}: {prose(each.headline, 90)}" for x, each in pairs[1:]]
    fields = [
        _findings("Findings gone", comparison.findings_gone),
        _findings("New findings", comparison.findings_new),
        *(
            (f"{title}: rows that moved", block(rows))
            for title, rows in moved_rows(comparison, _ROWS)
        ),
        ("Kernels", lines(*kernels)),
        ("Other shapes", lines(*others)),
    ]
    files = " → ".join(run.request.file_name for run in (before, after))
    body = embed(
        joined(f"Run #{before.number} → Run #{after.number}", escape(shape_name(shape))),
        lines(f"**{prose(comparison.headline)}**", *(f"⚠️ {prose(x)}" for x in comparison.caveats)),
        fields,
        footer=joined(files, f"times are of {comparison.basis}, {NO_BENCHMARK}"),
        colour=_COLOURS.get(comparison.outcome, NEUTRAL),
    )
    return card(body)
