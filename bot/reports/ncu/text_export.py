"""ncu's pages and summaries as text, and the tables that KernelBot cuts from them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from bot.reports.log_prefix import prefix_of_tables
from bot.reports.models import Report
from bot.reports.ncu.figures import report_from
from bot.reports.ncu.pasted import Messages
from bot.reports.ncu.printed import PrintedLaunch, capability, dimensions, invocations
from bot.reports.ncu.text_page import TITLES, Page, cell_from
from bot.reports.text_file import Export, Start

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


def _squeezed(line: str) -> str:
    """With single spaces, and without the marks of a quote or the ticks of a Markdown fence."""
    return " ".join(line.split()).lstrip('> `"').removesuffix("```").rstrip()


def starts_output(line: str) -> bool:
    if ":" not in line and "," not in line and "Metric" not in line:
        return False
    text = _squeezed(line)
    found = _CONTEXT.search(text) or _FIRST_HEADING.search(text)
    return bool(found and len(text) - found.end() <= _LONGEST_LINE_END)


def _launch_from(text: str) -> PrintedLaunch | None:
    """If the line is a kernel's header."""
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
        """Those that were copied without their header."""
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
    """Each is held back until the next begins, so that the last can tell of a lost message."""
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
