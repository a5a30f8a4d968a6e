"""Sixteen probed submissions, written without sight of the rules, with their fixes timed."""

import statistics

import pytest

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
    assert diagnosed("05-kmeans-torch").findings[0].share > 0.5
