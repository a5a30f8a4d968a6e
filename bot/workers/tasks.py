"""What workers do with reports, charts, zips and diffs. A task imports its own heavy parts."""

import difflib
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

from pydantic import TypeAdapter

from bot.analysis.analyse import analyse
from bot.analysis.models import Analysis
from bot.models.outcomes import Outline, ShapeResult
from bot.models.runs import Capture
from bot.render.charts.plots import Plot
from bot.reports.models import Detail, Report, SourceFile
from bot.workers.trim import outlined, trimmed_to_fit

SourceRef = tuple[str, Path]  # the member's file: its name, and where its UTF-8 text lies
ANALYSES = TypeAdapter(list[Analysis])


def _as_asked(report: Report, capture: Capture | None) -> Report:
    """The analysis has to know whether a filter or a limit left launches out."""
    if capture:
        report.kernel_filter, limit = capture
        report.launch_limit = report.launch_limit or (limit if report.launches else None)
    return report


def _analyses(
    path: Path,
    scratch: Path,
    source: SourceRef | None,
    detail: Detail,
    only: int | None = None,
    capture: Capture | None = None,
) -> list[Analysis]:
    from bot.reports.read import read_file

    tempfile.tempdir = str(scratch)  # the parent removes it, even if this process is killed
    upload = source and SourceFile(name=source[0], text=source[1].read_bytes().decode())
    reports = read_file(path, scratch, detail, only)
    return [analyse(_as_asked(report, capture), upload) for report in reports]


def read_shapes(
    path: Path,
    scratch: Path,
    source: SourceRef | None,
    detail: Detail,
    only: int | None,
    capture: Capture | None,
) -> list[ShapeResult]:
    return trimmed_to_fit(_analyses(path, scratch, source, detail, only, capture))


def read_whole(
    path: Path,
    scratch: Path,
    source: SourceRef | None,
    detail: Detail,
    capture: Capture | None,
    to: Path,
) -> None:
    """Writes the analyses to a file, as they can be far larger than an answer may be."""
    to.write_bytes(ANALYSES.dump_json(_analyses(path, scratch, source, detail, None, capture)))


def outline_zip(path: Path, capture: Capture) -> Outline | None:
    from bot.reports.containers.outline import read_outline

    report = read_outline(path)
    return outlined(report, analyse(_as_asked(report, capture))) if report else None


def has_ncu_reader() -> bool:
    return "ncu_report" in sys.modules


def draw_chart(plot: Plot) -> bytes:
    from bot.render.charts.drawing import draw

    return draw(plot)


def recompress(source: Path, target: Path) -> None:
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w", zipfile.ZIP_LZMA) as new:
        new.comment = old.comment
        for entry in old.infolist():
            # With the date kept, a repeat after a restart gives the same bytes and the same parts.
            same = zipfile.ZipInfo(entry.filename, entry.date_time)
            same.compress_type, same.external_attr = zipfile.ZIP_LZMA, entry.external_attr
            same.file_size = entry.file_size
            with old.open(entry) as unpacked, new.open(same, "w") as packed:
                shutil.copyfileobj(unpacked, packed, 1 << 20)


def diff_files(before: Path, after: Path, old_name: str, new_name: str) -> bytes:
    old, new = (x.read_text("utf-8-sig").removesuffix("\n").split("\n") for x in (before, after))
    rows = difflib.unified_diff(old, new, old_name, new_name, lineterm="")
    return "".join(f"{row}\n" for row in rows).encode()


def has_cjk_font() -> bool:
    from bot.render.charts.lettering import cjk_family

    return cjk_family() is not None
