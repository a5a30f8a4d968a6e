"""Reads and analyses a file in a worker. It is all that a terminal's worker has to import."""

import tempfile
from pathlib import Path

from pydantic import TypeAdapter

from bot.analysis.analyse import analyse
from bot.analysis.models import Analysis
from bot.models.runs import Capture
from bot.reports.models import Detail, Report, SourceFile

SourceRef = tuple[str, Path]  # the member's file: its name, and where its UTF-8 text lies
ANALYSES = TypeAdapter(list[Analysis])


def as_asked(report: Report, capture: Capture | None) -> Report:
    # The analysis has to know whether a filter or a limit left launches out.
    if capture:
        report.kernel_filter, limit, report.work = capture
        report.launch_limit = report.launch_limit or (limit if report.launches else None)
    return report


def read_analyses(
    path: Path,
    scratch: Path,
    source: SourceRef | None,
    detail: Detail,
    only: int | None = None,
    capture: Capture | None = None,
    kernel: str | None = None,
) -> list[Analysis]:
    from bot.reports.read import read_file, read_kernel

    tempfile.tempdir = str(scratch)  # the parent removes it, even if this process is killed
    upload = source and SourceFile(name=source[0], text=source[1].read_bytes().decode())
    reports = (
        read_kernel(path, scratch, detail, kernel)
        if kernel
        else read_file(path, scratch, detail, only)
    )
    return [analyse(as_asked(report, capture), upload) for report in reports]


def read_whole(
    path: Path,
    scratch: Path,
    source: SourceRef | None,
    detail: Detail,
    capture: Capture | None,
    kernel: str | None,
    to: Path,
) -> None:
    """Writes the analyses to a file, as they can be far larger than an answer may be."""
    to.write_bytes(
        ANALYSES.dump_json(read_analyses(path, scratch, source, detail, None, capture, kernel))
    )
