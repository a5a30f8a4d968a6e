"""On our own timed cases, the first finding leads to the best fix, with about its saving."""

import pytest

from bot.analysis.diagnosis import diagnosed
from tests.support import corpus

# docs/accuracy.md explains these under "Known weaknesses".
KNOWN_MISSES = {
    *(f"submissions/{x}" for x in ("06-dft-torch", "24-gates-cuda", "31-addnorm-torch")),
    *("pipelines/conversions_repaired", "pipelines/tiny_fill"),
    *(f"kernels/{x}" for x in ("lperlane+ddiv", "lperlane+gather", "lsort+lut", "last+expf")),
    *(f"kernels/{x}" for x in ("triad+gcd", "mat2+dsin", "red_seq")),
}
MOST_ERROR = 0.25
# The cases whose savings are further off, each with its error in points.
KNOWN_ERRORS = {
    "kernels/gather+lhist": 31,
    "kernels/table+fir": 26,
    "kernels/grid_compute": 26,
    "kernels/stack+dload": 28,
    "kernels/lread+sint": 46,
    "kernels/lread+pow": 48,
    "kernels/fir+table": 30,
    "kernels/fir+kahan": 27,
    "kernels/dlog+queue": 36,
    "kernels/dlog+exch": 34,
    "kernels/pi+exch": 37,
    "kernels/tanh+dload": 37,
    "kernels/last+expf": 39,
    "kernels/last+tan": 55,
    "submissions/24-gates-cuda": 37,  # its one timed repair removes no special function
}
CALLS = [name for name in corpus.OWN if "source" in corpus.CASES[name]]


def test_the_first_finding_leads_to_the_fix_that_saved_most():
    assert {name for name in corpus.OWN if not corpus.score(name).is_right} == KNOWN_MISSES


def test_each_saving_that_is_shown_is_near_the_timed_one():
    bounds = {name: points / 100 for name, points in KNOWN_ERRORS.items()}
    errors = {name: corpus.score(name).error or 0 for name in corpus.OWN}
    assert {x: error for x, error in errors.items() if error > bounds.get(x, MOST_ERROR)} == {}


@pytest.mark.parametrize("name", [name for name in CALLS if name.startswith("submissions/")])
def test_a_probed_calls_first_finding_has_a_line_and_needs_no_benchmark(name):
    first = corpus.diagnosis(name).findings[0]
    assert first.lines
    assert corpus.diagnosis(name, benchmarked=False).findings[0].kind == first.kind


@pytest.mark.parametrize(
    ("name", "fix", "code"),
    [
        ("17-gatedpairs-triton", "coalesce", "tl.store(right + plane + k * N + i, b)"),
        ("18-lu-triton", "test_less", "tl.where("),
        ("19-relax-cuda", "more_threads", "relax_kernel<<<"),
        ("20-runningmax-cuda", "no_memcpy", "cudaMemcpyAsync("),
        ("22-synth-cuda", "fast_functions", "sinf("),
        ("23-powers-cuda", "fast_functions", "powf("),
        ("27-project-triton", "few_stages", "num_stages=1"),
    ],
)
def test_the_first_finding_quotes_its_cause(name, fix, code):
    first = corpus.diagnosis(f"submissions/{name}").findings[0]
    assert (first.fix, code in first.code) == (fix, True)


def test_warp_slots_are_all_of_the_gpus_and_not_those_that_the_kernel_could_fill():
    first = corpus.diagnosis("submissions/19-relax-cuda").findings[0]
    assert first.figures["slots"] == pytest.approx(48 * 128 / (132 * 2048), rel=0.01)


def test_a_waste_in_the_longest_kernel_goes_before_its_limit_even_in_a_long_call():
    analysis = corpus.diagnosis("submissions/17-gatedpairs-triton", benchmarked=False)
    work = analysis.workload
    (waste,) = (x for x in work.costs if x.fix == "coalesce")
    small = [waste.with_(saved_ns=0.1 * work.seen_ns)]
    longer = analysis.with_(workload=work.model_copy(update={"costs": small}))
    assert [x.fix for x in diagnosed(longer, None).findings] == ["coalesce", work.limit.fix]
