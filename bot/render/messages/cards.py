"""A message as data: `render` makes one, and `delivery` and the cogs send it."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import discord

CHART_NAME = "chart.png"
ACTION_PREFIX = "popcorn"


def action(name: str, *arguments: object) -> str:
    """A control's custom id. It holds all of the control's state, so it outlives a restart."""
    return ":".join((ACTION_PREFIX, name, *(quote(str(x)) for x in arguments)))


def parse_action(custom_id: str) -> tuple[str, list[str]] | None:
    prefix, _, rest = custom_id.partition(":")
    name, *arguments = rest.split(":")
    return (name, list(map(unquote, arguments))) if prefix == ACTION_PREFIX else None


@dataclass(frozen=True)
class Button:
    label: str
    action: str | None = None
    style: discord.ButtonStyle = discord.ButtonStyle.secondary
    url: str | None = None
    disabled: bool = False


@dataclass(frozen=True)
class Menu:
    placeholder: str
    action: str
    options: Sequence[discord.SelectOption] | None = None  # None: pick a member


@dataclass(frozen=True)
class Attachment:
    name: str
    content: bytes | Path

    def open(self) -> discord.File:
        source = self.content if isinstance(self.content, Path) else io.BytesIO(self.content)
        return discord.File(source, self.name)


@dataclass(frozen=True)
class Card:
    content: str = ""
    embeds: Sequence[discord.Embed] = ()
    rows: Sequence[Menu | Sequence[Button]] = ()
    files: Sequence[Attachment] = ()

    def with_files(self, *files: Attachment) -> "Card":
        return replace(self, files=[*self.files, *files])

    def without_files(self) -> "Card":
        return replace(self, embeds=[x.copy().set_image(url=None) for x in self.embeds], files=())

    def with_chart(self, png: bytes | None) -> "Card":
        """The chart becomes the picture of the last embed."""
        if png is None:
            return self
        pictured = self.embeds[-1].copy().set_image(url=f"attachment://{CHART_NAME}")
        charted = replace(self, embeds=[*self.embeds[:-1], pictured])
        return charted.with_files(Attachment(CHART_NAME, png))

    def to_send(self) -> dict[str, Any]:
        """Arguments for one call of `send`."""
        return self._parts() | {"files": [file.open() for file in self.files]}

    def to_edit(self) -> dict[str, Any]:
        """Arguments for one call of `edit`, which replace all that the message held."""
        return self._parts() | {"attachments": [file.open() for file in self.files]}

    def _parts(self) -> dict[str, Any]:
        view = discord.ui.View(timeout=None)
        for number, row in enumerate(filter(None, self.rows)):
            for control in [row] if isinstance(row, Menu) else row:
                view.add_item(_item(control, number))
        view.stop()  # clicks are routed by custom id, so discord.py need not hold on to the view
        return {"content": self.content or None, "embeds": list(self.embeds), "view": view}


def _item(control: Button | Menu, row: int) -> discord.ui.Item[discord.ui.View]:
    if isinstance(control, Button):
        return discord.ui.Button(
            label=control.label,
            custom_id=control.action,
            style=control.style,
            url=control.url,
            disabled=control.disabled,
            row=row,
        )
    if control.options is None:
        return discord.ui.UserSelect(
            custom_id=control.action, placeholder=control.placeholder, row=row
        )
    return discord.ui.Select(
        custom_id=control.action,
        placeholder=control.placeholder,
        options=list(control.options),
        row=row,
    )
