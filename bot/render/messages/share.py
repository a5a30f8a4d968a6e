"""What a member makes public. It is built from figures alone: no name, line, log or file."""

import discord

from bot.analysis.models import Analysis
from bot.models.outcomes import Outcome, ShapeResult
from bot.models.runs import Run
from bot.render.messages.actions import DISMISS, Act
from bot.render.messages.cards import Button, Card, Menu, action
from bot.render.messages.embeds import card, embed
from bot.render.messages.heading import device_of
from bot.render.messages.result import table_fields
from bot.render.messages.timeline import timeline_fields
from bot.render.plain.launch import NO_BENCHMARK, profiler_name
from bot.render.plain.shapes import shape_name
from bot.render.plain.tables import PHONE_ROWS
from bot.render.plain.text import escape, joined, lines
from bot.render.plain.timeline import headline
from bot.units import duration


def share_question(run: Run, position: int, launch: int) -> Card:
    post = action(Act.POST, run.number, position, launch)
    with_zip = " and the zip" if run.request.kind == "profile" else ""
    return card(
        content=lines(
            f"**Post** puts the tables and the chart in <#{run.origin.channel_id}>, for everyone. "
            "Your source, machine code, logs, kernel names and the zip stay out.",
            "Or pick one member below. They get the **whole** result by DM at once, with your "
            f"source lines{with_zip}.",
        ),
        rows=[
            [Button("Post", post, discord.ButtonStyle.primary), DISMISS],
            Menu("Send it all to one member", action(Act.FRIEND, run.number)),
        ],
    )


def public_card(
    run: Run, outcome: Outcome, shape: ShapeResult, analysis: Analysis, launch: int
) -> Card:
    # An uploaded zip's reports go by their file names.
    which = shape_name(shape) if run.request.kind == "profile" else None
    parts = run.request.leaderboard, which, device_of(outcome, shape)
    if analysis.timeline:
        text = headline(analysis, analysis.timeline)
        fields = timeline_fields(analysis, analysis.timeline, named=False)
    else:
        shown = analysis.launches[launch]
        text = f"**{duration(shown.duration_ns)}** {NO_BENCHMARK}" if shown.duration_ns else ""
        fields = table_fields(shown, PHONE_ROWS)
    body = embed(
        joined(*(escape(part, 90) for part in parts if part)) or "A profile",
        lines(text, "⚠️ This version gave a wrong result." if shape.wrong else None),
        fields,
        footer=joined(
            profiler_name(analysis),
            "from a file that the member uploaded" if run.request.kind == "analyze" else None,
        ),
    )
    return card(body, content=f"<@{run.origin.member_id}> shared a profile.")


def friend_intro(run: Run) -> Card:
    return card(
        content=f"<@{run.origin.member_id}> sent you their run {run.number}. It holds their code, "
        "so keep it to yourself."
    )
