"""ncu's --print-summary gives the launches' count, total and averages, and claims no more."""

import contextlib
from collections import defaultdict
from decimal import Decimal
from functools import cache
from statistics import mean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.analysis.analyse import analyse
from bot.reports import limits
from bot.reports.models import UnreadableFile
from bot.reports.ncu.metrics import Metric
from bot.terminal.report import report_text
from tests.support.profiler_files import csv_rows, csv_text, export, read_one, refusal_of

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=40)
_TITLES = ("Metric Name", "Metric Unit", "Minimum", "Maximum", "Average")


def as_text(*kernels):
    """A kernel is a name, its invocations, and rows of label, unit, least, most and average."""
    rule = " ".join(["-" * 24] * 5)
    lines = ["[7] app@127.0.0.1"]
    for name, count, rows in kernels:
        titles, *body = (" ".join(f"{x:>24}" for x in row) for row in (_TITLES, *rows))
        lines += [f"  {name} (8, 1, 1)x(64, 1, 1), Device 0, CC 9.0, Invocations {count}"]
        lines += ["Section: GPU Speed Of Light Throughput", rule, titles, rule, *body, rule, ""]
    return "\n".join(lines)


def as_csv(*kernels):
    titles = ("Process ID", "Kernel Name", "Block Size", "Grid Size", "Invocations", *_TITLES)
    body = (
        (7, name, "(64, 1, 1)", "(8, 1, 1)", count, *row)
        for name, count, rows in kernels
        for row in rows
    )
    return csv_text([titles, *body])


both_forms = pytest.mark.parametrize("printed", [as_text, as_csv])


def memory_bound(*microseconds):
    rows = [
        ("Memory Throughput", "%", "88.00", "92.00", "90.00"),
        ("Compute (SM) Throughput", "%", "20.00", "22.00", "21.00"),
    ]
    return [*rows, ("Duration", "us", *microseconds)] if microseconds else rows


ALIKE = memory_bound("590.00", "610.00", "600.00")


@cache
def trimul_launches():
    by_kernel = defaultdict(list)
    for launch in read_one(export("trimul.all.txt")).launches:
        by_kernel[launch.name].append(launch)
    return by_kernel


@pytest.mark.parametrize(
    "name", ["per-nvtx.all.txt", "per-gpu.all.fr_FR.txt", "per-kernel.all.csv"]
)
def test_a_summary_holds_the_totals_and_means_of_the_launches(name):
    report = read_one(export(f"trimul.{name}"))
    kernels = analyse(report).kernels
    assert [kernel.launches for kernel in kernels] == [4, 1, 2, 2, 1]
    for kernel in kernels:
        times = [launch.duration_ns for launch in trimul_launches()[kernel.name]]
        assert kernel.total_ns == pytest.approx(sum(times), rel=0.001)
        assert kernel.longest_ns == max(times)
    for launch in report.launches:
        each = trimul_launches()[launch.name]
        assert (launch.grid, launch.compute_capability) == (each[0].grid, "9.0")
        for table, rows in each[0].tables:
            means = {x: mean(getattr(one.tables, table)[x] for one in each) for x in rows}
            assert getattr(launch.tables, table) == pytest.approx(means, abs=0.011)
    (warning,) = report.warnings
    assert "averages" in warning


@pytest.mark.parametrize("form", ["txt", "csv"])
def test_the_raw_summary_per_gpu_has_every_metric_and_the_gpu(form):
    (launch,) = read_one(export(f"hosted_tensor.per-gpu.raw.{form}")).launches
    (raw,) = read_one(export("hosted_tensor.raw.csv")).launches
    assert launch.metrics == pytest.approx(raw.metrics, rel=0.006, abs=0.006)
    assert (launch.device, launch.compute_capability) == ("NVIDIA H200", "9.0")


def test_the_plain_summary_reads_alike_as_text_and_as_csv():
    text, table = (read_one(export(f"hosted_tensor.summary.{x}")) for x in ("txt", "csv"))
    assert text.launches == table.launches
    assert text.launches[0].duration_ns == 30_750


def test_an_older_summary_with_raw_names_and_an_open_table():
    report = read_one("""
      scale(float *, int), Block Size 256, Grid Size 32, Device 0, 12 invocations
        Section: GPU Speed Of Light Throughput
        Metric Name            Metric Unit Minimum  Maximum  Average
        ---------------------- ----------- -------- -------- --------
        gpu__time_duration.sum msecond     1.250000 1.750000 1.500000
""")
    (kernel,) = analyse(report).kernels
    assert (kernel.name, kernel.launches, kernel.total_ns) == ("scale(float *, int)", 12, 18e6)
    assert len(report.warnings) == 1


@both_forms
@seeded
@given(
    kernels=st.lists(
        st.tuples(st.integers(1, 10**5), st.lists(st.integers(1, 10**9), min_size=3, max_size=3)),
        min_size=1,
        max_size=3,
    ),
    locale=st.sampled_from([("", "."), (",", "."), (".", ","), (" ", ","), ("\u202f", ",")]),
)
def test_totals_survive_any_locale(printed, kernels, locale):
    marks = str.maketrans(dict(zip(",.", locale, strict=True)))
    pages, expected = [], {}
    for number, (count, hundredths) in enumerate(kernels):
        least, average, most = (Decimal(x).scaleb(-2) for x in sorted(hundredths))
        values = (f"{x:,}".translate(marks) for x in (least, most, average))
        pages.append((f"k{number}", f"{count:,}".translate(marks), [("Duration", "us", *values)]))
        expected[f"k{number}"] = count, float(average * count * 1000), float(most * 1000)
    totals = analyse(read_one(printed(*pages))).kernels
    assert {x.name: (x.launches, x.total_ns, x.longest_ns) for x in totals} == expected


@both_forms
@seeded
@given(data=st.data())
def test_a_cut_never_changes_a_time_and_damage_never_crashes(printed, data):
    text = printed(("a", 2, ALIKE), ("b", 3, ALIKE))
    at = data.draw(st.integers(1, len(text)))
    with contextlib.suppress(UnreadableFile):
        assert {x.duration_ns for x in read_one(text[:at]).launches} <= {600_000, None}
    with contextlib.suppress(UnreadableFile):
        analyse(read_one(text[:at] + data.draw(st.text(',"\n 1.-x', max_size=4)) + text[at + 2 :]))


@both_forms
def test_the_kernel_with_the_most_time_leads_and_is_said_to_be_an_average(printed):
    short = memory_bound("9.00", "11.00", "10.00")
    analysis = analyse(read_one(printed(("long", 1, ALIKE), ("short", 100, short))))
    assert (analysis.lead, analysis.workload.launches, analysis.workload.seen_ns) == (1, 101, 1.6e6)
    text = report_text(analysis, None, every_launch=False)
    assert "Average of 100 launches\n  short · 10.0 µs" in text
    assert "GPU Throughput (% of peak, average of 100 launches)" in text


@both_forms
@pytest.mark.parametrize(
    ("rows", "kinds", "verdict"),
    [
        (ALIKE, ["memory_bound"], "Memory throughput-bound"),
        (memory_bound("5.00", "1800.00", "600.00"), [], "the longest takes 3.0× as long"),
        (memory_bound(), [], "Without their times"),
    ],
)
def test_only_the_average_of_like_launches_supports_a_finding(printed, rows, kinds, verdict):
    analysis = analyse(read_one(printed(("k", 4, rows))))
    (launch,) = analysis.launches
    assert [x.kind for x in launch.findings] == [x.kind for x in analysis.findings] == kinds
    assert verdict in launch.verdict
    assert launch.tables.throughput == {"Memory [%]": 90, "Compute (SM) [%]": 21}


def test_neighbours_in_a_summary_are_not_taken_for_passes_to_fuse():
    (launch,) = read_one(export("linear.raw.csv")).launches[2:]
    report = read_one(export("linear.raw.csv")).model_copy(update={"launches": [launch] * 3})
    assert "unfused" in [finding.kind for finding in analyse(report).findings]
    launch.longest_ns = launch.duration_ns
    assert "unfused" not in [finding.kind for finding in analyse(report).findings]


def test_tritons_trials_are_recognised_without_their_order():
    text = as_text(("conv", 5, ALIKE), ("void fill<FillFunctor<int>>(int)", 5, ALIKE))
    analysis = analyse(read_one(text.replace("(8, 1, 1)", "(65536, 1, 1)")))
    assert (analysis.autotuning, analysis.workload.seen_ns) == (True, 600_000)


@both_forms
def test_an_average_that_ncu_doubled_is_not_taken(printed):
    rows = [
        ("L2 Hit Rate", "%", "25.50", "26.50", "52.00"),
        ("L1/TEX Hit Rate", "%", "1.25", "1.25", "2.50"),
    ]
    assert read_one(printed(("k", 2, rows))).launches[0].metrics == {Metric.L1_HIT_RATE: 1.25}


@both_forms
def test_the_limit_on_launches_holds(printed, monkeypatch):
    monkeypatch.setattr(limits, "MAX_PRINTED_LAUNCHES", 2)
    report = read_one(printed(*((name, 2, ALIKE) for name in "abc")))
    assert len(report.launches) == 2
    assert "Only the first 2" in report.warnings[1]


def test_tables_without_their_count_are_refused():
    assert "invocations" in refusal_of(as_text(("k", 2, ALIKE)).split("\n", 2)[2])


def test_a_csv_that_was_sorted_or_lost_its_quotes_is_refused():
    titles, *body = csv_rows(as_csv(("a", 2, ALIKE), ("b", 2, ALIKE)))
    assert "mixed" in refusal_of(csv_text([titles, *sorted(body, key=lambda row: row[5])]))
    unquoted = [*body[2][:-3], "590", "00", "610", "00", "600", "00"]
    assert "does not fit" in refusal_of(csv_text([titles, unquoted]))


def test_a_spreadsheet_and_the_programs_output_change_no_figure():
    text = export("hosted_tensor.summary.csv")
    rows = [[n or "", *row[::-1], "", ""] for n, row in enumerate(csv_rows(text))]
    assert read_one(csv_text(rows, delimiter=";", quoting=0)) == read_one(text)
    assert read_one(f"size, 5\n{text}PASS\n1,2,3\n") == read_one(text)


def test_rows_of_which_none_fits_are_refused_and_not_called_empty():
    titles, *body = csv_rows(as_csv(("k", 2, ALIKE)))
    assert "does not fit" in refusal_of(csv_text([titles, *(row[3:] for row in body)]))


def test_a_logs_prefix_changes_no_figure():
    text = export("trimul.per-kernel.all.csv")
    logged = "".join(f"10:11:{n % 60:02} {x}\n" for n, x in enumerate(text.splitlines()))
    assert read_one(logged) == read_one(text)
