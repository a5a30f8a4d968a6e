"""What holds for any figures, and for any damage to a file."""

import contextlib
from collections import Counter
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.reports.models import UnreadableFile
from tests.support.profiler_files import (
    kernel_trace,
    ncu_csv,
    ncu_text,
    nsys_export,
    read_all,
    read_one,
)
from tests.support.recordings import zipped

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)

NS_BY_UNIT = {"ns": 1, "nsecond": 1, "us": 10**3, "usecond": 10**3, "ms": 10**6, "second": 10**9}
# Each locale's mark between thousands, and its decimal mark.
locales = st.sampled_from(
    [("", "."), (",", "."), ("'", "."), ("", ","), (".", ","), (" ", ","), ("\u202f", ",")]
)
names = st.from_regex(r"[a-z_]{1,8}(<int, [0-9]{1,3}>)?(\(float \*, int\))?", fullmatch=True)
hundredths = st.integers(1, 10**9).map(lambda number: Decimal(number).scaleb(-2))
launches = st.lists(
    st.tuples(names, hundredths, st.sampled_from(list(NS_BY_UNIT))), min_size=1, max_size=4
)
dispatches = st.lists(
    st.tuples(st.integers(0, 2), st.sampled_from("abc"), st.integers(1, 300), st.integers(1, 50)),
    min_size=1,
    max_size=25,
)

_ROWS = [("Elapsed Cycles", "cycle", "53,396"), ("Duration", "us", "30.75")]
_TRACE = kernel_trace((1, "a(int, int)", 1_000, 4_000), (2, "b", 2_000, 2_500))
FILES = {
    "text": ncu_text(("a", _ROWS), ("b", _ROWS)).encode(),
    "csv": ncu_csv(("a", _ROWS), ("b", _ROWS)).encode(),
    "rocprof": _TRACE.encode(),
    "zip": zipped({"1_kernel_trace.csv": _TRACE}),
    "sqlite": nsys_export("PRAGMA page_size = 512; VACUUM", kernels=[(1, 5, 0, 0, 1)]),
}


@pytest.mark.parametrize("printed", [ncu_text, ncu_csv])
@seeded
@given(launches=launches, locale=locales)
def test_durations_survive_any_locale_and_unit(printed, launches, locale):
    marks = str.maketrans(dict(zip(",.", locale, strict=True)))
    pages = [(name, [("Duration", unit, f"{x:,}".translate(marks))]) for name, x, unit in launches]
    read = [(launch.name, launch.duration_ns) for launch in read_one(printed(*pages)).launches]
    assert read == [(name, float(x * NS_BY_UNIT[unit])) for name, x, unit in launches]


def as_rocprof(events):
    return kernel_trace(*events)


def as_nsys(events):
    kernels = [(start, end, gpu, 0, ord(name)) for gpu, name, start, end in events]
    return nsys_export(strings=[(ord(name), name) for name in "abc"], kernels=kernels)


@pytest.mark.parametrize("traced", [as_rocprof, as_nsys])
@seeded
@given(dispatches=dispatches)
def test_totals_and_idle_shares_match_a_count_of_every_nanosecond(traced, dispatches):
    events = [(gpu, name, start, start + ns) for gpu, name, start, ns in dispatches]
    totals, busy = Counter(), {}
    for gpu, name, start, end in events:
        totals[name] += end - start
        busy.setdefault(gpu, set()).update(range(start, end))
    span = max(event[3] for event in events) - min(event[2] for event in events)

    timeline = read_one(traced(events)).timeline
    assert {kernel.name: kernel.total_ns for kernel in timeline.kernels} == totals
    assert [x.total_ns for x in timeline.kernels] == sorted(totals.values(), reverse=True)
    idle = [1 - len(busy[gpu]) / span for gpu in sorted(busy)]
    assert [lane.idle_share for lane in timeline.lanes] == pytest.approx(idle)


@pytest.mark.parametrize("name", FILES)
@seeded
@given(data=st.data())
def test_damage_gives_a_report_or_a_refusal_and_never_a_crash(name, data):
    content = bytearray(FILES[name])
    for _ in range(data.draw(st.integers(1, 3))):
        at = data.draw(st.integers(0, len(content)))
        content[at : at + data.draw(st.integers(0, 4))] = data.draw(st.binary(max_size=4))
    with contextlib.suppress(UnreadableFile):
        for report in read_all(bytes(content)):
            report.model_dump_json()


@pytest.mark.parametrize("name", ["text", "csv"])
@seeded
@given(data=st.data())
def test_a_cut_never_changes_a_duration(name, data):
    cut = FILES[name][: data.draw(st.integers(1, len(FILES[name])))]
    with contextlib.suppress(UnreadableFile):
        assert {launch.duration_ns for launch in read_one(cut).launches} <= {30_750, None}
