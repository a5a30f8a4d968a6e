"""The submissions whose fixes were timed, and how well the call's diagnosis names the best."""

import json
import lzma
from functools import cache
from typing import NamedTuple

from bot.analysis.analyse import analyse
from bot.analysis.ranking import diagnosed as with_benchmark
from bot.reports.models import Report, SourceFile
from tests.support.recordings import FIXTURES

SUBMISSIONS = FIXTURES / "submissions"
MEASURED = SUBMISSIONS / "measured.json.xz"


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
