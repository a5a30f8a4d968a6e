"""Starts the bot, and stops it gently on SIGTERM."""

import asyncio
import contextlib
import logging
import signal
from collections.abc import AsyncIterator

import discord
import tenacity
from yarl import URL

from bot.app import PopcornBot
from bot.delivery.errors import ANY_FAULT, AddressLimited
from bot.errors import SetupError
from bot.operations.health import serving_health
from bot.services import Services, open_services
from bot.settings import BAD_TOKEN, Settings
from bot.workers.pool import Workers

log = logging.getLogger(__name__)

_SYNC_RETRY_SECONDS = 30


def stop_signal() -> asyncio.Event:
    stopping, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stopping.set))
    return stopping


def _point_at_discord(settings: Settings) -> None:
    if settings.discord_api_url:
        discord.http.Route.BASE = settings.discord_api_url
    if settings.discord_gateway_url:
        discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY = URL(settings.discord_gateway_url)


@contextlib.asynccontextmanager
async def logged_in(
    settings: Settings, workers: Workers
) -> AsyncIterator[tuple[PopcornBot, Services]]:
    """At work on its stored runs, and ready to connect to the gateway."""
    token = settings.token()
    _point_at_discord(settings)
    async with (
        PopcornBot(settings) as bot,
        open_services(settings, bot, workers) as services,
        serving_health(services, lambda: bot.gateway_up),
    ):
        await bot.add_cogs(services)
        try:
            await bot.login(token)
        except discord.LoginFailure:
            raise SetupError(BAD_TOKEN) from None
        except ANY_FAULT as error:
            if isinstance(error, discord.HTTPException) and error.status == 429:
                raise AddressLimited(error.response.headers) from None
            raise SetupError(
                f"Discord cannot be reached ({type(error).__name__}). Check the network."
            ) from None
        await services.start()
        services.background.spawn(_sync_commands(bot, services))
        yield bot, services


@tenacity.retry(
    retry=tenacity.retry_if_exception_type(ANY_FAULT),
    wait=tenacity.wait_fixed(_SYNC_RETRY_SECONDS),
    before_sleep=tenacity.before_sleep_log(log, logging.ERROR, exc_info=True),
)
async def _sync_commands(bot: PopcornBot, services: Services) -> None:
    await bot.sync_if_changed(services)


async def serve(settings: Settings) -> None:
    """Waits out a rate limit at login, which exiting into a restart loop would only prolong."""
    stopping = stop_signal()
    while not stopping.is_set():
        try:
            await _serve_until(stopping, settings)
        except AddressLimited as limit:
            log.error("%s", limit)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(stopping.wait(), limit.seconds)


async def _serve_until(stopping: asyncio.Event, settings: Settings) -> None:
    async with (
        contextlib.aclosing(Workers(settings)) as workers,
        logged_in(settings, workers) as (bot, services),
    ):
        workers.keep_warm(services.background)
        connection = asyncio.create_task(bot.connect())
        connection.add_done_callback(lambda _: stopping.set())
        await stopping.wait()
        log.info("Stopping: runs under way get %g s to finish", settings.grace_seconds)
        await services.drain()
        lost = connection.done()
        connection.cancel()
        await asyncio.wait([connection])
    if lost:
        raise SetupError(f"Discord ended the connection permanently: {connection.exception()}")
