"""1,000 runs in a row: memory, file handles and temporary files."""

import asyncio

import psutil

from tests.benchmarks.bench import bench, profiled, verdict
from tests.support.rig import kernel

RUNS, EVERY = 1000, 200


def usage(rig):
    main = psutil.Process(rig.process.pid)
    workers = main.children()
    temporary = [*rig.data.parent.glob("tmp/**/*"), *rig.data.glob("scratch/**/*")]
    return {
        "main MiB": main.memory_info().rss >> 20,
        "workers MiB": sum(worker.memory_info().rss for worker in workers) >> 20,
        "handles": sum(process.num_fds() for process in (main, *workers)),
        "temporary files": len(temporary),
    }


async def main():
    samples = []
    async with bench() as rig:
        await rig.start()
        members = [await rig.linked(f"member-{n}") for n in range(10)]
        for number in range(1, RUNS + 1):
            rig.d.delete(await profiled(rig, members[number % len(members)], kernel()))
            if number % EVERY == 0:
                await asyncio.sleep(2)
                samples.append(usage(rig))
                print(f"after {number} runs: {samples[-1]}", flush=True)
    first, last = samples[0], samples[-1]
    verdict({f"{name} within a tenth": last[name] <= first[name] * 1.1 for name in first})


if __name__ == "__main__":
    asyncio.run(main())
