"""The real bot in simcord, a simulated Discord, with one server and one member's thread."""

import contextlib
import sys
import time
import uuid
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

import discord
import simcord
from pydantic import SecretStr

from bot.app import PopcornBot
from bot.demo.recorded_api import RecordedApi
from bot.demo.tour import Tour, live_welcome, recorded_welcome, save_examples
from bot.models.runs import Origin
from bot.services import Services, open_services
from bot.settings import Settings
from bot.store.news import ALL_BOARDS
from bot.workers.pool import Workers

_SETTLE_SECONDS = 180  # a handler may wait for a worker, or with --live for the API


@dataclass
class Stage:
    env: simcord.Env
    bot: PopcornBot
    services: Services
    member: simcord.MemberActor
    channel: simcord.ChannelHandle
    thread: simcord.ChannelHandle


def set_clock(env: simcord.Env) -> None:
    """simcord's own stands still, and the bot's messages carry real times."""
    env.backend.advance_clock(max(0, time.time() - env.backend.clock.now().timestamp()))


def _demo_settings(given: Settings, folder: Path, user_id: int, *, live: bool) -> Settings:
    """Nothing of a real bot's comes along: not its data, its key or its tokens."""
    if live:
        return Settings(data_dir=folder, api_url=given.api_url, brev_url=given.brev_url)
    return Settings(
        data_dir=folder,
        api_url="http://recordings.invalid",
        admin_token=SecretStr(uuid.uuid4().hex),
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
        # simcord takes whatever reaches the error boundary for a crash, a plain refusal too.
        vars(bot.tree).pop("on_error", None)
        set_clock(env)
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
