"""Reads text as profilers print it and people save it: its lines, its numbers and its CSV."""

import csv
import io
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache, partial
from itertools import chain, islice, pairwise
from typing import Literal

from bot.encoding import decode
from bot.reports import limits
from bot.reports.models import Format, UnreadableFile

_DELIMITERS = ",;\t|"
_NOT_PART_OF_KEY = re.compile(r"[^a-z0-9]")
_HEADER_WORD = re.compile(r"kernel.?name|timestamp|product.?name")
_END = "\x03"

_LONGEST_PREFIX = 200
_TABLE_RULE = re.compile(rf"(.{{0,{_LONGEST_PREFIX}}}?)-{{5,}}+ ++-----")
_FIRST_COLUMNS = r'"ID","Process ID"|"Process ID","Process Name"|"Domain","Range[^"]*"'
_CSV_HEADER = re.compile(rf"(.{{0,{_LONGEST_PREFIX}}}?)(?:{_FIRST_COLUMNS}),")
_TOKEN = re.compile(r"(\w+)|(\S)")

Opener = Callable[[], io.BufferedReader]
UNNAMED_KERNEL = "(unnamed kernel)"
# Colours and cursor moves, window titles and links, character sets, and stray zero bytes.
_TERMINAL_CODE = re.compile(
    r"\x1b(?:\[[0-9;:?]*+[A-Za-z]|\][^\a\x1b]*+(?:\a|\x1b\\)|[()][A-Z0-9])|\x00"
)
_SAMPLE_BYTES = 1 << 20


Mark = Literal[".", ","]
MARKS: tuple[Mark, Mark] = (".", ",")
_LONGEST_NUMBER = 60
_PLAIN_GROUP_MARKS = " \u00a0\u202f\u2009'’"
_PREFIXED = re.compile(r"([kmgtp])(?:b|bytes?|hz)")
_NOT_DIGIT = re.compile(r"\D")


csv.field_size_limit(limits.MAX_LINE_CHARS)


@dataclass(frozen=True)
class Header:
    titles: list[str]
    delimiter: str
    columns: dict[str, int]  # by key: the title's letters and digits, in lower case

    def has(self, *keys: str) -> bool:
        return all(key in self.columns for key in keys)

    def cell(self, row: list[str], key: str) -> str:
        """Returns the cell, or "" if the file has no such column or the row is too short."""
        try:
            return row[self.columns[key]].strip()
        except LookupError:
            return ""


def header_from(row: list[str], delimiter: str) -> Header:
    keys = [_NOT_PART_OF_KEY.sub("", title.lower()) for title in row]
    columns = {key: column for column, key in reversed(list(enumerate(keys)))}
    return Header([title.strip() for title in row], delimiter, columns)


def _reader(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def could_be_header(line: str) -> bool:
    return bool(_HEADER_WORD.search(line.lower()))


def header_of(line: str) -> Header:
    delimiter = max(_DELIMITERS, key=line.count)
    return header_from(next(_reader([line], delimiter)), delimiter)


def damaged(row_number: int) -> UnreadableFile:
    return UnreadableFile(
        f"Row {row_number:,} below the CSV's header is cut short or does not fit its columns.",
        "Send the file as the profiler wrote it.",
    )


def rows_below(header: Header, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """Returns the numbered rows.

    The end mark is swallowed if the file stops inside a quoted value.
    """
    rows = enumerate(_reader(chain(lines, ["\n", _END]), header.delimiter), 1)
    number = 0
    try:
        for (number, row), (_, following) in pairwise(chain([(0, [])], rows)):
            if following and following[-1].endswith(_END) and following != [_END]:
                raise damaged(number + 1)
            if row:
                yield number, row
    except csv.Error as error:
        raise damaged(number + 1) from error


def prefix_of_tables(lines: Iterable[str]) -> str:
    """Returns what stands before the first table's row of dashes."""
    rules = (_TABLE_RULE.match(line) for line in lines)
    return next((rule[1].strip() for rule in rules if rule), "")


def prefix_of_csv(header_line: str) -> str:
    """Returns a logger's prefix. One that ends in a comma is a column, as pandas adds."""
    header = _CSV_HEADER.match(header_line)
    prefix = header[1].strip() if header else ""
    return "" if prefix.endswith(",") else prefix


def csv_header(line: str) -> tuple[Header, str]:
    """Returns the header, and the prefix that stood before it."""
    prefix = prefix_of_csv(line)
    return header_of(line.lstrip().removeprefix(prefix).lstrip() if prefix else line), prefix


def without_prefix(lines: Iterable[str], prefix: str) -> Iterator[str]:
    """Times, ranks and line numbers change from line to line, so only punctuation has to match."""
    tokens = (r"\w++" if word else re.escape(mark) for word, mark in _TOKEN.findall(prefix))
    pattern = re.compile("".join(rf"[ \t]*+{token}" for token in tokens) + r"[ \t]*+")
    for line in lines:
        yield line[found.end() :] if (found := pattern.match(line)) else line


def text_of(open_file: Opener) -> io.TextIOWrapper:
    with open_file() as file:
        sample = file.read(_SAMPLE_BYTES)
    end = len(sample)
    while len(sample) == _SAMPLE_BYTES and end and not sample[end - 1 : end].isascii():
        end -= 4  # the sample is not to end inside a character
    return io.TextIOWrapper(open_file(), decode(sample[:end]).codec, errors="replace")


def lines_of(open_file: Opener) -> Iterator[str]:
    with text_of(open_file) as text:
        for line in iter(partial(text.readline, limits.MAX_LINE_CHARS), ""):
            has_codes = "\x1b" in line or "\0" in line
            yield (_TERMINAL_CODE.sub("", line) if has_codes else line).lstrip("\ufeff")


def cost_of(line: str) -> int:
    """Returns what a line costs, in characters. It costs time however short it is."""
    return max(len(line), 16)


def clipped(name: str, most_chars: int = limits.MAX_NAME_CHARS) -> str:
    """Returns a name of bounded length that still differs from other names."""
    if len(name) <= most_chars:
        return name
    return f"{name[:most_chars]}… {zlib.crc32(name.encode(errors='replace')):08x}"


def quoted(value: str) -> str:
    """Returns a value from a file, short enough for a one-line message."""
    words = " ".join(value[:200].split())
    return f'"{words[:40]}…"' if len(words) > 40 else f'"{words}"'


@dataclass(frozen=True)
class Export:
    format: Format
    open_file: Opener
    header: Header | None = None  # of a CSV
    lines_to_skip: int = 0
    log_prefix: str = ""

    def lines(self) -> Iterator[str]:
        lines = islice(lines_of(self.open_file), self.lines_to_skip, None)
        return without_prefix(lines, self.log_prefix) if self.log_prefix else lines


@dataclass(frozen=True)
class Start:
    """What a format makes of the line on which its output starts."""

    header: Header | None = None  # of a CSV, whose rows follow that line
    log_prefix: str = ""


_TIME_POWERS = {
    name: power
    for power, prefixes in (
        (0, ("n", "nano")),
        (3, (*"uµμ", "micro")),
        (6, ("m", "milli")),
        (9, ("",)),
    )
    for prefix in prefixes
    for name in (prefix + "s", prefix + "sec", prefix + "second", prefix + "seconds")
}


def other(mark: Mark) -> Mark:
    return "," if mark == "." else "."


def _pattern(mark: Mark) -> re.Pattern[str]:
    group = f"[{_PLAIN_GROUP_MARKS}{other(mark)}]"
    # Groups of two are India's: 12,34,567.
    whole = rf"\d*|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"
    return re.compile(rf"([-+]?)({whole})(?:[{mark}](\d*))?([eE][-+]?\d\d?)?", re.ASCII)


_PATTERNS = {mark: _pattern(mark) for mark in MARKS}


def parse_number(text: str, mark: Mark) -> Decimal | None:
    """Returns the number, if the text is one with this decimal mark."""
    found = len(text) <= _LONGEST_NUMBER and _PATTERNS[mark].fullmatch(text.replace("−", "-"))
    if not found or not (found[2] or found[3]):
        return None
    sign, whole, fraction, exponent = found.groups("")
    return Decimal(f"{sign}{_NOT_DIGIT.sub('', whole)}.{fraction}{exponent}")


def readings(text: str) -> dict[Mark, Decimal]:
    """Returns the number under each decimal mark that it could have been printed with."""
    return {mark: value for mark in MARKS if (value := parse_number(text, mark)) is not None}


def whole_number(text: str) -> int | None:
    """Returns a count or a timestamp. With an exponent it has lost digits, and is not taken."""
    if text.isdecimal() and len(text) <= _LONGEST_NUMBER:
        return int(text)
    if "e" in text.lower():
        return None
    return max((int(x) for x in readings(text).values() if x == int(x)), default=None)


def is_time_unit(unit: str) -> bool:
    return unit.lower() in _TIME_POWERS


@lru_cache(maxsize=256)
def power_of_ten(unit: str) -> int:
    """Returns the exponent to the base unit: nanoseconds, bytes, hertz, or a rate per second."""
    amount, _, per = unit.lower().partition("/")
    prefixed = _PREFIXED.fullmatch(amount)
    power = 3 * ("kmgtp".index(prefixed[1]) + 1) if prefixed else _TIME_POWERS.get(amount, 0)
    return power + 9 - _TIME_POWERS.get(per, 9)
