"""Runs the real cogs against simcord, a simulated Discord with a page on loopback."""

import asyncio
import contextlib
import logging
import sys
import tempfile
import time
import uuid
import webbrowser
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

import discord
import simcord
from pydantic import SecretStr

from bot.app import PopcornBot
from bot.demo.recorded_api import RecordedApi
from bot.demo.tour import Tour, live_welcome, recorded_welcome, save_examples
from bot.errors import SetupError
from bot.lifecycle import stop_signal
from bot.logs import configure_logging
from bot.runs import Origin
from bot.services import Services, open_services
from bot.settings import Settings
from bot.store.news import ALL_BOARDS
from bot.workers.pool import Workers

_REFRESH_SECONDS = 0.4
_SETTLE_SECONDS = 180  # a handler may wait for a worker, or with --live for the API


@dataclass
class Stage:
    env: simcord.Env
    bot: PopcornBot
    services: Services
    member: simcord.MemberActor
    channel: simcord.ChannelHandle
    thread: simcord.ChannelHandle


def _demo_settings(given: Settings, folder: Path, user_id: int, *, live: bool) -> Settings:
    """Nothing of a real bot's comes along: not its data, its key or its tokens."""
    if live:
        return Settings(data_dir=folder, api_url=given.api_url, brev_url=given.brev_url)
    return Settings(
        data_dir=folder,
        api_url="http://recordings.invalid",
        admin_token=SecretStr("demo"),
        operators=frozenset({user_id}),
        poll_seconds=0.5,
        standings_seconds=1,
    )


@contextlib.asynccontextmanager
async def staged(
    given: Settings, workers: Workers, folder: Path, *, live: bool
) -> AsyncIterator[Stage]:
    bot, api = PopcornBot(Settings(data_dir=folder)), None if live else RecordedApi()
    async with simcord.run(bot, settle_timeout=_SETTLE_SECONDS, check_errors=False) as env:
        await env.advance_time(time.time() - discord.utils.utcnow().timestamp())
        guild = env.create_guild("Demo")
        channel = guild.create_text_channel("competition")
        role = guild.create_role("Moderator", permissions=discord.Permissions(manage_guild=True))
        member = guild.add_member(env.create_user("member-1"), roles=[role])
        guild.add_member(env.create_user("member-2"))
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
            await bot.tree.sync()
            thread = await _open_thread(
                bot, services, Origin(member.id, guild.id, channel.id), live
            )
            await thread.send(**(live_welcome if live else recorded_welcome)(files).to_send())
            await services.start()
            yield Stage(env, bot, services, member, channel, channel.threads[0])


async def _open_thread(
    bot: PopcornBot, services: Services, origin: Origin, live: bool
) -> discord.Thread:
    assert bot.user
    await bot.user.edit(username="Popcorn" if live else "Popcorn (recordings)")
    await services.routes.prepare(origin)
    thread = await bot.fetch_channel(await services.store.posts.thread(origin) or 0)
    assert isinstance(thread, discord.Thread)
    return thread


class Mirror:
    """simcord's page shows one channel, so what goes elsewhere is copied into it."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._copies: dict[int, tuple[discord.Message, object]] = {}

    async def copy_news(self) -> None:
        stage = self._stage
        places = {"In #competition": stage.channel, "By DM": stage.member.user.dm_channel}
        for where, place in places.items():
            for message in place.history():
                await self._copy(where, message)

    async def _copy(self, where: str, message: discord.Message) -> None:
        copy, version = self._copies.get(message.id, (None, None))
        if copy and version == message.edited_at:
            return
        files = [await attachment.to_file() for attachment in message.attachments]
        content = f"-# {where}:\n{message.content}"
        if copy:
            await copy.edit(content=content, embeds=message.embeds, attachments=files)
        else:
            thread = self._stage.bot.get_partial_messageable(self._stage.thread.id)
            copy = await thread.send(content, embeds=message.embeds, files=files)
        self._copies[message.id] = copy, message.edited_at


async def _show(stage: Stage, port: int, browser: bool) -> None:
    env, mirror, stopping = stage.env, Mirror(stage), stop_signal()
    async with contextlib.AsyncExitStack() as stack:
        page = env.preview(
            stage.thread, viewers=[stage.member], layout="channel", port=port or None
        )
        try:
            await stack.enter_async_context(page)
        except (OSError, simcord.SetupError) as error:
            raise SetupError(f"The demo's page cannot be served: {error}") from None
        print(f"The demo is at {page.url}\nPress Ctrl-C to end it.", flush=True)
        if browser:
            await asyncio.to_thread(webbrowser.open, page.url)
        closed = asyncio.create_task(page.wait_closed())
        shown = len(env.http_requests)
        while not stopping.is_set() and not closed.done():
            await asyncio.sleep(_REFRESH_SECONDS)
            if shown != len(env.http_requests):
                with contextlib.suppress(simcord.SetupError):  # a click is being handled
                    await mirror.copy_news()
                    count = len(env.http_requests)
                    await page.refresh()
                    shown = count


async def run_demo(given: Settings, *, live: bool, port: int, browser: bool) -> None:
    configure_logging(given.secrets(), logging.ERROR)
    with tempfile.TemporaryDirectory(prefix="popcorn-demo-") as folder:
        async with (
            contextlib.aclosing(Workers(given)) as workers,
            staged(given, workers, Path(folder), live=live) as stage,
        ):
            workers.keep_warm(stage.services.background)
            await _show(stage, port, browser)
