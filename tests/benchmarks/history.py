"""/runs and the queue with 100,000 stored runs, all of one member, which is the worst case."""

import asyncio
import contextlib
import sqlite3
import statistics
import time

from tests.benchmarks.bench import bench, profiled, verdict
from tests.support.rig import kernel

RUNS, ROUNDS = 100_000, 15


def multiply_the_run(database):
    with contextlib.closing(sqlite3.connect(database)) as db, db:
        columns = ", ".join(row[1] for row in db.execute("PRAGMA table_info(runs)") if not row[5])
        db.execute(
            f"WITH RECURSIVE n(x) AS (SELECT 2 UNION ALL SELECT x + 1 FROM n WHERE x < {RUNS}) "
            f"INSERT INTO runs SELECT x, {columns} FROM n, (SELECT * FROM runs WHERE number = 1)"
        )
        db.execute("UPDATE runs SET state = 'closed', stored_bytes = 1000")


async def main():
    async with bench() as rig:
        await rig.start()
        member = await rig.linked()
        await profiled(rig, member, kernel())
        await rig.crash()
        multiply_the_run(rig.data / "bot.sqlite3")
        await rig.start()
        await profiled(rig, member, kernel())
        rig.p.hold()

        async def seconds(user, command, **options):
            """From the command to its whole answer, with two round trips to the stand-in."""
            began = time.monotonic()
            (answer,) = (await rig.slash(user, command, **options)).messages
            return answer.edited - began

        times = {}
        for _ in range(ROUNDS):
            for user, command, options in (
                (member, "profile", {"file": kernel(), "shape": 2}),
                (member, "runs", {}),
                (rig.d.moderator, "admin queue", {}),
                (member, "cancel", {}),
            ):
                times.setdefault(command, []).append(await seconds(user, command, **options))
    for command, each in times.items():
        median, worst = statistics.median(each) * 1e3, max(each) * 1e3
        print(f"/{command}: median {median:.0f} ms, worst {worst:.0f} ms")
    verdict({"all under 50 ms": max(map(max, times.values())) < 0.05})


if __name__ == "__main__":
    asyncio.run(main())
