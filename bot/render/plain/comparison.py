"""Plain words about a comparison, for Discord and the terminal alike."""

from bot.analysis.models import Comparison, KernelChange
from bot.render.plain.tables import short_label
from bot.reports.ncu.tables import TITLES
from bot.units import clip, duration

MIX_TITLE = "Instructions run"
_COUNT_UNITS = ((1e9, "G"), (1e6, "M"), (1e3, "k"))


def moved_rows(comparison: Comparison, most: int | None = None) -> list[tuple[str, list[str]]]:
    """Each table's title, and its rows that moved."""
    tables = []
    for key, title in TITLES.items():
        if rows := [row for row in comparison.rows if row.table == key][:most]:
            labels = [clip(short_label(row.label), 18) for row in rows]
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
    times = f"{duration(change.before_ns)} → {duration(change.after_ns)}"
    if change.before_launches == change.after_launches:
        return names, times
    return names, f"{times}, in {change.before_launches:,} → {change.after_launches:,} launches"


def mix_rows(comparison: Comparison) -> list[str]:
    """Instructions that warps ran, in the unit of the largest count."""
    most = max((max(x.before, x.after) for x in comparison.mix), default=0)
    scale, unit = next(((s, u) for s, u in _COUNT_UNITS if most >= s), (1, ""))
    return [
        f"{clip(x.group, 18):<18} {x.before / scale:5.1f}{unit} → {x.after / scale:5.1f}{unit}"
        for x in comparison.mix
    ]
