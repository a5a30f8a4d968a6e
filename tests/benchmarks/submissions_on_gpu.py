"""python3 -m tests.benchmarks.submissions_on_gpu OUT [NUMBER...]

On a GPU: checks and times each submission of tests/fixtures/submissions and its fixes, and profiles
it through the probe. `submissions_score` reads OUT.
"""

import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bot.probe.insertion import with_probe
from tests.benchmarks.gpu_runner import NCU

SUBMISSIONS = Path(__file__).parent.parent / "fixtures" / "submissions"
DRIVER = ["python3", "-m", "tests.benchmarks.submission_driver"]


def succeeds(*command):
    ended = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if ended.returncode:
        print("FAILED", *command[-2:], ended.stdout[-300:], ended.stderr[-500:], flush=True)
    return ended.returncode == 0


def probed_copy(base):
    probed = Path(tempfile.mkdtemp(prefix="run"), "submission.py")
    probed.write_text(with_probe(base.read_text()))
    return probed


def main(out, *numbers):
    (out := Path(out)).mkdir(exist_ok=True)
    folders = [x for x in sorted(SUBMISSIONS.glob("*/")) if not numbers or x.name[:2] in numbers]
    files = [x for folder in folders for x in sorted(folder.glob("*.py")) if x.stem != "problem"]
    files.sort(key=lambda path: "load_inline" not in path.read_text())  # the slow builds first
    probed = {path: probed_copy(path) for path in files if path.stem == "base"}

    def own_builds(base):
        return ["env", f"TORCH_EXTENSIONS_DIR={probed[base].parent}"]

    with ThreadPoolExecutor(22) as pool:
        for base in (x for x in probed if "load_inline" in x.read_text()):
            pool.submit(succeeds, *own_builds(base), "python3", probed[base])
        passed = list(pool.map(lambda path: succeeds(*DRIVER, "check", path), files))
    files = [path for path, is_right in zip(files, passed, strict=True) if is_right]
    succeeds(*DRIVER, "time", out / "times.json", *files)

    def profile(base):
        ncu = [*NCU.format(launches=10).split(), "--export", out / base.parent.name, "--"]
        succeeds(*own_builds(base), *ncu, *DRIVER, "profile", base, probed[base])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(profile, [path for path in files if path in probed]))


if __name__ == "__main__":
    main(*sys.argv[1:])
