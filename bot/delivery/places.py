"""The two kinds of place in which a result is shown: a durable one, and a passing reply."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Protocol

import discord

from bot.delivery.outbox import Outbox, Sent
from bot.delivery.requests import Gone, TooLarge, Undeliverable, is_too_large
from bot.delivery.routes import Route
from bot.render.messages.cards import Card

DEFAULT_FILE_LIMIT = 20 * 1024 * 1024


class Place(Protocol):
    """Messages go by names that are unique within the place. Both calls may raise TooLarge."""

    def file_limit(self, name: str) -> int: ...
    async def post(self, name: str, card: Card) -> None: ...
    async def amend(self, name: str, card: Card) -> None: ...


class Mailbox:
    """A durable place. Posting a name that has arrived, even before a restart, does nothing."""

    def __init__(
        self,
        client: discord.Client,
        outbox: Outbox,
        route: Route,
        *,
        run: int,
        purpose: str,
        ping: int | None = None,
    ) -> None:
        self._client, self._outbox, self._route = client, outbox, route
        self._run, self._purpose, self._ping = run, purpose, ping
        self._sent: dict[str, Sent] = {}

    @property
    def first(self) -> Sent | None:
        return next(iter(self._sent.values()), None)

    def file_limit(self, name: str) -> int:
        guild = getattr(self._client.get_channel(self._sent[name].channel_id), "guild", None)
        return _file_limit(guild)

    async def post(self, name: str, card: Card) -> None:
        await self._send(name, card, name)

    async def amend(self, name: str, card: Card) -> None:
        try:
            await self._edit(name, card)
        except Gone:  # with its thread, a moment after it arrived
            await self._send(name, card.without_files(), f"{name} again")
            await self._edit(name, card)
        except Undeliverable:  # its thread was locked
            names = " ".join(file.name for file in card.files)
            text = f"The files of run {self._run}.\n{card.content}"
            await self.post(f"{name} files {names}", Card(text.strip(), files=card.files))

    async def revise(self, name: str, card: Card) -> None:
        """Edits a message that was posted earlier, even before a restart. It never sends one."""
        if sent := await self._outbox.find(f"{self._purpose} {self._run} {name}"):
            self._sent[name] = sent
            with contextlib.suppress(Undeliverable):
                await self._edit(name, card)

    async def _send(self, name: str, card: Card, key: str) -> None:
        self._sent[name] = await self._outbox.send(
            f"{self._purpose} {self._run} {key}",
            self._route,
            self._addressed(name, card),
            run=self._run,
            ping=self._ping_for(name),
        )

    async def _edit(self, name: str, card: Card) -> None:
        addressed, ping = self._addressed(name, card), self._ping_for(name)
        await self._outbox.edit(self._sent[name], addressed, ping=ping)

    def _ping_for(self, name: str) -> int | None:
        return self._ping if name == next(iter(self._sent), name) else None

    def _addressed(self, name: str, card: Card) -> Card:
        ping = self._ping_for(name)
        return replace(card, content=f"<@{ping}> {card.content}".strip()) if ping else card


class Replies:
    """Ephemeral answers to an interaction that has been deferred."""

    def __init__(self, interaction: discord.Interaction) -> None:
        self._interaction = interaction
        self._messages: dict[str, discord.InteractionMessage | discord.WebhookMessage] = {}

    def file_limit(self, name: str) -> int:
        return _file_limit(self._interaction.guild)

    async def post(self, name: str, card: Card) -> None:
        with _size_checked():
            if self._messages:
                send = self._interaction.followup.send
                self._messages[name] = await send(**card.to_send(), ephemeral=True, wait=True)
            else:
                edit = self._interaction.edit_original_response
                self._messages[name] = await edit(**card.to_edit())

    async def amend(self, name: str, card: Card) -> None:
        with _size_checked():
            await self._messages[name].edit(**card.to_edit())


def _file_limit(guild: discord.Guild | None) -> int:
    # discord.py knows what boosts allow, but its figure for other servers is too low.
    return max(guild.filesize_limit if guild else 0, DEFAULT_FILE_LIMIT)


@contextlib.contextmanager
def _size_checked() -> Iterator[None]:
    try:
        yield
    except discord.HTTPException as error:
        if is_too_large(error):
            raise TooLarge from None
        raise
