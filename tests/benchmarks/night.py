"""A deadline night: replies of twelve shapes, alone, sixteen at once, and from 100 members.

Each shape has the zip of REPLY, a stored reply of the hosted route to a profile of one shape. By
default that is a recording of ten launches. `alone` needs ncu, as the benchmark `speed` does.
"""

import argparse
import asyncio
import base64
import contextlib
import os
import random
import statistics
import time
from pathlib import Path

import psutil

from tests.benchmarks.bench import bench, peak_mib, profiled, verdict
from tests.benchmarks.speed import ncu_seconds
from tests.standins.popcorn_standin import last_event
from tests.support import recordings
from tests.support.replies import chunks_with, streamed
from tests.support.rig import has_tables, kernel

SHAPES, ROUNDS, CROWD, MEMBERS = 12, 5, 16, 100
DISCORD_SECONDS, DISCORD_RATE = (0.05, 0.25), 50


async def members_of(rig, count):
    members = []
    for start in range(0, count, 20):
        numbers = range(start, min(start + 20, count))
        members += await asyncio.gather(*(rig.linked(f"member-{n}") for n in numbers))
    return members


async def at_rest(rig):
    """Wait until the bot and its workers have nothing left to do."""

    def used():
        process = psutil.Process(rig.process.pid)
        return sum(sum(x.cpu_times()[:2]) for x in (process, *process.children()))

    while True:
        with contextlib.suppress(psutil.Error):
            before = used()
            await asyncio.sleep(1.5)
            if 0 <= used() - before < 0.05:
                return


async def ask(rig, member, chunks):
    rig.p.next_reply(streamed(chunks))
    return await rig.profile(member, shape=None)


def upload_of(rig, member):
    cli_id = rig.ids[member.name]
    return next((x for x in rig.p.uploads if x.headers["X-Popcorn-Cli-Id"] == cli_id), None)


async def tables_after(rig, member):
    """Seconds from the last byte of the member's reply to their first tables."""
    return (await rig.d.wait_for(member, has_tables, 600)).created - upload_of(rig, member).finished


async def alone(rig, archive):
    (report := rig.data.parent / "profile.ncu-rep").write_bytes(recordings.entry(archive))
    chunks, rounds = chunks_with([archive] * SHAPES), []
    for member in await members_of(rig, ROUNDS):
        await at_rest(rig)
        await ask(rig, member, chunks)
        ours = await tables_after(rig, member)
        whole = ours + upload_of(rig, member).finished - upload_of(rig, member).started
        await at_rest(rig)
        rounds.append((ours, whole, SHAPES * await asyncio.to_thread(ncu_seconds, report)))
    ours, whole, theirs = map(statistics.median, zip(*rounds, strict=True))
    print(
        f"alone: tables {ours:.2f} s after the last byte ({whole:.2f} s after the upload), "
        f"ncu {theirs:.0f} s, ratio {ours / theirs:.3f}"
    )
    return {"alone: at most 0.03 of ncu's time": ours / theirs <= 0.03}


async def sixteen(rig, archive):
    chunks = chunks_with([archive] * SHAPES)
    clicker, last, *crowd = await members_of(rig, CROWD + 2)
    result = await profiled(rig, clicker, kernel("many_launches"))
    await at_rest(rig)
    rig.p.hold()
    for member in crowd:
        await ask(rig, member, chunks)
    await rig.profile(last)
    rig.p.release()
    await rig.until(lambda: any(upload_of(rig, x).finished for x in crowd), 120)
    freed = min(filter(None, (upload_of(rig, x).finished for x in crowd)))
    await rig.until(lambda: all(upload_of(rig, x).finished for x in crowd), 120)
    clicked = time.monotonic()
    await rig.changed(result, rig.d.select(clicker, result, "6"))
    menu = time.monotonic() - clicked
    times = sorted([await tables_after(rig, member) for member in crowd])
    await rig.until(lambda: upload_of(rig, last))
    idle, median = upload_of(rig, last).started - freed, statistics.median(times)
    print(
        f"sixteen: first {times[0]:.1f} s, median {median:.1f} s, last {times[-1]:.1f} s; "
        f"the launch menu {menu:.1f} s; the next upload {idle:.1f} s after the first last byte"
    )
    return {
        "sixteen: the first in 5 s, the median in 20 s": times[0] <= 5 and median <= 20,
        "sixteen: the menu and the next upload in 3 s": max(menu, idle) <= 3,
    }


async def hundred(rig, archive):
    chunks, members = chunks_with([archive] * SHAPES), await members_of(rig, MEMBERS)
    await at_rest(rig)
    chance, most = random.Random(0), 0
    rig.d.on_request(lambda _: asyncio.sleep(chance.uniform(*DISCORD_SECONDS)))
    rig.d.limit_global_rate(DISCORD_RATE)

    async def watch():
        nonlocal most
        while True:
            with contextlib.suppress(psutil.Error):
                process = psutil.Process(rig.process.pid)
                most = max(most, sum(x.memory_info().rss for x in (process, *process.children())))
            await asyncio.sleep(0.2)

    async def arrive(place):
        await asyncio.sleep(place / 20)
        await ask(rig, members[place], chunks)

    watching, began = asyncio.create_task(watch()), time.monotonic()
    await asyncio.gather(*map(arrive, range(MEMBERS)))
    times = sorted([(await rig.d.wait_for(x, has_tables, 900)).created - began for x in members])
    print(
        f"hundred: replies of {sum(map(len, chunks)) / 1e6:.0f} MB; tables for the first after "
        f"{times[0]:.0f} s, the median {times[MEMBERS // 2]:.0f} s, the last {times[-1]:.0f} s"
    )
    await at_rest(rig)
    watching.cancel()
    main, rest = peak_mib(rig), time.monotonic() - began
    print(f"every shape read after {rest:.0f} s; main {main:.0f} MiB, all {most / 1e9:.2f} GB")
    return {
        "hundred: all have tables in 300 s": times[-1] <= 300,
        "hundred: one result each": {len(rig.results(x)) for x in members} == {1},
        "hundred: 150 MiB in the main process, 1.5 GB in all": main <= 150 and most <= 1.5e9,
    }


CASES = {case.__name__: case for case in (alone, sixteen, hundred)}


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reply", nargs="?", type=Path, metavar="REPLY")
    parser.add_argument("--only", choices=CASES, action="append")
    given = parser.parse_args()
    archive = recordings.first_zip("hosted_many_launches")
    if given.reply:
        runs = last_event(given.reply.read_bytes())["results"][0]["runs"]
        archive = base64.b64decode(next(iter(runs.values()))["profile"]["trace"])
    targets = {}
    for name in given.only or CASES:
        print(f"load average before {name}: {os.getloadavg()[0]:.1f}")
        async with bench() as rig:
            await rig.start()
            targets |= await CASES[name](rig, archive)
    verdict(targets)


if __name__ == "__main__":
    asyncio.run(main())
