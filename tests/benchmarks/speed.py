"""From the API's last byte to visible tables, against ncu printing the same report.

It needs Nsight Compute 2025.3 or later, on PATH or in $NCU, but no GPU.
"""

import asyncio
import os
import statistics
import subprocess
import time

from tests.benchmarks.bench import bench, profiled, verdict
from tests.support import recordings
from tests.support.rig import kernel

ROUNDS = 7


def ncu_seconds(report):
    command = [os.environ.get("NCU", "ncu"), "--import", report, "--print-details", "body"]
    began = time.monotonic()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.monotonic() - began


async def main():
    ratios = []
    async with bench() as rig:
        await rig.start()
        member, report = await rig.linked(), rig.data.parent / "profile.ncu-rep"
        rig.p.delay = 0.3
        for name in ("tensor", "many_launches"):
            report.write_bytes(recordings.entry(recordings.first_zip(f"hosted_{name}")))
            await profiled(rig, member, kernel(name))
            rounds = []
            for _ in range(ROUNDS):
                result, sent = await profiled(rig, member, kernel(name)), rig.p.uploads[-1].finished
                theirs = await asyncio.to_thread(ncu_seconds, report)
                rounds.append((result.created - sent, result.edited - sent, theirs))
            tables, files, theirs = map(statistics.median, zip(*rounds, strict=True))
            ratios.append(tables / theirs)
            print(
                f"{name}: tables {tables * 1e3:.0f} ms, chart and zip {files * 1e3:.0f} ms, "
                f"ncu {theirs * 1e3:.0f} ms, ratio {ratios[-1]:.2f}"
            )
    verdict({"at most a quarter of ncu's time": max(ratios) <= 0.25})


if __name__ == "__main__":
    asyncio.run(main())
