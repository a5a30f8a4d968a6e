"""The submissions whose fixes were timed, and how well the call's diagnosis names the best."""

import json
import lzma
import re
from functools import cache
from pathlib import PurePosixPath
from typing import NamedTuple

from bot.analysis.analyse import analyse
from bot.analysis.ranking import diagnosed as with_benchmark
from bot.reports.models import Report, SourceFile
from tests.support.recordings import FIXTURES

SUBMISSIONS = FIXTURES / "submissions"
MEASURED = SUBMISSIONS / "measured.json.xz"


def without_machine_paths(report):
    """A dumped report whose files go by their names, and a package's by its own path."""

    def portable(path):
        package = re.search(r"(site-packages|cuda/include)/.*", path)
        return f"env/{package[0]}" if package else PurePosixPath(path).name

    for launch in report["launches"]:
        for instruction in launch.get("instructions") or []:
            if instruction.get("file"):
                instruction["file"] = portable(instruction["file"])
    return report | {
        "sources": {portable(x): text for x, text in report.get("sources", {}).items()}
    }


@cache
def measured():
    """By folder: the times of its files in µs, and the report of its base."""
    return json.loads(lzma.decompress(MEASURED.read_bytes()))


def diagnosed(name, *, benchmarked=True):
    source = SourceFile(name="base.py", text=(SUBMISSIONS / name / "base.py").read_text())
    analysis = analyse(Report.model_validate(measured()[name]["report"]), source)
    return with_benchmark(analysis, measured()[name]["us"]["base"] * 1000 if benchmarked else None)


class Score(NamedTuple):
    best: str
    kinds: list[str]  # whose advice leads to the best fix
    saving: float
    first: str | None
    estimate: float

    @property
    def is_right(self):
        return self.first in self.kinds

    @property
    def error(self):
        return abs(self.estimate - self.saving)


@cache
def score(name):
    times = measured()[name]["us"]
    labels = json.loads((SUBMISSIONS / name / "labels.json").read_text())["repairs"]
    best = min((fix for fix in labels if fix in times), key=times.__getitem__)
    first = next(iter(diagnosed(name).findings), None)
    saving, estimate = 1 - times[best] / times["base"], (first and first.share) or 0
    return Score(best, labels[best], saving, first and first.kind, estimate)
