"""`popcorn-bot report`: a profiler file's result in a terminal."""

import asyncio
import codecs
import json
import math
import sys
import tempfile
from asyncio.subprocess import Process
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bot.analysis.compare import compare, counterpart
from bot.analysis.diagnosis import diagnosed
from bot.analysis.models import Analysis, Comparison
from bot.analysis.patches.edits import applied, diff
from bot.encoding import decode_text
from bot.errors import MemberError
from bot.render.emitters import as_text
from bot.render.layout.call import warnings_of
from bot.render.layout.comparison import comparison_rows, comparison_sections
from bot.render.layout.run import call_page, launch_page
from bot.render.phrases import profiler_name
from bot.render.sections import TERMINAL, Join, Quote, Section
from bot.render.text import joined, printable
from bot.reports.limits import MAX_UPLOAD_BYTES
from bot.reports.models import Detail, SourceFile
from bot.settings import Settings
from bot.wording import REPORT_COMMAND, Words
from bot.workers.pool import Workers


async def report(
    settings: Settings,
    path: Path,
    *,
    baseline: Path | None,
    source: Path | None,
    every_launch: bool,
    as_json: bool,
    benchmark_us: float | None = None,
    baseline_benchmark_us: float | None = None,
    as_brief: bool = False,
    as_patch: bool = False,
    kernel: str | None = None,
    started: Process | None = None,
) -> str:
    """Returns what to print. `started` is a new worker's process, to read the file in."""
    if as_patch and not source:
        raise MemberError("--patch edits your kernel's file, so name that with --source.")
    detail: Detail = "all" if as_json or every_launch else "lead"
    own = _source_file(source) if source else None
    analyses, earlier = await asyncio.gather(
        _read(settings, path, own, detail, kernel, started),
        _read(settings, baseline, None, "lead", kernel, None) if baseline else asyncio.sleep(0, []),
        return_exceptions=True,  # so that each ends its worker
    )
    if isinstance(analyses, BaseException):
        raise analyses
    if isinstance(earlier, BaseException):
        raise earlier
    analyses = _with_benchmark(analyses, benchmark_us, "--benchmark-us")
    earlier = _with_benchmark(earlier, baseline_benchmark_us, "--baseline-benchmark-us")
    results = [
        (x, compare(counterpart(x, n, earlier), x) if earlier else None)
        for n, x in enumerate(analyses)
    ]
    slowest = max(results, key=lambda result: result[0].total_ns or 0)
    if as_patch and source and own:
        return first_patch(
            [x for x, _ in sorted(results, key=lambda x: x is not slowest)], source, own.text
        )
    if as_brief:
        from bot.render.brief import brief  # it loads Popcorn's models, which nothing else needs

        return brief(slowest[0], source=own, comparison=slowest[1]).rstrip()
    if not as_json:
        return "\n\n".join(report_text(*result, every_launch) for result in results)
    # The top level is the slowest report, so that a zip of several reads like one.
    others = {"reports": [report_json(*result) for result in results]} if len(results) > 1 else {}
    return json.dumps(report_json(*slowest) | others, indent=2)


def first_patch(analyses: Sequence[Analysis], path: Path, text: str) -> str:
    """Returns the diff for the file as it is saved, and says on stderr what it assumes."""
    if not (patch := next((x for analysis in analyses for x in analysis.patches), None)):
        raise MemberError(
            "No fix here can be made into a patch. Leave --patch out to see the advice."
        )
    print(printable(joined(patch.says, patch.assumes, by=" ")), file=sys.stderr)
    mark = "\ufeff" if path.is_file() and path.read_bytes().startswith(codecs.BOM_UTF8) else ""
    return diff(path.name, mark + text, mark + applied(text, patch.edits))


def write_exactly(text: str) -> None:
    """Prints what has to match a file byte for byte, such as a diff."""
    sys.stdout.buffer.write((printable(text) if sys.stdout.isatty() else text).encode())
    sys.stdout.flush()


def _with_benchmark(
    analyses: list[Analysis], microseconds: float | None, flag: str
) -> list[Analysis]:
    if microseconds is None:
        return analyses
    if not 0 < microseconds < math.inf:
        raise MemberError(f"{flag} takes a time in microseconds, above zero.")
    if len(analyses) != 1 or analyses[0].timeline:
        raise MemberError(
            f"{flag} is the time of one shape, so it needs one Nsight Compute report."
        )
    return [diagnosed(analyses[0], microseconds * 1000)]


async def _read(
    settings: Settings,
    path: Path,
    source: SourceFile | None,
    detail: Detail,
    kernel: str | None,
    started: Process | None,
) -> list[Analysis]:
    """Reads in a worker, since a damaged report can crash NVIDIA's reader."""
    workers = Workers(settings, is_shared=False, started=started)
    with tempfile.TemporaryDirectory(prefix="popcorn-report-") as folder:
        try:
            readable = _as_regular_file(path, Path(folder))
            upload = (source.name, _as_utf8(source, Path(folder))) if source else None
            return await workers.whole(readable, Path(folder), upload, detail, None, kernel)
        except OSError as error:
            raise MemberError(f"Cannot read {error.filename}: {error.strerror}.") from None
        except MemberError as error:
            raise MemberError(f"{path.name}: {error}") from None
        finally:
            await workers.aclose()


def _as_regular_file(path: Path, folder: Path) -> Path:
    # A worker cannot open this process's pipes, nor what /dev/stdin stands for.
    with path.open("rb") as file:
        if path.is_file():
            return path.resolve() if path.is_symlink() else path
        copy = folder / "piped"
        copy.write_bytes(file.read(MAX_UPLOAD_BYTES + 1))
    return copy


def _source_file(path: Path) -> SourceFile:
    try:
        text = decode_text(path.read_bytes())
    except OSError as error:
        raise MemberError(f"Cannot read {path}: {error.strerror}.") from None
    if text is None:
        raise MemberError(f"--source takes the kernel's source text, and {path.name} is binary.")
    return SourceFile(name=path.name, text=text)


def _as_utf8(source: SourceFile, folder: Path) -> Path:
    copy = folder / "member-source"
    copy.write_bytes(source.text.encode())
    return copy


def report_text(
    analysis: Analysis,
    comparison: Comparison | None,
    every_launch: bool,
    words: Words = REPORT_COMMAND,
) -> str:
    shape = None if analysis.shape is None else f"shape {analysis.shape}"
    names = analysis.label, analysis.device, profiler_name(analysis)
    heading = Join(shape, *(Quote(name) for name in names if name))
    sections = [Section(None, [heading])]
    if comparison:
        sections.append(Section("Against the baseline", comparison_rows(comparison)))
        sections += comparison_sections(comparison, TERMINAL)
    sections += call_page(analysis, words, TERMINAL)
    leading = [] if analysis.lead is None else [analysis.lead]
    shown = range(len(analysis.launches)) if every_launch else leading
    for index in sorted({*shown, *analysis.shape_leads}):
        sections += launch_page(analysis, index, TERMINAL)
    return as_text(sections)


def report_json(
    analysis: Analysis, comparison: Comparison | None, words: Words = REPORT_COMMAND
) -> dict[str, Any]:
    left_out: dict[str, Any] = {
        "workload": True,
        "findings": {"__all__": {"patches": {"__all__": {"edits"}}}},
        "work": {"source_digest"},
        "launches": {"__all__": {"detailed", "listing"}},
        "timeline": {"kernels": True, "lanes": {"__all__": {"spans"}}},
    }
    data: dict[str, Any] = analysis.model_dump(mode="json", exclude=left_out) | {
        "warnings": warnings_of(analysis, words)
    }
    for finding, found in zip(data["findings"], analysis.findings, strict=True):
        finding["patch"] = found.patches[0].diff if found.patches else None
    return data | ({"comparison": comparison.model_dump(mode="json")} if comparison else {})
