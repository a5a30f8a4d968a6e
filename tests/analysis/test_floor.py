"""The floor, the phases, the loops and the clock."""

import tarfile
from itertools import pairwise
from pathlib import Path

import pytest

import bot.demo
from bot.analysis.analyse import analyse
from bot.analysis.compare import compare
from bot.render.phrases import call_distance
from bot.reports.ncu.metrics import TENSOR_PEAKS, Metric
from tests.support import corpus
from tests.support.analyses import (
    analyse_launch,
    journey,
    kinds,
    lead,
    report,
    upload,
)
from tests.support.recordings import read_bytes

H100_SMS, H100_FLOPS_PER_SM_CYCLE, H100_BYTES_PER_NS = 132, 4096, 3352


def changed(name, **metrics):
    made = report(name).model_copy(deep=True)
    made.launches[0].metrics |= {Metric[key]: value for key, value in metrics.items()}
    return made


def test_a_products_floor_is_its_flops_at_the_dense_peak():
    launch, ghz = lead("healthy"), report("healthy").launches[0].metrics[Metric.CLOCK] / 1e9
    expected = 2 * 4096**3 / (H100_SMS * H100_FLOPS_PER_SM_CYCLE * ghz)
    assert launch.floor_ns == pytest.approx(expected, rel=0.02)
    assert launch.floor.precision.startswith("Tensor")


def test_a_streams_floor_is_its_bytes_at_the_peak_bandwidth():
    floor = lead("healthy_skinny").floor
    assert floor.ns == floor.memory_ns == pytest.approx(floor.bytes / H100_BYTES_PER_NS, rel=0.02)


@pytest.mark.parametrize(
    ("counter", "label"), [("fp4_dst_fp32", "FP4"), ("fp4_fp6_fp8_dst_fp32", "FP8")]
)
def test_blackwells_narrow_formats_have_a_floor_and_a_roof(counter, label):
    launch = report("healthy").launches[0].model_copy(deep=True)
    rate = f"sm__ops_path_tensor_src_{counter}.sum.per_second"
    launch.metrics |= dict.fromkeys(TENSOR_PEAKS, 0) | {Metric.CLOCK: 2e9}
    launch.metrics |= {rate: 4e15, TENSOR_PEAKS[rate]: 8e6}  # half of the dense peak
    analysed = analyse_launch(launch)
    assert analysed.floor.precision == analysed.roofline.roofs[0].name == f"Tensor {label}"
    assert analysed.floor_ns == pytest.approx(launch.duration_ns / 2)
    assert analysed.roofline.roofs[0].peak_flops == pytest.approx(8e15)


def test_nothing_far_above_its_floor_is_called_near_its_peak():
    launches = [
        analyse(corpus.report_of(f"kernels/{x}")).launches[0] for x in corpus.names("kernels")
    ]
    far = [x for x in launches if x.floor_ns and x.duration_ns >= 2 * x.floor_ns]
    assert len(far) > 100
    assert [x.name for x in far if "near its peak" in x.verdict] == []


@pytest.mark.parametrize(
    "name", [x for x in corpus.OWN if x.startswith(("pipe", "journeys", "sub"))]
)
def test_no_timed_repair_beat_the_calls_floor(name):
    floor, repairs = corpus.diagnosis(name).floor, corpus.CASES[name]["repairs"].values()
    assert floor is None or min(x["us"] for x in repairs) * 1000 > floor.ns


def test_the_floor_grows_with_the_shape_and_every_shape_keeps_its_finding():
    with tarfile.open(
        Path(bot.demo.__file__).with_name("recordings") / "measured_grayscale.tar.xz"
    ) as tar:
        names = sorted(x for x in tar.getnames() if x.endswith(".ncu-rep"))
        analyses = [analyse(read_bytes(tar.extractfile(name).read())) for name in names[1:]]
    analyses.append(analyse(report("probed_grayscale")))
    assert {kinds(x)[0] for x in analyses} == {"unfused"}
    for smaller, larger in pairwise(analyses):  # each has four times the pixels
        assert larger.floor.ns == pytest.approx(4 * smaller.floor.ns, rel=0.05)


def test_an_operand_that_is_read_again_counts_once_and_is_a_finding():
    once = lead("healthy_skinny")
    again = analyse(changed("healthy_skinny", ALLOCATED_BYTES=once.floor.bytes / 10))
    assert again.launches[0].floor.memory_ns < once.floor.memory_ns / 5
    assert kinds(again)[0] == "rereads"
    assert "nothing to gain" not in again.verdict


def test_a_calls_floor_leaves_out_the_passes_that_fusing_removes():
    before, after = journey("02"), journey("02", "best")
    assert before.floor.is_lowered
    assert not after.floor.is_lowered
    assert before.floor.ns < sum(launch.floor_ns for launch in before.launches) / 2


def test_a_product_off_the_tensor_cores_has_the_floor_of_one_on_them():
    naive = analyse(report("hosted_naive"), upload("matmul/naive"))
    assert naive.floor.ns == pytest.approx(analyse(report("hosted_library")).floor.ns, rel=0.2)


def test_far_above_the_floor_the_verdict_does_not_say_that_little_is_left():
    analysis = analyse(report("conversions"))
    assert analysis.verdict == "Instruction-bound, by conversions."
    assert "F2FP 21%" in analysis.findings[0].evidence


def test_the_phases_add_up_and_find_a_long_tail():
    for name, has_tail in (("long_tail", True), ("healthy", False)):
        launch = lead(name)
        times = {phase.name: phase.duration_ns / launch.duration_ns for phase in launch.phases}
        assert sum(times.values()) == pytest.approx(1)
        assert (times["tail"] > 0.5) == has_tail
    steady = next(phase for phase in lead("healthy").phases if phase.name == "steady state")
    assert steady.tensor > 0.9


def test_a_launch_too_short_to_sample_has_no_phases():
    assert (lead("tiny_fill").activity, lead("tiny_fill").phases) == (None, [])


def test_a_loop_has_its_trips_and_its_opcodes():
    loop = lead("one_stage").loops[0]
    assert loop.trips == 4096 / 64  # K, over the K tile
    assert "F2FP" in lead("conversions").loops[0].opcodes


def test_a_comparison_shows_how_the_mix_changed():
    mix = compare(analyse(report("conversions")), analyse(report("conversions_repaired"))).mix
    conversions = next(change for change in mix if change.group == "conversions")
    assert mix[0].group == "all"
    assert conversions.before > 3 * conversions.after


def test_a_locked_clock_is_warned_of_and_allowed_for():
    khz = report("conversions").launches[0].metrics[Metric.CLOCK] / 1000
    locked = changed("conversions", DEVICE_KHZ=khz * 2.7)
    assert not any("clock" in x for x in analyse(locked).warnings)  # ncu was told to leave them
    locked.leaves_clocks = False
    analysis = analyse(locked)
    assert any("--clock-control none" in warning for warning in analysis.warnings)
    assert kinds(analysis.launches[0])[0] == "dram_bound"
    assert "own clock" in analysis.launches[0].findings[0].evidence


def test_the_glance_has_the_cluster_and_what_limits_occupancy():
    glance = lead("healthy_cluster").glance
    assert (glance.cluster_size, glance.blocks_per_sm) == (2, 1)
    assert glance.occupancy_limit in ("registers", "shared memory")
    assert lead("healthy").glance.cluster_size is None


@pytest.mark.parametrize(
    ("duration_ns", "blamed"), [(5000, "no fault of the kernel"), (None, "compute-sanitizer")]
)
def test_nan_counters_beside_a_time_are_the_profilers_failure(duration_ns, blamed):
    made = report("healthy").model_copy(deep=True)
    launch = made.launches[0]
    launch.duration_ns, launch.metrics = duration_ns, {}
    launch.tables.throughput = dict.fromkeys(launch.tables.throughput)
    (warning,) = analyse(made).warnings
    assert blamed in warning


@pytest.mark.parametrize("name", ["15-kde-cuda", "22-synth-cuda"])
def test_no_distance_is_given_where_the_arithmetic_after_the_fix_is_unknown(name):
    assert call_distance(corpus.diagnosis(f"submissions/{name}")).startswith("The GPU works for")
