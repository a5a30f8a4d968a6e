"""python -m tests.benchmarks.submissions_score [OUT]

Scores the call's first finding on tests/fixtures/submissions. With the OUT of `submissions_on_gpu`,
it first stores those measurements there.
"""

import json
import lzma
import statistics
import sys
from pathlib import Path

from bot.reports.ncu.rep import read_ncu_rep
from tests.support.submissions import MEASURED, measured, score, without_machine_paths


def store(out):
    kept = json.loads(lzma.decompress(MEASURED.read_bytes())) if MEASURED.exists() else {}
    times = json.loads((out / "times.json").read_text())
    for path in sorted(out.glob("*.ncu-rep")):
        report = read_ncu_rep(path, "lead")
        # Headers are their authors', and NVIDIA's messages are NVIDIA's.
        report.sources = {x: text for x, text in report.sources.items() if x.endswith("cuda.cu")}
        dumped = report.model_dump(
            exclude_defaults=True, exclude={"launches": {"__all__": {"rules"}}}
        )
        kept[path.stem] = {"us": times[path.stem], "report": without_machine_paths(dumped)}
    MEASURED.write_bytes(lzma.compress(json.dumps(dict(sorted(kept.items()))).encode()))


if __name__ == "__main__":
    if sys.argv[1:]:
        store(Path(sys.argv[1]))
    scores = {name: score(name) for name in measured()}
    for name, x in scores.items():
        said = f"{x.first} {x.estimate:.0%}; {x.best} ({', '.join(x.kinds)}) saved {x.saving:.0%}"
        print(f"{'right' if x.is_right else 'WRONG'} {name}: {said}")
    right = sum(x.is_right for x in scores.values())
    error = statistics.median(x.error for x in scores.values())
    print(f"{right} of {len(scores)} right, savings off by {error * 100:.0f} points at the median")
    sys.exit(right < 0.8 * len(scores) or error > 0.15)
