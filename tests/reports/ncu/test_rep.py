"""Nsight Compute's own report: its figures equal ncu's, and a broken one is refused."""

import gc
import hashlib
import math
import sys

import psutil
import pytest

from bot.reports.models import UnreadableFile
from bot.reports.ncu import rep as ncu_rep
from bot.reports.ncu.metrics import tables_from_metrics
from bot.reports.ncu.rep_blocks import copy_slim
from tests.support.analyses import read_bytes, report, report_bytes
from tests.support.recordings import FIXTURES, expected

RECORDINGS = sorted(path.stem for path in (FIXTURES / "expected").glob("*.json"))


def as_printed(rows):
    return {label: float(f"{value:.2f}") for label, value in rows.items()}


@pytest.mark.parametrize("name", RECORDINGS)
def test_every_row_equals_what_ncu_prints(name):
    for shape, printed in expected(name).items():
        data = report_bytes(name, int(shape))
        assert hashlib.sha256(data).hexdigest() == printed["report_sha256"]
        for launch, wanted in zip(
            report(name, int(shape)).launches, printed["launches"], strict=True
        ):
            assert wanted["name"] in launch.name
            assert launch.duration_ns == wanted["duration_ns"]
            assert {key: as_printed(rows) for key, rows in launch.tables} == wanted["tables"]


@pytest.mark.parametrize(
    ("capability", "metric", "label"),
    [
        ("10.0", "sm__pipe_tc_cycles_active", "TC"),
        ("10.0", "sm__mem_tensor_cycles_active", "TMEM (Tensor Memory)"),
        ("10.0", "sm__pipe_tma_cycles_active", "TMA"),
        ("10.0", "sm__pipe_tensor_subpipe_hmma_cycles_active", "Tensor (FP)"),
        ("10.0", "sm__pipe_tensor_subpipe_imma_cycles_active", "Tensor (INT)"),
        ("10.0", "sm__pipe_tensor_subpipe_dmma_cycles_active", "Tensor (DP)"),
        ("10.0", "sm__pipe_shared_cycles_active", "Shared (FP64+Tensor)"),
        ("8.0", "sm__pipe_tensor_op_dmma_cycles_active", "Tensor (DP)"),
        ("8.9", "sm__pipe_tensor_cycles_active_v2", "Tensor (All)"),
        ("8.9", "sm__pipe_tensor_op_hmma_cycles_active_v2", "Tensor (FP)"),
        ("7.5", "sm__pipe_shared_cycles_active", "Shared (FP16+Tensor)"),
    ],
)
def test_other_gpus_pipes_are_of_active_cycles(capability, metric, label):
    values = {
        f"{metric}.avg.pct_of_peak_sustained_active": 70.0,
        f"{metric}.avg.pct_of_peak_sustained_elapsed": 20.0,
    }
    assert tables_from_metrics(values.get, capability).pipes == {label: 70.0}


def test_nan_is_not_measured_and_not_zero():
    assert set(tables_from_metrics(lambda name: math.nan, None).throughput.values()) == {None}


def test_provenance_and_capture_options():
    plain, filtered = report("hosted_naive"), report("hosted_filtered")
    assert (plain.device, plain.profiler_version) == ("NVIDIA H200", "2025.3.1")
    assert (plain.launch_limit, plain.kernel_filter) == (10, "")
    assert filtered.kernel_filter == "regex:matmul"


@pytest.mark.parametrize(("detail", "wanted"), [("all", [0, 1, 2, 3]), (1, [1]), (9, [])])
def test_detail_chooses_whose_instructions_are_read(detail, wanted):
    launches = read_bytes(report_bytes("hosted_graph"), detail).launches
    assert [i for i, launch in enumerate(launches) if launch.instructions is not None] == wanted


def test_nvidias_rule_messages_are_plain_text():
    rules = report("hosted_naive").launches[0].rules
    assert any(rule.speedup_percent for rule in rules)
    assert all(
        rule.message and "@section" not in rule.message and "@url" not in rule.message
        for rule in rules
    )


def test_a_report_of_a_newer_format_is_read_whole(monkeypatch):
    monkeypatch.setattr("bot.reports.ncu.rep_blocks._KNOWN_VERSION", -1)
    whole = read_bytes(report_bytes("pattern_small_grid"))
    monkeypatch.undo()
    assert whole == read_bytes(report_bytes("pattern_small_grid"))


def test_a_newer_report_that_is_cut_short_is_still_refused(monkeypatch):
    monkeypatch.setattr("bot.reports.ncu.rep_blocks._KNOWN_VERSION", -1)
    data = report_bytes("hosted_graph")
    with pytest.raises(UnreadableFile, match="cut short"):
        read_bytes(data[: len(data) * 9 // 10])


def test_a_report_framed_in_another_way_is_read_with_a_warning(monkeypatch):
    monkeypatch.setattr(ncu_rep, "copy_slim", lambda *_: None)
    monkeypatch.setattr(ncu_rep, "MOST_LAUNCHES", 2)
    unchecked, capped = read_bytes(report_bytes("hosted_graph")).warnings
    assert "newer Nsight Compute" in unchecked
    assert "first 2 of the report's 4 launches" in capped


@pytest.mark.parametrize("kept", [0, 100])
def test_if_the_slim_copy_does_not_load_the_original_is_read(monkeypatch, kept):
    def spoiling(source, target, *rest):
        contents = copy_slim(source, target, *rest)
        target.truncate(kept)
        return contents

    whole = report("pattern_small_grid")
    monkeypatch.setattr(ncu_rep, "copy_slim", spoiling)
    assert read_bytes(report_bytes("pattern_small_grid")) == whole


def test_the_reader_carries_on_without_the_private_destructor(monkeypatch):
    import ncu_report

    whole = report("pattern_small_grid")
    monkeypatch.delattr(ncu_report.IMetric, "__swig_destroy__")
    assert read_bytes(report_bytes("pattern_small_grid")) == whole


@pytest.mark.parametrize("known_version", [7, -1])
def test_launches_past_the_cap_are_counted_in_a_warning(monkeypatch, known_version):
    monkeypatch.setattr("bot.reports.ncu.rep_blocks._KNOWN_VERSION", known_version)
    monkeypatch.setattr(ncu_rep, "MOST_LAUNCHES", 2)
    capped = read_bytes(report_bytes("hosted_graph"))
    assert len(capped.launches) == 2
    assert "first 2 of the report's 4 launches" in capped.warnings[0]


@pytest.mark.parametrize("name", ["hosted_tensor", "hosted_graph"])
@pytest.mark.parametrize("part", [0.00001, 0.001, 0.1, 0.5, 0.9, 0.99999])
def test_a_cut_report_is_refused(name, part):
    data = report_bytes(name)
    with pytest.raises(UnreadableFile, match="cut short"):
        read_bytes(data[: int(len(data) * part)])


@pytest.mark.parametrize(
    "data", [b"", b"hello", b"NVR\0", b"NVR\0" + bytes(64), b"NVR\0" + b"\xff" * 64]
)
def test_junk_is_refused(data):
    with pytest.raises(UnreadableFile):
        read_bytes(data)


def test_without_nvidias_package_the_way_out_is_named(monkeypatch):
    data = report_bytes("hosted_tensor")
    monkeypatch.setitem(sys.modules, "ncu_report", None)
    ncu_rep.warm_up()
    with pytest.raises(UnreadableFile, match="--print-details all"):
        read_bytes(data)


def test_reading_again_and_again_keeps_no_launch_alive():
    def resident_after(reads):
        for _ in range(reads):
            read_bytes(report_bytes("hosted_naive"))
        gc.collect()
        return psutil.Process().memory_info().rss

    ncu_rep.warm_up()
    settled = resident_after(10)
    # Each launch that stayed alive would add about 500 kB.
    assert resident_after(40) - settled < 10_000_000
