"""The main process's memory when fifty members ask at once for tasks from a 30 MB list."""

import asyncio
import copy
import json

from tests.benchmarks.bench import bench, verdict
from tests.benchmarks.long_lists import LINE, LIST_BYTES, VIEWS, peak_mib


async def ask_at_once(boards):
    async with bench() as rig:
        template = rig.p.leaderboards[0]
        source = LINE * (LIST_BYTES // boards // (len(json.dumps(LINE)) - 2))
        for number in range(boards):
            board = copy.deepcopy(template) | {"name": f"long_{number}"}
            board["task"]["files"]["long.py"] = source
            rig.p.leaderboards.append(board)
        await rig.start()
        await rig.says(rig.d.member("member-1"), "leaderboard list")
        earlier, before = len(rig.p.requests), peak_mib(rig)
        asked = (
            rig.slash(rig.d.member(f"m-{n}"), "leaderboard task", leaderboard=f"long_{n % boards}")
            for n in range(VIEWS)
        )
        assert all("reference.py" in x.messages[0].files for x in await asyncio.gather(*asked))
        peak = peak_mib(rig)
        fetches = len(rig.p.requests) - earlier
    print(f"30 MB in {boards} leaderboards: {before:.0f} to {peak:.0f} MiB, {fetches} fetches")
    return peak


async def main():
    peaks = [await ask_at_once(boards) for boards in (300, 90, 32, 8, 1)]
    verdict({"under 150 MiB": max(peaks) < 150})


if __name__ == "__main__":
    asyncio.run(main())
