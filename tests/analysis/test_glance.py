"""A capture's kernels, a launch's key figures, and its roofline."""

import pytest

from bot.analysis.analyse import analyse
from bot.analysis.models import Analysis, Glance
from bot.reports.models import Launch
from tests.support.analyses import analyse_launch, lead, report


def test_kernels_are_listed_by_time_and_the_dominant_one_leads():
    analysis = analyse(report("hosted_many_launches"))
    times = [kernel.total_ns for kernel in analysis.kernels]
    assert times == sorted(times, reverse=True)
    assert analysis.total_ns == sum(launch.duration_ns for launch in analysis.launches)
    assert analysis.launches[analysis.lead].name == analysis.kernels[0].name
    assert analysis.hit_launch_limit
    assert Analysis.model_validate_json(analysis.model_dump_json()) == analysis


def test_the_launch_at_a_glance():
    glance = lead("pattern_low_occupancy").glance
    assert (glance.grid, glance.block) == ((4224, 1, 1), (64, 1, 1))
    assert (glance.waves, glance.shared_bytes) == (32, 204800)
    assert glance.theoretical_occupancy == pytest.approx(100 * 2 / 64)


def test_what_was_not_measured_is_none():
    launch = analyse_launch(Launch(name="work"))
    assert (launch.glance, launch.roofline) == (Glance(), None)


@pytest.mark.parametrize(
    ("name", "precision", "operations"),
    [
        ("hosted_library", "Tensor FP16", 2 * 2048**3),
        ("hosted_naive", "FP32", 2 * 2048**3),
        ("pattern_fma_bound", "FP32", 2 * 4224 * 256 * 512 * 8),
        ("pattern_fp64_pipe", "FP64", 2 * 4224 * 256 * 400 * 4),
    ],
)
def test_the_roofline_counts_the_arithmetic_in_the_source(name, precision, operations):
    launch = lead(name)
    (roof,) = launch.roofline.roofs
    assert roof.name == precision
    assert roof.achieved_flops * launch.duration_ns / 1e9 == pytest.approx(operations, rel=0.05)
    assert roof.achieved_flops < roof.peak_flops
    assert launch.roofline.peak_bytes_per_s == pytest.approx(4.8e12, rel=0.01)
