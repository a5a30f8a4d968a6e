"""Builds that fail in the ways that public reports describe."""

import pytest

from bot.models.runs import Cause
from bot.popcorn.failures import diagnose
from bot.popcorn.logs import OwnFile
from bot.popcorn.models import Output
from bot.wording import DISCORD, worded

SOURCE = "\n".join(f"row_{n} = {n}" for n in range(1, 30))
DUMP = "module {\n  tt.func public @k(%a: i32) {\n" + "    %1 = arith.muli %a, %a : i32\n" * 400
CUT = "[...] 52 lines omitted"


def told(log, code=1):
    failure = diagnose(Output(stderr=log, exit_code=code), None, own=OwnFile(SOURCE))
    return failure.cause, f"{failure.title} {failure.excerpt} {worded(failure.advice, DISCORD)}"


def traceback(line, error):
    frame = f'  File "/w/submission.py", line {line}, in f\n    row_{line} = {line}'
    return f"Traceback (most recent call last):\n{frame}\n{error}\n"


@pytest.mark.parametrize("end", [CUT, traceback(20, "RuntimeError: PassManager::run failed")])
@pytest.mark.parametrize(
    ("start", "reason"),
    [
        ("LLVM ERROR: Invalid basis 8", "Invalid basis 8"),
        ("python: /l/Casting.h:650: T cast(): Assertion `ok' failed.", "Assertion `ok' failed"),
        ("/w/submission.py:7:26: error: 'tt.load' op has uses", "Line 7: 'tt.load' op has uses"),
        ('loc("/w/submission.py":9:4): error: no layout', "Line 9: no layout"),
    ],
)
def test_a_failed_pass_gives_its_reason_whether_or_not_the_log_was_cut(start, reason, end):
    cause, text = told(f"{start}\n{DUMP}{end}")
    assert cause == Cause.COMPILE_ERROR
    assert "Triton" in text
    assert reason in text


def test_no_cause_is_guessed_from_a_log_that_was_cut():
    text = told("thread 7\n" * 900 + CUT)[1]
    assert "cut off" in text
    assert "memory" not in text
    assert "a later error" in told(traceback(3, "KeyError: 1") + CUT)[1]


def test_a_cute_error_is_put_on_the_kernels_line():
    wrapper = "cutlass.DSLRuntimeError: DSLRuntimeError: Error during runtime code generation"
    chained = "\nDuring handling of the above exception, another exception occurred:\n\n"
    log = traceback(2, "KeyError: 0") + traceback(5, "TypeError: no") + chained
    cause, text = told(log + traceback(25, wrapper))
    assert cause == Cause.COMPILE_ERROR
    assert "Line 5: TypeError: no" in text


@pytest.mark.parametrize(("name", "cause"), [("MLIRError", "compile_error"), ("Odd", "exception")])
def test_an_error_that_the_pool_lost_comes_with_a_way_to_see_it(name, cause):
    lost = (
        "multiprocessing.pool.MaybeEncodingError: Error sending result: '<multiprocessing.pool."
        f"ExceptionWithTraceback object>'. Reason: 'Can't pickle local object 'f.<locals>.{name}''"
    )
    found, text = told(lost)
    assert found == Cause[cause.upper()]
    assert "except Exception" in text


@pytest.mark.parametrize(
    ("error", "flag"),
    [
        ("ImportError: /b/x.so: undefined symbol: cuLaunchKernelEx", '"-lcuda"'),
        ("ImportError: /b/x.so: undefined symbol: cublasLtMatmul", '"-lcublasLt"'),
        ("x.cu:(.text+0x4): undefined reference to `cublasSgemm_v2'", '"-lcublas"'),
        ("ImportError: /b/x.so: undefined symbol: custom_gemm", "declared, but not defined"),
    ],
)
def test_only_a_librarys_symbol_gets_a_link_flag(error, flag):
    assert flag in told(error)[1]


@pytest.mark.parametrize(
    ("instruction", "target", "step"),
    [
        ("wgmma.fence", "sm_90", "code=sm_90a"),
        ("setmaxnreg.inc", "sm_100", "code=sm_100a"),
        ("tcgen05.alloc", "sm_90a", "runs only on a B200"),
        ("wgmma.mma_async", "sm_100a", "runs only on an H100"),
        ("cvt with .e2m1x2", "sm_90a", "log has the compiler's full output"),
    ],
)
def test_an_instruction_gets_the_target_that_has_it(instruction, target, step):
    said = f"Instruction '{instruction}' not supported on .target '{target}'"
    assert step in told(f"ptxas /t/x.ptx, line 4; error   : {said}")[1]


def test_a_timeout_is_put_down_to_autotuning_only_while_that_lasts():
    tuning = "[0s] Starting DifferentialEvolutionSearch with population=40\n"
    assert "fixed configuration" in told(tuning, 114)[1]
    assert "endless loop" in told(f"{tuning}[9s] Autotuning complete in 9.1s", 114)[1]
