"""simcord's page shows one channel, so what goes elsewhere is copied into it."""

from collections.abc import Iterator
from functools import partial

import discord
import simcord

from bot.demo.stage import Stage
from cogs.replies import defer_update


class Mirror:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._copies: dict[int, tuple[discord.Message, object]] = {}
        self._clicks: list[tuple[simcord.UserHandle, discord.Message, str]] = []

    def copy_ids(self) -> dict[int, int]:
        """By the original's."""
        return {original: copy.id for original, (copy, _) in self._copies.items()}

    async def copy_news(self) -> None:
        while self._clicks:
            friend, message, custom_id = self._clicks.pop(0)
            await friend.click(message, custom_id=custom_id)
        gone = set(self._copies)
        for where, messages, reader in self._elsewhere():
            for message in messages:
                gone.discard(message.id)
                if not message.is_system():
                    await self._copy(where, message, reader)
        for original in gone:
            await self._copies.pop(original)[0].delete()

    def _elsewhere(self) -> Iterator[tuple[str, list[discord.Message], simcord.UserHandle | None]]:
        """Each place, its messages, and their reader if that is not the member."""
        stage = self._stage
        yield "In #competition", stage.channel.history(), None
        yield "By DM", stage.member.user.dm_channel.history(), None
        friend = stage.friend
        yield f"By DM to {friend.name}", friend.dm_channel.history(viewer=friend), friend

    async def _copy(
        self, where: str, message: discord.Message, friend: simcord.UserHandle | None
    ) -> None:
        copy, version = self._copies.get(message.id, (None, None))
        if copy and version == message.edited_at:
            return
        files = [await attachment.to_file() for attachment in message.attachments]
        content = f"-# {where}:\n{message.content}"
        view = discord.ui.View.from_message(message)
        view.stop()  # clicks are routed by custom id
        if copy:
            await copy.edit(content=content, embeds=message.embeds, attachments=files, view=view)
        else:
            thread = self._stage.bot.get_partial_messageable(self._stage.thread.id)
            copy = await thread.send(content, embeds=message.embeds, files=files, view=view)
        self._copies[message.id] = copy, message.edited_at
        if friend:
            self._stage.bot.diverted[copy.id] = partial(self._click_for, friend, message)

    async def _click_for(
        self, friend: simcord.UserHandle, message: discord.Message, click: discord.Interaction
    ) -> None:
        """It is done later, since simcord takes one act at a time."""
        await defer_update(click)
        self._clicks.append((friend, message, str(dict(click.data or {})["custom_id"])))
