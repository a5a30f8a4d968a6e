"""The Raw and Summary pages as Nsight Compute's window exports them.

Each metric is titled `name [unit]`. It has a row with a column for each launch, or the reverse.
"""

import re
import sys
from collections.abc import Iterable, Iterator

from bot.reports import limits
from bot.reports.ncu.labels import meaning_of
from bot.reports.ncu.metrics import DURATION
from bot.reports.ncu.printed import WANTED, Cell, PrintedLaunch, dimensions
from bot.reports.text import (
    Export,
    Header,
    Start,
    damaged,
    header_from,
    header_of,
    readings,
    rows_below,
    whole_number,
)

_METRIC = r"(?:\w{1,40}__[\w.]{1,200}|Duration) \[[^\]]{1,40}\]"
_METRIC_TITLE = re.compile(_METRIC, re.IGNORECASE)
_METRIC_ROW = re.compile(rf'"?{_METRIC}"?([,;\t]) ?"?\d', re.IGNORECASE)
_NAME_TITLE = re.compile("(function|demangled) name", re.IGNORECASE)
_TITLE = re.compile(r"(.*?)(?: \[([^\]]*)\].*)?", re.DOTALL)
_INSTANCES = re.compile(r" ?\{[\d.,'\s]+\}$")
_ID = "id"
_NAMES = "original demangled name", "demangled name", "function name"
_ABOUT_LAUNCH = (_ID, "device name", "grid size", "block size", *_NAMES)
_LONGEST_TITLE, _MOST_TITLES = 400, 2 * len(WANTED)
_ELIDED = ".."
_ROUNDED_AWAY = (
    "The window rounded some launches' times to zero, so the totals leave them out. "
    "The .ncu-rep has them."
)

# The values of all launches, by the label and unit of each metric that is read.
_Metrics = dict[tuple[str, str], list[str]]


def find_start(line: str) -> Start | None:
    """Finds the export's start. With a row for each metric, that is the top of the file."""
    if " [" not in line:
        return None
    if _METRIC_ROW.match(line):
        return Start()
    if _NAME_TITLE.search(line) and is_window(header := header_of(line)):
        return Start(header)
    return None


def is_window(header: Header) -> bool:
    has_name = header.has("functionname") or header.has("demangledname")
    return has_name and any(map(_METRIC_TITLE.match, header.titles))


def _wanted(title: str) -> tuple[str, str] | None:
    """Returns its label and unit. The rest, such as the program's path, is never read."""
    found = _TITLE.fullmatch(title[:_LONGEST_TITLE].strip())
    assert found
    label, unit = found.groups("")
    if label.lower() in _ABOUT_LAUNCH:
        return label.lower(), ""
    return (label, unit) if meaning_of("", label, unit, None).metric in WANTED else None


def _name(original: str, demangled: str, function: str) -> str:
    # The window shortens a demangled name to the part that tells it from others.
    if original or not function or (demangled and _ELIDED not in demangled):
        return original or demangled or function
    part = demangled.strip(".")
    return function if function in part or not part else f"{function}<{part}>"


def _launch(values: dict[tuple[str, str], str]) -> PrintedLaunch:
    _, device, grid, block, *names = (values.pop((x, ""), "").strip() for x in _ABOUT_LAUNCH)
    launch = PrintedLaunch(
        " ".join(_name(*names).split()), grid=dimensions(grid), block=dimensions(block)
    )
    launch.device = device[: limits.MAX_GPU_NAME_CHARS] or None
    for (label, unit), value in values.items():
        if text := _INSTANCES.sub("", value.strip()):
            launch.add_row("", Cell(label, unit, text))
    if DURATION in launch.metrics and 0 in readings(launch.metrics[DURATION].text).values():
        launch.warnings.append(_ROUNDED_AWAY)
    return launch


def _launches(metrics: _Metrics) -> Iterator[PrintedLaunch]:
    """Yields the launches in capture order, however the window was sorted."""
    count = max(map(len, metrics.values()), default=0)
    ids = [whole_number(text.strip()) or 0 for text in metrics.get((_ID, ""), [""] * count)]
    for at in sorted(range(count), key=ids.__getitem__):
        yield _launch({title: values[at] for title, values in metrics.items()})


def _rows(header: Header, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    # The window ends every line, so a figure at the very end may have lost digits.
    is_open = False

    def watched() -> Iterator[str]:
        nonlocal is_open
        for line in lines:
            is_open = not line.endswith(("\n", '"', "}"))
            yield line

    number, row = 0, [""]
    for number, row in rows_below(header, watched()):
        yield number, row
    if is_open and _wanted(header.titles[-1] if header.titles else row[0]):
        raise damaged(number)


def _by_rows(delimiter: str, lines: Iterable[str]) -> Iterator[_Metrics]:
    # Files that were joined each begin with their IDs.
    metrics: _Metrics = {}
    width = 0
    for number, row in _rows(header_from([], delimiter), lines):
        if not (title := _wanted(row[0])):
            continue
        if title[0] == _ID or not metrics:
            yield metrics
            metrics, width = {}, max(n for n, cell in enumerate(row, 1) if cell or n == 1)
        if len(row) < width or any(row[width:]):
            raise damaged(number)
        if len(metrics) < _MOST_TITLES:
            metrics.setdefault(title, row[1:width][: limits.MAX_PRINTED_LAUNCHES + 1])
    yield metrics


def _by_columns(header: Header, lines: Iterable[str]) -> Iterator[_Metrics]:
    metrics: _Metrics = {}
    columns: dict[tuple[str, str], int] = {}
    for number, row in _rows(header, lines):
        if any(len(values) > limits.MAX_PRINTED_LAUNCHES for values in metrics.values()):
            break
        if row[0] == header.titles[0] and is_window(again := header_from(row, header.delimiter)):
            yield metrics
            header, metrics, columns = again, {}, {}
        elif whole_number(header.cell(row, "id")) is not None or not header.has("id"):
            if len(row) < len(header.titles) or any(row[len(header.titles) :]):
                raise damaged(number)
            columns = columns or {x: n for n, x in enumerate(map(_wanted, header.titles)) if x}
            for title, at in columns.items():
                metrics.setdefault(title, []).append(sys.intern(row[at]))  # most values recur
    yield metrics


def printed_launches(export: Export) -> Iterator[PrintedLaunch]:
    if export.header:
        files = _by_columns(export.header, export.lines())
    else:
        delimiter = next(found[1] for found in map(_METRIC_ROW.match, export.lines()) if found)
        files = _by_rows(delimiter, export.lines())
    for metrics in files:
        yield from _launches(metrics)
