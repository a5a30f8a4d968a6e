"""The real bot in simcord, a simulated Discord, with one server and one member."""

import contextlib
import sys
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import discord
import simcord
from pydantic import SecretStr

from bot.app import PopcornBot
from bot.demo.api import BREV_URL, RecordedApi
from bot.demo.tour import Tour, live_welcome, recorded_welcome, save_examples
from bot.models.runs import Origin
from bot.services import Services, open_services
from bot.settings import Settings
from bot.store.news import ALL_BOARDS
from bot.workers.pool import Workers
from cogs.base import Control, defer_update

_SETTLE_SECONDS = 180  # a handler may wait for a worker, or with --live for the API
_POLL_SECONDS = 0.5


class DemoBot(PopcornBot):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.diverted: dict[int, Control] = {}  # by message: what takes all of its clicks
        self.after_control: Callable[[discord.Message], Awaitable[None]] | None = None

    async def on_interaction(self, interaction: discord.Interaction) -> None:
        message = interaction.message
        handle = self.diverted.get(message.id if message else 0, super().on_interaction)
        await handle(interaction)
        if message and self.after_control:
            await self.after_control(message)


@dataclass
class Stage:
    env: simcord.Env
    bot: DemoBot
    services: Services
    member: simcord.MemberActor
    channel: simcord.ChannelHandle
    thread: simcord.ChannelHandle
    friend: simcord.UserHandle  # whom a run can be shared with

    def messages(self) -> list[discord.Message]:
        """Returns what the page shows, ephemeral replies included."""
        return self.thread.history(viewer=self.member)


def set_clock(env: simcord.Env) -> None:
    """Sets simcord's clock, which stands still, since the bot's messages carry real times."""
    env.backend.advance_clock(max(0, time.time() - env.backend.clock.now().timestamp()))


def _demo_settings(given: Settings, folder: Path, user_id: int, *, live: bool) -> Settings:
    # Nothing of a real bot's comes along: not its data, its key or its tokens.
    if live:
        return Settings(data_dir=folder, api_url=given.api_url, brev_url=given.brev_url)
    return Settings(
        data_dir=folder,
        api_url="http://recordings.invalid",
        brev_url=BREV_URL,
        admin_token=SecretStr(uuid.uuid4().hex),
        operators=frozenset({user_id}),
        poll_seconds=_POLL_SECONDS,
        standings_seconds=1,
    )


@contextlib.asynccontextmanager
async def staged(
    given: Settings, workers: Workers, folder: Path, *, live: bool
) -> AsyncIterator[Stage]:
    bot, api = DemoBot(Settings(data_dir=folder)), None if live else RecordedApi()
    async with simcord.run(bot, settle_timeout=_SETTLE_SECONDS, check_errors=False) as env:
        # simcord takes whatever reaches the error boundary for a crash, a plain refusal too.
        vars(bot.tree).pop("on_error", None)
        set_clock(env)
        guild = env.create_guild("Demo")
        channel = guild.create_text_channel("competition")
        role = guild.create_role("Moderator", permissions=discord.Permissions(manage_guild=True))
        member = guild.add_member(env.create_user("member-1"), roles=[role])
        friend = guild.add_member(env.create_user("member-2")).user
        await env.settle()
        settings = _demo_settings(given, folder / "data", member.id, live=live)
        async with open_services(settings, bot, workers, api) as services:
            services.attachments.largest_in_memory = sys.maxsize  # simcord's files have no address
            files = save_examples(folder / "examples")
            await bot.add_cogs(services)
            if api:
                await bot.add_controlled_cog(Tour(services, api, files))
                await services.store.members.set_link(member.id, str(uuid.uuid4()))
                await services.store.news.subscribe(guild.id, channel.id, ALL_BOARDS)
                services.watcher.pace_seconds = 0  # there is no service to spare
            await services.preferences.take_shares(friend.id, True)
            await bot.tree.sync()
            origin = Origin(member.id, guild.id, channel.id)
            thread = await _open_thread(bot, services, origin, live)
            await thread.send(**(live_welcome if live else recorded_welcome)(files).to_send())
            await services.start()
            stage = Stage(env, bot, services, member, channel, channel.threads[0], friend)
            bot.after_control = partial(_start_over_if_forgotten, stage, origin)
            yield stage


async def _start_over_if_forgotten(stage: Stage, origin: Origin, pressed: discord.Message) -> None:
    # /forget drops the thread, and the page can show no other.
    posts = stage.services.store.posts
    if await posts.thread(origin):
        return
    await posts.set_thread(origin, stage.thread.id)
    for message in stage.messages():
        if message.flags.ephemeral and message.id != pressed.id:  # Discord would not keep them
            stage.env.backend.delete_message(stage.thread.id, message.id)


async def _open_thread(
    bot: DemoBot, services: Services, origin: Origin, live: bool
) -> discord.Thread:
    assert bot.user
    await bot.user.edit(username="Popcorn" if live else "Popcorn (recordings)")
    await services.routes.prepare(origin)
    thread = await bot.fetch_channel(await services.store.posts.thread(origin) or 0)
    assert isinstance(thread, discord.Thread)
    return thread


class Mirror:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._copies: dict[int, tuple[discord.Message, object]] = {}
        self._clicks: list[tuple[simcord.UserHandle, discord.Message, str]] = []

    def copy_ids(self) -> dict[int, int]:
        """Returns the ids of the copies, by those of their originals."""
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
        """Returns each place, its messages, and their reader if that is not the member."""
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
        # It is done later, since simcord takes one act at a time.
        await defer_update(click)
        self._clicks.append((friend, message, str(dict(click.data or {})["custom_id"])))
