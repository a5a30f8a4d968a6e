"""Reports and analyses of the recorded runs, each read once."""

import json
import lzma
import tempfile
import zipfile
from functools import cache
from pathlib import Path

from bot.analysis.analyse import analyse
from bot.analysis.ranking import diagnosed
from bot.reports.models import Launch, Report, SourceFile
from bot.reports.ncu.rep import read_ncu_rep
from tests.support import recordings
from tests.support.recordings import FIXTURES

PATTERNS = sorted(path.stem for path in (FIXTURES / "kernels" / "patterns").glob("*.py"))
MIXED = json.loads((FIXTURES / "mixed" / "truth.json").read_text())
# Warp-specialised and other single kernels, with the time of each repair.
PIPELINES = json.loads((FIXTURES / "pipelines" / "truth.json").read_text())["variants"]
# Counters of single launches. "labelled" also has what each timed repair saved.
TIMED = json.loads(lzma.decompress((FIXTURES / "timed_kernels.json.xz").read_bytes()))
# Twelve whole submissions, unprobed: the source, report and time of each, and of some best fixes.
JOURNEYS = {
    name[:2]: case
    for name, case in json.loads(
        lzma.decompress((FIXTURES / "journeys.json.xz").read_bytes())
    ).items()
}


def journey(number, version="base", *, benchmarked=True):
    case = JOURNEYS[number][version]
    analysis = analyse(
        Report.model_validate(case["report"]), SourceFile(name="base.py", text=case["source"])
    )
    return diagnosed(analysis, case["us"] * 1000 if benchmarked else None)


def read_bytes(data, detail="lead"):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "profile.ncu-rep")
        path.write_bytes(data)
        return read_ncu_rep(path, detail)


@cache
def report_bytes(name, shape=None):
    """Of a recording, of a pipeline, or of a mixed kernel such as "01"."""
    if name in PIPELINES:
        with zipfile.ZipFile(FIXTURES / "pipelines" / f"{name}.zip") as archive:
            return archive.read(f"{name}.ncu-rep")
    if name in MIXED:
        return recordings.entry((FIXTURES / "mixed" / f"{name}.zip").read_bytes())
    return recordings.entry(
        recordings.first_zip(name) if shape is None else recordings.zips(name)[shape]
    )


@cache
def report(name, shape=None):
    """Shared between tests: copy it before changing it."""
    return read_bytes(report_bytes(name, shape))


def upload(kernel):
    """A submission, such as "matmul/naive", as the member sent it."""
    return SourceFile(
        name=f"{Path(kernel).name}.py", text=recordings.kernel_source(kernel).decode()
    )


def lead(name, source=None):
    analysis = analyse(report(name), source)
    return analysis.launches[analysis.lead]


def analyse_launch(launch):
    return analyse(Report(format="ncu-rep", launches=[Launch.model_validate(launch)])).launches[0]


def kinds(launch):
    return [finding.kind for finding in launch.findings]
