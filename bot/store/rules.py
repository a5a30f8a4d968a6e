"""Each server's rules, and the log of who changed them."""

import time
from dataclasses import dataclass

from bot.models.runs import Origin
from bot.store.database import Database

HOUR = 3600


@dataclass(frozen=True)
class GuildRules:
    pause_reason: str | None  # None: not paused
    quota: int | None
    channels: dict[int, str | None]  # with each one's default leaderboard; empty: all serve


@dataclass(frozen=True)
class AuditEntry:
    actor_id: int
    deed: str
    reason: str | None
    at: float


class Rules:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def of(self, guild_id: int) -> GuildRules:
        rows = await self._db.rows(
            "SELECT pause_reason, quota, channel_id, leaderboard FROM (SELECT ? AS guild_id)"
            " LEFT JOIN guilds USING (guild_id) LEFT JOIN channels USING (guild_id)",
            guild_id,
        )
        channels = {row["channel_id"]: row["leaderboard"] for row in rows if row["channel_id"]}
        return GuildRules(rows[0]["pause_reason"], rows[0]["quota"], channels)

    async def paused_guilds(self) -> set[int]:
        rows = await self._db.rows("SELECT guild_id FROM guilds WHERE pause_reason IS NOT NULL")
        return {row[0] for row in rows}

    async def set_pause(self, guild_id: int, reason: str | None) -> None:
        await self._set(guild_id, "pause_reason", reason)

    async def set_quota(self, guild_id: int, per_hour: int | None) -> None:
        await self._set(guild_id, "quota", per_hour)

    async def _set(self, guild_id: int, column: str, value: object) -> None:
        await self._db.rows(
            f"INSERT INTO guilds (guild_id, {column}) VALUES (?1, ?2)"
            f" ON CONFLICT DO UPDATE SET {column} = ?2",
            guild_id,
            value,
        )

    async def add_channel(self, guild_id: int, channel_id: int, leaderboard: str | None) -> None:
        await self._db.rows(
            "INSERT OR REPLACE INTO channels VALUES (?, ?, ?)", guild_id, channel_id, leaderboard
        )

    async def remove_channel(self, guild_id: int, channel_id: int) -> bool:
        sql = "DELETE FROM channels WHERE guild_id = ? AND channel_id = ? RETURNING 1"
        return bool(await self._db.rows(sql, guild_id, channel_id))

    async def block(self, guild_id: int, member_id: int, reason: str) -> None:
        await self._db.rows(
            "INSERT OR REPLACE INTO blocks VALUES (?, ?, ?)", guild_id, member_id, reason
        )

    async def unblock(self, guild_id: int, member_id: int) -> bool:
        sql = "DELETE FROM blocks WHERE guild_id = ? AND member_id = ? RETURNING 1"
        return bool(await self._db.rows(sql, guild_id, member_id))

    async def block_reason(self, origin: Origin) -> str | None:
        reason: str | None = await self._db.value(
            "SELECT reason FROM blocks WHERE guild_id = ? AND member_id = ?",
            origin.guild_id,
            origin.member_id,
        )
        return reason

    async def quota_frees_at(self, origin: Origin, quota: int) -> float | None:
        """Returns when the member may start a run again; None if they may now."""
        moment: float | None = await self._db.value(
            "SELECT at + ? FROM usage WHERE guild_id = ? AND member_id = ? AND at > ?"
            " ORDER BY at DESC LIMIT 1 OFFSET ?",
            HOUR,
            origin.guild_id,
            origin.member_id,
            time.time() - HOUR,
            quota - 1,
        )
        return moment

    async def drop_old_usage(self) -> None:
        await self._db.rows("DELETE FROM usage WHERE at < ?", time.time() - HOUR)

    async def record(self, guild_id: int, actor_id: int, deed: str, reason: str | None) -> None:
        await self._db.rows(
            "INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?)",
            guild_id,
            actor_id,
            deed,
            reason,
            time.time(),
        )

    async def audit_count(self, guild_id: int) -> int:
        return int(await self._db.value("SELECT count(*) FROM audit WHERE guild_id = ?", guild_id))

    async def audit_page(self, guild_id: int, offset: int, limit: int) -> list[AuditEntry]:
        rows = await self._db.rows(
            "SELECT actor_id, deed, reason, at FROM audit WHERE guild_id = ?"
            " ORDER BY id DESC LIMIT ? OFFSET ?",
            guild_id,
            limit,
            offset,
        )
        return [AuditEntry(*row) for row in rows]
