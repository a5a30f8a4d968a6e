import pytest

from bot.analysis.analyse import analyse
from bot.render.brief import brief
from bot.reports.models import SourceFile
from tests.support.analyses import report, upload


@pytest.mark.parametrize(
    "filler", ["x = 1  # ```\n" * 20_000, "# " + "漢" * 300_000], ids=["lines", "one"]
)
def test_a_huge_file_keeps_its_hot_line_under_40_kb_and_in_its_fence(filler):
    source = SourceFile(name="naive.py", text=upload("matmul/naive").text + filler)
    text = brief(analyse(report("hosted_naive"), source), source=source, description="漢" * 50_000)
    assert len(text.encode()) < 40_000
    assert "__half2float" in text
    assert "### Warp State" in text
    fence = None
    for row in text.splitlines():
        if row.startswith("```") and fence in (None, row):
            fence = None if fence else row
        assert not (fence and row.startswith("## "))
    assert fence is None


def test_a_pipelines_brief_has_its_waits_and_its_main_loop():
    text = brief(analyse(report("redundant_issue")))
    assert len(text.encode()) < 40_000
    for words in ("Who waits for whom", "UTMALDG", "BRA.U.ANY 0x"):
        assert words in text


def test_a_probed_brief_has_each_lines_time():
    source = SourceFile(name="a.py", text="\n".join(f"line{n}" for n in range(1, 20)))
    assert "GPU time" in brief(analyse(report("probed_grayscale"), source), source=source)


def test_without_source_lines_a_long_file_is_shown_from_its_kernel():
    own = "__global__ void kernel(int* tiles) {\n"
    source = SourceFile(name="a.cu", text="// a helper\n" * 9000 + own + "work();\n" * 9000)
    text = brief(analyse(report("one_stage"), source), source=source)
    assert f"9001 {own}" in text
    assert 30_000 < len(text.encode()) < 40_000
