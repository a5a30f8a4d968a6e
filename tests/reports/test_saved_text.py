"""However people save an export, it gives the clean file's figures or names what is wrong."""

import re

import pytest

from tests.support import recordings
from tests.support.profiler_files import (
    csv_rows,
    csv_text,
    export,
    kernel_trace,
    ncu_csv,
    ncu_text,
    read_one,
    refusal_of,
)

_ARCHIVE = recordings.first_zip("hosted_tensor")
SAMPLES = {
    "text": recordings.entry(_ARCHIVE, ".txt").decode(),
    "details": recordings.entry(_ARCHIVE, ".csv").decode(),
    "raw": export("hosted_tensor.raw.csv"),
    "rocprof": kernel_trace((1, "a(int, int)", 1_000, 4_000), (2, "b", 2_000, 2_500)),
}
NOISE = (
    '==PROF== Connected to process 7 (/app)\n==PROF== Profiling "k" - 0: 0%....50%....100%\n'
    '"an open quote, 3.5, 1,5\nDuration us 7.25\n1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17\n'
)
both_forms = pytest.mark.parametrize("printed", [ncu_text, ncu_csv])


def each_line(change):
    return lambda text: "".join(f"{change(*x)}\n" for x in enumerate(text.splitlines(), 95))


def resaved(change=lambda rows: rows, **dialect):
    """As a spreadsheet writes it: few quotes, and every row as wide as the widest."""

    def save(text):
        rows = csv_rows(text)
        width = max(map(len, rows))
        padded = [row + [""] * (width - len(row)) for row in rows]
        return csv_text(change(padded), quoting=0, lineterminator="\r\n", **dialect)

    return save


def with_marks_swapped(cell):
    return cell.translate(str.maketrans(",.", ".,")) if re.fullmatch(r"[\d,.]+", cell) else cell


ANY_FILE = {
    "bom and crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": lambda text: text.replace("\n", "\r"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-be"),
    "windows title": lambda text: f"Größe, in µs\n\n{text}".encode("cp1252"),
    "no last newline": str.rstrip,
    "program output first": lambda text: NOISE + text,
    "a zero byte": lambda text: f"name\0\n{text}",
    "colours": each_line(lambda _, line: f"\x1b]0;ncu\a\x1b[1;32m{line}\x1b(B\x1b[m"),
    "code fence": lambda text: f"Look:\n```\n{text}```\nWhy is it slow?\n",
}
LOGGED = {
    "timestamps": each_line(lambda n, line: f"2025-03-04T10:11:{n % 60:02}.1234567Z {line}"),
    "ranks": each_line(lambda _, line: f"[rank0]:{line}"),
    "compose": each_line(lambda _, line: f"bench-1  | {line}"),
    "logger": each_line(lambda n, line: f"10:11:12,{n} - run - INFO - {line}".rstrip()),
    "line numbers": each_line(lambda n, line: f"{n:6}\t{line}"),
    "quoted": each_line(lambda _, line: f"> {line}"),
    "progress between lines": each_line(lambda _, line: f"{line}\n==PROF== 50%"),
    "unfinished line first": lambda text: f"working...{text}",
    "program output last": lambda text: (
        f"{text}\n-----\n--------\nPASS\nDuration us 7.25\n1,2,3,4,5,6\nerror: 0.5, 0,25\n"
    ),
}
SPREADSHEETS = {
    "commas": resaved(),
    "semicolons": resaved(delimiter=";"),
    "tabs": resaved(delimiter="\t"),
    "title and blank rows": resaved(lambda rows: [["Try 2", ""], ["", ""], *rows, ["", "", ""]]),
    "columns reversed": resaved(lambda rows: [row[::-1] for row in rows]),
    "empty first columns": resaved(lambda rows: [["", "", *row] for row in rows]),
    "row numbers": resaved(lambda rows: [[n or "", *row] for n, row in enumerate(rows)]),
    "decimal commas": resaved(
        lambda rows: [[with_marks_swapped(x) for x in row] for row in rows],
        delimiter=";",
    ),
}


@pytest.mark.parametrize("sample", SAMPLES)
@pytest.mark.parametrize("way", ANY_FILE)
def test_saving_changes_no_figure(sample, way):
    assert read_one(ANY_FILE[way](SAMPLES[sample])) == read_one(SAMPLES[sample])


@pytest.mark.parametrize("sample", ["text", "details", "raw"])
@pytest.mark.parametrize("way", LOGGED)
def test_logging_changes_no_figure(sample, way):
    assert read_one(LOGGED[way](SAMPLES[sample])) == read_one(SAMPLES[sample])


@pytest.mark.parametrize("sample", ["details", "raw", "rocprof"])
@pytest.mark.parametrize("way", SPREADSHEETS)
def test_a_spreadsheet_changes_no_figure(sample, way):
    assert read_one(SPREADSHEETS[way](SAMPLES[sample])) == read_one(SAMPLES[sample])


def test_a_spreadsheet_may_pad_the_numa_table_that_ncu_puts_among_the_rows():
    text = export("hosted_tensor.all.csv")
    assert read_one(resaved()(text)) == read_one(text)


def test_pasting_may_squeeze_the_columns():
    assert read_one(re.sub(" +", " ", SAMPLES["text"])) == read_one(SAMPLES["text"])


@pytest.mark.parametrize("sample", ["text", "details", "raw"])
def test_joined_exports_give_all_their_launches(sample):
    assert read_one(SAMPLES[sample] * 2).launches == read_one(SAMPLES[sample]).launches * 2


@both_forms
@pytest.mark.parametrize(("hint", "ns"), [("12.5", 1_234), ("12,5", 1_234_000)])
def test_one_clear_number_decides_the_decimal_mark_for_the_whole_file(printed, hint, ns):
    text = printed(("a", [("Duration", "us", "1.234")]), ("b", [("Memory [%]", "%", hint)]))
    assert read_one(text).launches[0].duration_ns == ns


@both_forms
def test_a_count_has_no_decimals(printed):
    text = printed(("k", [("gpu__time_duration.sum", "nsecond", "5,120")]))
    assert read_one(text).launches[0].duration_ns == 5_120


@both_forms
@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([("Duration", "us", "1.234")], '"1.234" of "Duration" is ambiguous'),
        ([("Duration", "us", "1.25"), ("Memory [%]", "%", "7,5")], "a different decimal mark"),
        ([("Duration", "ticks", "12")], "no known unit"),
        ([("Duration", "us", "5.7.2025")], "not a number"),
        ([("Memory [%]", "%", "44.982.003")], "lost its decimal mark"),
        ([("Duration", "us", "1.25"), ("Duration", "us", "9.75")], "launches are mixed"),
    ],
)
def test_a_doubtful_figure_is_refused_with_its_cause(printed, rows, cause):
    assert cause in refusal_of(printed(("k", rows)))


def test_two_processes_that_print_at_once_are_not_taken_for_one():
    first, second = (ncu_text(("k", [("Duration", "us", us)])) for us in ("1.25", "9.75"))
    pairs = zip(first.splitlines(), second.splitlines(), strict=True)
    assert "mixed" in refusal_of("".join(f"0: {a}\n1: {b}\n" for a, b in pairs))


@pytest.mark.parametrize("width", [40, 50, 70, 78])
def test_wrapped_tables_are_refused(width):
    text = ncu_text(("k", [("Duration", "ns", "123456")]))
    assert "wrapped" in refusal_of(re.sub(f"(.{{{width}}})(?=.)", "\\1\n", text))


def test_rows_that_a_spreadsheet_put_in_one_cell_are_refused():
    lines = SAMPLES["details"].splitlines()
    assert "single cell" in refusal_of(csv_text([line] for line in lines))


def test_a_csv_sorted_by_metric_is_refused():
    rows = [("Duration", "us", "1.25"), ("Memory [%]", "%", "7.5")]
    titles, *body = csv_rows(ncu_csv(("a", rows), ("b", rows)))
    assert "mixed" in refusal_of(csv_text([titles, *sorted(body, key=lambda row: row[-3])]))


def test_text_that_stops_inside_a_number_drops_it_and_warns():
    text = ncu_text(("k", [("Memory [%]", "%", "7.5"), ("Duration", "ns", "123456")]))
    report = read_one(text.partition("456")[0])
    assert report.launches[0].duration_ns is None
    assert "stops in the middle" in report.warnings[0]


def test_a_csv_that_stops_inside_a_number_is_refused():
    text = ncu_csv(("k", [("Duration", "ns", "123456")]))
    assert "cut short" in refusal_of(text.partition("456")[0])


def test_decimal_commas_without_quotes_are_refused():
    rows = csv_rows(ncu_csv(("k", [("Duration", "us", "12")])))
    assert "does not fit" in refusal_of(csv_text([rows[0], [*rows[1], "75"]]))
