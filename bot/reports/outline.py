"""A hosted zip's launches and their times, from its CSV, in a fortieth of the report's time."""

import csv
import io
import re
from pathlib import Path

from bot.reports.dispatch import read_text
from bot.reports.models import Report, UnreadableFile
from bot.reports.ncu.rep import MOST_LAUNCHES, apply_probe
from bot.reports.signatures import FileKind
from bot.reports.unpack import ZipEntry, open_zip

_CSV = "ncu-details.csv"
_MOST_CSV_BYTES = 100_000_000
_DURATION = b'","Duration","'
_WANTED_ROW = re.compile(rb'","(?:Duration|(?:DRAM|Memory|Compute \(SM\)) Throughput)","')
_RANGES_COLUMN = "Push/Pop_Range"
# Such as "<default domain>:line 7:none:none:none:none:none:none", in its quotes.
_RANGE = re.compile(r'"[^:"]*:([^"]*?)(?::[^:"]*){6}"')


def read_outline(path: Path) -> Report | None:
    """Reads the CSV of a zip that has one report, if it times each of that report's launches."""
    try:
        with open_zip(path) as entries:
            reports = [entry for entry in entries if entry.kind is FileKind.NCU_REP]
            table = next((entry for entry in entries if entry.name == _CSV), None)
            if len(reports) != 1 or table is None or table.size > _MOST_CSV_BYTES:
                return None
            header, rows = _wanted_rows(table)
        report = read_text(lambda: io.BufferedReader(io.BytesIO(b"".join([header, *rows]))))
        stacks = _ranges(header, rows)
    except (UnreadableFile, csv.Error):
        return None
    launches = report.launches
    if not 0 < len(launches) == len(stacks) <= MOST_LAUNCHES:
        return None
    apply_probe(report, stacks)
    return report if all(launch.duration_ns for launch in launches) else None


def _wanted_rows(table: ZipEntry) -> tuple[bytes, list[bytes]]:
    with table.open() as lines:
        header = next((line for line in lines if line.startswith(b'"ID",')), b"")
        return header, list(filter(_WANTED_ROW.search, lines))


def _ranges(header: bytes, rows: list[bytes]) -> list[list[str]]:
    """Returns the names of each launch's NVTX ranges, which carry what the probe measured."""
    timed = [header, *(row for row in rows if _DURATION in row)]
    return [
        _RANGE.findall(next((row[x] or "" for x in row if x and _RANGES_COLUMN in x), ""))
        for row in csv.DictReader(line.decode(errors="replace") for line in timed)
    ]
