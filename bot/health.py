"""/healthz and /metrics."""

import asyncio
import contextlib
import sqlite3
import time
from collections.abc import AsyncIterator, Callable

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST

from bot.errors import SetupError
from bot.services import Services

_DATABASE_SECONDS = 5


async def _database_works(services: Services) -> bool:
    """Tries a write, since a read can be served from memory whatever has become of the disk."""
    try:
        async with asyncio.timeout(_DATABASE_SECONDS):
            await services.store.facts.set("health checked", str(time.time()))
    except (sqlite3.Error, ValueError, TimeoutError):
        return False
    return services.store.files.database.exists()


@contextlib.asynccontextmanager
async def serving_health(services: Services, connected: Callable[[], bool]) -> AsyncIterator[None]:
    async def health(_: web.Request) -> web.Response:
        parts = {
            "gateway": connected(),
            "database": await _database_works(services),
            "workers": services.workers.healthy,
            "disk": not services.store.files.space.is_short,
        }
        return web.json_response(parts, status=200 if all(parts.values()) else 503)

    async def metrics(_: web.Request) -> web.Response:
        store, unfinished = services.store, [job.run for job in services.jobs.jobs()]
        stored = await store.runs.stored_bytes()
        page = services.metrics.page(unfinished, stored, store.files.free_bytes())
        return web.Response(body=page, headers={"Content-Type": CONTENT_TYPE_LATEST})

    host, port = services.settings.health_host, services.settings.health_port
    app = web.Application()
    app.add_routes([web.get("/healthz", health), web.get("/metrics", metrics)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            if port:
                await web.TCPSite(runner, host, port).start()
        except OSError as error:
            raise SetupError(
                f"POPCORN_BOT_HEALTH_PORT: cannot listen on {host}:{port}: {error.strerror}."
            ) from None
        yield
    finally:
        await runner.cleanup()
