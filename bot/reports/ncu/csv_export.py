"""ncu's CSV: the details page with one metric a row, and the raw page with one a column."""

import re
from collections.abc import Iterable, Iterator, Sequence

from bot.reports.delimited import Header, could_be_header, damaged, header_from, rows_below
from bot.reports.log_prefix import csv_header
from bot.reports.models import Report, UnreadableFile
from bot.reports.ncu import summary_csv, window_csv
from bot.reports.ncu.figures import report_from
from bot.reports.ncu.printed import (
    WANTED,
    Cell,
    PrintedLaunch,
    capability,
    dimensions,
    mixed_refusal,
)
from bot.reports.numbers import readings, whole_number
from bot.reports.text_file import Export, Start

_FIRST_INSTANCE = re.compile(r"(?<=\d) \(")


def is_ncu(header: Header) -> bool:
    if not header.has("kernelname"):
        return False
    is_raw_page = header.has("id") and any("__" in title for title in header.titles)
    return is_raw_page or header.has("metricname")


def _aggregate(value: str) -> str:
    """Without the list of instances that may follow it."""
    return (_FIRST_INSTANCE.split(value, 1)[0] if "(" in value else value).strip()


class _Table:
    """The rows below one header. Files that were joined have several."""

    def __init__(self, header: Header) -> None:
        if summary_csv.is_summary(header):
            raise mixed_refusal()
        self._is_raw_page = not header.has("metricname")
        if not self._is_raw_page and not header.has("id", "metricunit", "metricvalue"):
            raise UnreadableFile(
                "The CSV lacks one of the columns ID, Metric Unit and Metric Value.",
                "Send it as ncu --csv wrote it.",
            )
        self.header = header
        self._id, self._name = header.columns["id"], header.columns["kernelname"]
        self._metric_columns = [at for at, title in enumerate(header.titles) if "_" in title]
        last = self._metric_columns[-1] if self._is_raw_page else header.columns["metricvalue"]
        self._width = max(self._id, self._name, last) + 1
        self._units = [""] * self._width
        self._seen: set[tuple[str, str]] = set()
        self._key: tuple[str, str] | None = None
        self.launch: PrintedLaunch | None = None

    def is_header(self, row: list[str]) -> bool:
        return bool(row) and row[0].strip().lower() == self.header.titles[0].lower() != ""

    def _start_launch(self, row: list[str], key: tuple[str, str]) -> PrintedLaunch:
        if key in self._seen and not self._is_raw_page:
            raise mixed_refusal()
        self._seen.add(key)
        cell = self.header.cell
        self._key = key
        self.launch = PrintedLaunch(
            " ".join(row[self._name].split()),
            grid=dimensions(cell(row, "gridsize")),
            block=dimensions(cell(row, "blocksize")),
            compute_capability=capability(cell(row, "cc")),
        )
        return self.launch

    def _read_details(self, launch: PrintedLaunch, number: int, row: list[str]) -> None:
        cell = self.header.cell
        label, rule = cell(row, "metricname"), cell(row, "rulename")
        if label and rule.isdecimal():  # the decimals of a value that lost its quotes
            raise damaged(number)
        if label:
            value = _aggregate(cell(row, "metricvalue"))
            launch.add_row(cell(row, "bodyitemlabel"), Cell(label, cell(row, "metricunit"), value))
        elif rule and cell(row, "ruletype") != "ERR":
            is_local = cell(row, "estimatedspeeduptype") == "local"
            speedup = "" if is_local else cell(row, "estimatedspeedup")
            launch.add_rule(rule, cell(row, "ruledescription"), speedup)

    def _read_raw(self, launch: PrintedLaunch, row: list[str]) -> None:
        titles, units = self.header.titles, self._units
        for at in self._metric_columns:
            launch.add_row("", Cell(titles[at], units[at], _aggregate(row[at])))
        if len(self._seen) == 1:  # one whole row is enough to tell the decimal mark
            self._metric_columns = [x for x in self._metric_columns if titles[x].lower() in WANTED]

    def _is_data(self, row: list[str], key: tuple[str, str]) -> bool:
        """False for the units, the program's own output, and ncu's NUMA and NVLink tables."""
        if key == self._key:
            return True
        if not self.header.has("processid"):
            return len(row) > 2 and whole_number(key[0]) is not None
        # A program may print rows of numbers too, but not with a kernel's name in its place.
        name = self.header.cell(row, "kernelname")
        return whole_number(key[1]) is not None and bool(name) and not readings(name)

    def read(self, number: int, row: list[str]) -> None:
        key = self.header.cell(row, "id"), self.header.cell(row, "processid")
        if not self._is_data(row, key):
            if self._is_raw_page and not key[0] and not self.launch and any(row):
                self._units = [unit.strip() for unit in row] + [""] * self._width
            return
        is_misfit = len(row) < self._width or any(row[len(self.header.titles) :])
        if is_misfit or whole_number(key[0]) is None:
            raise damaged(number)
        if self._is_raw_page:
            self._read_raw(self._start_launch(row, key), row)
        else:
            launch = self.launch if key == self._key else None
            self._read_details(launch or self._start_launch(row, key), number, row)


def printed_launches(header: Header, lines: Iterable[str]) -> Iterator[PrintedLaunch]:
    table = _Table(header)
    for number, row in rows_below(header, lines):
        before = table.launch
        if table.is_header(row) and is_ncu(again := header_from(row, header.delimiter)):
            table = _Table(again)
        else:
            table.read(number, row)
        if before and before is not table.launch:
            yield before
    if table.launch:
        yield table.launch


def find_start(line: str, _following: Iterator[str]) -> Start | None:
    if start := window_csv.find_start(line):
        return start
    if not could_be_header(line):
        return None
    header, prefix = csv_header(line)
    return Start(header, prefix) if is_ncu(header) else None


def _launches_of(export: Export) -> Iterator[PrintedLaunch]:
    header = export.header
    if not header or window_csv.is_window(header):
        return window_csv.printed_launches(export)
    read = summary_csv.averaged_launches if summary_csv.is_summary(header) else printed_launches
    return read(header, (line for line in export.lines() if not line.startswith("==")))


def read_export(exports: Sequence[Export]) -> Report:
    return report_from(exports[0].format, lambda: _launches_of(exports[0]))
