"""Embeds that stay within Discord's size limits, whatever goes into them."""

from collections.abc import Iterable, Sequence

import discord

from bot.render.emitters import discord_rows, discord_span
from bot.render.messages.cards import Button, Card, Menu
from bot.render.plain.text import cut_to, lines, one_line, shortened, units
from bot.render.sections import Section

GOOD, NEUTRAL, WARNING, BAD = 0x3BA55D, 0x5865F2, 0xF0B232, 0xED4245
MENU_OPTIONS = 25
_TITLE, _DESCRIPTION, _FIELDS, _FIELD_VALUE, _FOOTER = 256, 4096, 25, 1024, 2048
_CONTENT, _ALL_EMBEDS = 2000, 6000
_MENTION_ROOM = 30  # delivery may put a ping in front

Field = tuple[str, str]


def embed(
    title: str | None = None,
    description: str = "",
    fields: Iterable[Field | None] = (),
    *,
    footer: str = "",
    colour: int = NEUTRAL,
) -> discord.Embed:
    """A field with no value is left out. The footer is plain text, and all else is markup."""
    made = discord.Embed(
        title=title and cut_to(title, _TITLE),
        description=shortened(description, _DESCRIPTION) or None,
        colour=colour,
    )
    for name, value in [field for field in fields if field and field[1]][:_FIELDS]:
        made.add_field(
            name=cut_to(name, _TITLE), value=shortened(value, _FIELD_VALUE), inline=False
        )
    return made.set_footer(text=one_line(footer, _FOOTER // 2)) if footer else made


def spread_fields(heading: str, rows: Sequence[str]) -> list[Field]:
    """As many fields as the rows need. Only the first has a heading."""
    values = [""]
    for row in rows:
        if values[-1] and units(values[-1]) + units(row) >= _FIELD_VALUE:
            values.append("")
        values[-1] = lines(values[-1], row)
    return [("\u200b" if n else heading, value) for n, value in enumerate(values)]


def fields_of(*sections: Section) -> list[Field]:
    return [
        field
        for x in sections
        if (rows := discord_rows(x.rows))
        for field in spread_fields(discord_span(x.title), [lines(x.caption, rows[0]), *rows[1:]])
    ]


def card(
    *embeds: discord.Embed, content: str = "", rows: Sequence[Menu | Sequence[Button]] = ()
) -> Card:
    """Over the limit for a message, the first embed gives up its last fields."""
    while (excess := sum(map(_size, embeds)) - _ALL_EMBEDS) > 0:
        first = embeds[0]
        if first.fields:
            first.remove_field(-1)
        else:
            text = first.description or ""
            first.description = shortened(text, max(20, units(text) - excess))
            break
    return Card(shortened(content, _CONTENT - _MENTION_ROOM), embeds, rows)


def _size(made: discord.Embed) -> int:
    texts = [made.title, made.description, made.footer.text]
    texts += [text for field in made.fields for text in (field.name, field.value)]
    return sum(units(text) for text in texts if text)


def option(
    label: str, value: object, description: str = "", *, chosen: bool = False
) -> discord.SelectOption:
    return discord.SelectOption(
        label=choice_name(label),
        value=str(value),
        description=choice_name(description) if description else None,
        default=chosen,
    )


def choice_name(text: str) -> str:
    return cut_to(one_line(text, 100), 100)
