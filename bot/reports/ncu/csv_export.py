"""ncu's CSV: the details page, the raw page, and the averages of --print-summary."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from bot.reports.models import Report, UnreadableFile
from bot.reports.ncu import window_csv
from bot.reports.ncu.labels import is_pipe
from bot.reports.ncu.printed import (
    WANTED,
    Cell,
    PrintedLaunch,
    capability,
    dimensions,
    invocations,
    mixed_refusal,
    report_from,
)
from bot.reports.text import (
    Export,
    Header,
    Start,
    could_be_header,
    csv_header,
    damaged,
    header_from,
    readings,
    rows_below,
    whole_number,
)

_OF_METRIC = ("sectionname", "metricname", "metricunit", "minimum", "maximum", "average")
_NO_NUMBERS = ("n/a", "nan", "-nan", "inf", "-inf", "(!) nan")
_ATTRIBUTE, _TO_ITS_VALUE = "device__attribute_", 4
_PIPES_SECTION = "Compute Workload Analysis"
_MOST_PIPE_ROWS = 200

_FIRST_INSTANCE = re.compile(r"(?<=\d) \(")


# The CSV of ncu's --print-summary: the least, most and average of each metric, for each kernel.
# With --print-details all, or per GPU with --page raw, ncu writes records that lack some cells and
# breaks its lines in the wrong places from there on. So the cells are read as one stream.


class _Record(NamedTuple):
    kernel: tuple[object, ...]  # all that tells its group of launches from another
    row: list[str]
    header: Header
    gpu: PrintedLaunch  # what the summary has said once for all its kernels


def is_summary(header: Header) -> bool:
    return header.has("invocations")


def _is_value(text: str) -> bool:
    return text.lower() in _NO_NUMBERS or bool(readings(text))


def _is_record(header: Header, row: list[str]) -> bool:
    cell = header.cell
    if not invocations(cell(row, "invocations")):
        return False
    label = cell(row, "metricname")
    if not label[:1].isalpha() and not label.startswith("#"):
        return False
    values = (cell(row, key) for key in _OF_METRIC[-3:])
    has_values = label.startswith(_ATTRIBUTE) or all(map(_is_value, values))
    return has_values and not _is_value(cell(row, "kernelname") or "0")


class _Stream:
    """The cells below one header."""

    def __init__(self, header: Header) -> None:
        if not header.has("kernelname", "invocations", *_OF_METRIC[1:]):
            raise UnreadableFile(
                "The summary lacks some of its columns, or is joined to another of ncu's pages.",
                "Send it alone, as ncu --csv wrote it.",
            )
        self.header = header
        self._width = len(header.titles)
        others = {header.columns.get(key) for key in (*_OF_METRIC, "cc")}
        self._of_kernel = [n for n, x in enumerate(header.titles) if x and n not in others]
        self._cells: list[str] = []
        self._gpu = PrintedLaunch("")
        self._has_records = False

    def _skip_cell(self, at: int) -> None:
        if self._cells[at].startswith(_ATTRIBUTE):
            self._gpu.metrics.pop(self._cells[at], None)  # that of the GPU before
            self._gpu.add_row("", Cell(self._cells[at], "", self._cells[at + _TO_ITS_VALUE]))

    def read(self, number: int, row: list[str]) -> Iterator[_Record]:
        width = self._width
        if not any(row[width:]):
            row = row[:width]
        elif len(row) < 2 * width and _is_record(self.header, row):  # decimals lost their quotes
            raise damaged(number)
        self._cells += row
        at = 0
        while len(record := self._cells[at : at + width]) == width:
            if _is_record(self.header, record):
                kernel = self, *(record[column] for column in self._of_kernel)
                yield _Record(kernel, record, self.header, self._gpu)
                at, self._has_records = at + width, True
            else:
                self._skip_cell(at)
                at += 1
        del self._cells[:at]

    def end(self, number: int) -> None:
        cell = self.header.cell
        if self._cells and not self._has_records:
            raise damaged(1)
        if invocations(cell(self._cells, "invocations")) and "(" in cell(self._cells, "gridsize"):
            raise damaged(number)


def _records(header: Header, lines: Iterable[str]) -> Iterator[_Record]:
    stream, number = _Stream(header), 0
    for number, row in rows_below(header, lines):
        if "Kernel Name" in row:
            stream = _Stream(header_from(row, header.delimiter))
        else:
            yield from stream.read(number, row)
    stream.end(number)


def _pipe_tables(cells: list[Cell]) -> list[dict[str, Cell]]:
    # Nothing divides them here, but a table of instructions runs from ADU to XU.
    tables: list[dict[str, Cell]] = []
    for cell in cells:
        if not tables or cell.label == "ADU" or tables[-1].keys() & {"XU", cell.label}:
            tables.append({})
        tables[-1][cell.label] = cell
    return tables


def _add_pipes(launch: PrintedLaunch, tables: list[dict[str, Cell]]) -> None:
    # They have no titles either. Of two of a kind, that of the active cycles is the later.
    for counted, has_lsu in (("", False), ("peak instructions executed over ", True)):
        of_kind = [x for x in tables if ("LSU" in x) == has_lsu]
        for cycles, table in zip(("active", "elapsed"), reversed(of_kind), strict=False):
            for cell in table.values():
                launch.add_row(f"Pipe Utilization (% of {counted}{cycles} cycles)", cell)


def _launch(records: Iterator[_Record]) -> PrintedLaunch:
    launch: PrintedLaunch | None = None
    pipes: list[Cell] = []
    for _, row, header, gpu in records:
        section, label, unit, least, most, average = (header.cell(row, x) for x in _OF_METRIC)
        if not launch:
            launch = PrintedLaunch(
                " ".join(header.cell(row, "kernelname").split()),
                grid=dimensions(header.cell(row, "gridsize")),
                block=dimensions(header.cell(row, "blocksize")),
                compute_capability=capability(header.cell(row, "cc")),
                invocations=invocations(header.cell(row, "invocations")),
            )
            launch.take_device(gpu)
        cell = Cell(label, unit, average, (least, most) if least and most else None)
        if section == _PIPES_SECTION and is_pipe(label):
            pipes += [cell] if len(pipes) < _MOST_PIPE_ROWS else []
        else:
            launch.add_row("Throughput Breakdown" if ": " in label else section, cell)
    assert launch
    _add_pipes(launch, _pipe_tables(pipes))
    return launch


def averaged_launches(header: Header, lines: Iterable[str]) -> Iterator[PrintedLaunch]:
    seen = set()
    for kernel, records in groupby(_records(header, lines), key=lambda record: record.kernel):
        if kernel in seen:
            raise mixed_refusal()
        seen.add(kernel)
        yield _launch(records)


def is_ncu(header: Header) -> bool:
    if not header.has("kernelname"):
        return False
    is_raw_page = header.has("id") and any("__" in title for title in header.titles)
    return is_raw_page or header.has("metricname")


def _aggregate(value: str) -> str:
    """Returns the value without the list of instances that may follow it."""
    return (_FIRST_INSTANCE.split(value, 1)[0] if "(" in value else value).strip()


class _Table:
    """The rows below one header. Files that were joined have several."""

    def __init__(self, header: Header) -> None:
        if is_summary(header):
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
        """Whether it is not the units, the program's output, or ncu's NUMA and NVLink tables."""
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
    read = averaged_launches if is_summary(header) else printed_launches
    return read(header, (line for line in export.lines() if not line.startswith("==")))


def read_export(exports: Sequence[Export]) -> Report:
    return report_from(exports[0].format, lambda: _launches_of(exports[0]))
