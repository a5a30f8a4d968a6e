import pytest

from bot.render.emitters import as_discord, as_markdown, as_text
from bot.render.sections import Block, Bold, Code, Entries, Entry, Grid, Join, Prose, Quote, Section

HOSTILE = "@everyone **x** ``` \x1b[31m\n# y"
KERNELS = Entries(
    [Entry([Code("gemm"), Bold("90%")], ["2 × 1 ms"]), Entry([Code("f"), None], ["1"])]
)


def test_one_table_is_stacked_for_a_phone_and_in_columns_for_a_terminal():
    assert as_discord(KERNELS) == "`gemm` · **90%**\n2 × 1 ms\n`f`\n1"
    assert (
        as_text([Section("Kernels", [KERNELS])]) == "Kernels\n  gemm  90%  2 × 1 ms\n  f          1"
    )


def test_figures_keep_their_digits():
    assert as_discord(Grid([("ALU", "8.30"), ("Tensor", "1e3")], "right")) == (
        "```\nALU    8.30\nTensor  1e3\n```"
    )


def test_a_section_without_content_is_left_out():
    empty = Section("Title", [None, "", Join(None, Bold("")), Grid([]), Entries([])])
    assert (as_discord(*empty.rows), as_text([empty]), as_markdown(empty)) == ("", "", "")


@pytest.mark.parametrize("kind", [Quote, Code, Prose])
def test_other_peoples_words_stay_on_their_line_and_carry_no_escape(kind):
    section = Section(None, [kind(HOSTILE)])
    for emitted in as_discord(*section.rows), as_text([section]), as_markdown(section):
        assert "everyone" in emitted
        assert not set(emitted) & set("\n\x1b")


def test_a_block_cannot_close_its_own_fence():
    section = Section(None, [Block(["```", "# a heading"])])
    assert as_discord(*section.rows).count("```") == 2
    assert as_markdown(section) == "````\n```\n# a heading\n````"
