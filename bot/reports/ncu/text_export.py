"""ncu's pages and summaries as text, also as KernelBot and popcorn-cli cut and frame them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from bot.reports import limits
from bot.reports.models import Report, UnreadableFile
from bot.reports.ncu.printed import (
    DEVICE_NAME,
    Cell,
    PrintedLaunch,
    capability,
    dimensions,
    invocations,
    report_from,
    summary_refusal,
)
from bot.reports.text import Export, Start, prefix_of_tables

TITLES = "Metric Name Metric Unit"
_SUMMARY_TITLES = f"{TITLES} Minimum Maximum Average"
_HEADING = re.compile(r"(section|table name) ?: (.*)", re.IGNORECASE)
_LEADING_HEADING = re.compile(
    r"Section: GPU Speed Of Light( Throughput)?|Table Name ?: GPU (Throughput|Utilization)"
)
_RULE = re.compile(r"(OPT|INF|WRN|ERR) (?:Est[\w.]* (Local )?Speedup: ([\d.,]+) ?%)?(.*)")
_INSTANCES = re.compile(r"(?<=\d) \([-\d].*")
_VALUE_WORD = re.compile(r"[-+−.,]?\d[^;)]*|\(!\)|-?nan|n/a|-?inf", re.IGNORECASE)
_UNIT_WORD = re.compile(r"%\S*|[KMGTP](?:[Bb]|[Hh]z)\S*|[a-zµμ]+(?:/\w+)?")
# Spaces may group thousands, and then only its decimals show where a number ends.
_ONE_OF_THREE = re.compile(r"-?\d{1,3}(?: \d{3})+[.,]\d+|(?:\(!\) )?\S+")
_MOST_VALUE_WORDS = 18
_MOST_COLUMNS = 5
_NARROWEST_WRAPPING_COLUMN = 70  # ncu widens a narrower one to fit its labels
_WRAPPED = (
    "The lines of the tables are wrapped, which splits their numbers.",
    "Have ncu write to a file (--log-file out.txt) and send that, or send the .ncu-rep.",
)

_SPEC = r"\w{1,40}: [^;:()]{1,60}(?:; \w{1,40}: [^;:()]{1,60}){0,30}"
# Discord may copy the author and the time into the same line.
_SHAPE_HEADING = re.compile(
    rf"\bProfiling(?: ({_SPEC}|None))?(?: \((\d{{1,3}})/(\d{{1,3}})\))?:\**$|^Benchmark: ({_SPEC})$"
)
_GPU = re.compile(r"(?:[-*•] )?GPU: `?(NVIDIA [^`]{1,93})`?")
# KernelBot leaves this line out. Above it stands the program's own output, whatever it looks like.
_PROCESS = re.compile(r"\[\d+\] [^@]{1,200}@\S+")
_LONGEST_HEADING = 400

_COUNT = r"(\d[\d.,' ]{0,12})"
_CONTEXT = re.compile(
    r", (?:Green )?Context [^,]{0,20}, Stream"
    rf"|(?:, Device \d+)?(?:, CC [\d.,]{{3,4}})?, Invocations {_COUNT}$"
    rf"|, Block Size {_COUNT}, Grid Size {_COUNT}(?:, Device \d+)?, {_COUNT} invocations?$",
    re.IGNORECASE,
)
_AFTER_NAME = re.compile(
    r"(?: (\([^()]{5,50}\))x(\([^()]{5,50}\))|, \d{4}-\w{2,4}-\d\d [\d:]{8})$",
)
_CAPABILITY = re.compile(r", CC (\d+[.,]\d)")
_DEVICE = re.compile(r"Device \d+, CC (\d+[.,]\d)")  # above its kernels, in a summary per GPU
_FIRST_HEADING = re.compile(
    r"Section: (GPU Speed Of Light|\w{1,20} Workload Analysis|[\w ]{1,30} Statistics$)"
    r"|Section: (Occupancy$|Command line profiler metrics)"
    r"|Table Name ?: (GPU Throughput|GPU Utilization|Pipe Utilization|Warp State)"
    rf"|{TITLES} (Metric Value|Minimum Maximum Average)$"
)
_LONGEST_LINE_END = 300  # after a header or a heading; more, and the lines have been joined
_LINES_TO_FIRST_TABLE = 200
# KernelBot cuts a line that fills a message, and only a kernel's header is so long.
_CUT_HEADER_END, _SHORTEST_CUT_HEADER = " [...]", 1_500


# The tables and rule messages that ncu prints as text below one kernel's header. Rows are split
# into words, not at columns, because pasting and locales both move the columns.


def _is_wrapped(rule: str, following: str) -> bool:
    """Whether the two lines are the pieces of one row of dashes."""
    if not following or following == rule or following.strip("- "):
        return False
    return len(f"{rule} {following}".split()) <= _MOST_COLUMNS + 1


def cell_from(text: str) -> Cell | None:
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


def _average(cell: Cell) -> Cell | None:
    """Returns the average of a summary's row, which has three values unless it is of the device."""
    if cell.label.startswith("device__"):
        return cell
    values = cell.text.split(" ")
    match values if len(values) == 3 else _ONE_OF_THREE.findall(cell.text):
        case [least, most, average]:
            return cell._replace(text=average, bounds=(least, most))
    return None


class Page:
    def __init__(self, launch: PrintedLaunch) -> None:
        self.launch = launch
        self._leading_headings: set[str] = set()
        self._section = self._title = ""
        self._label_width = self._table_width = 0
        self._row: Cell | None = None  # held back, because a long label goes on in the next line
        self._is_in_table = False  # its first dashes have been read
        self._is_in_rows = False
        self._is_past_table = False  # where the program's own output may follow
        self._awaits_dashes = False  # those below the columns' titles
        self._stays_open = False  # a table that has no dashes above its titles has none at its end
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
        self._is_in_table = self._is_in_rows = self._is_past_table = False
        if _LEADING_HEADING.fullmatch(heading[0]):
            self._leading_headings.add(heading[0])
        if heading[1].lower() == "section":
            self._section, self._title = heading[2], ""
        else:
            self._title = heading[2]

    def _read_titles(self, text: str) -> None:
        if text == _SUMMARY_TITLES and not self.launch.invocations:
            raise summary_refusal()
        self._flush()
        self._stays_open = not self._is_in_table
        self._awaits_dashes, self._is_in_rows = True, False

    def _read_dashes(self, text: str) -> None:
        self._flush()
        self._label_width, self._table_width = len(text.partition(" ")[0]), len(text)
        if self._is_in_rows and "roofline" not in self._title.lower():  # that one has many parts
            self._title = ""
        self._is_past_table, self._is_in_table = self._is_in_rows, not self._is_in_rows
        self._is_in_rows = self._awaits_dashes = False
        self._opening_dashes = "" if self._is_past_table else text

    def _read_row(self, text: str) -> None:
        self._flush()
        row = cell_from(text)
        self._row = _average(row) if row and self.launch.invocations else row
        self._is_in_rows |= bool(row and self._is_in_table and not self._awaits_dashes)

    def _continues_label(self, row: Cell, text: str) -> bool:
        is_full = len(row.label) == self._label_width >= _NARROWEST_WRAPPING_COLUMN
        return is_full and " " not in text and "__" not in text and text[-1] != ";"

    def read(self, text: str) -> None:
        if self._opening_dashes and _is_wrapped(self._opening_dashes, text):
            raise UnreadableFile(*_WRAPPED)
        self._opening_dashes = ""
        if not text:
            self._flush()
        elif text.startswith("-----") and (" " in text or not self._is_past_table):
            self._read_dashes(text)
        elif text.startswith(TITLES):
            self._read_titles(text)
        elif heading := _HEADING.match(text):
            self._read_heading(heading)
        elif rule := _RULE.match(text):
            self._flush()
            self._rule, self._rule_text = rule, rule[4]
        elif self._rule:
            self._rule_text = f"{self._rule_text} {text}"[: limits.MAX_RULE_CHARS + 1]
        elif self._row and self._continues_label(self._row, text):
            self._row = self._row._replace(label=self._row.label + text)
        elif not self._is_past_table:
            self._read_row(text)

    def finish(self, last_line: str = "\n") -> PrintedLaunch:
        """Returns the launch. `last_line` is the file's, in which a number may have lost digits."""
        if self._is_in_rows:
            is_whole_line = last_line.endswith("\n") or len(last_line.strip()) >= self._table_width
            self._row = self._row if is_whole_line else None
            has_heading = bool(self._section or self._title)  # the raw page has none, and no end
            self.launch.is_cut_short = not is_whole_line or (has_heading and not self._stays_open)
        self._flush()
        return self.launch


class Messages:
    """Follows the headings. KernelBot splits a shape's text at any line, and numbers the parts."""

    def __init__(self) -> None:
        self.gpu: str | None = None
        self.spec: str | None = None  # numbered if the same shape was profiled before
        self.goes_on = False  # the last heading's text continues that of the one before
        self._has_lost = False
        self._last: tuple[str, int, int] = "", 1, 1
        self._profiles: Counter[str] = Counter()

    @property
    def is_incomplete(self) -> bool:
        _, part, parts = self._last
        return self._has_lost or part < parts

    def read(self, text: str) -> bool:
        """Whether the line is a heading."""
        if "GPU: " in text and (gpu := _GPU.fullmatch(text)):
            self.gpu = gpu[1]
        if _PROCESS.fullmatch(text):
            self.spec = None
        if (
            ":" not in text
            or len(text) > _LONGEST_HEADING
            or not (found := _SHAPE_HEADING.search(text))
        ):
            return False
        spec = (found[1] or found[4] or "").removeprefix("None")
        part, parts = int(found[2] or 1), int(found[3] or 1)
        self.goes_on = part > 1 and self._last == (spec, part - 1, parts)
        if not self.goes_on:
            self._has_lost = self.is_incomplete or part > 1
        if part == 1 or (spec, parts) != self._last[::2]:
            count = self._profiles[spec] + 1
            if len(self._profiles) < limits.MAX_PRINTED_LAUNCHES:
                self._profiles[spec] = count
            self.spec = spec if spec and count == 1 else f"{spec or 'profile'} #{count}"
        self._last = spec, part, parts
        return True


def _squeezed(line: str) -> str:
    """Returns the line with single spaces, and without Markdown's quote marks or fences."""
    return " ".join(line.split()).lstrip('> `"').removesuffix("```").rstrip()


def starts_output(line: str) -> bool:
    if ":" not in line and "," not in line and "Metric" not in line:
        return False
    text = _squeezed(line)
    found = _CONTEXT.search(text) or _FIRST_HEADING.search(text)
    return bool(found and len(text) - found.end() <= _LONGEST_LINE_END)


def _launch_from(text: str) -> PrintedLaunch | None:
    """Returns a launch if the line is a kernel's header."""
    if len(text) >= _SHORTEST_CUT_HEADER and text.endswith(_CUT_HEADER_END):
        return PrintedLaunch(text.removesuffix(_CUT_HEADER_END))
    if ", " not in text or not (context := _CONTEXT.search(text)):
        return None
    launch = PrintedLaunch(text[: context.start()])
    launch.invocations = invocations(context[1] or context[4] or "")
    if after_name := _AFTER_NAME.search(launch.name):
        launch.name = launch.name[: after_name.start()]
        launch.grid, launch.block = map(dimensions, after_name.groups(""))
    if found := _CAPABILITY.search(text, context.start()):
        launch.compute_capability = capability(found[1])
    return launch


class _Text:
    """Tells where one launch's lines end and the next one's begin."""

    def __init__(self) -> None:
        self.messages = Messages()
        self.page: Page | None = None
        self._gpu: PrintedLaunch | None = None  # what a summary says once for all its kernels

    def _open(self, launch: PrintedLaunch) -> Page:
        launch.device, launch.spec = self.messages.gpu, self.messages.spec
        if self._gpu and launch.invocations:
            launch.take_device(self._gpu)
        return Page(launch)

    def _starts_tables(self, text: str) -> bool:
        """Whether tables begin here that were copied without their header."""
        if self.page:
            return self.page.repeats(text)
        return bool(_FIRST_HEADING.match(text)) and not (self._gpu and text.startswith(TITLES))

    def read(self, text: str) -> None:
        if self.messages.read(text):
            self.page = self.page if self.messages.goes_on else None
        elif launch := _launch_from(text):
            self.page = self._open(launch)
        elif device := _DEVICE.fullmatch(text):
            self.page, self._gpu = None, PrintedLaunch("", compute_capability=capability(device[1]))
        elif self._starts_tables(text):
            self.page = self._open(PrintedLaunch(""))
            self.page.read(text)
        elif self.page:
            self.page.read(text)
        elif self._gpu and text.startswith("device__") and (cell := cell_from(text)):
            self._gpu.add_row("", cell)


def printed_launches(lines: Iterable[str]) -> Iterator[PrintedLaunch]:
    """Yields each launch once the next begins, so that the last can tell of a lost message."""
    text, line = _Text(), ""
    last: Page | None = None
    for line in lines:
        if not (squeezed := _squeezed(line)).startswith("=="):
            text.read(squeezed)
        if text.page and text.page is not last:
            if last:
                yield last.finish()
            last = text.page
    if last:
        last.launch.lacks_message = text.messages.is_incomplete
        yield last.finish(line if text.page else "\n")


def find_start(line: str, following: Iterator[str]) -> Start | None:
    if not starts_output(line):
        return None
    return Start(log_prefix=prefix_of_tables(islice(following, _LINES_TO_FIRST_TABLE)))


def read_export(exports: Sequence[Export]) -> Report:
    return report_from(exports[0].format, lambda: printed_launches(exports[0].lines()))
