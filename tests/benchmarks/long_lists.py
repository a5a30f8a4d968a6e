"""The main process's memory under a 30 MB list of leaderboards, and fifty views of 5,000 rows."""

import asyncio
import copy
import json
import re
import time
from pathlib import Path

from tests.benchmarks.bench import bench, verdict
from tests.support.rig import has_chart

LIST_BYTES, VIEWS, ROWS = 30_000_000, 50, 5000
LINE = '    out = torch.matmul(a, b)  # "reference" \\ 🙂\n'


def peak_mib(rig):
    status = Path(f"/proc/{rig.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024


async def long_list(boards):
    async with bench() as rig:
        template = rig.p.leaderboards[0]
        source = LINE * (LIST_BYTES // boards // (len(json.dumps(LINE)) - 2))
        for number in range(boards):
            board = copy.deepcopy(template) | {"name": f"long_{number}"}
            board["task"]["files"]["long.py"] = source
            rig.p.leaderboards.append(board)
        await rig.start()
        text = await rig.says(
            rig.d.member("member-1"), "leaderboard shapes", leaderboard=board["name"]
        )
        assert "n: 2048" in text, text
        peak = peak_mib(rig)
    print(f"30 MB in {boards} leaderboards: peak {peak:.0f} MiB")
    return peak


async def many_views():
    async with bench() as rig:
        board = "matmul_demo", "H100"
        row = rig.p.standings[board][0]
        rig.p.standings[board] = [
            row | {"rank": n, "user_id": n, "user_name": f"rival-{n}", "submission_score": n * 1e-6}
            for n in range(1, ROWS + 1)
        ]
        await rig.start()
        members = [await rig.linked(f"member-{n + 100}") for n in range(VIEWS)]
        began, show = time.monotonic(), {"leaderboard": board[0], "gpu": board[1]}
        views = await asyncio.gather(*(rig.slash(x, "leaderboard show", **show) for x in members))
        assert all("5,000 entries" in x.text and has_chart(x.messages[0]) for x in views)
        peak, seconds = peak_mib(rig), time.monotonic() - began
    print(f"{VIEWS} views of {ROWS:,} rows: peak {peak:.0f} MiB, all answered in {seconds:.1f} s")
    return peak


async def main():
    peaks = [await long_list(300), await long_list(1), await many_views()]
    verdict({"under 150 MiB": max(peaks) < 150})


if __name__ == "__main__":
    asyncio.run(main())
