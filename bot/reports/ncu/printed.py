"""One launch as ncu printed it, in text or CSV: its rows are known, its numbers not yet read."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from bot.reports import limits
from bot.reports.models import Dimensions, RuleMessage, UnreadableFile
from bot.reports.ncu.labels import STAND_INS, USED_METRICS, TableName, meaning_of
from bot.reports.ncu.tables import DURATION
from bot.reports.numbers import whole_number
from bot.reports.text import quoted
from bot.units import clip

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
    bounds: tuple[str, str] | None = None  # in a summary, the least and most beside that average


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
    lacks_message: bool = False  # of a paste of KernelBot's numbered messages
    invocations: int | None = None  # in a summary, how many launches it is the average of
    spec: str | None = None  # its shape, where a heading tells it
    warnings: list[str] = field(default_factory=list)

    def take_device(self, gpu: "PrintedLaunch") -> None:
        self.compute_capability = self.compute_capability or gpu.compute_capability
        self.device = self.device or gpu.device
        self.metrics |= gpu.metrics

    def add_row(self, table_title: str, cell: Cell) -> None:
        if cell.label.lower() == DEVICE_NAME:
            self.device = cell.text[:_LONGEST_LABEL] or None
            return
        if len(table_title) + len(cell.label) + len(cell.unit) > 2 * _LONGEST_LABEL:
            return
        metric, table, label, is_unknown = meaning_of(
            table_title, cell.label, cell.unit, self.compute_capability
        )
        if is_unknown and not self.warnings:
            self.warnings.append(f"The row {quoted(cell.label)} is not known, and is left out.")
        # The other metrics only help to tell the decimal mark.
        if metric and (metric in WANTED or len(self.metrics) < _MOST_OTHER_METRICS):
            first = self.metrics.setdefault(metric, cell)
            is_same_row = (first.label, first.unit) == (cell.label, cell.unit)
            if metric == DURATION and is_same_row and first.text != cell.text:
                raise mixed_refusal()
        if table and len(rows := self.tables.setdefault(table, {})) < _LONGEST_TABLE:
            rows.setdefault(label, cell)

    def add_rule(self, title: str, message: str, speedup: str) -> None:
        if len(self.rules) >= limits.MAX_RULES:
            return
        percent = re.fullmatch(r"\d{1,3}([.,]\d+)?", speedup)
        rule = RuleMessage(
            title=title[:_LONGEST_LABEL],
            message=clip(" ".join(message.split()), limits.MAX_RULE_CHARS),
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


def invocations(text: str) -> int | None:
    count = whole_number(text) if text[:1].isdigit() else None
    return count if count and count < 2**32 else None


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
        "These are the tables of ncu's --print-summary, without the line above them that names "
        "the kernel and counts its invocations.",
        "Send ncu's whole output with its lines unwrapped, or the .ncu-rep.",
    )
