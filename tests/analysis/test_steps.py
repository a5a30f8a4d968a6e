"""A step is held against the member's file, their task and their GPU before it is shown."""

import re

import pytest

from bot.analysis.analyse import analyse
from bot.analysis.source.python import parsed
from bot.analysis.source.triton import triton_kernel
from bot.popcorn.boards import tolerance_in
from bot.reports.models import SourceFile, Work
from bot.reports.ncu.metrics import Metric
from tests.support import corpus
from tests.support.analyses import JOURNEYS, kinds, report, upload

CALLS = [name for name in corpus.OWN if "source" in corpus.CASES[name]]


def advised(name, *, tolerance=None, edit=("", ""), capability=None, **metrics):
    name = JOURNEYS.get(name, name)
    made, source = corpus.report_of(name).model_copy(deep=True), corpus.source_of(name)
    made.work = Work(leaderboard="task", tolerance=tolerance)
    for launch in made.launches:
        launch.metrics |= {Metric[key]: value for key, value in metrics.items()}
        launch.compute_capability = capability or launch.compute_capability
    assert edit[0] in source.text
    return analyse(made, SourceFile(name="base.py", text=source.text.replace(*edit)))


def fixes(analysis):
    return [finding.fix for finding in analysis.findings]


@pytest.mark.parametrize(
    ("reference", "tolerance"),
    [
        ("check = make_match_reference(ref, rtol=2e-02, atol=1e-03)", 2e-2),
        ("check = make_match_reference(ref)", 1e-5),
        ("RTOL = 1e-2\nok = close(a, b, rtol=0.001)\n# once rtol=1e-7", 1e-3),
        ("allowed = 20 * n * torch.finfo(torch.float32).eps", 1e-5),
        ("ok = verbose_allequal(a, b)", None),
    ],
)
def test_a_tasks_tolerance_is_read_from_its_reference(reference, tolerance):
    assert tolerance_in(reference) == tolerance


def test_tf32_is_advised_only_where_the_task_allows_it_and_the_floor_follows():
    loose, tight = advised("01", tolerance=2e-2), advised("01", tolerance=1e-3)
    assert fixes(loose)[0] == "use_tf32"
    assert "tolerance is 2e-2" in loose.findings[0].advice
    assert "use_tf32" not in fixes(tight)
    assert tight.floor.ns > 1.5 * loose.floor.ns


def test_with_no_known_tolerance_it_says_what_it_needs_beside_an_exact_fix():
    first, second, *_ = advised("01").findings
    assert "has to be 5e-3 or looser" in first.advice
    assert second.needs_tolerance is None


def test_an_author_who_turns_tf32_off_is_overruled_only_by_a_loose_task():
    off = ("import torch\n", "import torch; torch.backends.cuda.matmul.allow_tf32 = False\n")
    assert "use_tf32" not in fixes(advised("01", edit=off))
    assert "use_tf32" in fixes(advised("01", edit=off, tolerance=2e-2))


def test_ieee_is_never_overruled():
    ieee = ("float acc = 0;", 'float acc = 0; /* "ieee" */')
    assert "use_tf32" in fixes(advised("17", tolerance=2e-2))
    assert "use_tf32" not in fixes(advised("17", tolerance=2e-2, edit=ieee))


@pytest.mark.parametrize("name", CALLS)
def test_what_a_step_says_to_drop_or_change_is_in_the_file_and_so_is_its_line(name):
    text = corpus.source_of(name).text
    for finding in corpus.diagnosis(name).findings:
        own = re.findall(r"`\.(\w+)\(\)`|`([A-Z][A-Z_0-9]*)`", finding.advice)
        assert [x for x in map("".join, own) if not re.search(rf"\b{x}\b", text)] == []
        assert (
            not finding.code or finding.code.rstrip("…") in text.split("\n")[finding.lines[0] - 1]
        )
        if re.search("torch.compile|CUDA graph", finding.advice):
            assert "competition's rules" in finding.advice


@pytest.mark.parametrize(
    ("name", "words", "line"),
    [
        (JOURNEYS["06"], "Drop `.contiguous()`", 6),
        (JOURNEYS["07"], "`BM`, `BN` and `BK` (now 32 × 32 × 32)", 5),
        (JOURNEYS["09"], "raise `BLOCK` (now 256)", 5),
        (JOURNEYS["14"], "MMA instructions", 17),
        (JOURNEYS["16"], "`cudaMalloc` and `cudaFree`", 30),
        ("submissions/04-gqadecode-torch", "Do not repeat the data", 9),
        ("submissions/05-kmeans-torch", "Selecting by a mask", 10),
        ("submissions/08-qknorm-triton", "several rows at once", 22),
    ],
)
def test_the_step_fits_the_code_and_has_its_causes_line(name, words, line):
    first = corpus.diagnosis(name).findings[0]
    assert (words in first.advice, first.lines[0]) == (True, line)


def test_a_bank_conflict_is_placed_at_its_access_and_names_its_array():
    first = corpus.diagnosis("submissions/16-matvec-cuda").findings[0]
    array = re.search(r"row of `(\w+)`", first.advice)[1]
    assert f"{array}[" in first.code
    assert "__syncthreads" not in first.code


def test_a_copy_that_a_library_call_makes_is_not_taken_for_a_written_one():
    first = advised("06", edit=(".contiguous()", "")).findings[0]
    assert "no explicit copy" in first.advice


@pytest.mark.parametrize(
    "full", [{"SHARED_DYNAMIC": 200_000}, {"REGISTERS": 248, "BLOCK_THREADS": 256}]
)
def test_tiles_that_cannot_grow_are_not_told_to(full):
    assert fixes(advised("07"))[0] == "larger_tiles"
    assert not re.search("Raise `BM`", " ".join(x.advice for x in advised("07", **full).findings))


def test_a_stage_that_does_not_fit_is_not_advised_and_that_depends_on_the_gpu():
    def step(capability):
        made = report("two_stages").model_copy(deep=True)
        made.launches[0].compute_capability = capability
        made.launches[0].metrics[Metric.SHARED_DYNAMIC] = 96_000
        return analyse(made).findings[0].advice

    assert step("9.0").startswith("Add stages")
    assert "Another stage would not fit" in step("12.0")


def test_a_constant_that_was_timed_on_hopper_gives_no_percentage_elsewhere():
    assert advised("07").findings[0].share
    on_blackwell = advised("07", capability="10.0").findings[0]
    assert (on_blackwell.fix, on_blackwell.share) == ("larger_tiles", None)
    assert advised("12").findings[0].share is None


def test_a_calls_only_launch_is_not_told_to_fuse():
    for made in (corpus.report_of("probed/tiny"), report("pattern_dram_bound")):
        (only,) = analyse(made).findings
        assert "fuse" not in only.advice.lower()


def test_a_saturated_pipe_is_named_beside_a_lesser_cost():
    assert kinds(analyse(corpus.report_of("probed/unequal_layers"))) == [
        "no_tensor_cores",
        "tensor_bound",
    ]


def test_a_cutlass_kernel_is_its_authors_to_tune_even_without_the_source():
    made = report("one_stage").model_copy(deep=True)
    made.launches[0].name = "void cutlass::device_kernel<cutlass::gemm::kernel::GemmUniversal<>>(T)"
    assert "stage count" in analyse(made).findings[0].advice


def test_lines_are_rebuilt_where_the_report_lacks_the_generated_file():
    bare = report("hosted_naive").model_copy(update={"sources": {}})
    analysis = analyse(bare, upload("matmul/naive"))
    assert analysis.launches[0].hot_lines[0].line == analysis.findings[0].lines[0] == 16


KERNEL = """
@triton.jit
def k(x, S, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    d = tl.arange(0, D)
    for at in {loop}:
        tl.store(x + rows[:, None] * D + d + tl.arange(0, BN), 0)
"""


@pytest.mark.parametrize("loop", ["range(0, S, BN)", "range(tl.cdiv(S, BN))"])
@pytest.mark.parametrize(
    ("launch", "tiles"),
    [
        ("k[(s // 128,)](x, s, 128, 128, 32)", [("BM", 128), ("BN", 32)]),
        (
            "ROWS, N = 64, 16\nk[(cdiv(s, ROWS),)](x, s, D=64, BM=ROWS, BN=N)",
            [("ROWS", 64), ("N", 16)],
        ),
        ("grid = lambda m: (cdiv(s, m['BM']),)\nk[grid](x, s, 64)", [("BM", None), ("BN", None)]),
        ("k[(b,)](x, s, 64, next_power_of_2(s), 32)", [("BN", 32)]),
    ],
)
def test_a_tile_is_a_size_that_cuts_the_grid_or_a_loop(loop, launch, tiles):
    kernel = triton_kernel(parsed(KERNEL.format(loop=loop) + launch), "k")
    assert [(x.name, x.value) for x in kernel.tiles] == tiles
