"""Who is blamed for a failure, and where."""

import base64

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.models.runs import Cause, Request
from bot.popcorn.failures import diagnose
from bot.popcorn.logs import OwnFile
from bot.popcorn.models import FullResult, Output
from bot.popcorn.verdicts import profiled_shapes
from bot.wording import DISCORD, worded
from tests.standins.discord_standin import File
from tests.standins.popcorn_standin import event
from tests.support import failures, recordings
from tests.support.rig import bare, kernel, plain

PLACED = {
    "triton_arange": "Line 8: arange's range must be a power of 2",
    "triton_name": "Line 12: ofsets is not defined",
    "triton_helper": "Line 9: Cannot make_shape_compatible",
    "triton_loop_type": "Line 13: Loop-carried variable total",
    "triton_dot": "Line 12: input and other must have equal reduction dimensions",
    "triton_assert": "Line 12: a block has to fit in registers",
    "triton_break": "Line 14: unsupported AST node type: Break",
    "triton_argument": "Line 18: TypeError",
    "nvcc_twin_lines": 'Line 14: identifier "n" is undefined',
    "nvcc_overload": 'Line 9: no operator "+" matches these operands; operand types are: const',
    "nvcc_f_string": "Line 11: expected an expression",
    "nvcc_two_strings": 'Line 19: expected a ";"',
    "nvcc_header": "Line 18: static assertion failed",
    "nvcc_include": "Line 6: cutlass/cutlas.h: No such file",
    "nvcc_host_code": "Line 8: no matching function",
    "nvrtc": 'Line 7: identifier "j" is undefined',
    "second_test_raises": "Line 8: RuntimeError: shape",
    "launch_too_large": "Line 31: AcceleratorError: CUDA error: invalid argument",
}
ENDED = "==ERROR== The application returned an error code (9).\n"


def explained(name, mode="profile", source=None):
    outputs = {key: x and Output(**x) for key, x in failures.evaluation(name, mode).items()}
    own = OwnFile(failures.source(name) if source is None else source)
    return diagnose(**outputs, own=own, profiled=mode == "profile")


def shape_of(**run):
    result = FullResult(runs={"profile.0": {"run": {"success": False, **run}}})
    (judged,) = profiled_shapes(result, Request(kind="profile"), "")
    return judged.shape


@pytest.mark.parametrize("mode", ["profile", "test"])
@pytest.mark.parametrize("name", PLACED)
def test_an_error_is_given_at_the_line_of_the_members_file(name, mode):
    rows = explained(name, mode).excerpt.splitlines()
    at = next(n for n, row in enumerate(rows) if row.startswith(PLACED[name]))
    number = int(PLACED[name].split()[1].rstrip(":"))
    assert rows[at + 1].strip() == failures.source(name).splitlines()[number - 1].strip()


@pytest.mark.parametrize("name", ["triton_helper", "nvcc_twin_lines", "nvcc_header", "nvrtc"])
def test_a_file_from_windows_has_the_same_lines(name):
    assert explained(name, source=failures.source(name).replace("\n", "\r\n")) == explained(name)


@pytest.mark.parametrize(
    ("name", "place"), [("nvcc_twin_lines", "cuda.cu:14: "), ("nvcc_header", "cuda.cu:18: ")]
)
def test_a_line_that_is_not_certain_is_not_named(name, place):
    source = failures.source(name).replace("cuda_sources=CUDA", "cuda_sources=header() + CUDA")
    failure = explained(name, source=source)
    assert failure.excerpt.startswith(place)
    assert "load_inline generates" in worded(failure.advice, DISCORD)


def test_escapes_in_a_string_move_no_line():
    source = 'S = """\\\n// one\\n// two\nx = 1;\nx = 1;\n"""\n'
    source += "load_inline(cpp_sources='', cuda_sources=S)"
    places = [OwnFile(source).compiled_line("cuda.cu", number, "x = 1;") for number in (5, 6, 7)]
    assert places == [None, 3, 4]


@pytest.mark.parametrize(
    ("name", "mode", "cause", "said"),
    [
        ("triton_ptx", "profile", Cause.COMPILE_ERROR, "Unknown modifier '.aprox'"),
        ("triton_registers", "test", Cause.COMPILE_ERROR, "Insufficient registers"),
        ("ptxas_architecture", "profile", Cause.COMPILE_ERROR, "not supported on .target 'sm_90'"),
        ("ptxas_shared_memory", "test", Cause.COMPILE_ERROR, "too much shared data"),
        ("triton_out_of_bounds", "profile", Cause.ILLEGAL_ACCESS, "out of bounds"),
        ("device_assert", "test", Cause.CUDA_ERROR, "index out of bounds"),
        ("undefined_symbol", "profile", Cause.EXCEPTION, "same name and argument types"),
        ("compile_fullgraph", "profile", Cause.EXCEPTION, "Data-dependent branching"),
        ("out_of_memory", "profile", Cause.EXCEPTION, "Tried to allocate 2048.00 GiB"),
        ("returns_nothing", "test", Cause.EXCEPTION, "what custom_kernel returns"),
        ("host_crash", "profile", Cause.CRASH, "host code"),
        ("host_crash", "test", Cause.TIMEOUT, "segfault"),
    ],
)
def test_other_failures_get_their_own_reason(name, mode, cause, said):
    failure = explained(name, mode)
    assert failure.cause == cause
    assert said in f"{failure.excerpt} {worded(failure.advice, DISCORD)}"
    assert "CUPTI" not in failure.excerpt


def test_a_traceback_that_was_only_printed_lends_no_line():
    caught = (
        'Traceback (most recent call last):\n  File "submission.py", line 3, in f\nKeyError: 1\n'
    )
    fatal = 'Traceback (most recent call last):\n  File "reference.py", line 9, in g\nOSError: x\n'
    failure = shape_of(exit_code=1, stderr=caught + fatal).failure
    assert failure.excerpt == "OSError: x"
    assert "evaluator may be the cause" in worded(failure.advice, DISCORD)


@pytest.mark.parametrize(
    ("run", "cause"),
    [
        ({"exit_code": 2}, Cause.NO_PROFILE_MODE),
        ({"result": {"check": "fail", "error": "Unsupported mode: x"}}, Cause.NO_PROFILE_MODE),
        ({"exit_code": 2, "stderr": "usage: eval.py [-h]"}, Cause.CRASH),
        ({"stdout": f"==ERROR== Failed to prepare kernel\n{ENDED}"}, Cause.PROFILER_FAULT),
        (
            {"stdout": "==ERROR== UnknownError", "stderr": "RuntimeError: CUDA error: unknown"},
            Cause.PROFILER_FAULT,
        ),
        (
            {"exit_code": 0, "stdout": "==ERROR== ERR_NVGPUCTRPERM\nNo kernels were profiled"},
            Cause.PROFILER_FAULT,
        ),
        ({"stdout": "==ERROR== ERR_NVGPUCTRPERM", "stderr": "KeyError: 1"}, Cause.EXCEPTION),
        ({"stdout": "==ERROR== LaunchFailed\n==ERROR== Failed to profile"}, Cause.ILLEGAL_ACCESS),
        ({"stdout": ENDED}, Cause.CRASH),
    ],
)
def test_the_evaluators_and_the_profilers_faults_are_not_the_members(run, cause):
    shape = shape_of(**{"exit_code": 9} | run)
    assert (shape.failure.cause, shape.wrong) == (cause, None)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(sorted(PLACED)), st.sampled_from(sorted(PLACED)), st.integers(0, 9000))
def test_a_log_cut_anywhere_and_any_file_give_an_explanation(name, other, length):
    run = failures.evaluation(name, "profile")["run"]
    cut = Output(**run | {"stdout": run["stdout"][:length], "stderr": run["stderr"][:length]})
    failure = diagnose(cut, None, own=OwnFile(failures.source(other)))
    assert failure.cause in (Cause.COMPILE_ERROR, Cause.EXCEPTION, Cause.CRASH)


def sent(name):
    return File("mine.py", failures.source(name).replace("vectoradd_v2", "matmul_demo").encode())


async def test_a_compile_error_is_shown_in_text_that_wraps(rig, member):
    runs = {"profile.2": failures.evaluation("nvcc_overload", "profile")}
    rig.p.next_reply(event("result", {"results": [{"runs": runs}]}))
    result = await rig.result(member, sent("nvcc_overload"), gpu="H100")
    assert "> Line 10: no instance of overloaded function" in result.text
    assert "+ threadIdx.x * gridDim.x);`" in result.text
    assert "```" not in result.text


async def test_a_crash_in_the_second_test_counts_all_five(rig, member):
    crashed = recordings.last_event("test_fail")
    crashed["results"][0]["runs"]["test"] |= failures.evaluation("second_test_raises", "test")
    rig.p.next_reply(event("result", crashed))
    asked = rig.slash(member, "submit", file=sent("second_test_raises"), mode="test", gpu="H100")
    (result,) = await rig.ended(member, asked)
    assert "1 of 5 tests passed, and 3 never ran" in result.text
    assert "Line 8: RuntimeError" in result.text


async def test_code_that_does_not_compile_gets_no_count_of_tests(rig, member):
    broken = recordings.last_event("test_fail")
    broken["results"][0]["runs"]["test"] |= failures.evaluation("triton_name", "test")
    rig.p.next_reply(event("result", broken))
    asked = rig.slash(member, "submit", file=sent("triton_name"), mode="test", gpu="H100")
    (result,) = await rig.ended(member, asked)
    assert "Line 12: ofsets is not defined" in result.text
    assert "passed" not in result.text


async def test_a_failed_ranked_stage_promises_no_log(rig, member):
    ranked = recordings.last_event("ranked_pass")
    ranked["results"][0]["runs"]["leaderboard"]["run"]["passed"] = False
    rig.p.next_reply(event("result", ranked))
    (result,) = await rig.ended(member, rig.slash(member, "submit", file=kernel(), mode="ranked"))
    assert "The ranked run failed" in result.text
    assert "a race" in result.text
    assert "/profile" not in result.text


async def test_an_ended_leaderboard_gives_its_date_and_another_way(rig, member):
    text = (await rig.profile(member, bare(), leaderboard="ended_demo")).text
    assert "<t:1782777600:f>" in text
    assert "/analyze" in text
    assert not rig.p.uploads


@pytest.mark.parametrize(("mode", "has_times"), [("without_ncu", True), ("profile", False)])
async def test_the_evaluators_table_is_shown_if_it_has_gpu_times(rig, member, mode, has_times):
    empty = recordings.last_event("hosted_no_nvtx")
    report = failures.evaluation("sound", mode)["run"]["result"]["benchmark.0.report"]
    assert b"aten::add" in base64.b64decode(report, b"+*")
    empty["results"][0]["runs"]["profile.2"]["run"]["result"]["benchmark.0.report"] = report
    rig.p.next_reply(event("result", empty))
    text = plain((await rig.result(member)).text)
    assert ("by torch.profiler" in text, "elementwise" in text) == (has_times, has_times)
    assert "NVTX" in text
