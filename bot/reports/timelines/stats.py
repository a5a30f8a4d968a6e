"""The kernel summaries of `nsys stats` and of rocprof, in columns, in a frame or as CSV."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import accumulate, chain, islice
from typing import Literal

from bot.reports import limits
from bot.reports.models import Format, Report, UnreadableFile
from bot.reports.signatures import NSYS_STATS
from bot.reports.text import (
    MARKS,
    Export,
    Header,
    Start,
    header_from,
    header_of,
    is_time_unit,
    parse_number,
    power_of_ten,
    quoted,
    without_prefix,
)
from bot.reports.timelines.builder import (
    TORCH_COPY,
    Summary,
    amd_copy_name,
    kernel_name,
    plain_spaces,
    range_name,
    summary_lines,
    too_many_rows,
)

_UNIT = r"(?P<unit>[nuµμm]?s(?:ec)?)?"
# Each figure's title, in lower case and without its spaces and brackets.
_FIGURES = {
    "total": re.compile(rf"(?:total(?:time|duration)|duration|sum|time(?=.s$)){_UNIT}"),
    "calls": re.compile(r"(?:num)?calls|instances|count|operations"),
    "mean": re.compile(rf"(?:avg|average|mean){_UNIT}"),
    "longest": re.compile(rf"max(?:imum)?{_UNIT}"),
    "share": re.compile(r"time|percent(?:age|inc)?|pct"),
}
_NAMES = ("name", "kernelname", "operation", "range")
_KINDS = ("category", "domain", "style")
# Parsing a line as a header is slow, and a log has millions.
_HINTS = (
    re.compile(r"calls|instances|count|operations"),
    re.compile(r"total.?(?:time|duration)|(?:duration|sum|time) ?\("),
    re.compile(r"time ?\(%\)|time\W+total|percent|pct"),
)
_PREFIX = re.compile(r'(.{0,200}?)(?<![",;|\t])(?<![,;|] )"?Time ?\(%\)')
_TITLE = re.compile(r"(?:Total |Num )?\w+(?: ?\([\w%]+\))?")
_WORD = re.compile(r"[^ \t\r\n]+(?: [nuµμm]?s(?= ))?")
_OWN_UNIT = re.compile(r"(.*?\d) ?([nuµμm]?s|%)")
_OTHER_HEADER = re.compile(r"\b(?:Total|Name|Calls|Count|Operation)\b")
_MOST_LINES_BETWEEN_ROWS = 10  # rules, blank lines, a wrapped name, the program's own output
_IN_COLUMNS = " "
_SHARE_ROUNDING = 0.05  # of a percent
_MOSTLY_WHOLE = 99.5

Kind = Literal["kernels", "copies", "ranges"]
_SEVERAL_RUNS = "The file has several runs, and this is the first. Send a zip with a file for each."
_NSYS_COPY = re.compile(r"\[CUDA (?:Unified Memory )?mem\w+.*\]")
_NSYS_REPORT = re.compile(r"_(?:cuda|nvtx|osrt|gpu(?:kern|mem|sum))[a-z_]*\.\w+$")
_ROCPROF_COPY = re.compile(rf"MEMORY_COPY_\w+|async-copy|{TORCH_COPY.pattern}")
_ROCPROF_ON_HOST = re.compile(
    r"(?:(?:__)?hip|roctx|rocDec|rocJpeg)[A-Z]\w*|(?:hsa|ompt?)_\w+|nccl(?!\w*Kernel)[A-Z]\w*"
    r"|[A-Z_]+_API(?:_EXT)?|KERNEL_DISPATCH|MEMORY_COPY|MEMORY_ALLOCAT\w+|SCRATCH_MEMORY\w*"
)
_ROCPROF_DOMAIN = re.compile(
    r"(?:kernel|domain|(?:memory_)?copy|memory_allocation|scratch_memory|(?:hip|hsa)(?:_api)?"
    r"|[a-z]{1,12}_api|)[._]?stats\.csv$"
)


@dataclass(frozen=True)
class Row:
    name: str
    kind: str  # its category, domain or style, where the table has such a column
    calls: int
    total_ns: float
    longest_ns: float | None
    percent: float


def _split_unit(cell: str) -> tuple[str, str]:
    # Nsight Systems' window puts the unit in each cell.
    found = _OWN_UNIT.fullmatch(cell[:100])
    return (found[1], found[2]) if found else (cell, "")


@dataclass
class Table:
    header: Header
    columns: dict[str, tuple[int, str]]  # each figure's column and unit
    prefix: str = ""
    rows: list[Row] = field(default_factory=list)

    def _words(self, line: str) -> list[str]:
        # Each cell but the last is one word, or three for a grid or a block.
        widths = [3 if title.endswith("XYZ") else 1 for title in self.header.titles[:-1]]
        words = list(islice(_WORD.finditer(line), sum(widths)))
        if len(words) < sum(widths):
            return []
        return [*(words[end - 1][0] for end in accumulate(widths)), line[words[-1].end() :]]

    def _cells(self, line: str) -> list[str]:
        # nsys puts the name last and unquoted, and it may hold spaces or bars.
        titles, delimiter = self.header.titles, self.header.delimiter
        if delimiter == _IN_COLUMNS:
            return self._words(line)
        if delimiter == "|" and self.header.has("instances"):
            bars = len(titles) - (1 if titles[-1] else 2)
            return line.rstrip().removesuffix("|").split("|", bars)
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])

    def _figures(self, cells: list[str]) -> dict[str, tuple[Decimal, int]] | None:
        """Returns each figure as printed, and the power of ten that makes it nanoseconds."""
        texts = {key: _split_unit(cells[at].strip()) for key, (at, _) in self.columns.items()}
        powers = {
            key: power_of_ten(unit) if is_time_unit(unit := own or self.columns[key][1]) else 0
            for key, (_, own) in texts.items()
        }
        readings = []
        for mark in MARKS:
            read = {key: parse_number(text, mark) for key, (text, _) in texts.items()}
            figures = {key: (x, powers[key]) for key, x in read.items() if x is not None and x >= 0}
            if len(figures) == len(texts) and _adds_up(figures):
                readings.append(figures)
        if len({figures["total"] for figures in readings}) > 1:
            if powers["total"]:
                raise UnreadableFile(
                    f"The file does not show the decimal mark of the time "
                    f"{quoted(texts['total'][0])}.",
                    "Send the summary in nanoseconds, as the profiler writes it.",
                )
            return max(readings, key=lambda figures: figures["total"])  # nanoseconds are whole
        return next(iter(readings), None)

    def row(self, line: str) -> Row | None:
        if self.prefix:
            line = next(without_prefix([line], self.prefix))
        try:
            cells = self._cells(line)
        except csv.Error:
            return None
        name = next(filter(None, (self.header.cell(cells, key) for key in _NAMES)), "")
        if not name or len(cells) <= max(at for at, _ in self.columns.values()):
            return None
        if not (figures := self._figures(cells)):
            return None
        values = {key: float(x.scaleb(power)) for key, (x, power) in figures.items()}
        kind = "".join(self.header.cell(cells, key) for key in _KINDS)
        calls = int(values["calls"])
        return Row(name, kind, calls, values["total"], values.get("longest"), values["share"])

    def unlisted_ns(self) -> float | None:
        """Returns the least time in rows that are gone, if the shares fall short of 100%."""
        if any(row.kind for row in self.rows):
            return None
        most = sum(row.percent + _SHARE_ROUNDING for row in self.rows)
        total_ns = sum(row.total_ns for row in self.rows)
        return total_ns * (100 / most - 1) if 1 < most < _MOSTLY_WHOLE else None


def _adds_up(figures: dict[str, tuple[Decimal, int]]) -> bool:
    """Whether the total is the mean times the calls, as far as their digits tell."""
    calls, _ = figures["calls"]
    if not 0 < calls < 10**15 or calls != int(calls):
        return False
    if "mean" not in figures:
        return True
    (total, total_step), (mean, mean_step) = (
        (x.scaleb(power), Decimal(1).scaleb(int(x.as_tuple().exponent) + power))
        for x, power in (figures["total"], figures["mean"])
    )
    return abs(mean * calls - total) <= total / 100 + total_step + mean_step * calls


def _could_be_header(line: str) -> bool:
    return all(hint.search(line) for hint in _HINTS)


def _headers(line: str) -> Iterator[Header]:
    yield header_of(line.rstrip())
    yield header_from(_TITLE.findall(line), _IN_COLUMNS)


def table_at(line: str) -> Table | None:
    """Returns an empty table, if the line is the header of one."""
    if len(line) > limits.MAX_HEADER_CHARS or not _could_be_header(line.lower()):
        return None
    prefix = found[1].strip() if (found := _PREFIX.match(line)) else ""
    if any(mark in prefix for mark in ("Name", "Calls", "Instances", "Total")):
        prefix = ""  # those are columns, in another order
    for header in _headers(line.lstrip(" ").removeprefix(prefix) if prefix else line):
        columns: dict[str, tuple[int, str]] = {}
        for at, title in enumerate(header.titles):
            key = re.sub(r"[\W_]", "", title.lower())
            for figure, pattern in _FIGURES.items():
                if named := pattern.fullmatch(key):
                    columns.setdefault(figure, (at, named.groupdict().get("unit") or ""))
        is_named = any(map(header.has, _NAMES))
        if is_named and {"total", "calls", "share"} <= columns.keys():
            return Table(header, columns, prefix)
    return None


def tables_in(lines: Iterable[str]) -> list[Table]:
    """Finds the tables. A line is a row only if all its figures are there and agree."""
    tables: list[Table] = []
    table, rows, others = None, 0, 0
    for line in summary_lines(lines):
        if started := table_at(line):
            tables.append(table := started)
        elif table and (row := table.row(line)):
            table.rows.append(row)
        else:
            others += 1
            if table and (others > _MOST_LINES_BETWEEN_ROWS or _OTHER_HEADER.search(line)):
                table = None
            continue
        rows, others = rows + 1, 0
        if rows > limits.MAX_SUMMARY_ROWS:
            raise too_many_rows()
    return tables


# The rows of a known kind, each with its kind and the name to show.
Sorter = Callable[[Table], Iterator[tuple[Kind, str, Row]]]
_ROCPROF_COLUMNS = (
    ("name", "calls", "totaldurationns"),
    *(("name", "calls", f"duration{unit}sec") for unit in ("n", "u", "m", "")),
    *(("kernelname", "count", f"sum{unit}s") for unit in ("n", "u", "m", "")),
)


def _is_nsys(table: Table) -> bool:
    return table.header.has("time")


def _is_rocprof(table: Table) -> bool:
    """Tells by its exact titles, since any program may print names with counts and times."""
    return any(table.header.has(*keys) for keys in _ROCPROF_COLUMNS)


def _nsys_rows(table: Table) -> Iterator[tuple[Kind, str, Row]]:
    # The summaries of API and system calls look alike, but have no column Instances.
    header = table.header
    lists_kernels = header.has("instances", "name") and not header.has("source")
    for row in table.rows if _is_nsys(table) else []:
        if _NSYS_COPY.fullmatch(row.name):
            yield "copies", row.name[1:-1].removeprefix("CUDA "), row
        elif row.kind == "CUDA_KERNEL" or (lists_kernels and not row.kind):
            yield "kernels", row.name, row
        elif row.kind in ("PushPop", "StartEnd"):
            yield "ranges", range_name(row.name.removeprefix(":")), row


def _rocprof_rows(table: Table) -> Iterator[tuple[Kind, str, Row]]:
    # A CSV has one domain but does not name it, so its names have to tell.
    is_host = all(_ROCPROF_ON_HOST.fullmatch(row.name) for row in table.rows) or any(
        row.name.startswith("roctx") for row in table.rows
    )
    for row in table.rows if _is_rocprof(table) else []:
        if _ROCPROF_COPY.fullmatch(row.name):
            yield "copies", amd_copy_name(row.name) if row.name.isupper() else row.name, row
        elif row.kind == "KERNEL_DISPATCH" or not (row.kind or is_host):
            yield "kernels", kernel_name(row.name), row


def _report(exports: Sequence[Export], file_format: Format, sorter: Sorter, advice: str) -> Report:
    # Each kind comes from the first table that has it, since reports repeat each other.
    summary, warnings = Summary(), []
    sources: dict[Kind, Table] = {}
    for table in tables_in(chain.from_iterable(export.lines() for export in exports)):
        rows = list(sorter(table))
        firsts = [sources.get(kind) for kind in {kind for kind, _, _ in rows}]
        if any(x and x.header == table.header and x.rows != table.rows for x in firsts):
            if "kernels" in sources:
                warnings.append(_SEVERAL_RUNS)
                break
            summary, sources = Summary(), {}  # the run before launched no kernel
        for kind, name, row in rows:
            if sources.setdefault(kind, table) is table:
                getattr(summary, kind).add_row(name, row.calls, row.total_ns, row.longest_ns)
    if "kernels" not in sources:
        warnings.append(f"The summary lists no kernels. {advice}")
    elif unlisted_ns := sources["kernels"].unlisted_ns():
        summary.unlisted_ns = unlisted_ns
        warnings.append("The shares add up to less than 100%, so rows are missing or damaged.")
    return Report(
        format=file_format, timeline=summary.timeline(), warnings=warnings + summary.warnings()
    )


def find_nsys(line: str, _following: Iterator[str]) -> Start | None:
    return Start() if (table := table_at(plain_spaces(line))) and _is_nsys(table) else None


def find_rocprof(line: str, _following: Iterator[str]) -> Start | None:
    return Start() if (table := table_at(plain_spaces(line))) and _is_rocprof(table) else None


def read_nsys(exports: Sequence[Export]) -> Report:
    return _report(exports, "nsys-stats", _nsys_rows, f"Send the output of: {NSYS_STATS}")


def read_rocprof(exports: Sequence[Export]) -> Report:
    advice = "Send kernel_stats.csv, or the results.stats.csv of an older rocprof."
    return _report(exports, "rocprof-stats", _rocprof_rows, advice)


def nsys_run(file_name: str) -> str:
    """Returns the run's name. With --output, each report's file is named after both."""
    return _NSYS_REPORT.sub("", file_name)


def rocprof_run(file_name: str) -> str:
    return _ROCPROF_DOMAIN.sub("", file_name).rstrip("._")
