"""Discord's failures, sorted by what may be done about them."""

from collections.abc import Mapping

import aiohttp
import discord

from bot.errors import SetupError
from bot.units import elapsed

# On Linux, discord.py lets a dropped connection through as aiohttp's own error.
PASSING_FAULTS = (discord.DiscordServerError, aiohttp.ClientError, ConnectionError, TimeoutError)
ANY_FAULT = (discord.HTTPException, *PASSING_FAULTS)
THREAD_ARCHIVED, THREAD_LOCKED, UNKNOWN_CHANNEL = 50083, 160005, 10003
_REQUEST_TOO_LARGE, _OPENING_DMS_TOO_FAST = 40005, 40003
_USUAL_BAN_SECONDS = 600


class Undeliverable(Exception):
    """No place would take the message. The text says why, for moderators."""


class Gone(Undeliverable):
    """The message or its channel has been deleted."""


class TooLarge(Exception):
    """The files are over this place's upload limit."""


class AddressLimited(SetupError):
    """Discord, or Cloudflare in front of it, turns this machine's requests away for a time."""

    def __init__(self, headers: Mapping[str, str]) -> None:
        told = headers.get("Retry-After", "")
        self.seconds = max(1, int(told)) if told.isdecimal() else _USUAL_BAN_SECONDS
        super().__init__(
            "Discord has rate-limited this machine's address (HTTP 429), as it does after too "
            "many requests from any program there. The network and the token are not at fault. "
            f"The next try is due in {elapsed(self.seconds)}."
        )


def is_passing(error: BaseException) -> bool:
    if isinstance(error, discord.HTTPException) and (
        error.status == 429 or error.code == _OPENING_DMS_TOO_FAST
    ):
        return True
    return isinstance(error, PASSING_FAULTS)


def is_too_large(error: BaseException) -> bool:
    if not isinstance(error, discord.HTTPException):
        return False
    return error.status == 413 or error.code == _REQUEST_TOO_LARGE
