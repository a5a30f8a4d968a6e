import io
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.encoding import decode, decode_text
from bot.reports.text import text_of
from tests.support.recordings import FIXTURES

TEXT = "# Größe: 5 µs\r\nprint('hello')\r\n"


@pytest.mark.parametrize(
    "codec",
    ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"],
)
def test_text_is_the_same_however_it_was_saved(codec):
    assert decode_text(TEXT.encode(codec)) == TEXT


def test_a_windows_character_far_into_the_file_is_kept():
    text = "x = 1\n" * 5_000 + "# 5 µs\n"
    assert decode_text(text.encode("cp1252")) == text


@pytest.mark.parametrize("codec", ["utf-16-le", "utf-16-be", "utf-32-be"])
def test_a_byte_order_mark_decides_and_without_one_wide_text_is_refused(codec):
    assert decode_text(f"\ufeff{TEXT}".encode(codec)) == TEXT
    assert decode_text(TEXT.encode(codec)) is None


@pytest.mark.parametrize("shift", range(3))
def test_a_long_file_is_utf8_wherever_its_sample_ends(shift):
    text = "x" * shift + "矩阵 乘法\n" * 100_000
    with text_of(lambda: io.BufferedReader(io.BytesIO(text.encode()))) as file:
        assert file.read() == text


@pytest.mark.parametrize("data", [random.Random(0).randbytes(4096), bytes(64), b"\x7fELF\2\1\0\0"])
def test_binary_data_is_not_text(data):
    assert decode_text(data) is None


@pytest.mark.parametrize("comment", ["# 矩阵乘法 优化", "# ╔══╗ ✅ →", "# Größe — ±5 µs"])
def test_valid_utf8_is_never_taken_for_anything_else(comment):
    for path in (FIXTURES / "kernels").glob("*/*.py"):
        text = f"{comment}\n{path.read_text()}"
        assert decode(text.encode()) == (text, "utf-8")


@settings(derandomize=True, deadline=None, database=None)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")))
def test_any_valid_utf8_stays_as_it_is(text):
    assert decode_text(text.encode()) == text
