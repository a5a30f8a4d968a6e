"""What changed between two captures, and when nothing can be said."""

import subprocess
import sys

import pytest

from bot.analysis.analyse import analyse
from bot.analysis.compare import compare, counterpart, is_baseline
from bot.reports.models import Launch, Report, Timeline, Total, Work
from tests.support.analyses import journey, report


def capture(*launches, **options):
    """Launches as (name, microseconds)."""
    launches = [Launch(name=name, duration_ns=us and us * 1000) for name, us in launches]
    return analyse(Report(format="ncu-rep", launches=launches, **options))


def timeline(us):
    kernels = [Total(name="work", launches=5, total_ns=us * 1000)]
    return analyse(Report(format="nsys", timeline=Timeline(kernels=kernels)))


def pairs(comparison):
    return {(change.before_name, change.after_name) for change in comparison.kernels}


def test_naive_to_tiled():
    naive, tiled = analyse(report("hosted_naive")), analyse(report("hosted_tiled"))
    comparison = compare(naive, tiled)
    assert (comparison.outcome, comparison.headline) == ("faster", "35.4 ms → 1.87 ms, 19× faster")
    assert pairs(comparison) == {("matmul_naive", "matmul_tiled")}
    assert [finding.kind for finding in comparison.findings_gone] == ["uncoalesced"]
    assert [finding.kind for finding in comparison.findings_new] == [
        "shared_memory_bound",
        "little_reuse",
    ]
    moved = [row.label for row in comparison.rows]
    assert "Stall LG Throttle" in moved and "Selected" not in moved
    assert compare(tiled, naive).headline.endswith("19× slower")


def test_two_profiles_of_one_kernel_are_the_same():
    first, second = report("hosted_tensor"), report("hosted_tensor_all_shapes", 2)
    comparison = compare(analyse(first), analyse(second))
    assert comparison.outcome == "same"
    assert comparison.findings_gone == comparison.findings_new == []


@pytest.mark.parametrize(
    ("before", "after", "outcome"),
    [(100, 102.5, "same"), (100, 105, "slower"), (2.0, 2.2, "same"), (2.0, 3.0, "slower")],
)
def test_noise_is_no_change(before, after, outcome):
    assert compare(capture(("a", before)), capture(("a", after))).outcome == outcome


def test_fused_kernels_are_compared_by_their_summed_time():
    comparison = compare(capture(("scale", 60), ("shift", 60)), capture(("fused", 80)))
    assert comparison.headline == "120 µs → 80.0 µs, 1.50× faster"
    assert pairs(comparison) == {("scale", None), ("shift", None), (None, "fused")}


def test_renamed_and_retuned_kernels_are_matched():
    before = capture(("void gemm<64>(int)", 90), ("softmax_v1", 50), ("copy", 9), ("pad", 5))
    after = capture(("softmax_v2", 70), ("void gemm<128>(int)", 30), ("copy", 9))
    assert pairs(compare(before, after)) == {
        ("gemm<64>", "gemm<128>"),
        ("softmax_v1", "softmax_v2"),
        ("copy", "copy"),
        ("pad", None),
    }


@pytest.mark.parametrize(
    ("option", "values", "words"),
    [
        ("device", ("NVIDIA H200", "NVIDIA B200"), "different devices"),
        ("shape", (0, 2), "different shapes"),
        ("kernel_filter", ("", "regex:gemm"), "filters (none and regex:gemm)"),
    ],
)
def test_different_conditions_cannot_be_compared(option, values, words):
    comparison = compare(*(capture(("a", 10), **{option: value}) for value in values))
    assert comparison.outcome == "incomparable"
    assert words in comparison.headline


def test_a_capture_without_a_time_cannot_be_compared():
    assert (
        "later one has no measured time"
        in compare(capture(("a", 9)), capture(("a", None))).headline
    )


@pytest.mark.parametrize(
    ("after", "words"),
    [
        (capture(("a", 5), ("b", None)), "without a measured time"),
        (capture(("a", 5), passed=False), "wrong result"),
        (capture(("a", 5), is_partial=True), "read only in part"),
        (capture(("b", 5), ("b", 5)), "how many launches make one call"),
    ],
)
def test_a_doubtful_gain_gets_no_ratio_either_way(after, words):
    for comparison in compare(capture(("a", 50)), after), compare(after, capture(("a", 50))):
        assert (comparison.outcome, "×" in comparison.headline) == ("unknown", False)
        assert words in comparison.headline


@pytest.mark.parametrize("limits", [(None, None), (5, 10)])
def test_repeats_of_a_kernel_are_compared_by_launch_with_both_counts(limits):
    before = capture(("init", 90), *[("gemm<64>", 800)] * 5, launch_limit=limits[0])
    after = capture(("init", 90), *[("gemm<128>", 600)] * 10, launch_limit=limits[1])
    comparison = compare(before, after)
    assert comparison.headline == "800 µs → 600 µs a launch, 1.33× faster"
    assert "has 5 launches of" in comparison.caveats[0]
    assert "the later 10 launches of" in comparison.caveats[0]


def test_within_one_call_more_launches_are_more_time():
    before, after = (capture(*[("a", 100)] * n, is_one_call=True) for n in (5, 10))
    assert compare(before, after).headline == "500 µs → 1.00 ms, 2.0× slower"


def test_a_baseline_is_correct_and_known_to_be_the_same_work():
    one, other = Work(leaderboard="one", gpu="H100"), Work(leaderboard="other", gpu="H100")
    later = capture(("new", 5), work=one)
    assert is_baseline(capture(("old", 9), work=one), later)
    assert is_baseline(capture(("new", 9)), later)
    assert not is_baseline(capture(("old", 9)), later)
    assert not is_baseline(capture(("new", 9), work=other), later)
    assert not is_baseline(capture(("new", 9), work=one, passed=False), later)


def test_timelines_compare_only_with_timelines():
    assert compare(timeline(400), timeline(100)).headline.endswith("4.0× faster")
    assert compare(timeline(400), capture(("work", 100))).outcome == "incomparable"


def test_what_the_bot_itself_imports_loads_no_native_library():
    script = (
        "import sys, bot.app\n"
        "sys.exit(bool({'ncu_report', 'numpy', 'matplotlib'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_files_that_name_no_device_are_qualified_or_told_apart_by_capability():
    before, after = capture(("a", 50)), capture(("a", 10))
    assert "does not name its device" in compare(before, after).caveats[0]
    before, after = before.with_(compute_capability="7.5"), after.with_(compute_capability="9.0")
    assert compare(before, after).outcome == "incomparable"


def test_the_reports_of_two_zips_are_paired_by_file_name():
    earlier = [capture(("a", 50), label="v1/small"), capture(("a", 900), label="v1/large")]
    later = capture(("a", 450), label="v2/large")
    assert "2.0× faster" in compare(counterpart(later, 0, earlier), later).headline


def test_a_capture_that_is_cut_off_gives_no_ratio_but_its_kernels():
    comparison = compare(
        capture(("a", 50), is_one_call=True),
        capture(("a", 5), ("a", 5), launch_limit=2, is_one_call=True),
    )
    assert comparison.outcome == "unknown"
    assert "limit of 2 launches" in comparison.headline
    assert "×" not in comparison.headline
    assert pairs(comparison) == {("a", "a")}


@pytest.mark.parametrize(
    ("name", "by_launches", "by_benchmarks"),
    [
        ("11", "autotuning trials", "6.7× faster"),
        ("16", "no change beyond noise in GPU", "2.5× faster"),
    ],
)
def test_benchmarks_tell_what_a_sum_cannot(name, by_launches, by_benchmarks):
    def compared(*benchmarked):
        return compare(*(journey(name, x, benchmarked=x in benchmarked) for x in ("base", "best")))

    for summed in (compared(), compared("base")):
        assert by_launches in summed.headline
        assert summed.outcome == "unknown" or "idle time" in summed.caveats[-1]
        assert not summed.findings_gone
    assert by_benchmarks in compared("base", "best").headline


def test_a_finding_is_not_gone_because_another_kernel_leads():
    slow, other = report("pattern_uncoalesced").launches[0], report("pattern_fma_bound").launches[0]
    other = other.model_copy(update={"name": "other", "duration_ns": slow.duration_ns * 2})
    before, after = (analyse(Report(format="ncu-rep", launches=x)) for x in ([slow], [slow, other]))
    comparison = compare(before, after)
    assert after.launches[after.lead].name == other.name
    assert comparison.findings_gone == comparison.rows == []
    assert [finding.kind for finding in comparison.findings_new] == ["fma_bound"]
