"""100 times kill -9, at seeded random moments, while members keep starting runs."""

import asyncio
import contextlib
import random
import re
import sqlite3
from collections import Counter

from tests.benchmarks.bench import bench, is_whole, verdict
from tests.support.rig import has_tables, kernel

KILLS, MEMBERS = 100, 4


def unfinished(rig):
    with contextlib.closing(sqlite3.connect(rig.data / "bot.sqlite3")) as db:
        return db.execute("SELECT count(*) FROM runs WHERE state != 'closed'").fetchone()[0]


def numbers_in(text):
    return [int(number) for number in re.findall(r"Run #(\d+)", text)[:1]]


async def kill_at_a_request(rig, chance):
    """Right after one of its next requests to Discord took effect, when it cannot know that."""
    left, killed = chance.randrange(1, 14), asyncio.Event()

    async def count(_):
        nonlocal left
        if (left := left - 1) == 0:
            await rig.crash()
            killed.set()

    remove = rig.d.on_request(count, after_commit=True)
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(killed.wait(), 4)
    remove()


async def main():
    chance = random.Random(0)
    async with bench() as rig:
        await rig.start()
        members = [await rig.linked(f"member-{n}") for n in range(MEMBERS)]
        for kill in range(KILLS):
            rig.p.delay = chance.uniform(0, 0.3)
            await asyncio.sleep(chance.uniform(0, 3))  # its workers take a while to warm up
            for member in chance.sample(members, 1 + kill % 2):
                options = {"shape": 2} if chance.random() < 0.7 else {}
                file = kernel(extra=b"\n" * kill)
                await rig.d.slash(member, rig.channel, "profile", file=file, **options)
            if kill % 2:
                await kill_at_a_request(rig, chance)
            else:
                await asyncio.sleep(chance.uniform(0, 0.7))
            await rig.crash()
            rig.d.forget_nonces()
            rig.d.expire_tokens()
            await rig.start()
        while unfinished(rig):
            await asyncio.sleep(0.5)

        confirmed = {n for asked in rig.d.interactions for n in numbers_in(asked.text)}
        messages = [message for member in members for message in rig.delivered(member)]
        titles = Counter(message.embeds[0]["title"] for message in messages)
        pings = Counter(n for x in messages if x.pinged for n in numbers_in(x.text))
        shapes = Counter(n for x in messages if has_tables(x) for n in numbers_in(x.text))
        overviews = {n for x in messages if "3 shapes" in x.text for n in numbers_in(x.text)}
        failed = {n for x in messages if "lost twice" in x.text for n in numbers_in(x.text)}
        wanted = {n: 0 if n in failed else 3 if n in overviews else 1 for n in confirmed}
        resent = {n for x in messages if "once more" in x.text for n in numbers_in(x.text)}
        commands = [x for x in rig.d.interactions if any(m.ephemeral for m in x.messages)]
    print(
        f"{len(confirmed)} runs confirmed, {len(confirmed - failed)} with a profile, "
        f"{len(resent & confirmed)} sent once more, "
        f"{len(failed & confirmed)} ended without a profile, as both tries were cut, and said so; "
        f"{sum(not x.text for x in commands)} commands cut off before their confirmation"
    )
    verdict(
        {
            "each run has its result or its failure": all(
                pings[n] and shapes[n] == count for n, count in wanted.items()
            ),
            "no message doubled": set(titles.values()) == set(pings.values()) == {1},
            "every result whole": all(map(is_whole, filter(has_tables, messages))),
        }
    )


if __name__ == "__main__":
    asyncio.run(main())
