"""Discord's failures, sorted by what may be done about them."""

import aiohttp
import discord

# On Linux, discord.py lets a dropped connection through as aiohttp's own error.
PASSING_FAULTS = (discord.DiscordServerError, aiohttp.ClientError, ConnectionError, TimeoutError)
ANY_FAULT = (discord.HTTPException, *PASSING_FAULTS)
THREAD_ARCHIVED, THREAD_LOCKED, UNKNOWN_CHANNEL = 50083, 160005, 10003
_REQUEST_TOO_LARGE = 40005


class Undeliverable(Exception):
    """No place would take the message. The text says why, for moderators."""


class Gone(Undeliverable):
    """The message or its channel has been deleted."""


class TooLarge(Exception):
    """The files are over this place's upload limit."""


def is_passing(error: BaseException) -> bool:
    limited = isinstance(error, discord.HTTPException) and error.status == 429
    return limited or isinstance(error, PASSING_FAULTS)


def is_too_large(error: BaseException) -> bool:
    if not isinstance(error, discord.HTTPException):
        return False
    return error.status == 413 or error.code == _REQUEST_TOO_LARGE
