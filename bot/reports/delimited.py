"""CSV as profilers write it and as spreadsheets save it again."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise

from bot.reports import limits
from bot.reports.models import UnreadableFile

_DELIMITERS = ",;\t|"
_NOT_PART_OF_KEY = re.compile(r"[^a-z0-9]")
_HEADER_WORD = re.compile(r"kernel.?name|timestamp|product.?name")
_END = "\x03"

csv.field_size_limit(limits.MAX_LINE_CHARS)


@dataclass(frozen=True)
class Header:
    titles: list[str]
    delimiter: str
    columns: dict[str, int]  # by key: the title's letters and digits, in lower case

    def has(self, *keys: str) -> bool:
        return all(key in self.columns for key in keys)

    def cell(self, row: list[str], key: str) -> str:
        """Empty where the file has no such column, or the row stops short of it."""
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
    """The numbered rows. The end mark is swallowed if the file stops inside a quoted value."""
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
