"""ncu's details and raw pages as text, and the tables that popcorn-cli cuts from them.

Rows are split into words, not at columns, because pasting and locales both move the columns.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from bot.reports import limits
from bot.reports.log_prefix import prefix_of_tables
from bot.reports.models import Report, UnreadableFile
from bot.reports.ncu.figures import report_from
from bot.reports.ncu.printed import (
    DEVICE_NAME,
    Cell,
    PrintedLaunch,
    capability,
    dimensions,
    summary_refusal,
)
from bot.reports.text_file import Export, Start

_CONTEXT = re.compile(r", (?:Green )?Context [^,]{0,20}, Stream|, Invocations \d+$", re.IGNORECASE)
_AFTER_NAME = re.compile(
    r"(?: (\([^()]{5,50}\))x(\([^()]{5,50}\))|, \d{4}-\w{2,4}-\d\d [\d:]{8})$",
)
_CAPABILITY = re.compile(r", CC (\d+[.,]\d)")
_HEADING = re.compile(r"(section|table name) ?: (.*)", re.IGNORECASE)
_FIRST_HEADING = re.compile(
    r"Section: (GPU Speed Of Light|\w{1,20} Workload Analysis|[\w ]{1,30} Statistics$)"
    r"|Section: (Occupancy$|Command line profiler metrics)"
    r"|Table Name ?: (GPU Throughput|GPU Utilization|Pipe Utilization|Warp State)"
    r"|Metric Name Metric Unit Metric Value$"
)
_LEADING_HEADING = re.compile(
    r"Section: GPU Speed Of Light( Throughput)?|Table Name ?: GPU (Throughput|Utilization)"
)
_RULE = re.compile(r"(OPT|INF|WRN|ERR) (?:Est[\w.]* (Local )?Speedup: ([\d.,]+) ?%)?(.*)")
_RUNNER_GPU = re.compile(r"\* GPU: `([^`]{1,100})`")
_INSTANCES = re.compile(r"(?<=\d) \([-\d].*")
_VALUE_WORD = re.compile(r"[-+−.,]?\d[^;)]*|\(!\)|-?nan|n/a|-?inf", re.IGNORECASE)
_UNIT_WORD = re.compile(r"%\S*|[KMGTP](?:[Bb]|[Hh]z)\S*|[a-zµμ]+(?:/\w+)?")
_MOST_VALUE_WORDS = 8
_LONGEST_LINE_END = 300  # after a header or a heading; more, and the lines have been joined
_COLUMNS = 3
_LINES_TO_FIRST_TABLE = 200
_WRAPPED = (
    "The lines of the tables are wrapped, which splits their numbers.",
    "Have ncu write to a file (--log-file out.txt) and send that, or send the .ncu-rep.",
)


def _squeezed(line: str) -> str:
    """With single spaces, and without the marks of a quote or the ticks of a Markdown fence."""
    return " ".join(line.split()).lstrip('> `"').removesuffix("```")


def starts_output(line: str) -> bool:
    if ":" not in line and "," not in line and "Metric" not in line:
        return False
    text = _squeezed(line)
    found = _CONTEXT.search(text) or _FIRST_HEADING.search(text)
    return bool(found and len(text) - found.end() <= _LONGEST_LINE_END)


def _is_wrapped(rule: str, following: str) -> bool:
    """Whether the two lines are the pieces of one row of dashes."""
    if not following or following == rule or following.strip("- "):
        return False
    return len(f"{rule} {following}".split()) <= _COLUMNS + 1


def _launch_from(text: str, context: re.Match[str]) -> PrintedLaunch:
    if "invocations" in context[0].lower():
        raise summary_refusal()
    launch = PrintedLaunch(text[: context.start()])
    if after_name := _AFTER_NAME.search(launch.name):
        launch.name = launch.name[: after_name.start()]
        launch.grid, launch.block = map(dimensions, after_name.groups(""))
    if found := _CAPABILITY.search(text, context.start()):
        launch.compute_capability = capability(found[1])
    return launch


def _cell_from(text: str) -> Cell | None:
    if text.startswith(DEVICE_NAME):
        return Cell(DEVICE_NAME, "", text.removeprefix(DEVICE_NAME).strip())
    words = (_INSTANCES.sub("", text) if "(" in text else text).split(" ")
    end = len(words)
    while end > max(1, len(words) - _MOST_VALUE_WORDS) and _VALUE_WORD.fullmatch(words[end - 1]):
        end -= 1
    if end == len(words):
        return None
    # After these labels any word is the unit, so that an unknown one is not taken for a label.
    label = " ".join(words[: end - 1])
    is_whole_label = label == "Duration" or "# SMs" in label or (end == 2 and "__" in label)
    has_unit = is_whole_label or (end > 1 and _UNIT_WORD.fullmatch(words[end - 1]))
    label_end = end - 1 if has_unit else end
    return Cell(" ".join(words[:label_end]), "".join(words[label_end:end]), " ".join(words[end:]))


class _Page:
    """The lines below one kernel's header."""

    def __init__(self, launch: PrintedLaunch) -> None:
        self.launch = launch
        self._leading_headings: set[str] = set()
        self._section = self._title = ""
        self._label_width = self._table_width = 0
        self._row: Cell | None = None  # held back, because a long label goes on in the next line
        self._is_in_rows = False
        self._is_past_table = False  # where the program's own output may follow
        self._rule: re.Match[str] | None = None
        self._rule_text = ""
        self._opening_dashes = ""  # if the line before was those

    def _flush(self) -> None:
        if self._row:
            self.launch.add_row(self._title, self._row)
        if self._rule and self._rule[1] != "ERR":  # an error is a traceback, with local paths
            is_local, speedup = self._rule.group(2, 3)
            self.launch.add_rule(self._section, self._rule_text, "" if is_local else speedup or "")
        self._row = self._rule = None

    def repeats(self, text: str) -> bool:
        return text in self._leading_headings

    def _read_heading(self, heading: re.Match[str]) -> None:
        self._flush()
        self._is_in_rows = self._is_past_table = False
        if _LEADING_HEADING.fullmatch(heading[0]):
            self._leading_headings.add(heading[0])
        if heading[1].lower() == "section":
            self._section, self._title = heading[2], ""
        else:
            self._title = heading[2]

    def _read_dashes(self, text: str) -> None:
        self._flush()
        self._label_width, self._table_width = len(text.partition(" ")[0]), len(text)
        if self._is_in_rows and "roofline" not in self._title.lower():  # that one has many parts
            self._title = ""
        self._is_past_table, self._is_in_rows = self._is_in_rows, False
        self._opening_dashes = "" if self._is_past_table else text

    def _continues_label(self, text: str) -> bool:
        row = self._row
        return bool(row and len(row.label) == self._label_width and " " not in text)

    def read(self, text: str) -> None:
        if self._opening_dashes and _is_wrapped(self._opening_dashes, text):
            raise UnreadableFile(*_WRAPPED)
        self._opening_dashes = ""
        if not text:
            self._flush()
        elif text.startswith("-----") and (" " in text or not self._is_past_table):
            self._read_dashes(text)
        elif heading := _HEADING.match(text):
            self._read_heading(heading)
        elif rule := _RULE.match(text):
            self._flush()
            self._rule, self._rule_text = rule, rule[4]
        elif self._rule:
            self._rule_text = f"{self._rule_text} {text}"[: limits.MAX_RULE_CHARS]
        elif self._row and self._continues_label(text) and "__" not in text and text[-1] != ";":
            self._row = self._row._replace(label=self._row.label + text)
        elif not self._is_past_table:
            self._flush()
            self._row = _cell_from(text)
            self._is_in_rows |= bool(self._row and self._label_width)

    def finish(self, last_line: str | None = None) -> PrintedLaunch:
        """`last_line` is given at the end of the file, where a number may have lost digits."""
        if last_line is not None and self._is_in_rows:
            is_whole_line = last_line.endswith("\n") or len(last_line.strip()) >= self._table_width
            self._row = self._row if is_whole_line else None
            # Only the raw page, which has no headings, leaves its table open.
            self.launch.is_cut_short = not is_whole_line or bool(self._section or self._title)
        self._flush()
        return self.launch


def printed_launches(lines: Iterable[str]) -> Iterator[PrintedLaunch]:
    page: _Page | None = None
    device, line = None, ""
    for line in lines:
        text = _squeezed(line)
        if text.startswith("=="):
            continue
        launch = None
        if context := _CONTEXT.search(text):
            launch = _launch_from(text, context)
        elif _FIRST_HEADING.match(text) and (not page or page.repeats(text)):
            launch = PrintedLaunch("")  # tables that were copied without their header
        elif runner_gpu := _RUNNER_GPU.match(text):
            device = runner_gpu[1]
        if launch:
            if page:
                yield page.finish()
            page, launch.device = _Page(launch), device
        if page and not context:
            page.read(text)
    if page:
        yield page.finish(line)


def find_start(line: str, following: Iterator[str]) -> Start | None:
    if not starts_output(line):
        return None
    return Start(log_prefix=prefix_of_tables(islice(following, _LINES_TO_FIRST_TABLE)))


def read_export(exports: Sequence[Export]) -> Report:
    return report_from(exports[0].format, lambda: printed_launches(exports[0].lines()))
