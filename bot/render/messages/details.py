"""All that the first view of a launch leaves out."""

from bot.analysis.models import LaunchAnalysis
from bot.models.outcomes import ShapeResult
from bot.models.runs import Run
from bot.render.messages.cards import Card
from bot.render.messages.diagnosis import line_times_fields
from bot.render.messages.embeds import card, embed
from bot.render.messages.heading import title
from bot.render.messages.inside import detail_fields
from bot.render.messages.result import finding_fields, hot_lines_field, table_fields
from bot.render.plain.shapes import shape_name
from bot.render.plain.text import code, escape, joined, lines, prose


def details_cards(run: Run, shape: ShapeResult, launch: LaunchAnalysis) -> tuple[Card, Card]:
    """The figures, and then NVIDIA's own messages."""
    figures = embed(
        title(run, shape_name(shape), "details"),
        lines(
            code(launch.name, 700),
            None if launch.roofline else "The report lacks the counters for a roofline.",
        ),
        [
            *detail_fields(launch),
            hot_lines_field(launch, 8),
            *table_fields(launch, None),
            *finding_fields(launch),
            *(line_times_fields(shape.analysis, 12, None) if shape.analysis else []),
        ],
    )
    rules = sorted(launch.rules, key=lambda rule: rule.speedup_percent or 0, reverse=True)
    room = min(800, 5000 // max(1, len(rules)) - 60)
    fields = [
        (
            joined(escape(rule.title, 60) or "Rule", _estimate(rule.speedup_percent)),
            prose(rule.message, max(room, 140)),
        )
        for rule in rules
    ]
    said = "Its estimates look at one unit each, and often miss what limits the kernel."
    return card(figures), card(
        embed("Nsight Compute's own advice", said if rules else "This file holds none.", fields)
    )


def _estimate(speedup_percent: float | None) -> str | None:
    return f"up to {speedup_percent:.0f}%" if speedup_percent and speedup_percent >= 1 else None
