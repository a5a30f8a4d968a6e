"""Hands a report or a database to its reader, which needs a plain file with the right name."""

from pathlib import Path

from bot.reports.containers.unpack import Scratch
from bot.reports.formats import BINARY_FORMATS, BinaryFormat
from bot.reports.models import Detail, Report
from bot.reports.signatures import FileKind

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
