"""check FILE | time OUT FILE... | profile FILE PROBED: runs files of tests/fixtures/submissions."""

import fcntl
import importlib.util
import json
import statistics
import sys
from pathlib import Path

import torch
import torch._dynamo

from tests.benchmarks.gpu_runner import LOCK


def load(path):
    name = f"{path.parent.name}_{path.stem}".replace("-", "_")
    spec = importlib.util.spec_from_file_location(name, path)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def set_up(path):
    torch.manual_seed(0)
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    problem = load(path.with_name("problem.py"))
    return problem, problem.generate()


def each(result):
    return result if isinstance(result, tuple) else (result,)


def check(path):
    problem, data = set_up(path)
    expected = [x.double() for x in each(problem.reference(data))]
    got = each(load(path).custom_kernel(data))
    for own, right in zip(got, expected, strict=True):
        error = float((own.double() - right).abs().max() / right.abs().max())
        assert error <= problem.TOLERANCE, error


def median_us(path):
    """As the evaluators time it: between two events, after clearing L2."""
    (_, data), kernel, times = set_up(path), load(path).custom_kernel, []
    for _ in range(35):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        torch.cuda.synchronize()
        torch.empty(32 << 20, dtype=torch.int64, device="cuda").fill_(1)
        start.record()
        kernel(data)
        end.record()
        torch.cuda.synchronize()
        times.append(start.elapsed_time(end) * 1000)
    return round(statistics.median(times[5:]), 1)


if __name__ == "__main__":
    mode, first, *rest = sys.argv[1], *map(Path, sys.argv[2:])
    if mode == "check":
        check(first)
    elif mode == "time":
        times = {}
        for path in rest:
            times.setdefault(path.parent.name, {})[path.stem] = median_us(path)
            first.write_text(json.dumps(times, indent=1))
    else:
        kernel = load(rest[0]).custom_kernel
        with Path(LOCK).open("w") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            kernel(set_up(first)[1])
            torch.cuda.synchronize()
