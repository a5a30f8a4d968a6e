"""Hot lines are lines of the member's own file, and name the cause of a wait."""

import pytest

from bot.analysis.analyse import analyse
from bot.analysis.hot_lines import SourceMap
from bot.reports.models import Launch, Report, SourceFile
from tests.support.analyses import lead, report, upload


def test_a_generated_files_line_becomes_the_members_own():
    first = lead("hosted_naive", upload("matmul/naive")).hot_lines[0]
    assert (first.file, first.line, first.stall) == ("naive.py", 16, "LG Throttle")
    assert first.text.startswith("sum += __half2float(a[row * n + k])")
    assert first.share > 0.95


def test_without_the_upload_the_generated_file_is_shown():
    first = lead("hosted_naive").hot_lines[0]
    assert (first.file, first.line) == ("cuda.cu", 9)


def test_an_upload_with_more_lines_on_top_and_crlf_still_maps():
    text = "# one\n# two\n" + upload("matmul/naive").text
    source = SourceFile(name="mine.py", text=text.replace("\n", "\r\n"))
    assert lead("hosted_naive", source).hot_lines[0].line == 18


def test_triton_lines_take_their_text_from_the_upload():
    lines = lead("hosted_tensor", upload("matmul/tensor")).hot_lines
    assert {line.file for line in lines[:3]} == {"tensor.py"}
    assert "tl.load" in lines[0].text


@pytest.mark.parametrize(
    ("kind", "culprit"),
    [
        ("uncoalesced", "y[row * 4096 + col]"),
        ("atomic_contention", "atomicAdd"),
        ("bank_conflicts", "tile[lane]"),
        ("barrier_wait", "__syncthreads"),
        ("dram_bound", "float4 v ="),
    ],
)
def test_the_line_that_causes_the_wait_is_blamed(kind, culprit):
    lines = lead(f"pattern_{kind}", upload(f"patterns/{kind}")).hot_lines
    assert culprit in lines[0].text
    assert "}" not in [line.text for line in lines]
    assert sum(line.share for line in lines) <= 1.0001


def test_without_line_information_sass_is_shown_with_the_flag_to_add():
    own = report("hosted_library").model_copy(deep=True)
    own.launches[0].name = "my_gemm(float *)"
    (launch,) = analyse(own).launches
    assert launch.hot_lines[0].file is None
    assert "HGMMA" in launch.hot_lines[0].text
    assert "-lineinfo" in launch.hot_lines_note


def test_a_librarys_kernel_gets_neither_sass_nor_the_flag():
    launch = lead("hosted_library")
    assert (launch.origin, launch.hot_lines, launch.hot_lines_note) == ("library", [], None)


def test_only_the_leading_launch_is_detailed():
    analysis = analyse(report("hosted_many_launches"))
    assert [i for i, x in enumerate(analysis.launches) if not x.detailed] == [6]
    assert report("hosted_many_launches").launches[analysis.lead].instructions


@pytest.mark.parametrize(
    ("file_format", "instructions", "words"),
    [("ncu-text", None, "need the .ncu-rep"), ("ncu-rep", [], "No lines were sampled")],
)
def test_a_note_says_why_there_are_none(file_format, instructions, words):
    launches = [Launch(name="work", instructions=instructions)]
    assert (
        words in analyse(Report(format=file_format, launches=launches)).launches[0].hot_lines_note
    )


def test_a_line_that_an_f_string_changed_keeps_its_place():
    own = 'src = f"""\nint i = threadIdx.x;\ny[i] = x[i] * {SCALE};\nz[i] = y[i] + x[i];\n"""'
    built = "#include <cuda.h>\n\n\nint i = threadIdx.x;\ny[i] = x[i] * 2;\nz[i] = y[i] + x[i];\n"
    sources = SourceMap({"/build/cuda.cu": built}, SourceFile(name="mine.py", text=own))
    assert sources.place("/build/cuda.cu", 5) == ("mine.py", 3, "y[i] = x[i] * {SCALE};")


def test_a_library_header_is_not_taken_for_the_members_file():
    text = "return __shfl_down_sync(mask, value, 1);"
    sources = SourceMap({"/cuda/include/warp.h": text}, SourceFile(name="mine.py", text=text))
    assert sources.place("/cuda/include/warp.h", 1).file == "warp.h"
