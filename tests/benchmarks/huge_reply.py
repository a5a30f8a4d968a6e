"""Replies of 30 and 300 MB: the main process's memory, its longest stall, and the time."""

import asyncio
import random
import re
import sys
import zipfile

from tests.benchmarks.bench import bench, is_whole, peak_mib, profiled, verdict
from tests.support import recordings
from tests.support.replies import chunks_with, streamed
from tests.support.rig import kernel

SHAPE_MB = 7.5
# The bot, with a ticker on its event loop that logs how late it is woken.
WATCHED = """
import asyncio, sys, time
import bot.cli, bot.app

async def tick():
    while True:
        due = time.monotonic() + 0.002
        await asyncio.sleep(0.002)
        print("late", due, time.monotonic() - due, flush=True)

async def serve(settings, real=bot.app.serve):
    ticker = asyncio.create_task(tick())
    await real(settings)

bot.app.serve = serve
sys.exit(bot.cli.main())
"""


def reply_of(shapes):
    """Its zips have no CSV, so each has to be read in full."""
    report = recordings.entry(recordings.first_zip("hosted_tensor"))
    padding = random.Random(0).randbytes(int(SHAPE_MB * 1e6 * 3 / 4) - len(report))
    entries = {"profile.ncu-rep": report, "padding.bin": padding}
    return streamed(chunks_with([recordings.zipped(entries, zipfile.ZIP_STORED)] * shapes))


async def measure(megabytes):
    async with bench() as rig:
        rig.command = (sys.executable, "-c", WATCHED)
        await rig.start()
        member = await rig.linked()
        await profiled(rig, member, kernel())
        rig.p.next_reply(reply_of(round(megabytes / SHAPE_MB)))
        asked = await rig.profile(member, shape=None)
        result = await rig.d.wait_for(member, lambda m: "Run #2" in m.text and is_whole(m), 300)
        peak = peak_mib(rig)
        ticks = re.findall(r"late (\S+) (\S+)\n", rig.log)
        stall = max(float(late) for due, late in ticks if float(due) > asked.created)
        seconds = result.edited - asked.created
    print(
        f"{megabytes} MB: {seconds:.1f} s, peak {peak:.0f} MiB, longest stall {stall * 1e3:.0f} ms"
    )
    return seconds / megabytes, peak, stall


async def main():
    (small_rate, _, _), (rate, peak, stall) = await measure(30), await measure(300)
    verdict(
        {
            "under 150 MiB": peak < 150,
            "no stall of 50 ms": stall < 0.05,
            "time linear in size": rate < small_rate * 1.5,
        }
    )


if __name__ == "__main__":
    asyncio.run(main())
