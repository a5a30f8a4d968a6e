"""The first finding is the repair that saves most, and healthy kernels raise no alarm."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.analysis.analyse import analyse
from bot.analysis.kinds import KINDS
from bot.analysis.stalls import STALLS
from bot.reports.models import Launch, Report, Tables
from bot.reports.ncu.metrics import STALL_LABELS, THROUGHPUT, Metric
from tests.support import corpus
from tests.support.analyses import MIXED, PATTERNS, analyse_launch, kinds, lead, report

FAULTS = {name for name, kind in KINDS.items() if not (kind.is_of_call or kind.is_limit)}
LABELLED = {
    name: corpus.stored_reports()[f"kernels/{name}"]["launches"][0]
    for name in corpus.names("kernels")
}
LIBRARIES = {
    name.partition("/")[2]: report["launches"][0]
    for name, report in corpus.stored_reports().items()
    if name.startswith("libraries/")
}
# docs/accuracy.md explains these under "Known weaknesses".
KNOWN_ALARMS = {
    "torch_strided_copy": {"uncoalesced"},
    "torch_short_add": {"launch_overhead"},
    "torch_short_fill": {"launch_overhead"},
    "torch_short_sum": {"small_grid"},
    "cublas_gemv": {"partial_wave", "low_occupancy"},
    "torch_cumsum": {"barrier_wait"},
}


def timed(name):
    return analyse_launch(LABELLED[name])


@pytest.mark.parametrize("kind", PATTERNS)
def test_each_pattern_leads_with_its_own_limit(kind):
    assert kinds(lead(f"pattern_{kind}"))[0] == kind


@pytest.mark.parametrize("name", MIXED)
def test_of_two_faults_only_the_costly_one_is_named(name):
    assert len(lead(name).findings) == 1


def test_the_naive_matmul_is_uncoalesced():
    launch = lead("hosted_naive")
    assert kinds(launch) == ["uncoalesced"]
    assert "91%" in launch.findings[0].evidence


@pytest.mark.parametrize(
    ("name", "limit"),
    [
        ("hosted_library", "tensor_bound"),
        ("hosted_tensor", "tensor_bound"),
        ("hosted_tiled", "shared_memory_bound"),
        ("pattern_dram_bound", "dram_bound"),
        ("pattern_fma_bound", "fma_bound"),
    ],
)
def test_a_kernel_at_a_roof_gets_only_its_limit(name, limit):
    assert kinds(lead(name)) == [limit]
    assert "-bound" in lead(name).verdict


@pytest.mark.parametrize("name", LIBRARIES)
def test_library_kernels_raise_no_alarm_beyond_the_known_ones(name):
    found = kinds(analyse_launch(LIBRARIES[name]))
    assert found
    assert FAULTS.intersection(found) <= KNOWN_ALARMS.get(name, set())


def test_a_strided_library_copy_is_uncoalesced():
    assert kinds(analyse_launch(LIBRARIES["torch_strided_copy"])) == ["uncoalesced"]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("occ_smem", "limited by shared memory"),
        ("occ_regs", "limited by registers"),
        ("occ_block32", "limited by block size"),
        ("occ_one_wave", "launch more blocks"),
        ("block_8", "smaller than a warp"),
        ("lsort+lut", "indexed at run time"),
        ("literal+shist", "conversions between float and double"),
        ("spill_hard", "Registers spill"),
        ("big_local", "array lives in local memory"),
        ("block_sum_shared", "in shared memory"),
        ("wave_tail", "multiple of 132 blocks"),
        ("mat2+dbl", "register conflicts"),
    ],
)
def test_the_words_name_the_particular_cause(name, words):
    first = timed(name).findings[0]
    assert words in f"{first.summary} {first.evidence} {first.advice}"


def test_every_finding_is_short_has_figures_and_can_be_shared():
    for name in LABELLED:
        launch = timed(name)
        assert len(launch.findings) <= 3
        assert len(launch.verdict) <= 110 and ". " not in launch.verdict
        for finding in launch.findings:
            assert finding.kind in KINDS
            assert any(map(str.isdigit, finding.evidence))
            assert len(finding.evidence) <= 150 and len(finding.advice) <= 180
            renamed = analyse_launch(LABELLED[name] | {"name": "secret"})
            assert finding in renamed.findings


def summary_only(name):
    """What a plain details page holds: neither pipes, warp states nor instructions."""
    launch = report(name).launches[0]
    kept = {*THROUGHPUT.values(), Metric.DRAM, Metric.L2, Metric.ISSUE, Metric.WORKING_LANES}
    metrics = {
        key: value
        for key, value in launch.metrics.items()
        if key in kept or key.startswith(("launch__", "sm__warps", "sm__maximum"))
    }
    return Launch(
        name=launch.name,
        duration_ns=launch.duration_ns,
        metrics=metrics,
        tables=Tables(throughput=launch.tables.throughput),
    )


@pytest.mark.parametrize("name", ["hosted_library", "hosted_tensor", "hosted_naive", "07"])
def test_a_summary_raises_no_alarm(name):
    launch = analyse_launch(summary_only(name))
    assert not FAULTS.intersection(kinds(launch))


def test_a_small_grid_on_blackwell_shows_without_the_launch_section():
    metrics = dict(zip(THROUGHPUT.values(), (5.0, 30.0), strict=True))
    metrics |= {Metric.TENSOR_BLACKWELL: 30.0, Metric.ALU: 4.0}
    launch = Launch(
        name="gemm", grid=(60, 1, 1), metrics=metrics, tables=Tables(pipes={"ALU": 10.0})
    )
    assert kinds(analyse_launch(launch)) == ["small_grid"]


def test_a_failed_launch_gets_a_warning_and_no_finding():
    failed = Launch(name="crash", tables=Tables(throughput=dict.fromkeys(THROUGHPUT)))
    analysis = analyse(Report(format="ncu-rep", launches=[failed]))
    assert analysis.launches[0].findings == []
    assert analysis.total_ns is None
    assert "could not be measured" in analysis.warnings[0]


def test_a_file_without_kernels_says_so_once():
    assert analyse(Report(format="ncu-text")).warnings == ["The file holds no kernel launches."]
    assert analyse(Report(format="ncu-text", warnings=["None."])).warnings == ["None."]


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(
    st.sampled_from(sorted(LABELLED)),
    st.dictionaries(
        st.sampled_from(list(Metric)), st.sampled_from([None, 0, -1, 0.5, 100, 1e15]), max_size=40
    ),
    st.sets(st.sampled_from(["opcodes", "tables", "duration_ns", "grid"])),
)
def test_any_missing_or_odd_metrics_give_sound_findings(name, changes, missing):
    launch = {key: value for key, value in LABELLED[name].items() if key not in missing}
    launch["metrics"] = {k: v for k, v in (launch["metrics"] | changes).items() if v is not None}
    analysed = analyse_launch(launch)
    assert analysed.verdict
    for finding in analysed.findings:
        assert finding.share is None or 0 <= finding.share <= 1


def test_the_glossary_explains_every_stall_reason():
    assert set(STALLS) == {label.removeprefix("Stall ") for label in STALL_LABELS.values()}
