"""Launches as ncu printed them, in text or CSV, and how their numbers are read."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from bot.reports import limits
from bot.reports.models import (
    Dimensions,
    Format,
    Launch,
    Report,
    Rows,
    RuleMessage,
    Tables,
    UnreadableFile,
)
from bot.reports.ncu.labels import STAND_INS, USED_METRICS, TableName, apply_stand_ins, meaning_of
from bot.reports.ncu.metrics import DURATION, THROUGHPUT, by_falling_value, tables_from_metrics
from bot.reports.ncu.rep import discount_trials
from bot.reports.text import (
    UNNAMED_KERNEL,
    Mark,
    clipped,
    is_time_unit,
    parse_number,
    power_of_ten,
    quoted,
    readings,
    whole_number,
)
from bot.units import clip

DEVICE_NAME = "device__attribute_display_name"
_MOST_OTHER_METRICS = 500
_LONGEST_LABEL = 200
_LONGEST_TABLE = 64
_CAPABILITY = re.compile(r"(\d\d?)(?:[.,](\d)0*)?", re.ASCII)

NO_LAUNCHES = (
    "ncu printed no kernel launches here. Check its errors and its kernel filter; "
    "if it was run with -o, send the .ncu-rep that it wrote."
)
_CUT_SHORT = "The text stops in the middle of a table, so some rows or launches may be missing."
_AVERAGES = (
    "This is ncu's summary. The tables and a launch's time are averages over a kernel's launches "
    "of one grid and block size. It lacks their order, so passes that could be fused cannot be "
    "found."
)
_MOST_WARNINGS = 3  # about single launches
_EXPORT_AGAIN = "Send the .ncu-rep, or print it again with LC_ALL=C and send that unchanged."
_WHOLE_NUMBERS = (".sum", ".max", "_size", "_count")
# ncu prints its derived metrics in this way whatever the locale.
_UNLOCALISED = re.compile(r"-?\d+\.\d{6}")
_IMPOSSIBLE_PERCENT = 1_000
_LOST_MESSAGE = (
    "One of KernelBot's numbered messages is missing or out of order, so some rows or launches "
    "are too. Copy them all, or send the zip that it attached."
)

CAPABILITY_PARTS = [f"device__attribute_compute_capability_{part}" for part in ("major", "minor")]
WANTED = USED_METRICS.union(STAND_INS, CAPABILITY_PARTS, [DEVICE_NAME])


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
    """Parses such as "(16, 16, 1)". A launch that failed prints zeros."""
    parts = text.strip("() ").split(", " if ", " in text else ",")
    match [whole_number(part.strip()) for part in parts]:
        case [int(x), int(y), int(z)] if min(x, y, z) > 0 and max(x, y, z) < 2**32:
            return x, y, z
    return None


def invocations(text: str) -> int | None:
    count = whole_number(text) if text[:1].isdigit() else None
    return count if count and count < 2**32 else None


def capability(text: str) -> str | None:
    """Parses a compute capability, which a spreadsheet saves as "9" or "9,0" for "9.0"."""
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


def _unreadable(cell: Cell, problem: str) -> UnreadableFile:
    return UnreadableFile(
        f"The value {quoted(cell.text)} of {quoted(cell.label)} {problem}.", _EXPORT_AGAIN
    )


def _decimal_mark(launches: Iterable[PrintedLaunch]) -> Mark:
    # The first number that reads only one way decides; failing that, a count such as 1,024.
    doubtful: Cell | None = None
    by_counts: set[Mark] = set()
    for launch in launches:
        for name, cell in launch.metrics.items():
            values = {} if cell.text.isdecimal() else readings(cell.text)
            if _UNLOCALISED.fullmatch(cell.text):
                continue
            if len(values) == 1:
                return next(iter(values))
            if len(set(values.values())) == 2:
                doubtful = doubtful or cell
                if name.endswith(_WHOLE_NUMBERS) and not power_of_ten(cell.unit):
                    by_counts.add("." if "," in cell.text else ",")
    if doubtful and len(by_counts) != 1:
        raise _unreadable(
            doubtful, "is ambiguous: nothing shows whether it has decimals or grouped thousands"
        )
    return by_counts.pop() if by_counts else "."


def _value(cell: Cell, mark: Mark) -> float:
    # A summary doubles the average of a metric that a section lists twice.
    value = _number(cell, mark)
    if not cell.bounds:
        return value
    least, most = (_number(cell._replace(text=text), mark) for text in cell.bounds)
    if least == most:
        return least
    return math.nan if abs(value - min(max(value, least), most)) > abs(value) / 100 else value


def _number(cell: Cell, mark: Mark) -> float:
    """Returns the value in base units, or NaN where ncu printed "n/a", "nan" or a word."""
    text = cell.text.removesuffix("%").rstrip() if cell.unit == "%" else cell.text
    if (number := parse_number(text, "." if _UNLOCALISED.fullmatch(text) else mark)) is not None:
        return float(number.scaleb(power_of_ten(cell.unit)))
    if readings(text):
        raise _unreadable(cell, "has a different decimal mark from the numbers before it")
    if cell.unit and any(map(str.isdigit, text)):
        raise _unreadable(cell, "is not a number")
    return math.nan


def _measured(value: float | None) -> float | None:
    return None if value is None or math.isnan(value) else value


class _Figures:
    def __init__(self, printed: PrintedLaunch, mark: Mark) -> None:
        self._printed, self._mark = printed, mark

    def _lookup(self, name: str) -> float | None:
        cell = self._printed.metrics.get(name)
        return None if cell is None else _value(cell, self._mark)

    def _check_throughput(self) -> None:
        # A spreadsheet in another locale takes the decimals of 44.982003 for thousands.
        for name in THROUGHPUT.values():
            if (self._lookup(name) or 0) >= _IMPOSSIBLE_PERCENT:
                raise _unreadable(self._printed.metrics[name], "has lost its decimal mark")

    def _duration(self) -> float | None:
        duration = _measured(self._lookup(DURATION))
        if duration is not None and not is_time_unit(self._printed.metrics[DURATION].unit):
            raise _unreadable(self._printed.metrics[DURATION], "has no known unit of time")
        return duration

    def _longest(self) -> float | None:
        cell = self._printed.metrics.get(DURATION)
        if not cell or not cell.bounds:
            return None
        return _measured(_number(cell._replace(text=cell.bounds[1]), self._mark))

    def _capability(self) -> str | None:
        major, minor = (_measured(self._lookup(name)) for name in CAPABILITY_PARTS)
        return None if major is None or minor is None else f"{major:.0f}.{minor:.0f}"

    def _printed_table(self, name: TableName) -> Rows:
        cells = self._printed.tables.get(name, {})
        return by_falling_value(
            {label: _measured(_value(cell, self._mark)) for label, cell in cells.items()}
        )

    def launch(self) -> Launch:
        """Returns the launch without metrics and rules, which few of a long file keep."""
        printed = self._printed
        self._check_throughput()
        compute_capability = printed.compute_capability or self._capability()
        derived = tables_from_metrics(self._lookup, compute_capability)
        return Launch(
            name=clipped(printed.name) or UNNAMED_KERNEL,
            duration_ns=self._duration(),
            averaged=printed.invocations or 1,
            longest_ns=self._longest(),
            spec=printed.spec,
            device=printed.device,
            compute_capability=compute_capability,
            grid=printed.grid,
            block=printed.block,
            tables=Tables(
                throughput=derived.throughput,
                pipes=self._printed_table("pipes") or derived.pipes,
                warp_state=self._printed_table("warp_state") or derived.warp_state,
            ),
        )

    def add_details(self, launch: Launch) -> None:
        cells = self._printed.metrics.items()
        values = {name: _value(cell, self._mark) for name, cell in cells if name in WANTED}
        apply_stand_ins(values)
        launch.metrics = {
            name: value
            for name, value in values.items()
            if name in USED_METRICS and not math.isnan(value)
        }
        launch.rules = self._printed.rules


def _warnings(printed: PrintedLaunch) -> list[str]:
    of_kind = [_AVERAGES] if printed.invocations else []
    cut = [_CUT_SHORT] if printed.is_cut_short else []
    return [*of_kind, *cut, *printed.warnings, *([_LOST_MESSAGE] if printed.lacks_message else [])]


def _launches(
    printed_launches: Iterable[PrintedLaunch], mark: Mark
) -> tuple[list[Launch], list[str], bool]:
    """Returns the launches, what has to be said of them, and whether some may be missing."""
    launches: list[Launch] = []
    longest_late: dict[str, tuple[Launch, _Figures]] = {}
    warnings: dict[str, None] = {}
    is_partial = False
    for printed in printed_launches:
        is_partial = is_partial or printed.is_cut_short or printed.lacks_message
        warnings |= dict.fromkeys(_warnings(printed))
        figures = _Figures(printed, mark)
        launches.append(launch := figures.launch())
        if len(launches) <= limits.MAX_DETAILED_LAUNCHES:
            figures.add_details(launch)
        elif launch.name in longest_late:
            if (launch.duration_ns or 0) > (longest_late[launch.name][0].duration_ns or 0):
                longest_late[launch.name] = launch, figures
        elif len(longest_late) < limits.MAX_DETAILED_KERNELS:
            longest_late[launch.name] = launch, figures
    for launch, figures in longest_late.values():
        figures.add_details(launch)
    return launches, list(warnings)[:_MOST_WARNINGS], is_partial


def _only_spec(launches: list[Launch]) -> str | None:
    # A shape that all launches share is the report's, and no longer theirs.
    specs = {launch.spec for launch in launches}
    if len(specs) != 1:
        return None
    for launch in launches:
        launch.spec = None
    return spec if (spec := specs.pop()) and ": " in spec else None


def report_from(file_format: Format, parse: Callable[[], Iterator[PrintedLaunch]]) -> Report:
    """Makes the report. `parse` starts from the top each time, and may be stopped early."""
    most = limits.MAX_PRINTED_LAUNCHES
    mark = _decimal_mark(islice(parse(), most))
    printed = parse()
    launches, warnings, is_partial = _launches(islice(printed, most), mark)
    discount_trials(launches)
    if not launches:
        warnings.append(NO_LAUNCHES)
    if next(printed, None):
        is_partial = True
        warnings.append(
            f"Only the first {most:,} launches were read, so the totals leave out the rest. "
            "Narrow the capture with ncu's --kernel-name or --launch-count."
        )
    if len(launches) > limits.MAX_DETAILED_LAUNCHES:
        warnings.append(
            f"After the first {limits.MAX_DETAILED_LAUNCHES} launches, only a kernel's longest "
            "launch is read in full; the others keep their duration and tables."
        )
    device = next((launch.device for launch in launches if launch.device), None)
    label = _only_spec(launches)
    return Report(
        format=file_format,
        launches=launches,
        device=device,
        label=label,
        spec=label,
        warnings=warnings,
        is_partial=is_partial,
    )
