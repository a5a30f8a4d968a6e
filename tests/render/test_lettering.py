import warnings

import pytest
from fontTools.ttLib import TTFont
from matplotlib.font_manager import findfont

from bot.render.charts.drawing import cjk_family, draw, fitted, lettering
from bot.render.charts.plots import times_plot


def chart(name):
    with warnings.catch_warnings(action="error"):  # matplotlib warns of a missing glyph
        return draw(times_plot("Best times", [(f"1. {name}", 1e3), ("2. member-2", 2e3)]))


@pytest.fixture
def system_fonts(monkeypatch):
    monkeypatch.setattr("bot.render.charts.drawing.findSystemFonts", lambda: paths)
    paths = []
    cjk_family.cache_clear()
    yield paths
    cjk_family.cache_clear()


@pytest.fixture
def cjk_font(system_fonts, tmp_path):
    """One of matplotlib's own fonts, with a Latin glyph for each of a few CJK characters."""
    with TTFont(findfont("DejaVu Serif")) as font:
        for table in font["cmap"].tables:
            table.cmap |= (
                dict(zip(map(ord, "矩阵乘法器"), "ABCDE", strict=True)) if table.isUnicode() else {}
            )
        for name in font["name"].names:
            name.string = "Test CJK" if name.nameID in (1, 4, 6, 16) else name.string
        font.save(path := tmp_path / "NotoSansCJK-Regular.ttf")
    system_fonts.append(str(path))


def test_the_systems_cjk_font_draws_a_name_which_is_cut_by_its_width(cjk_font):
    assert lettering("矩阵", "sans-serif") == ("矩阵", ["sans-serif", "Test CJK"])
    assert chart("矩阵") != chart("乘法")
    assert (fitted("矩阵乘法", 8), fitted("矩阵乘法器", 8)) == ("矩阵乘法", "矩阵乘…")


@pytest.mark.parametrize(
    ("name", "spelt"), [("矩阵", "JuZhen"), ("행렬", "HaengLyeol"), ("गण é", "gn é")]
)
def test_a_name_that_no_font_has_is_spelt_in_latin_letters(system_fonts, name, spelt):
    assert chart(name) == chart(spelt)
