"""Reports inside zips and zstd streams."""

import json
import sys
import zipfile

import pytest
import zstandard

from bot.reports import limits
from tests.support import recordings
from tests.support.profiler_files import ncu_csv, ncu_text, read_all, read_one
from tests.support.recordings import zipped

HOSTED = recordings.first_zip("hosted_tensor")
REPORT = recordings.entry(HOSTED)
PACKINGS = {
    "bare": lambda: REPORT,
    "repz": lambda: zstandard.compress(REPORT),
    "hosted zip": lambda: HOSTED,
    "lzma zip": lambda: zipped({"profile.ncu-rep": REPORT}, zipfile.ZIP_LZMA),
    "repz in a zip": lambda: zipped({"a.ncu-rep": zstandard.compress(REPORT)}),
    "macos zip": lambda: zipped({"a/": b"", "a/p": REPORT, "__MACOSX/a/._p": b"\0\5\x16\7"}),
}


def lasting(ns, printed=ncu_text):
    return printed(("k", [("Duration", "ns", str(ns))]))


@pytest.mark.parametrize("packing", PACKINGS)
def test_a_report_is_found_by_content_however_it_is_packed(packing):
    pytest.importorskip("ncu_report")
    (report,) = read_all(PACKINGS[packing](), name="notes.csv")
    assert (report.format, report.launches[0].duration_ns) == ("ncu-rep", 30_752)


def test_a_brev_zip_tells_its_shape_verdict_command_and_source():
    files = {
        "stdout.txt": "==PROF== Disconnected from process 7\n",
        "popcorn.log": "benchmark-count: 1\nbenchmark.0.spec: n: 2048; seed: 13\ncheck: fail\n",
        "command.json": json.dumps(["ncu", "--launch-count", "64", "--kernel-name=regex:mm"]),
        "run/submission.py": "print('mine')\n",
        "ncu-details.txt": lasting(5),
        "ncu-details.csv": lasting(5, ncu_csv),
    }
    (report,) = read_all(zipped(files), name="profile.2-n-2048-seed-13.zip")
    assert (report.shape, report.label, report.passed) == (2, "n: 2048; seed: 13", False)
    assert (report.launch_limit, report.kernel_filter) == (64, "regex:mm")
    assert report.submission.text == "print('mine')\n"


def test_several_reports_come_in_order_and_can_be_read_alone():
    archive = zipped({f"profile.{n}/out.txt": lasting(n) for n in (10, 2, 1)})
    reports = read_all(archive)
    assert [(x.shape, x.launches[0].duration_ns) for x in reports] == [(1, 1), (2, 2), (10, 10)]
    assert len({report.label for report in reports}) == 3
    assert read_all(archive, only=2) == [reports[2]]
    with pytest.raises(IndexError):
        read_all(archive, only=3)


def test_one_bad_report_does_not_cost_the_others():
    good, bad = read_all(zipped({"a.txt": lasting(5), "b.txt": lasting("5.7.2025")}))
    assert (good.launches[0].duration_ns, bad.launches) == (5, [])
    assert "not a number" in bad.warnings[0]


def test_reports_past_the_limit_are_left_out_with_a_warning(monkeypatch):
    monkeypatch.setattr(limits, "MAX_REPORTS", 2)
    reports = read_all(zipped({f"{n}.txt": lasting(n) for n in (1, 2, 3)}))
    assert len(reports) == 2
    assert "first 2 of the zip's 3" in reports[0].warnings[0]


def test_an_entrys_name_is_not_used_as_a_path(tmp_path):
    outside = tmp_path / "outside.sqlite"
    timeline = (recordings.FIXTURES / "timelines" / "graph_trace_node.sqlite").read_bytes()
    assert read_one(zipped({str(outside): timeline})).format == "nsys"
    assert not outside.exists()


def test_without_nvidias_reader_the_zips_export_is_shown(monkeypatch):
    monkeypatch.setitem(sys.modules, "ncu_report", None)
    report = read_one(HOSTED)
    assert report.launches[0].tables.throughput["Memory [%]"] == 54.92
    assert "not installed" in report.warnings[0]
