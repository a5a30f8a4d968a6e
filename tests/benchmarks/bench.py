"""What the benchmarks share: the bot as its own process, between the stand-ins."""

import contextlib
import re
import sys
import tempfile
from pathlib import Path

from tests.standins.discord_standin import Discord
from tests.standins.popcorn_standin import Popcorn
from tests.support.rig import Subprocess, has_tables, unpack_recordings


@contextlib.asynccontextmanager
async def bench():
    """The bot has yet to start."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for part in ("recordings", "tmp"):
            (folder / part).mkdir()
        async with Discord() as d, Popcorn(unpack_recordings(folder / "recordings")) as p:
            rig = Subprocess(d, p, folder)
            rig.env["TMPDIR"] = str(folder / "tmp")
            try:
                yield rig
            finally:
                await rig.crash()


def is_whole(message):
    return has_tables(message) and len(message.files) == 2


async def profiled(rig, member, file=None, **options):
    """The result, once its chart and zip have arrived too."""
    asked = await rig.d.slash(member, rig.channel, "profile", file=file, shape=2, **options)
    return await rig.d.wait_for(member, lambda m: m.created > asked.created and is_whole(m), 60)


def peak_mib(rig):
    """Of the main process."""
    status = Path(f"/proc/{rig.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024


def verdict(targets):
    """Exits with 1 unless every target is met."""
    for name, is_met in targets.items():
        print("met:   " if is_met else "MISSED:", name)
    sys.exit(not all(targets.values()))
