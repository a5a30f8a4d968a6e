"""Sixteen probed submissions, written without sight of the rules, with their fixes timed."""

import statistics

import pytest

from bot.analysis.analyse import analyse
from bot.reports.models import Opcode, Report, SourceFile
from bot.reports.ncu.metrics import Metric
from tests.support.analyses import JOURNEYS, kinds
from tests.support.submissions import diagnosed, measured, score

# docs/findings.md explains it under "Accuracy".
KNOWN_MISSES = {"06-dft-torch"}


def test_the_first_finding_leads_to_the_fix_that_saved_most():
    assert {name for name in measured() if not score(name).is_right} <= KNOWN_MISSES


def test_savings_are_near_the_timed_ones():
    assert statistics.median(score(name).error for name in measured()) < 0.15


@pytest.mark.parametrize("name", measured())
def test_the_first_finding_has_a_line_and_needs_no_benchmark(name):
    first = diagnosed(name).findings[0]
    assert first.lines
    assert diagnosed(name, benchmarked=False).findings[0].kind == first.kind


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("04-gqadecode-torch", "Do not repeat the data"),
        ("05-kmeans-torch", "Selecting by a mask"),
        ("08-qknorm-triton", "several rows at once"),
    ],
)
def test_the_step_fits_the_line(name, words):
    assert words in diagnosed(name).findings[0].advice


def test_a_loop_that_waits_also_loses_the_time_of_issuing_its_launches():
    assert diagnosed("05-kmeans-torch").findings[0].share > 0.45


def test_narrow_loads_are_not_blamed_where_arithmetic_sets_the_pace():
    report = Report.model_validate(measured()["13-crossfade-cuda"]["report"])
    assert "narrow_access" in kinds(analyse(report))
    (launch,) = report.launches
    total = sum(opcode.executed for opcode in launch.opcodes.values())
    launch.opcodes["F2FP"] = Opcode(executed=2 * total, working_threads=64 * total)
    launch.metrics[Metric.ISSUE] = 75.0
    assert "narrow_access" not in kinds(analyse(report))


def test_a_copy_that_a_library_call_makes_is_not_taken_for_a_written_one():
    source = SourceFile(name="a.py", text="def custom_kernel(a):\n    return torch.geqrf(a)\n")
    first = analyse(Report.model_validate(JOURNEYS["06"]["base"]["report"]), source).findings[0]
    assert first.kind == "needless_copy"
    assert "No copy is written" in first.advice
