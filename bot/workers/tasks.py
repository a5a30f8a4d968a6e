"""What workers do with reports, charts, zips and diffs. A task imports its libraries itself."""

import difflib
import shutil
import sys
import zipfile
from pathlib import Path
from typing import NamedTuple

from bot.analysis.analyse import analyse
from bot.analysis.models import Analysis, Kernel
from bot.models.outcomes import Outline, OutlinedLaunch, ShapeResult
from bot.models.runs import Capture
from bot.render.charts.plots import MOST_LANES, Plot, short_span_names
from bot.reports.models import Detail, Report, Timeline, UnreadableFile
from bot.reports.ncu.metrics import COMPUTE_ROW, Metric
from bot.reports.timelines.builder import thinned
from bot.workers.reading import SourceRef, as_asked, read_analyses

_MOST_BYTES = 3_000_000  # of all that is kept of one file
_LANES = 16
FAILED_CHECK = "the evaluator's check failed"
_TIMES = (
    *("format", "kernels", "total_ns", "lines", "probe", "autotuning"),
    *("compute_capability", "launch_limit", "kernel_filter", "is_one_call"),
)


class _Limits(NamedTuple):
    launches: int
    totals: int  # in each list
    spans: int  # in each lane


# The first is as many launches as a menu holds. Later ones are for zips of many large reports.
_LIMITS = (_Limits(25, 100, 1000), _Limits(10, 30, 250), _Limits(3, 10, 60), _Limits(1, 5, 30))


def trimmed_to_fit(analyses: list[Analysis]) -> list[ShapeResult]:
    for limits in _LIMITS:
        shapes = [trimmed(analysis, limits) for analysis in analyses]
        if sum(len(shape.model_dump_json()) for shape in shapes) <= _MOST_BYTES:
            return shapes
    raise UnreadableFile(
        "It holds more than can be kept of one file.", "Send one report at a time."
    )


def shape_of(analysis: Analysis) -> ShapeResult:
    wrong = FAILED_CHECK if analysis.passed is False else None
    return ShapeResult(index=analysis.shape, spec=analysis.label, analysis=analysis, wrong=wrong)


def trimmed(analysis: Analysis, limits: _Limits = _LIMITS[0]) -> ShapeResult:
    numbers = []
    if analysis.lead is not None and len(analysis.launches) > limits.launches:
        numbers = sorted(_launches_to_keep(analysis, analysis.lead)[: limits.launches])
        launches = [analysis.launches[number] for number in numbers]
        analysis = analysis.with_(lead=numbers.index(analysis.lead), launches=launches)
    if rest := analysis.kernels[limits.totals :]:
        name = f"{len(rest):,} other kernels"
        count, total_ns = sum(x.launches for x in rest), sum(x.total_ns or 0 for x in rest)
        others = Kernel(name=name, short_name=name, launches=count, total_ns=total_ns)
        analysis = analysis.with_(kernels=[*analysis.kernels[: limits.totals], others])
    if analysis.timeline:
        analysis = analysis.with_(timeline=_trimmed_timeline(analysis.timeline, analysis, limits))
    return shape_of(analysis).model_copy(update={"launch_numbers": numbers})


def _trimmed_timeline(whole: Timeline, analysis: Analysis, limits: _Limits) -> Timeline:
    timeline = whole.model_copy()
    timeline.kernels = []  # the analysis has them
    timeline.lanes = [lane.model_copy() for lane in timeline.lanes[:_LANES]]
    for place, lane in enumerate(timeline.lanes):
        drawn = lane.spans if place < MOST_LANES else []
        lane.spans = thinned(short_span_names(drawn, analysis), limits.spans)
    for name in ("copies", "collectives", "operators", "ranges"):
        setattr(timeline, name, getattr(timeline, name)[: limits.totals])
    return timeline


def outlined(report: Report, analysis: Analysis) -> Outline:
    """Makes an outline without findings, as those would rest on a few of the counters."""
    times = trimmed(Analysis(**{name: getattr(analysis, name) for name in _TIMES})).analysis
    assert times
    launches = [
        OutlinedLaunch(
            duration_ns=launch.duration_ns or 0,
            dram_percent=launch.metrics.get(Metric.DRAM),
            sm_percent=(launch.tables.throughput or {}).get(COMPUTE_ROW),
            repeats=launch.repeats,
        )
        for launch in report.launches
    ]
    return Outline(analysis=times, launches=launches)


def _launches_to_keep(analysis: Analysis, lead: int) -> list[int]:
    """Returns the longest launch of each shape and kernel, and then the longest others."""
    launches = analysis.launches
    by_time = sorted(range(len(launches)), key=lambda n: -(launches[n].duration_ns or 0))
    longest = {launches[n].name: n for n in reversed(by_time)}
    first = [longest[kernel.name] for kernel in analysis.kernels if kernel.name in longest]
    return list(dict.fromkeys([lead, *analysis.shape_leads, *first, *by_time]))


def read_shapes(
    path: Path,
    scratch: Path,
    source: SourceRef | None,
    detail: Detail,
    only: int | None,
    capture: Capture | None,
) -> list[ShapeResult]:
    return trimmed_to_fit(read_analyses(path, scratch, source, detail, only, capture))


def outline_zip(path: Path, capture: Capture) -> Outline | None:
    from bot.reports.outline import read_outline

    report = read_outline(path)
    return outlined(report, analyse(as_asked(report, capture))) if report else None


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


def diff_files(before: bytes, after: bytes, old_name: str, new_name: str) -> bytes:
    old, new = (x.decode("utf-8-sig").splitlines() for x in (before, after))
    rows = difflib.unified_diff(old, new, old_name, new_name, lineterm="")
    return "".join(f"{row}\n" for row in rows).encode()


def has_cjk_font() -> bool:
    from bot.render.charts.drawing import cjk_family

    return cjk_family() is not None
