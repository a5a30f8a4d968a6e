"""What runs inside a worker. Each role imports only what it needs."""

import base64
import json
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter

from bot.workers.process import Task, serve

if TYPE_CHECKING:
    from bot.reports.models import Report


def _as_asked(report: "Report", capture: list[Any] | None) -> "Report":
    """The analysis has to know whether a filter or a limit left launches out."""
    if capture:
        report.kernel_filter, limit = capture
        report.launch_limit = report.launch_limit or (limit if report.launches else None)
    return report


def _reading_tasks() -> Mapping[str, Task]:
    from bot.analysis.analyse import analyse
    from bot.analysis.models import Analysis
    from bot.reports.models import Detail, SourceFile
    from bot.reports.read import read_file
    from bot.workers.trim import trimmed

    def analyses(
        path: str,
        scratch: str,
        source: list[str] | None,
        detail: Detail,
        only: int | None = None,
        capture: list[Any] | None = None,
    ) -> list[Analysis]:
        tempfile.tempdir = scratch  # the parent removes it, even if this process is killed
        upload = None
        if source:
            upload = SourceFile(name=source[0], text=Path(source[1]).read_bytes().decode())
        reports = read_file(Path(path), Path(scratch), detail, only)
        return [analyse(_as_asked(report, capture), upload) for report in reports]

    def shapes(**arguments: Any) -> str:
        found = map(trimmed, analyses(**arguments))
        return f"[{','.join(shape.model_dump_json() for shape in found)}]"

    def whole(path: str, scratch: str, source: list[str] | None, detail: Detail) -> str:
        """Into a file, as it can be far larger than an answer may be."""
        target = Path(scratch, "analyses.json")
        found = analyses(path, scratch, source, detail)
        target.write_bytes(TypeAdapter(list[Analysis]).dump_json(found))
        return json.dumps(str(target))

    return {"shapes": shapes, "whole": whole}


def _warm_reading_tasks() -> Mapping[str, Task]:
    from bot.reports.ncu.rep import warm_up

    def has_ncu_reader() -> str:
        return json.dumps("ncu_report" in sys.modules)

    warm_up()
    return {**_reading_tasks(), "has_ncu_reader": has_ncu_reader}


def _outlining_tasks() -> Mapping[str, Task]:
    from bot.analysis.analyse import analyse
    from bot.reports.containers.outline import read_outline
    from bot.workers.trim import outlined

    def outline(path: str, capture: list[Any]) -> str:
        if (report := read_outline(Path(path))) is None:
            return "null"
        return outlined(report, analyse(_as_asked(report, capture))).model_dump_json()

    return {"outline": outline}


def _drawing_tasks() -> Mapping[str, Task]:
    from bot.render.charts.drawing import draw
    from bot.render.charts.plots import Plot, times_plot

    plots = TypeAdapter[Plot](Plot)
    draw(times_plot("Loads the fonts", [("once", 1)]))
    return {"draw": lambda plot: base64.b64encode(draw(plots.validate_json(plot))).decode()}


def _recompress(source: str, target: str) -> str:
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w", zipfile.ZIP_LZMA) as new:
        for entry in old.infolist():
            # With the date kept, a repeat after a restart gives the same bytes and the same parts.
            same = zipfile.ZipInfo(entry.filename, entry.date_time)
            same.compress_type, same.external_attr = zipfile.ZIP_LZMA, entry.external_attr
            same.file_size = entry.file_size
            with old.open(entry) as unpacked, new.open(same, "w") as packed:
                shutil.copyfileobj(unpacked, packed, 1 << 20)
    return "null"


_ROLES = {
    "reader": _warm_reading_tasks,
    "outliner": _outlining_tasks,
    "uploads": _reading_tasks,
    "painter": _drawing_tasks,
    "packer": lambda: {"recompress": _recompress},
}

if __name__ == "__main__":
    serve(_ROLES[sys.argv[1]])
