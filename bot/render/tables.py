"""The three tables as rows of text, for Discord, the terminal and the chart."""

from dataclasses import dataclass

from bot.render.text import one_line
from bot.reports.models import Rows, Tables
from bot.reports.ncu.metrics import SELECTED_ROW, TITLES
from bot.units import NOT_MEASURED, percent

UNITS = {
    "throughput": "% of peak",
    "pipes": "% of active cycles",
    "warp_state": "cycles per instruction",
}
_LABEL_WIDTH = 20
_SHOWS_AS_ZERO = 0.005


@dataclass(frozen=True)
class Row:
    label: str
    value: float | None
    share: float | None  # of all stall time


@dataclass(frozen=True)
class Table:
    key: str
    rows: list[Row]

    @property
    def title(self) -> str:
        return TITLES[self.key]

    @property
    def unit(self) -> str:
        return UNITS[self.key]

    def cells(self) -> list[tuple[str, str]]:
        """Returns rows of at most 34 columns, which a phone does not wrap."""
        return [(row.label, _figures(row)) for row in self.rows]


def _figures(row: Row) -> str:
    if row.value is None:
        return NOT_MEASURED
    return f"{row.value:6.2f}" + ("" if row.share is None else f" {percent(row.share):>4}")


def short_label(label: str) -> str:
    label = label.removeprefix("Stall ").replace(" [%]", "").replace(" (Tensor Memory)", "")
    return one_line(label, _LABEL_WIDTH)


def tables_of(tables: Tables, most: int | None = None) -> list[Table]:
    """Returns the launch's tables: every row, or the `most` largest that are not zero."""
    held: dict[str, Rows | None] = dict(tables)
    return [_table(key, rows, most) for key, rows in held.items() if rows]


def _table(key: str, values: Rows, most: int | None) -> Table:
    stalls = {k: v for k, v in values.items() if key == "warp_state" and k != SELECTED_ROW and v}
    stalled = sum(stalls.values())
    rows = [
        Row(
            short_label(label),
            value,
            stalls[label] / stalled if stalled and label in stalls else None,
        )
        for label, value in values.items()
    ]
    if most and key != "throughput":
        rows = ([row for row in rows if row.value is None or row.value >= _SHOWS_AS_ZERO] or rows)[
            :most
        ]
    return Table(key, rows)
