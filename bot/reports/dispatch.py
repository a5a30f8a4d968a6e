"""Tells which format a report, a database or a text is in, and hands it to its reader."""

import re
from collections.abc import Sequence
from pathlib import Path

from bot.reports import limits
from bot.reports.formats import BINARY_FORMATS, TEXT_FORMATS, BinaryFormat, near_miss, refusal
from bot.reports.models import Detail, Format, Report
from bot.reports.ncu.printed import NO_LAUNCHES
from bot.reports.signatures import FileKind
from bot.reports.text import Export, Opener, cost_of, lines_of
from bot.reports.unpack import Scratch

_NEAR_MISS_CHARS = 100_000
_NCU_LOG = re.compile(r"==(PROF|ERROR|WARNING)== ")


BINARY_KINDS = (FileKind.ZSTD, *dict.fromkeys(row.kind for row in BINARY_FORMATS))


def formats_of(kind: FileKind) -> list[BinaryFormat]:
    inside = FileKind.NCU_REP if kind is FileKind.ZSTD else kind  # an .ncu-repz
    return [row for row in BINARY_FORMATS if row.kind is inside]


def read_binary(path: Path, kind: FileKind, scratch: Scratch, detail: Detail) -> Report:
    rows = formats_of(kind)
    if kind is FileKind.ZSTD:
        path = scratch.save_compressed_report(path, rows[0].suffix)
    row = next(row for row in rows if row.claims(path))
    if row.suffix and path.suffix != row.suffix:
        with path.open("rb") as file:
            path = scratch.save(file, row.suffix)
    report = row.read(path, detail)
    report.profiler = row.profiler
    return report


def recognise(open_file: Opener) -> Export | None:
    chars, lines = 0, lines_of(open_file)
    summaries: dict[Format, Export] = {}
    for number, line in enumerate(lines, 1):
        for row in TEXT_FORMATS.values():
            if row.name not in summaries and (start := row.find_start(line, lines)):
                skipped = number if start.header else 0
                export = Export(row.name, open_file, start.header, skipped, start.log_prefix)
                if not row.is_summary:
                    return export
                summaries[row.name] = export
        if (chars := chars + cost_of(line)) > limits.MAX_PREAMBLE_CHARS:
            break
    return next((summaries[name] for name in TEXT_FORMATS if name in summaries), None)


def read_exports(exports: Sequence[Export]) -> Report:
    """Returns one report, from one export or from all the files of a run."""
    row = TEXT_FORMATS[exports[0].format]
    report = row.read(exports)
    report.profiler = row.profiler
    return report


def read_text(open_file: Opener) -> Report:
    if export := recognise(open_file):
        return read_exports([export])
    head = ""
    for line in lines_of(open_file):
        if len(head := head + line) > _NEAR_MISS_CHARS:
            break
    if refused := near_miss(head):
        raise refused
    if _NCU_LOG.search(head):
        return Report(format="ncu-text", warnings=[NO_LAUNCHES])
    raise refusal(FileKind.TEXT)
