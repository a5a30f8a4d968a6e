"""python -m tests.benchmarks.probe_accuracy OUT [REPLIES]

Holds the line times of `probe_on_gpu` against each submission's benchmark. With REPLIES, it also
writes each profile there as a reply of the hosted route, for use as a fixture.
"""

import base64
import gzip
import json
import re
import sys
import tempfile
from pathlib import Path

from bot.analysis.analyse import analyse
from bot.reports.read import read_file
from bot.units import duration

TOLERANCE = 0.05
# The host sets their pace, so their lines' GPU time is rightly less than their benchmark.
HOST_BOUND = {"cholesky_loop", "compiled_graph"}


def reply(facts, archive, device):
    run, trace = facts["profile"], archive.read_bytes() if archive.exists() else None
    # A traceback quotes lines of the evaluator, which is not ours to keep.
    run["stderr"] = re.sub(r'(eval\.py", line .*\n)(?:    .*\n)+', r"\1", run["stderr"])
    profile = trace and {"profiler": "Nsight-Compute", "trace": base64.b64encode(trace).decode()}
    result = {
        "success": True,
        "system": {"gpu": device},
        "runs": {f"profile.{facts['shape']}": {"run": run, "profile": profile}},
        "profile_metadata": {"benchmark_specs": {facts["shape"]: facts["case"]}},
    }
    data = json.dumps({"status": "success", "results": [result], "reports": []})
    return gzip.compress(f"event: result\ndata: {data}\n\n".encode(), mtime=0)


def main(out, replies=None):
    misses, device = 0, None
    for path in sorted(Path(out).glob("*.json")):
        facts, archive = json.loads(path.read_text()), path.with_suffix(".zip")
        said = "no report"
        if archive.exists():
            with tempfile.TemporaryDirectory() as scratch:
                analysis = analyse(read_file(archive, Path(scratch))[0])
            probe, device = analysis.probe, analysis.device
            call_ns = float(facts["benchmark"]["result"]["benchmark.0.mean"])
            said = f"benchmark {duration(call_ns)}, lines {duration(probe.total_ns)}"
            if probe.total_ns:
                error = probe.total_ns / call_ns - 1
                misses += abs(error) > TOLERANCE and path.stem not in HOST_BOUND
                said += f" ({error:+.1%}), capture covers {probe.coverage:.0%}"
        print(f"{path.stem} on {facts['leaderboard']}, shape {facts['shape']}: {said}")
        if replies:
            Path(replies, f"probed_{path.stem}.body.gz").write_bytes(reply(facts, archive, device))
    return bool(misses)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
