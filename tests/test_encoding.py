import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.encoding import decode, decode_text, detect_encoding
from tests.support.recordings import FIXTURES

TEXT = "# Größe: 5 µs\r\nprint('hello')\r\n"


@pytest.mark.parametrize(
    "codec",
    ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be", "cp1252"],
)
def test_text_is_the_same_however_it_was_saved(codec):
    assert decode_text(TEXT.encode(codec)) == TEXT


def test_a_windows_character_far_into_the_file_is_kept():
    text = "x = 1\n" * 5_000 + "# 5 µs\n"
    assert decode_text(text.encode("cp1252")) == text


def test_a_head_that_ends_inside_a_character_is_still_utf8():
    assert detect_encoding("5 µ".encode()[:-1]) == "utf-8"


@pytest.mark.parametrize("data", [random.Random(0).randbytes(4096), bytes(64), b"\x7fELF\2\1\0\0"])
def test_binary_data_is_not_text(data):
    assert decode_text(data) is None


@pytest.mark.parametrize("comment", ["# 矩阵乘法 优化", "# ╔══╗ ✅ →", "# Größe — ±5 µs"])
def test_valid_utf8_is_never_taken_for_anything_else(comment):
    for path in (FIXTURES / "kernels").glob("*/*.py"):
        text = f"{comment}\n{path.read_text()}"
        assert decode(text.encode()) == (text, "UTF-8")


@settings(derandomize=True, deadline=None, database=None)
@given(st.binary(max_size=64))
def test_decoded_text_never_holds_a_zero_byte(data):
    assert "\0" not in (decode_text(data) or "")
