"""The table that torch.profiler prints, and which of its rows are kernels.

Cells are told by their form and not by their place, since pasting often loses the spaces.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from bot.reports import limits
from bot.reports.models import Report, Timeline, UnreadableFile
from bot.reports.text import Export, Start, power_of_ten, quoted, without_prefix
from bot.reports.timelines.builder import (
    TORCH_COPY,
    Summary,
    plain_spaces,
    summary_lines,
    too_many_rows,
)

ROUNDING = 0.002  # times are printed with four digits or more
_OPERATOR = re.compile(r"(?!autograd::)\w+::\w+(?:\.\.\.)?")
# A symbol, or a signature after its return type. A range's name may be any text.
_SYMBOL = re.compile(
    r"void .*|(?:\(anonymous namespace\)::)?[A-Za-z_$](?:[\w$]|::(?:\(anonymous namespace\))?)*+"
    r"(?:[<(].*|(?:\.kd| \[clone \.kd\])?(?::?\.\.\.)?)"
)
_SURELY_KERNEL = re.compile(
    r"void |_Z|nvjet_|Cijk_|sm\d+_|(?:ampere|volta|turing)_|triton_(?:poi|per|red|tem|for)_"
)
_SIGNATURE = re.compile(r"[<(]|::")

_GAP = r"[\s|]++"
_TITLE = r"Self CPU total(?: %)?|(?:Self )?\w+ Mem|Self \w+(?: %)?|\w+ total(?: %)?|\w+ time avg"
_HEADER = re.compile(
    rf"(.{{0,200}}?)[\s|]*+Name{_GAP}(?:Overload Name{_GAP})?"
    rf"((?:(?>{_TITLE}){_GAP}){{1,30}})(?:#|Number) of Calls"
)
_NUMBER = r"\d{1,15}+(?:\.\d{1,9})?"
_TIME = rf"-?{_NUMBER}[nuµm]?s"
_SHARE = rf"-?{_NUMBER}%?|(?i:nan)%?"
_SIZE = rf"-?{_NUMBER} [KMGT]?[bB]"
_RULE = re.compile(r"[\s|:]*+-{3}[-\s|:]*+")
_TOTAL = re.compile(rf"\b(?!CPU)\w{{1,20}} time total: ({_TIME})")
_LINES_TO_TOTAL = 4  # below the closing rule
_PRINT_ALL = 'Print it with table(sort_by="self_cuda_time_total", row_limit=-1).'
_NO_GPU_TIMES = (
    "The table has no GPU times of kernels. Profile with torch.profiler.profile(activities="
    "[ProfilerActivity.CPU, ProfilerActivity.CUDA]), and not under ncu or nsys."
)
_NO_KERNEL_ROWS = (
    f"The table lists no kernels. {_PRINT_ALL} If it comes from torch.autograd.profiler, "
    "use torch.profiler."
)


# Which rows of torch.profiler's table are kernels. The table gives the same GPU time several times
# over: for a kernel, for the operator that launched it, and for each record_function range around
# that. Operators have CPU time. A range has one row with CPU time and one without, and the second
# looks just like a kernel's.


@dataclass(frozen=True, eq=False)
class Row:
    name: str
    calls: int
    gpu_ns: float  # "Self CUDA"
    is_host: bool


@dataclass
class Kinds:
    kernels: list[Row] = field(default_factory=list)
    copies: list[Row] = field(default_factory=list)
    operators: list[Row] = field(default_factory=list)
    others: list[Row] = field(default_factory=list)  # ranges and waits, on the GPU
    guessed: list[str] = field(default_factory=list)  # ranges that only the total gave away


def time_of(rows: list[Row]) -> float:
    return sum(row.gpu_ns for row in rows)


def _times_by_name(rows: Iterable[Row]) -> dict[str, float]:
    times: dict[str, float] = defaultdict(float)
    for row in rows:
        times[row.name] += row.gpu_ns
    return dict(times)


def _twins_of_ranges(rows: list[Row], on_host: dict[str, float]) -> set[Row]:
    # torch.compile gives a kernel a row on the host too, but that one has the kernel's time.
    by_name = defaultdict(list)
    for row in rows:
        if row.name in on_host and not _SURELY_KERNEL.match(row.name):
            by_name[row.name].append(row)
    ranges: set[Row] = set()
    for name, alike in by_name.items():
        if math.isclose(time_of(alike), on_host[name], rel_tol=ROUNDING):
            continue
        if len(alike) == 2:  # a kernel in a range of its own name
            alike.remove(min(alike, key=lambda row: row.gpu_ns))
        ranges.update(alike)
    return ranges


def _past_the_total(rows: list[Row], excess_ns: float, on_host: dict[str, float]) -> list[str]:
    """Returns the fewest and smallest bare names without which the rest fit the table's total."""
    times = _times_by_name(rows)
    bare = [name for name in times if not (_SURELY_KERNEL.match(name) or _SIGNATURE.search(name))]
    bare.sort(key=times.__getitem__)
    ranges = []
    while bare and times[bare[-1]] < excess_ns:
        ranges.append(bare.pop())
        excess_ns -= times[ranges[-1]]
    if excess_ns > 0 and (enough := [name for name in bare if times[name] >= excess_ns]):
        # A range around a single kernel has that kernel's time.
        tied = [name for name in enough if times[name] <= times[enough[0]] * (1 + ROUNDING)]
        ranges.append(max(reversed(tied), key=lambda name: (name in on_host, _is_vague(name))))
    return ranges


def _is_vague(name: str) -> bool:
    return "kernel" not in name.lower() or name == "custom_kernel"  # a submission's entry point


def kinds_of(rows: list[Row], total_ns: float | None) -> Kinds:
    """Sorts the rows. Since PyTorch 2.5, the table's total is of its kernels and copies alone."""
    kinds, on_host = Kinds(), _times_by_name(row for row in rows if row.is_host)
    most_ns = total_ns * (1 + ROUNDING) if total_ns else math.inf
    symbols = []
    if any(row.gpu_ns < 0 for row in rows):  # torch.autograd.profiler lost track of its events
        return kinds
    for row in (row for row in rows if row.gpu_ns):
        if row.is_host:
            if _OPERATOR.fullmatch(row.name):
                kinds.operators.append(row)
        elif TORCH_COPY.match(row.name):
            kinds.copies.append(row)
        elif _SYMBOL.fullmatch(row.name) and row.gpu_ns <= most_ns:
            symbols.append(row)
        else:
            kinds.others.append(row)
    ranges = _twins_of_ranges(symbols, on_host)
    symbols, kinds.others = [x for x in symbols if x not in ranges], [*kinds.others, *ranges]
    kinds.guessed = _past_the_total(symbols, time_of(symbols + kinds.copies) - most_ns, on_host)
    guessed = set(kinds.guessed)
    kinds.kernels = [row for row in symbols if row.name not in guessed]
    return kinds


def _ns(text: str) -> float:
    number = text.rstrip("nuµms")
    return float(f"{number}e{power_of_ten(text[len(number) :])}")


def _cell(title: str) -> str:
    form = _SHARE if title.endswith("%") else _SIZE if title.endswith("Mem") else _TIME
    return f"({form})"


@dataclass
class _Table:
    titles: list[str]
    rows: list[Row] = field(default_factory=list)
    total_ns: float | None = None
    is_closed: bool = False

    def __post_init__(self) -> None:
        cells = _GAP.join([*map(_cell, self.titles), r"(\d{1,15})"])
        # The last cell has to end, or a cut may have taken some of its digits.
        self._cells = re.compile(rf"(?<=[\s|]){cells}[\s|]")
        own = (x for x in self.titles if re.fullmatch(r"Self (?!CPU)\w+", x))
        self.gpu_title = next(own, None)

    def add(self, line: str) -> None:
        if not (found := self._cells.search(line)):
            return
        cells = dict(zip(self.titles, found.groups(), strict=False))
        name = line[: found.start()].strip(" \t|").partition("  ")[0]  # less its overload
        on_host = (x for title, x in cells.items() if title in ("Self CPU", "CPU total"))
        gpu_ns = _ns(cells[self.gpu_title]) if self.gpu_title else 0
        if name and (calls := int(found[len(self.titles) + 1])):
            self.rows.append(Row(name, calls, gpu_ns, any(map(_ns, on_host))))


def _header(line: str) -> tuple[_Table, str] | None:
    """Returns the table that starts here, and what a logger put before its lines."""
    could_be = " of Calls" in line and len(line) <= limits.MAX_HEADER_CHARS
    if not could_be or not (found := _HEADER.match(line.lstrip())):
        return None
    titles = re.findall(_TITLE, found[2])
    has_host = "Self CPU" in titles or "CPU total" in titles
    return (_Table(titles), found[1].strip()) if has_host else None


def _tables(text: Iterable[str]) -> Iterator[_Table]:
    table, prefix, lines_below, rows = None, "", 0, 0
    for line in summary_lines(text):
        if start := _header(line):
            if table:
                yield table
            (table, prefix), lines_below = start, 0
            rows += len(table.titles)  # a header costs time too
        elif table and not table.is_closed:
            line = next(without_prefix([line], prefix)) if prefix else line
            table.is_closed = bool(table.rows and _RULE.fullmatch(line))
            table.add(line)
            rows += 1
        elif table and (lines_below := lines_below + 1) > _LINES_TO_TOTAL:
            continue
        if table and " time total: " in line and (total := _TOTAL.search(line)):
            table.total_ns, table.is_closed = table.total_ns or _ns(total[1]), True
        if rows > limits.MAX_SUMMARY_ROWS:
            raise too_many_rows()
    if table:
        yield table


def _unlisted_ns(kinds: Kinds, total_ns: float | None) -> float | None:
    # Before PyTorch 2.5 the total counts ranges too, so what they could explain is not claimed.
    if not total_ns:
        return None
    rest_ns = total_ns - time_of(kinds.kernels + kinds.copies)
    if (ranges_ns := time_of(kinds.others)) <= rest_ns + total_ns * ROUNDING:
        rest_ns -= ranges_ns
    return rest_ns if kinds.kernels and rest_ns > total_ns * ROUNDING else None


def _summary(table: _Table, kinds: Kinds) -> Summary:
    summary = Summary()
    is_averaged = any(row.calls > 1 for row in table.rows)  # or else a row is a single launch
    for tallies, rows in (
        (summary.kernels, kinds.kernels),
        (summary.copies, kinds.copies),
        (summary.operators, kinds.operators),
    ):
        for row in rows:
            if is_averaged:
                tallies.add_row(row.name, row.calls, row.gpu_ns)
            else:
                tallies.add(row.name, row.gpu_ns)
    summary.unlisted_ns = _unlisted_ns(kinds, table.total_ns)
    return summary


def _best(tables: list[_Table]) -> tuple[int, Kinds]:
    """Returns the first profile with kernels.

    One that is printed in several orders is not added up.
    """
    every = [kinds_of(table.rows, table.total_ns) for table in tables]
    first = max(
        range(len(tables)), key=lambda n: (bool(every[n].kernels), bool(every[n].operators))
    )
    total_ns = tables[first].total_ns
    same = [n for n, x in enumerate(tables) if n == first or (total_ns and x.total_ns == total_ns)]
    best = max(same, key=lambda n: time_of(every[n].kernels))
    return best, every[best]


def _warnings(table: _Table, kinds: Kinds, summary: Summary) -> Iterator[str]:
    if not table.is_closed:
        yield "The text stops in the middle of the table, so rows may be missing."
    if not kinds.kernels:
        yield _NO_KERNEL_ROWS if table.gpu_title else _NO_GPU_TIMES
    if summary.unlisted_ns:
        yield f"The table was printed without some of its rows. {_PRINT_ALL}"
    if kinds.guessed:
        names = ", ".join(map(quoted, kinds.guessed[:3]))
        yield (
            "The rows add up to more than the table's total, so these are treated as "
            f"record_function ranges and left out: {names}."
        )
    yield from summary.warnings()


def _report(lines: Iterable[str]) -> Report | None:
    if not (tables := [table for table in _tables(lines) if table.rows]):
        return None
    index, kinds = _best(tables)
    summary = _summary(tables[index], kinds)
    warnings = list(_warnings(tables[index], kinds, summary))
    if len(tables) > 1:
        warnings.append(
            f"This is table {index + 1} of the file's {len(tables):,}. "
            "To see each, send them as files of one zip."
        )
    return Report(format="torch-table", timeline=summary.timeline(), warnings=warnings)


def read_torch_table(text: str) -> Timeline | None:
    """Reads the text's table, or returns None if none gives the GPU time of a kernel."""
    try:
        report = _report(text.splitlines(keepends=True))
    except UnreadableFile:
        return None
    return report.timeline if report and report.timeline and report.timeline.kernels else None


def find_start(line: str, _following: Iterator[str]) -> Start | None:
    return Start() if _header(plain_spaces(line)) else None


def read_export(exports: Sequence[Export]) -> Report:
    if report := _report(exports[0].lines()):
        return report
    raise UnreadableFile(
        "This is the heading of torch.profiler's table, but no row below it is complete.",
        "Write the table to a file, so that its lines are not wrapped or cut.",
    )
