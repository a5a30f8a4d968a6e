"""The refusal of a file past the upload limit."""

from bot.runs import admission
from tests.standins.discord_standin import File


async def test_the_size_never_reads_the_same_as_the_limit(rig, member, monkeypatch):
    monkeypatch.setattr(admission, "MAX_UPLOAD_BYTES", 200_000)
    for size, said in (
        (200_001, "200,001 bytes, and the limit is 200,000 bytes"),
        (201_000, "201 kB, and the limit is 200 kB"),
    ):
        assert said in await rig.says(member, "analyze", file=File("a.txt", b"x" * size))
