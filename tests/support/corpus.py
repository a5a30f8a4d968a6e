"""The corpus of timed fixes, and how well the diagnosis names the best of each case."""

import json
import lzma
from functools import cache
from typing import NamedTuple

from bot.analysis.analyse import analyse
from bot.analysis.diagnosis import diagnosed
from bot.analysis.kinds import KINDS
from bot.reports.models import Report, SourceFile, Work
from bot.reports.ncu.rep import read_ncu_rep
from tests.support import recordings
from tests.support.recordings import FIXTURES, read_bytes

CASES_FILE, REPORTS_FILE = FIXTURES / "corpus/cases.json", FIXTURES / "corpus/reports.json.xz"
CASES = json.loads(CASES_FILE.read_text())
OWN = [name for name, case in CASES.items() if "repo" not in case]
# A repair that saves less is within what timings move by. One that saves this part of the best
# one's saving is as good an answer.
WORTH_MAKING, AS_GOOD = 0.1, 0.8


def names(group):
    return [name.partition("/")[2] for name in CASES if name.startswith(f"{group}/")]


def store_cases():
    rows = ",\n".join(f"{json.dumps(name)}: {json.dumps(case)}" for name, case in CASES.items())
    CASES_FILE.write_text(f"{{\n{rows}\n}}\n")


@cache
def stored_reports():
    return json.loads(lzma.decompress(REPORTS_FILE.read_bytes()))


@cache
def report_of(name):
    """Shared between tests: copy it before changing it."""
    if path := CASES.get(name, {}).get("report"):
        return read_bytes(recordings.entry((FIXTURES / path).read_bytes()))
    return Report.model_validate(stored_reports()[name])


def source_of(name):
    path = CASES[name].get("source")
    return path and SourceFile(name="base.py", text=(FIXTURES / path).read_text())


def diagnosis(name, *, benchmarked=True, report=None, source=None):
    """As a member gets it. A single kernel's time is no benchmark of a call."""
    case, report, source = CASES[name], report or report_of(name), source or source_of(name)
    if "tolerance" in case:
        task, multiples = case.get("leaderboard", "own"), tuple(case.get("multiples", {}).items())
        work = Work(leaderboard=task, tolerance=case["tolerance"], multiples=multiples)
        report = report.model_copy(update={"work": work})
    analysis = analyse(report, source)
    return diagnosed(analysis, case["us"] * 1000 if benchmarked and source else None)


def public_cases(folder):
    """The file and the diagnosis of each whose NAME.ncu-rep and NAME.py are in the folder."""
    for name in names("public") if folder else []:
        if (path := folder / f"{name}.ncu-rep").exists():
            source = SourceFile(name="base.py", text=path.with_suffix(".py").read_text())
            found = diagnosis(f"public/{name}", report=read_ncu_rep(path, "lead"), source=source)
            yield f"public/{name}", source, found


def with_sources(public):
    yield from ((name, source_of(name), diagnosis(name)) for name in OWN if source_of(name))
    yield from public_cases(public)


def savings(name):
    """Of each repair that passes the check. Calling a library is no repair of the member's code."""
    case = CASES[name]
    return {
        repair: 1 - x["us"] / case["us"]
        for repair, x in case["repairs"].items()
        if x.get("passes", True) and not x.get("library")
    }


def has_something_to_gain(name):
    return max(savings(name).values(), default=0) >= WORTH_MAKING


class Score(NamedTuple):
    fix: str | None
    is_right: bool
    estimate: float | None
    timed: float | None  # of the best repair that the first finding leads to

    @property
    def error(self):
        return None if None in (self.estimate, self.timed) else abs(self.estimate - self.timed)


def score_of(name, findings):
    case, saved = CASES[name], savings(name)
    if not (first := next(iter(findings), None)):
        return Score(None, max(saved.values(), default=0) < WORTH_MAKING, None, None)
    leads_to = (x for x in saved if {first.kind, first.fix} & set(case["repairs"][x]["kinds"]))
    timed, best = max(map(saved.get, leads_to), default=None), max(saved.values(), default=0)
    is_limit = KINDS[first.kind].is_limit
    if "shows" in case:
        is_right = first.kind in case["shows"]
    elif best < WORTH_MAKING:
        is_right = is_limit or first.share is None
    else:
        is_right = (timed or 0) >= AS_GOOD * best
    return Score(first.fix, is_right, None if is_limit else first.share, timed)


@cache
def score(name, *, benchmarked=True):
    analysis = diagnosis(name, benchmarked=benchmarked)
    # Those were labelled by a launch's own findings.
    is_launch = name.startswith("kernels/")
    return score_of(name, (analysis.launches[0] if is_launch else analysis).findings)
