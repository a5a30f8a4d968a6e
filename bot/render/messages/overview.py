"""The overview of several shapes. One that is only outlined has its time, but no finding yet."""

import discord

from bot.models.outcomes import Outcome
from bot.models.runs import Run
from bot.render.emitters import as_discord
from bot.render.layout.run import overview_footer, overview_rows, shape_label
from bot.render.messages.actions import Act
from bot.render.messages.cards import Card, Menu, action
from bot.render.messages.embeds import GOOD, MENU_OPTIONS, WARNING, card, embed, option
from bot.render.messages.heading import device_of, title
from bot.render.plain.shapes import shape_time
from bot.render.sections import CARD
from bot.units import counted


def overview_card(run: Run, outcome: Outcome) -> Card:
    shapes = outcome.shapes
    noun = "shape" if run.request.kind == "profile" else "report"
    changes = [x.change for x in shapes]
    rows = overview_rows(shapes, run.request, outcome.ranking_by, changes, CARD)
    body = embed(
        title(run, counted(len(shapes), noun), device_of(outcome, shapes[outcome.slowest])),
        as_discord(*rows),
        footer=overview_footer(shapes),
        colour=WARNING if any(shape.failure or shape.wrong for shape in shapes) else GOOD,
    )
    options = [
        option(
            shape_label(shape, n, 80),
            n,
            shape.failure.title if shape.failure else shape_time(shape),
        )
        for n, shape in enumerate(shapes)
    ]
    return card(body, rows=_shape_menus(run, noun, options)[:5])


def _shape_menus(run: Run, noun: str, options: list[discord.SelectOption]) -> list[Menu]:
    return [
        Menu(
            f"Show a {noun} in full" + (f" ({start} and up)" if start else ""),
            action(Act.SHAPE, run.number, start),
            options[start : start + MENU_OPTIONS],
        )
        for start in range(0, len(options), MENU_OPTIONS)
    ]
