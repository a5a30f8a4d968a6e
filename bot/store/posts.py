"""What the bot has sent to Discord, and the members' private threads."""

import time
from dataclasses import dataclass

from bot.models.runs import Origin
from bot.store.database import Database


@dataclass(frozen=True)
class Post:
    channel_id: int
    fingerprint: str  # by which the message is recognised in the channel's history
    tried_at: float
    message_id: int | None


class Posts:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def get(self, name: str) -> Post | None:
        row = await self._db.row(
            "SELECT channel_id, likeness, tried_at, message_id FROM posts WHERE name = ?", name
        )
        return Post(*row) if row else None

    async def note_try(
        self, name: str, run: int | None, channel_id: int, fingerprint: str
    ) -> Post | None:
        """Records a try before it is made. Returns None if the run has been erased."""
        post = Post(channel_id, fingerprint, time.time(), None)
        noted = await self._db.rows(
            "INSERT OR REPLACE INTO posts SELECT ?1, ?2, ?3, ?4, ?5, NULL"
            " WHERE ?2 IS NULL OR EXISTS (SELECT 1 FROM runs WHERE number = ?2) RETURNING 1",
            name,
            run,
            channel_id,
            fingerprint,
            post.tried_at,
        )
        return post if noted else None

    async def note_arrival(self, name: str, message_id: int) -> None:
        await self._db.rows("UPDATE posts SET message_id = ? WHERE name = ?", message_id, name)

    async def drop(self, name: str) -> None:
        await self._db.rows("DELETE FROM posts WHERE name = ?", name)

    async def is_known(self, message_id: int) -> bool:
        return bool(await self._db.value("SELECT 1 FROM posts WHERE message_id = ?", message_id))

    async def to_retract(self) -> dict[int, Post]:
        return {row[0]: Post(*row[1:]) for row in await self._db.rows("SELECT * FROM retractions")}

    async def note_retracted(self, key: int) -> None:
        await self._db.rows("DELETE FROM retractions WHERE id = ?", key)

    async def drop_announced_before(self, moment: float) -> None:
        await self._db.rows(
            "DELETE FROM posts WHERE run IS NULL AND message_id AND tried_at < ?", moment
        )

    async def thread(self, origin: Origin) -> int | None:
        thread_id: int | None = await self._db.value(
            "SELECT thread_id FROM threads WHERE member_id = ? AND channel_id = ?",
            origin.member_id,
            origin.channel_id,
        )
        return thread_id

    async def has_runs(self, member_id: int) -> bool:
        return bool(
            await self._db.value("SELECT 1 FROM runs WHERE member_id = ? LIMIT 1", member_id)
        )

    async def set_thread(self, origin: Origin, thread_id: int, *, for_a_run: bool = False) -> None:
        """Stores the thread, unless it was made for a run that has been erased meanwhile."""
        await self._db.rows(
            "INSERT OR REPLACE INTO threads SELECT ?1, ?2, ?3"
            " WHERE NOT ?4 OR EXISTS (SELECT 1 FROM runs WHERE member_id = ?1)",
            origin.member_id,
            origin.channel_id,
            thread_id,
            for_a_run,
        )

    async def drop_thread(self, origin: Origin, thread_id: int) -> None:
        await self._db.rows(
            "DELETE FROM threads WHERE member_id = ? AND thread_id = ?", origin.member_id, thread_id
        )
