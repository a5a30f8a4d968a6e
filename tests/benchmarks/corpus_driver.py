"""time | profile: runs the submission.py of this folder, on a GPU, and prints JSON.

The folder holds a task's reference.py with shape.json, or else a problem.py of our own.
"""

import contextlib
import copy
import fcntl
import json
import statistics
import sys
import time
from pathlib import Path

import torch
import torch._dynamo

from tests.benchmarks.gpu_runner import LOCK

sys.path.insert(0, "")
SHAPE = json.loads(Path("shape.json").read_text()) if Path("shape.json").exists() else None


def generate():
    torch.manual_seed(0)
    if SHAPE:
        import reference

        return reference.generate_input(**SHAPE)
    import problem

    torch.backends.cudnn.allow_tf32 = False
    return problem.generate()


def each(result):
    return result if isinstance(result, tuple | list) else (result,)


@torch.inference_mode()
def spoil(result):
    for tensor in each(result):
        with contextlib.suppress(RuntimeError):
            tensor.fill_(float("nan") if tensor.is_floating_point() else 1)


def passes(kernel):
    data = generate()
    # A kernel that writes nothing must not be handed memory that holds an earlier answer.
    spoil(kernel(copy.deepcopy(data)))
    got = kernel(copy.deepcopy(data))
    if SHAPE:
        import reference

        verdict = reference.check_implementation(data, got)
        return bool(verdict[0]) if isinstance(verdict, tuple) else not verdict
    import problem

    torch.backends.cuda.matmul.allow_tf32 = False
    pairs = zip(each(got), each(problem.reference(data)), strict=True)
    errors = ((x.double() - y.double()).abs().max() / y.double().abs().max() for x, y in pairs)
    return all(error <= problem.TOLERANCE for error in errors)


def timed(kernel, data):
    """As the evaluators time it: between two events, after clearing L2."""
    times, host, began = [], [], time.monotonic()
    while len(times) < 5 or (len(times) < 40 and time.monotonic() < began + 0.1):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        torch.cuda.synchronize()
        torch.empty(32 << 20, dtype=torch.int64, device="cuda").fill_(1)
        start.record()
        issued = time.perf_counter()
        kernel(data)
        host.append((time.perf_counter() - issued) * 1e6)
        end.record()
        torch.cuda.synchronize()
        times.append(start.elapsed_time(end) * 1000)
    return round(statistics.median(times), 1), round(statistics.median(host), 1)


def main(mode):
    from submission import custom_kernel

    if mode == "time" and "autotune" not in Path("submission.py").read_text():
        custom_kernel(generate())  # compiling need not hold the others up
        torch.cuda.synchronize()
    with Path(LOCK).open("w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        custom_kernel(data := generate())
        torch.cuda.synchronize()
        if mode == "profile":
            return {}
        us, host_us = min(timed(custom_kernel, data) for _ in range(3))
        facts = {"us": us, "host_us": host_us, "device": torch.cuda.get_device_name()}
        try:
            return facts | {"passes": passes(custom_kernel)}
        except Exception as error:
            return facts | {"error": repr(error)[:300]}


if __name__ == "__main__":
    print("\n" + json.dumps(main(sys.argv[1])))
