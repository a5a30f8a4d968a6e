"""All that the first view of a launch leaves out."""

from bot.analysis.models import LaunchAnalysis
from bot.models.outcomes import ShapeResult
from bot.models.runs import Run
from bot.render.layout.call import line_times_section
from bot.render.layout.launch import detail_sections
from bot.render.messages.advice import advice_card
from bot.render.messages.cards import Card
from bot.render.messages.embeds import card, embed, fields_of
from bot.render.messages.heading import title
from bot.render.plain.shapes import shape_name
from bot.render.plain.text import code, lines
from bot.render.sections import DETAILS


def details_cards(run: Run, shape: ShapeResult, launch: LaunchAnalysis) -> tuple[Card, Card]:
    """The figures, and then NVIDIA's own messages."""
    is_counted = launch.floor and launch.floor.arithmetic_ns is not None
    timed = [line_times_section(shape.analysis, DETAILS, "")] if shape.analysis else []
    figures = embed(
        title(run, shape_name(shape), "details"),
        lines(
            code(launch.name, 700),
            None
            if launch.roofline or is_counted
            else "The report lacks the counters for a roofline.",
        ),
        fields_of(*detail_sections(launch, DETAILS), *timed),
    )
    return card(figures), advice_card(launch.rules)
