"""Answering an interaction. Every answer is ephemeral, or replaces the message that was clicked."""

import contextlib
import logging
from collections.abc import Awaitable, Callable

import discord
import tenacity
from discord import app_commands

from bot.admission.probe_plan import ProbeNeeded
from bot.delivery.errors import ANY_FAULT, PASSING_FAULTS
from bot.errors import DatabaseLocked, DiskFull, MemberError, is_disk_full, is_locked
from bot.models.outcomes import Outcome
from bot.render.messages.cards import CHART_NAME, Card
from bot.render.messages.embeds import card
from bot.render.messages.failure import failure_card
from bot.render.plain.text import prose

log = logging.getLogger(__name__)

_ALREADY_ACKNOWLEDGED = 40060
_REPLY_IS_OURS = "reply is ours"  # in `extras`: an error may take the original response's place


@tenacity.retry(
    retry=tenacity.retry_if_exception_type(PASSING_FAULTS),
    stop=tenacity.stop_after_attempt(2),
    reraise=True,
)
async def _acknowledged(acknowledge: Callable[[], Awaitable[object]]) -> None:
    try:
        await acknowledge()
    except discord.HTTPException as error:
        if error.code != _ALREADY_ACKNOWLEDGED:  # by a try that seemed to fail
            raise


async def defer_ephemeral(interaction: discord.Interaction) -> None:
    """Acknowledge at once. The answer is to be a new, ephemeral message."""
    interaction.extras[_REPLY_IS_OURS] = True
    await _acknowledged(lambda: interaction.response.defer(ephemeral=True, thinking=True))


async def defer_update(interaction: discord.Interaction) -> None:
    """Acknowledge at once. The answer is to replace the message that was clicked."""
    await _acknowledged(lambda: interaction.response.defer())


async def defer_replacing(interaction: discord.Interaction, text: str) -> None:
    """Acknowledge by taking a question's buttons away, so that it is answered once."""
    interaction.extras[_REPLY_IS_OURS] = True
    await _acknowledged(lambda: interaction.response.edit_message(**Card(text).to_edit()))


async def answer(interaction: discord.Interaction, reply: Card | str) -> None:
    """After `defer_ephemeral`, `defer_update` or `defer_replacing`."""
    whole = card(content=reply) if isinstance(reply, str) else reply
    await interaction.edit_original_response(**whole.to_edit())


async def replace_keeping_files(interaction: discord.Interaction, reply: Card) -> None:
    """After `defer_update`, replaces the embeds and the chart, and keeps the text and files."""
    parts = reply.to_edit()
    message = await interaction.original_response()  # its zip may have come since the click
    parts["attachments"] += [x for x in message.attachments if x.filename != CHART_NAME]
    parts["content"] = message.content
    await interaction.edit_original_response(**parts)


async def answer_at_once(interaction: discord.Interaction, reply: Card) -> None:
    await _acknowledged(
        lambda: interaction.response.send_message(**reply.to_send(), ephemeral=True)
    )


async def follow_up(interaction: discord.Interaction, reply: Card) -> None:
    await interaction.followup.send(**reply.to_send(), ephemeral=True)


def explain(error: BaseException, reference: int) -> str:
    if isinstance(error, app_commands.CommandInvokeError):
        error = error.original
    if is_disk_full(error):
        error = DiskFull()
    elif is_locked(error):
        error = DatabaseLocked()
    if isinstance(error, MemberError):
        return error.markup or prose(str(error), 1500)
    if isinstance(error, app_commands.TransformerError):
        return "One of the options cannot be used. Pick it from the list, and try again."
    if isinstance(error, app_commands.CommandNotFound | app_commands.CommandSignatureMismatch):
        return "The bot's commands have just changed. Reload Discord, and try again."
    log.error("Internal error, reference %d", reference, exc_info=error)
    return f"The bot had an internal error. Try again, or give a moderator this code: {reference}."


async def report_error(interaction: discord.Interaction, error: BaseException) -> None:
    """The one error boundary, for commands, controls and forms."""
    cause = error.original if isinstance(error, app_commands.CommandInvokeError) else error
    if isinstance(cause, ProbeNeeded):
        reply = failure_card(cause.run, Outcome(), cause.failure)
    else:
        reply = card(content=explain(cause, interaction.id))
    with contextlib.suppress(*ANY_FAULT):
        if interaction.extras.get(_REPLY_IS_OURS):
            await answer(interaction, reply)
        elif interaction.response.is_done():
            await follow_up(interaction, reply)
        else:
            await answer_at_once(interaction, reply)
