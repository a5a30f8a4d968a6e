"""200 members run /profile within one second."""

import asyncio
import math
import time

from tests.benchmarks.bench import bench, is_whole, verdict
from tests.support.rig import kernel

MEMBERS = 200


async def main():
    async with bench() as rig:
        await rig.start()
        members = []
        for start in range(0, MEMBERS, 20):
            members += await asyncio.gather(*(rig.linked(f"member-{start + n}") for n in range(20)))

        async def arrive(place):
            await asyncio.sleep(place / MEMBERS)
            return await rig.d.slash(members[place], rig.channel, "profile", file=kernel(), shape=2)

        began = time.monotonic()
        asked = await asyncio.gather(*map(arrive, range(MEMBERS)))
        p99 = sorted(x.ack_seconds or math.inf for x in asked)[math.ceil(MEMBERS * 0.99) - 1]
        for member in members:
            await rig.d.wait_for(member, is_whole, 300)
        took = time.monotonic() - began
        await asyncio.sleep(2)
        counts = {len(rig.delivered(member)) for member in members}
        print(f"acknowledged: p99 {p99 * 1e3:.0f} ms; all results whole after {took:.0f} s")
    verdict({"p99 under 300 ms": p99 < 0.3, "one result each": counts == {1}})


if __name__ == "__main__":
    asyncio.run(main())
