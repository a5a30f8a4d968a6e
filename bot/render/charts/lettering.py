"""Which font draws a chart's text. Members' names and comments come in every script."""

import re
import unicodedata
from functools import cache
from pathlib import Path

from anyascii import anyascii
from matplotlib.font_manager import FontProperties, findfont, findSystemFonts, fontManager, get_font

# The files of the usual CJK fonts on Linux, macOS and Windows, the best first.
_CJK_FILES = ("NotoSansCJK.*Regular", "SourceHanSans.*Regular", "wqy-", "Hiragino Sans GB", "msyh")


@cache
def cjk_family() -> str | None:
    """The system's font for Chinese, Japanese and Korean, if it has one."""
    paths = sorted(findSystemFonts())
    for pattern in _CJK_FILES:
        if path := next((x for x in paths if re.match(pattern, Path(x).name)), None):
            fontManager.addfont(path)
            return get_font(path).family_name
    return None


def lettering(text: str, family: str) -> tuple[str, list[str]]:
    """The text as it can be drawn, and its fonts. What no font has is spelt in Latin letters."""
    if all(_has(family, character) for character in text):
        return text, [family]
    families = [family, *filter(None, [cjk_family()])]
    drawn = (x if any(_has(each, x) for each in families) else anyascii(x) for x in text)
    return "".join(drawn), families


def _has(family: str, character: str) -> bool:
    if character.isascii():
        return True
    return bool(get_font(findfont(FontProperties(family=[family]))).get_char_index(ord(character)))


def columns(text: str) -> int:
    """How wide it is drawn. A CJK character is as wide as two others."""
    drawn, _ = lettering(text, "sans-serif")
    return sum(2 if unicodedata.east_asian_width(x) in "WF" else 1 for x in drawn)


def fitted(text: str, most_columns: int) -> str:
    if columns(text) <= most_columns:
        return text
    while columns(text) >= most_columns:
        text = text[:-1]
    return f"{text}…"
