"""Long names are shortened to what tells them apart."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.analysis.names import shorten
from tests.support.analyses import report


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("matmul_naive(const __half *, int)", "matmul_naive"),
        ("void ns::<unnamed>::scan<float, (int)4>(T1 *)", "scan"),
        ("void unnamed>::fill<float>(T1 *)", "fill"),
        ("std::enable_if<!T2, void>::type gemv<int, 0>(T1)", "gemv"),
        ("void cutlass::Kernel2<cutlass_80_gemm>(Params)", "Kernel2<cutlass_80_gemm>"),
        (
            "void elementwise_kernel<4, unnamed>::relu_kernel(Base &)::[lambda() (instance 1)]"
            "::operator ()() lambda(float) (instance 1)]>(int, T2)",
            "elementwise_kernel<relu_kernel>",
        ),
    ],
)
def test_a_lone_kernel_keeps_what_says_what_it_does(name, short):
    assert shorten([name]) == {name: short}


def test_instances_of_a_template_show_the_arguments_that_differ():
    names = [f"void gemm<float, (int){tile}, (bool)1>(T1 *)" for tile in (64, 128)]
    assert list(shorten(names).values()) == ["gemm<64>", "gemm<128>"]


def test_plain_names_that_differ_late_show_that_part():
    names = [f"{'long_prefix_' * 6}tile{size}_end" for size in (64, 128)]
    first, second = shorten(names, 32).values()
    assert first.endswith("tile64") and second.endswith("tile128")


def test_pytorchs_wrappers_show_their_operation():
    short = shorten(launch.name for launch in report("hosted_many_launches").launches).values()
    assert any("neg_kernel" in name for name in short)
    assert "matmul_tensor" in short


pieces = st.sampled_from(
    ["void ", "a", "kernel_" * 5, "<", ">", "::", "(", ")", ", ", "1", " ", "_"]
)


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(st.lists(st.lists(pieces, max_size=12).map("".join), max_size=12), st.integers(20, 60))
def test_any_names_stay_distinct_and_within_the_width(names, width):
    short = shorten(names, width)
    assert set(short) == set(names)
    assert len(set(short.values())) == len(short)
    assert all(len(text) <= width for text in short.values())
