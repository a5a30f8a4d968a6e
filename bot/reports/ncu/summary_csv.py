"""The CSV of ncu's --print-summary: the least, most and average of each metric, for each kernel.

With --print-details all, or per GPU with --page raw, ncu writes records that lack some cells and
breaks its lines in the wrong places from there on. So the cells are read as one stream.
"""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from bot.reports.delimited import Header, damaged, header_from, rows_below
from bot.reports.models import UnreadableFile
from bot.reports.ncu.labels import is_pipe
from bot.reports.ncu.printed import (
    Cell,
    PrintedLaunch,
    capability,
    dimensions,
    invocations,
    mixed_refusal,
)
from bot.reports.numbers import readings

_OF_METRIC = ("sectionname", "metricname", "metricunit", "minimum", "maximum", "average")
_NO_NUMBERS = ("n/a", "nan", "-nan", "inf", "-inf", "(!) nan")
_ATTRIBUTE, _TO_ITS_VALUE = "device__attribute_", 4
_PIPES_SECTION = "Compute Workload Analysis"
_MOST_PIPE_ROWS = 200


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
    """Nothing divides them here, but a table of instructions runs from ADU to XU."""
    tables: list[dict[str, Cell]] = []
    for cell in cells:
        if not tables or cell.label == "ADU" or tables[-1].keys() & {"XU", cell.label}:
            tables.append({})
        tables[-1][cell.label] = cell
    return tables


def _add_pipes(launch: PrintedLaunch, tables: list[dict[str, Cell]]) -> None:
    """They have no titles either. Of two of a kind, that of the active cycles is the later."""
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
