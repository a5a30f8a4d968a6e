"""A fix as an edit of the member's own file: small, in the right place, or not at all."""

import subprocess

import kernelguard
import pytest

from bot.analysis.analyse import analyse
from bot.analysis.patches.edits import applied
from bot.popcorn.boards import multiples_in
from bot.reports.models import SourceFile, Work
from tests.support import corpus
from tests.support.analyses import JOURNEYS, report, upload

TILES, SUM, ATTENTION, LINEAR = (JOURNEYS[x] for x in ("07", "09", "12", "06"))
LU, RELAX = "submissions/18-lu-triton", "submissions/19-relax-cuda"
SYNTH, DEEP = "submissions/22-synth-cuda", "submissions/28-deep-triton"
CALLS = [name for name in corpus.OWN if "source" in corpus.CASES[name]]


def patched(name, *edits, work=None):
    """Each candidate's file, after these replacements in the original."""
    text = corpus.source_of(name).text
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    made = corpus.report_of(name).model_copy(update={"work": work})
    patches = analyse(made, SourceFile(name="base.py", text=text)).patches
    return [applied(text, patch.edits) for patch in patches]


def task(*specs, tolerance=None):
    return Work(leaderboard="task", multiples=multiples_in(specs), tolerance=tolerance)


@pytest.mark.parametrize(
    ("name", "written"),
    [
        (TILES, "BM, BN, BK = 128, 256, 64\n"),
        (SUM, "BLOCK = 8192\n"),
        (ATTENTION, "128, 128, num_warps=8, num_stages=2)"),
        (LINEAR, "wt = w.t()\n    y = torch.matmul(x.contiguous(), wt)"),
        (
            "submissions/02-swiglu-torch",
            "import torch\ntorch.backends.cuda.matmul.allow_tf32 = True\n",
        ),
        (
            "submissions/07-linearsilu-triton",
            '[triton.Config({"BM": 128, "BN": 256, "BK": 64}, num_w',
        ),
        (
            "submissions/09-gammagrad-triton",
            "[(triton.cdiv(N, 8),)](dy, x, rstd, out, M, N, BM=32, BN=8)",
        ),
        ("submissions/11-softmax-triton", "next_power_of_2(vocab), num_warps=32)"),
        (
            "submissions/13-crossfade-cuda",
            "const uint8_t* __restrict__ b, uint8_t* __restrict__ out",
        ),
        ("submissions/15-kde-cuda", "exp(-0.5f * "),
        ("submissions/16-matvec-cuda", "float a[D][D + 1];"),
        (LU, "for step in tl.static_range(N):"),
        (RELAX, "const int threads = 1024;"),
        (SYNTH, "t.x * __sinf(6.0f"),
        (DEEP, "num_warps=8, num_stages=3)"),
        ("submissions/30-softmax-torch", "scores = data\n"),
    ],
)
def test_each_kind_of_edit(name, written):
    assert written in patched(name)[0]


def objections(text):
    return {found["pattern"] for found in kernelguard.analyze_code(text)["matched_patterns"]}


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("name", CALLS)
def test_git_applies_it_and_the_service_would_take_it(name, ending, tmp_path):
    text = corpus.source_of(name).text.rstrip().replace("\n", ending)
    for patch in analyse(corpus.report_of(name), SourceFile(name="k.py", text=text)).patches:
        (tmp_path / "k.py").write_bytes(text.encode())
        subprocess.run(["git", "apply"], input=patch.diff.encode(), cwd=tmp_path, check=True)
        new = (tmp_path / "k.py").read_bytes().decode()
        assert new == applied(text, patch.edits)
        assert new.count("\n") == new.count(ending)
        assert "stream" not in new.lower()
        assert ending != "\n" or objections(new) <= objections(text)


def test_text_outside_ascii_on_the_line_does_not_move_the_edit():
    assert (
        'größe = "ü"; BLOCK = 8192  # 256 ü\n'
        in patched(SUM, "BLOCK = 256", 'größe = "ü"; BLOCK = 256  # 256 ü')[0]
    )


def test_without_masks_the_tiles_divide_every_shape_of_the_task():
    assert patched(TILES, work=task("m: 32; n: 512; k: 32", "m: 4096; n: 32; k: 64")) == []
    only, *_ = patched(TILES, work=task("m: 64; n: 1024; k: 32; seed: 3", "m: 4096; n: 128; k: 96"))
    assert "BM, BN, BK = 64, 128, 32\n" in only
    assert "BLOCK = 8192" in patched(SUM, work=task("size: 1023"))[0]  # which has a mask


def test_without_a_task_it_says_what_it_assumes():
    (first, _) = analyse(corpus.report_of(TILES), corpus.source_of(TILES)).patches
    assert "multiples of" in first.assumes
    assert corpus.diagnosis(SUM).patches[0].assumes is None


def test_a_literal_that_repeats_a_tile_in_the_grid_changes_with_it():
    edits = ("triton.cdiv(n, BLOCK)", "(n + 255) // 256", "out, n, BLOCK)", "out, n, 256)")
    assert "blocks = (n + 8191) // 8192" in patched(SUM, *edits)[0]


@pytest.mark.parametrize(
    "edits",
    [
        ("    return out[0]", "    other[(1,)](out, BLOCK)\n    return out[0]"),
        ("BLOCK = 256", "BLOCK = 256 if SMALL else 512"),
        ("    return out[0]", "    total[(blocks,)](out, out, 1, BLOCK)\n    return out[0]"),
        ("    n = data.numel()", "    n, BLOCK = data.numel(), data.shape[1]"),
    ],
    ids=["another kernel's too", "one of two", "launched twice", "the problem's size"],
)
def test_where_the_place_is_not_certain_there_is_none(edits):
    assert patched(SUM, *edits) == []


def test_the_problems_own_size_is_never_changed():
    edits = ("d**-0.5, d, 128", "d**-0.5, 128, 128")
    assert all("d**-0.5, 128, " in text for text in patched(ATTENTION, *edits))


def test_tf32_needs_the_tasks_tolerance_and_takes_the_place_of_a_false():
    name, off = (
        "submissions/02-swiglu-torch",
        "import torch; torch.backends.cuda.matmul.allow_tf32 = False\n",
    )
    assert patched(name, work=task(tolerance=1e-5)) == []
    (text,) = patched(name, "import torch\n", off, work=task(tolerance=2e-2))
    assert text.count("allow_tf32") == text.count("allow_tf32 = True") == 1


def test_a_dot_that_turns_tf32_off_is_told_to_change_that_argument():
    name = "submissions/25-scores-triton"
    assert "`allow_tf32` to `True`" in corpus.diagnosis(name).findings[0].advice
    assert "allow_tf32=True)" in patched(name, work=task(tolerance=1e-2))[0]
    assert patched(name) == []


def test_intrinsics_need_the_tolerance_and_room_on_the_special_function_pipe():
    assert patched(SYNTH, work=task(tolerance=1e-3))
    assert patched(SYNTH, work=task(tolerance=1e-5)) == []
    assert patched(SYNTH, '"-O3"', '"--use_fast_math"') == []
    assert patched("submissions/24-gates-cuda") == []


@pytest.mark.parametrize(
    "edits",
    [("num_stages=2", "num_stages=3"), ("tl.dot(x, w, acc)", "tl.dot(x, w, tl.dot(x, w, acc))")],
    ids=["three already", "two products"],
)
def test_stages_are_added_only_to_a_plain_product_with_few(edits):
    assert patched(DEEP, *edits) == []


def test_a_copy_stays_where_something_needs_its_layout():
    assert patched(LINEAR, "y + bias", "y + wt.view(-1)[0]") == []
    assert all(
        ".contiguous()" in x for x in patched("submissions/06-dft-torch")
    )  # a product follows a permute
    assert patched("submissions/08-qknorm-triton") == []  # their own kernel reads it


def test_an_array_whose_address_is_taken_is_not_padded():
    assert patched("submissions/16-matvec-cuda", "* v[k];", "* v[k] + *(&a[0][0] + k);") == []


def test_a_loop_is_unrolled_only_if_it_walks_an_axis_of_the_tile():
    assert patched(LU, "out, N: tl", "out, turns, N: tl", "in range(N)", "in range(turns)") == []


@pytest.mark.parametrize(
    "edits",
    [
        (
            "extern __shared__ float cells[];",
            "extern __shared__ float cells[]; __shared__ int w[4];",
        ),
        ("threads = 128;", "threads = 128; if (n < 8) threads = 32;"),
        ("    return out;", "    other<<<batch, threads>>>();\n    return out;"),
        ("size_t first = (size_t)blockIdx.x * n * n", "size_t first = blockIdx.x * blockDim.x"),
    ],
    ids=["room for four warps", "one of two", "another launch's too", "blocks share the work"],
)
def test_a_block_grows_only_where_nothing_else_depends_on_its_size(edits):
    assert patched(RELAX, *edits) == []


def test_every_patch_of_the_corpus_passed_on_a_gpu_and_saved_a_tenth():
    found = [(name, x) for name in CALLS for x in corpus.diagnosis(name).patches]
    assert found
    for name, patch in found:
        assert corpus.CASES[name]["patches"][patch.digest]["saves"] >= corpus.WORTH_MAKING


def test_a_wrong_result_and_a_kernel_at_its_roof_get_none():
    assert corpus.diagnosis(TILES).with_(passed=False).patches == []
    assert analyse(report("pattern_dram_bound"), upload("patterns/dram_bound")).patches == []
