"""Checks a set-up part by part, and changes nothing in it."""

import os
import shutil
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress

import discord
import httpx

from bot.delivery.requests import AddressLimited
from bot.delivery.routes import NEEDED_PERMISSIONS
from bot.errors import MemberError, SetupError
from bot.popcorn.admin import PopcornAdmin
from bot.popcorn.client import Popcorn
from bot.popcorn.transport import Transport, new_client
from bot.settings import BAD_TOKEN, Settings, warnings_about
from bot.store.files import RESERVE_BYTES, DataFolder
from bot.store.store import inspect
from bot.units import byte_size, counted
from bot.workers.pool import Workers

# Discord may block a request that does not name a library's address and version in this form.
_USER_AGENT = f"DiscordBot (https://github.com/Rapptz/discord.py, {discord.__version__})"


def invite_link(application_id: int | str) -> str:
    return discord.utils.oauth_url(application_id, permissions=NEEDED_PERMISSIONS)


class Doctor:
    def __init__(self, settings: Settings, http: httpx.AsyncClient) -> None:
        self._settings, self._http = settings, http
        self._api = Transport(http, settings.api_url, "The Popcorn API")

    def checks(self) -> dict[str, Callable[[], Awaitable[str]]]:
        admin = {"admin token": self._admin} if self._settings.admin_token else {}
        return {
            "Discord token": self._discord,
            "Popcorn API": self._popcorn,
            **admin,
            "data folder": self._data,
            "report reader": self._reader,
        }

    async def _discord(self) -> str:
        url = f"{self._settings.discord_api_url or discord.http.Route.BASE}/applications/@me"
        headers = {"Authorization": f"Bot {self._settings.token()}", "User-Agent": _USER_AGENT}
        try:
            reply = await self._http.get(url, headers=headers)
            if reply.status_code == httpx.codes.UNAUTHORIZED:
                raise SetupError(BAD_TOKEN)
            if reply.status_code == httpx.codes.TOO_MANY_REQUESTS:
                raise AddressLimited(reply.headers)
            link = invite_link(int(reply.raise_for_status().json()["id"]))
        except (httpx.HTTPError, ValueError, LookupError):
            raise SetupError("Discord does not answer. Check the network.") from None
        return f"accepted. Invite the bot with\n{link}"

    async def _popcorn(self) -> str:
        try:
            boards = await Popcorn(self._api, self._settings.silence_seconds).boards()
        except MemberError:
            raise SetupError(
                "The API does not answer. Check POPCORN_API_URL and the network."
            ) from None
        return f"lists {counted(len(boards), 'leaderboard')}"

    async def _admin(self) -> str:
        await PopcornAdmin(self._api, self._settings.reveal("admin_token")).stats()
        return "accepted"

    async def _data(self) -> str:
        root = self._settings.data_dir
        nearest = next(path for path in (root, *root.parents) if os.path.exists(path))  # noqa: PTH110
        if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
            raise SetupError(f"POPCORN_BOT_DATA_DIR: cannot write to {nearest}.")
        inspect(DataFolder(root), self._settings.reveal("secret_key"))
        if (free := shutil.disk_usage(nearest).free) < RESERVE_BYTES:
            raise SetupError(f"{root} has only {byte_size(free)} free. Free some space.")
        return f"{root}, with {byte_size(free)} free"

    async def _reader(self) -> str:
        async with aclosing(Workers(self._settings)) as workers:
            if not await workers.has_ncu_reader():
                raise SetupError(
                    "NVIDIA's ncu-report package is missing, so results will lack two tables and "
                    "the hot lines. Install it, on a platform for which it has a wheel."
                )
        return "reads Nsight Compute reports"


async def examine(settings: Settings) -> bool:
    """Prints a line for each part, and returns whether all are sound."""
    print("ok    settings")
    for warning in warnings_about(settings, os.environ):
        print(f"WARN  settings: {warning}")
    sound = True
    async with new_client() as http:
        for name, check in Doctor(settings, http).checks().items():
            try:
                print(f"ok    {name}: {await check()}", flush=True)
            except (SetupError, MemberError) as error:
                print(f"FAIL  {name}: {error}", flush=True)
                sound = False
    if not await _has_cjk_font(settings):
        print(
            "WARN  charts: no Chinese, Japanese or Korean font is installed, so such names are "
            "spelt in Latin letters. On Debian, install fonts-noto-cjk."
        )
    return sound


async def _has_cjk_font(settings: Settings) -> bool:
    async with aclosing(Workers(settings)) as workers:
        with suppress(MemberError):
            return await workers.has_cjk_font()
    return False
