"""python3 -m tests.benchmarks.probe_on_gpu REFERENCE_KERNELS OUT [CASE...]

On a GPU: benchmarks each submission as it is, then tests and profiles it with the probe. OUT gets
a zip and a JSON file for each case, which `probe_accuracy` reads.
"""

import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bot.probe.insertion import with_probe
from tests.benchmarks.gpu_runner import Task

ROOT = Path(__file__).parent.parent.parent
KERNELS = {
    path.stem: path
    for pattern in ("bot/demo/recordings/grayscale.py", "tests/fixtures/kernels/probed/*.py")
    for path in sorted(ROOT.glob(pattern))
}
# By default the file of that name, on the last shape.
CASES = {name: {} for name in KERNELS} | {
    "trimul": {"shape": 3},
    "trimul_filtered": {"file": "trimul", "shape": 3, "kernel": "regex:layer_norm", "launches": 3},
    "cholesky_loop": {"shape": 0},
    "cholesky_blocked": {"shape": 5, "launches": 4},
    "compiled_graph": {"shape": 2},
    "graph_each_call": {"shape": 0},
    "conv2d": {"shape": 0},
    "sort": {"launches": 3},
    "many_lines": {"shape": 2, "launches": 2},
}


class Case:
    def __init__(self, clone, name):
        self.name, self.options = name, CASES[name]
        source = KERNELS[self.options.get("file", name)].read_text()
        board = re.match(r"#!POPCORN leaderboard (\S+)", source)[1]
        self.launches, self.kernel = self.options.get("launches", 10), self.options.get("kernel")
        probed = with_probe(source, launches=self.launches, filtered=bool(self.kernel))
        with ThreadPoolExecutor() as pool:
            self.plain, self.probed = pool.map(lambda x: Task(clone, board, x), [source, probed])
        task = self.plain.task
        shape = self.options.get("shape", len(task["benchmarks"]) - 1)
        self.facts = self.options | {"leaderboard": board, "shape": shape}
        self.facts |= {"case": task["benchmarks"][shape]}
        self.facts["test"] = self.probed.evaluate("test", task["tests"][0])

    def measure(self, out):
        facts, archive = self.facts, out / f"{self.name}.zip"
        facts["profile"] = self.probed.profile(facts["case"], archive, self.launches, self.kernel)
        facts["benchmark"] = self.plain.evaluate("benchmark", facts["case"])
        (out / f"{self.name}.json").write_text(json.dumps(facts, indent=1))
        passed = {mode: facts[mode]["passed"] for mode in ("test", "benchmark", "profile")}
        print(self.name, passed, flush=True)


if __name__ == "__main__":
    clone, out, *names = sys.argv[1:]
    Path(out).mkdir(exist_ok=True)
    with ThreadPoolExecutor(len(CASES)) as pool:
        cases = list(pool.map(lambda name: Case(clone, name), names or CASES))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda case: case.measure(Path(out)), cases))
