"""python3 -m tests.benchmarks.corpus_on_gpu REFERENCE_KERNELS OUT STEPS FOLDER...

On a GPU: profiles, times and checks cases. STEPS is some of "profile,time,evaluate". A folder
holds base.py and its repairs, with a case.json that names a leaderboard and a shape, or else a
problem.py. "evaluate" is "time" by the task's own evaluator, with its tests, where there is a task.
OUT gets times.json, and a probed report of each base. `corpus_score` and `patch_score` read it.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bot.probe.insertion import with_probe
from tests.benchmarks.gpu_runner import NCU, Task

ROOT = Path(__file__).resolve().parent.parent.parent
DRIVER = [sys.executable, "-m", "tests.benchmarks.corpus_driver"]
SECONDS, SAVING = 200, threading.Lock()


def drive(folder, mode, before=()):
    env = os.environ | {"PYTHONPATH": str(ROOT), "TORCH_EXTENSIONS_DIR": f"{folder}/extensions"}
    command = ["timeout", str(SECONDS), *before, *DRIVER, mode]
    ended = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    if ended.returncode:
        return {"error": ended.stderr[-600:] or f"exit status {ended.returncode}"}
    return json.loads([x for x in ended.stdout.splitlines() if x.startswith("{")][-1])


class File:
    def __init__(self, clone, path, *, probed=False, evaluated=False):
        described = path.with_name("case.json")
        self.case = json.loads(described.read_text()) if described.exists() else {}
        self.path, self.task, self.facts = path, None, {}
        self.launches = self.case.get("launches", 10)
        source = (
            with_probe(path.read_text(), launches=self.launches) if probed else path.read_text()
        )
        if "leaderboard" in self.case:
            turns = probed or evaluated
            self.task = Task(clone, self.case["leaderboard"], source, SECONDS, take_turns=turns)
            self.folder = self.task.folder
            self.shape = self.task.task["benchmarks"][self.case["shape"]]
            (self.folder / "shape.json").write_text(json.dumps(self.shape))
        else:
            self.folder = Path(tempfile.mkdtemp(prefix="run"))
            (self.folder / "submission.py").write_text(source)
            shutil.copy(path.with_name("problem.py"), self.folder)

    def time(self):
        self.facts |= drive(self.folder, "time")

    def test(self):
        if self.task:
            ended = self.task.evaluate("test", *self.task.task["tests"])
            errors = [x for key, x in ended["result"].items() if key.endswith(".error")]
            self.facts["passes"] = ended["passed"]
            if not ended["passed"]:
                self.facts["error"] = (errors or [ended["stderr"][-600:]])[0][:600]

    def benchmark(self):
        if not self.task:
            self.time()
        elif self.facts["passes"] or self.path.stem == "base":
            mean = self.task.evaluate("benchmark", self.shape)["result"].get("benchmark.0.mean")
            self.facts |= {"us": round(float(mean) / 1000, 1)} if mean else {"passes": False}

    def profile(self, out):
        report = out / f"{self.path.parent.name}.ncu-rep"
        ncu = [*NCU.format(launches=self.launches).split(), "--export", str(report), "--"]
        if self.task:
            ended = self.task.evaluate("profile", self.shape, before=ncu)
            ended = {
                "passed": ended["passed"],
                "error": ended["exit_code"] and ended["stderr"][-600:],
            }
        else:
            ended = drive(self.folder, "profile", ncu)
        print(report.stem, report.exists(), ended, flush=True)


def main(clone, out, steps, *folders):
    (out := Path(out).resolve()).mkdir(exist_ok=True)
    paths = [x for folder in folders for x in sorted(Path(folder).glob("*.py"))]
    paths = [path for path in paths if path.stem != "problem"]
    paths.sort(key=lambda path: "load_inline" in path.read_text())  # those that build come last
    bases = [path for path in paths if path.stem == "base" and "profile" in steps]
    evaluated, times = "evaluate" in steps, {}
    stages = [File.test, File.benchmark] if evaluated else [File.time] * ("time" in steps)

    def run(building, stage):
        stage(file := building.result())
        with SAVING:
            times.setdefault(file.path.parent.name, {})[file.path.stem] = dict(file.facts)
            (out / "times.json").write_text(json.dumps(times, indent=1))

    # Builds go on beside the profiles. Nothing does beside the timing, which the host can slow.
    with ThreadPoolExecutor(os.cpu_count() * 7 // 8) as builders:
        probed = [builders.submit(File, clone, path, probed=True) for path in bases]
        files = [builders.submit(File, clone, x, evaluated=evaluated) for x in paths if stages]
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda building: building.result().profile(out), probed))
    for stage in stages:
        print(stage.__name__, flush=True)
        with ThreadPoolExecutor(10) as pool:
            list(pool.map(run, files, [stage] * len(files)))


if __name__ == "__main__":
    main(*sys.argv[1:])
