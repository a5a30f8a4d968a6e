"""The rules of the server that a run comes from."""

from bot.errors import MarkupError, MemberError
from bot.models.runs import Origin
from bot.render.plain.text import escape, lines, moment
from bot.settings import Settings
from bot.store.rules import GuildRules, Rules
from bot.units import counted

NOT_SERVED = "This bot is not set up for this server. Ask its operator to add the server."


def _because(reason: str) -> str | None:
    return f"Reason: {escape(reason, 500)}" if reason else None


class ServerRules:
    def __init__(self, settings: Settings, rules: Rules) -> None:
        self._settings, self._rules = settings, rules

    async def check_channel(self, origin: Origin) -> GuildRules:
        if not self._settings.serves(origin.guild_id):
            raise MemberError(NOT_SERVED)
        rules = await self._rules.of(origin.guild_id)
        if rules.channels and origin.channel_id not in rules.channels:
            channels = ", ".join(f"<#{channel}>" for channel in list(rules.channels)[:20])
            raise MarkupError(f"The bot does not serve this channel. Use {channels}.")
        return rules

    async def check_member(self, origin: Origin) -> GuildRules:
        rules = await self.check_channel(origin)
        if (reason := await self._rules.block_reason(origin)) is not None:
            said = "A moderator has blocked you from using the bot here. Ask them about it."
            raise MarkupError(lines(said, _because(reason)))
        return rules

    async def check_start(self, origin: Origin) -> GuildRules:
        rules = await self.check_member(origin)
        if rules.pause_reason is not None:
            said = "The moderators have paused new runs. Try again later."
            raise MarkupError(lines(said, _because(rules.pause_reason)))
        return rules

    async def check_quota(self, origin: Origin, rules: GuildRules) -> None:
        if rules.quota and (free_at := await self._rules.quota_frees_at(origin, rules.quota)):
            raise MarkupError(
                f"You have used this server's quota of {counted(rules.quota, 'run')} an hour. "
                f"Come back {moment(free_at + 1)}."
            )
