"""One launch as ncu printed it, in text or CSV: its rows are known, its numbers not yet read."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from bot.reports import limits
from bot.reports.models import Dimensions, RuleMessage, UnreadableFile
from bot.reports.ncu.labels import STAND_INS, USED_METRICS, TableName, meaning_of
from bot.reports.ncu.tables import DURATION
from bot.reports.numbers import whole_number

DEVICE_NAME = "device__attribute_display_name"
CAPABILITY_PARTS = [f"device__attribute_compute_capability_{part}" for part in ("major", "minor")]
WANTED = USED_METRICS.union(STAND_INS, CAPABILITY_PARTS, [DEVICE_NAME])
_MOST_OTHER_METRICS = 500
_LONGEST_LABEL = 200
_LONGEST_TABLE = 64
_CAPABILITY = re.compile(r"(\d\d?)(?:[.,](\d)0*)?", re.ASCII)


class Cell(NamedTuple):
    label: str
    unit: str
    text: str


@dataclass
class PrintedLaunch:
    name: str
    grid: Dimensions | None = None
    block: Dimensions | None = None
    compute_capability: str | None = None
    device: str | None = None
    metrics: dict[str, Cell] = field(default_factory=dict)
    tables: dict[TableName, dict[str, Cell]] = field(default_factory=dict)
    rules: list[RuleMessage] = field(default_factory=list)
    is_cut_short: bool = False

    def add_row(self, table_title: str, cell: Cell) -> None:
        if cell.label.lower() == DEVICE_NAME:
            self.device = cell.text[:_LONGEST_LABEL] or None
            return
        if len(table_title) + len(cell.label) + len(cell.unit) > 2 * _LONGEST_LABEL:
            return
        metric, table, label = meaning_of(
            table_title, cell.label, cell.unit, self.compute_capability
        )
        # The other metrics only help to tell the decimal mark.
        if metric and (metric in WANTED or len(self.metrics) < _MOST_OTHER_METRICS):
            first = self.metrics.setdefault(metric, cell)
            is_same_row = (first.label, first.unit) == (cell.label, cell.unit)
            if metric == DURATION and is_same_row and first.text != cell.text:
                raise mixed_refusal()
        if table and len(rows := self.tables.setdefault(table, {})) < _LONGEST_TABLE:
            rows[label] = cell

    def add_rule(self, title: str, message: str, speedup: str) -> None:
        if len(self.rules) >= limits.MAX_RULES:
            return
        percent = re.fullmatch(r"\d{1,3}([.,]\d+)?", speedup)
        rule = RuleMessage(
            title=title[:_LONGEST_LABEL],
            message=" ".join(message[: limits.MAX_RULE_CHARS].split()),
            speedup_percent=float(speedup.replace(",", ".")) if percent else None,
        )
        self.rules.append(rule)


def dimensions(text: str) -> Dimensions | None:
    """From "(16, 16, 1)". A launch that failed prints zeros."""
    parts = text.strip("() ").split(", " if ", " in text else ",")
    match [whole_number(part.strip()) for part in parts]:
        case [int(x), int(y), int(z)] if min(x, y, z) > 0 and max(x, y, z) < 2**32:
            return x, y, z
    return None


def capability(text: str) -> str | None:
    """A spreadsheet saves "9.0" as "9" or "9,0"."""
    found = _CAPABILITY.fullmatch(text)
    return f"{found[1]}.{found[2] or 0}" if found else None


def mixed_refusal() -> UnreadableFile:
    return UnreadableFile(
        "The rows of different launches are mixed, as when they are sorted or when several "
        "processes print at once.",
        "Send one process's output in its own order, or the .ncu-rep.",
    )


def summary_refusal() -> UnreadableFile:
    return UnreadableFile(
        "This is ncu's summary over several launches, which has no metrics for any one launch.",
        "Print it again without --print-summary, or send the .ncu-rep.",
    )
