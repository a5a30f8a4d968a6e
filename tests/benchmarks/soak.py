"""1,000 runs in a row: memory, file handles and temporary files."""

import asyncio
from collections import Counter

import psutil

from tests.benchmarks.bench import bench, profiled, verdict
from tests.support.rig import kernel

RUNS, WINDOW, SAMPLE_EVERY = 1000, 200, 25
MEASURES = ("MiB in the main process", "MiB in workers", "handles", "temporary files")


def temporary_files(rig):
    return {*rig.data.parent.glob("tmp/**/*"), *rig.data.glob("scratch/**/*")}


async def usage(rig):
    if temporary := temporary_files(rig):
        await asyncio.sleep(5)  # a worker that was just replaced has some while it warms up
        temporary &= temporary_files(rig)
    main = psutil.Process(rig.process.pid)
    workers = main.children()
    figures = (
        main.memory_info().rss >> 20,
        sum(worker.memory_info().rss for worker in workers) >> 20,
        sum(process.num_fds() for process in (main, *workers)),
        len(temporary),
    )
    return dict(zip(MEASURES, figures, strict=True))


async def main():
    peaks = [Counter() for _ in range(RUNS // WINDOW)]
    async with bench() as rig:
        await rig.start()
        members = [await rig.linked(f"member-{n}") for n in range(10)]
        for number in range(RUNS):
            rig.d.delete(await profiled(rig, members[number % len(members)], kernel()))
            if number % SAMPLE_EVERY == SAMPLE_EVERY - 2:
                await asyncio.sleep(1)  # until it is at rest
                peaks[number // WINDOW] |= Counter(await usage(rig))
    for window, peak in enumerate(peaks, 1):
        print(f"most up to run {window * WINDOW}:", *(f"{peak[x]} {x};" for x in MEASURES))
    first, last = peaks[0], peaks[-1]
    verdict({f"{x} within a tenth": last[x] <= first[x] * 1.1 for x in MEASURES})


if __name__ == "__main__":
    asyncio.run(main())
