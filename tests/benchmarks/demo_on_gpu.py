"""python3 -m tests.benchmarks.demo_on_gpu REFERENCE_KERNELS OUT [RUN...]

On a GPU: runs the demo's examples in the ways that the API's own replies do not cover. OUT gets a
JSON file for each run, and a zip for each profile, which `pack_demo` bundles.
"""

import json
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml

from bot.probe.insertion import with_probe
from tests.benchmarks.gpu_runner import Task

EXAMPLES = Path(__file__).parent.parent.parent / "bot" / "demo" / "recordings"
MATMULS = ("naive", "tiled", "tensor", "graph", "wrong_result", "compile_error")
TRIED = ("small_tiles", "large_tiles", "grayscale_no_copy")  # the last two are what Try it writes
# Each is KERNEL-FORM-STAGE, with the runner's name for the stage.
RUNS = [
    *(f"{kernel}-plain-test" for kernel in ("grayscale", "naive", "graph", "compile_error")),
    *(f"{x}-plain-benchmark" for x in ("grayscale", "naive", "wrong_result", "compile_error")),
    *(f"grayscale-probed-profile.{shape}" for shape in range(5)),
    *(f"{kernel}-probed-profile.{shape}" for kernel in MATMULS for shape in range(3)),
    *(f"{x}-plain-profile.{shape}" for x in ("naive", *MATMULS[3:]) for shape in range(2)),
    *(f"{kernel}-plain-benchmark" for kernel in ("graph", "tiled")),
    *(f"{kernel}-plain-leaderboard" for kernel in ("grayscale", "naive", "graph", "tiled")),
    *(f"{x}-plain-{stage}" for x in TRIED for stage in ("test", "benchmark", "leaderboard")),
    *(f"{x}-probed-profile.{shape}" for x in TRIED[:2] for shape in range(3)),
    *(f"{x}-plain-profile.{shape}" for x in TRIED[:2] for shape in range(3)),
    *(f"grayscale_no_copy-probed-profile.{shape}" for shape in range(6)),
]
MATMUL_REFERENCE = """import torch


def generate_input(n, seed):
    generator = torch.Generator(device="cuda").manual_seed(seed)
    options = {"device": "cuda", "dtype": torch.float16, "generator": generator}
    return torch.randn(n, n, **options), torch.randn(n, n, **options)


def check_implementation(data, output):
    a, b = data
    error = (output.float() - (a @ b).float()).abs().max().item()
    return (True, "") if error < 1 else (False, f"result differs from a @ b by up to {error:.1f}")
"""


def with_matmul(clone):
    """A copy of the two tasks, where `qr` keeps its evaluator and becomes the demo's matmul."""
    copy = Path(tempfile.mkdtemp(), "problems")
    for folder in ("pmpp_v2", "linalg/qr_py"):
        shutil.copytree(Path(clone, "problems", folder), copy / folder)
    folders = {"matmul_demo": "linalg/qr_py", "grayscale_v2": "pmpp_v2/grayscale_py"}
    problems = [{"name": name, "directory": folder} for name, folder in folders.items()]
    (copy / "demo.yaml").write_text(yaml.safe_dump({"problems": problems}))
    matmul = copy / folders["matmul_demo"]
    task = yaml.safe_load((matmul / "task.yml").read_text())
    task |= json.loads((EXAMPLES / "api.json").read_text())["leaderboards"][0]["task"]
    task["tests"] = [{"n": 128, "seed": 1}, {"n": 256, "seed": 2}]
    (matmul / "task.yml").write_text(yaml.safe_dump(task, sort_keys=False))
    (matmul / "reference.py").write_text(MATMUL_REFERENCE)
    return copy.parent


class Run(Task):
    def __init__(self, clone, name):
        self.name, (kernel, form, self.stage) = name, name.split("-")
        source = (EXAMPLES / f"{kernel}.py").read_text()
        board = "grayscale_v2" if kernel.startswith("grayscale") else "matmul_demo"
        super().__init__(clone, board, with_probe(source) if form == "probed" else source)
        self._env["TRITON_CACHE_DIR"] = str(self.folder / "triton")
        self.compilation = None
        if "triton" in source:  # so that compiling does not hold up the others' turns
            self.evaluate("test", self.task["tests"][0])
        elif kernel == "compile_error":
            self.compilation = self._call(["python3", "submission.py"])

    def measure(self, out):
        mode, _, shape = self.stage.partition(".")
        cases = self.task["tests" if mode == "test" else "benchmarks"]
        if mode == "profile":
            run = self.profile(cases[int(shape)], out / f"{self.name}.zip")
        else:
            if mode != "test" and self.task.get("ranking_by", "last") == "last":
                cases = cases[-1:]
            specs = ("; ".join(f"{key}: {value}" for key, value in x.items()) for x in cases)
            (self.folder / "cases").write_text("".join(f"{spec}\n" for spec in specs))
            run = self._call(["python3", "eval.py", mode, "cases"])
        evaluation = {"compilation": self.compilation, "run": run}
        (out / f"{self.name}.json").write_text(json.dumps(evaluation))
        print(self.name, run["passed"], f"{run['duration']:.0f} s", flush=True)


if __name__ == "__main__":
    clone, out, *names = sys.argv[1:]
    clone, out = with_matmul(clone), Path(out)
    out.mkdir(exist_ok=True)
    with ThreadPoolExecutor(20) as pool:
        runs = list(pool.map(lambda name: Run(clone, name), names or RUNS))
        # A test takes no turn, and so would disturb what is being timed.
        list(pool.map(lambda run: run.measure(out), [x for x in runs if x.stage == "test"]))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda run: run.measure(out), [x for x in runs if x.stage != "test"]))
