"""What a member makes public. It is built from figures alone: no name, line, log or file."""

import discord

from bot.analysis.models import Analysis
from bot.models.outcomes import Outcome, ShapeResult
from bot.models.runs import Run
from bot.render.layout.call import timeline_headline, timeline_sections, totals_rows
from bot.render.layout.launch import table_sections
from bot.render.messages.account import shares_button
from bot.render.messages.cards import (
    DISMISS,
    Act,
    Button,
    Card,
    Field,
    Menu,
    action,
    card,
    embed,
    fields_of,
)
from bot.render.messages.heading import device_of
from bot.render.phrases import NO_BENCHMARK, profiler_name, shape_name, shape_time
from bot.render.sections import CARD, Section
from bot.render.text import escape, joined, lines
from bot.units import counted, duration

NOTHING_TO_POST = (
    "This result has no tables and no times, so there is nothing to post without giving your "
    "code away."
)
NOT_TAKEN = (
    "Nothing was sent. The bot writes only to members who have used it and have not refused shared "
    "runs. They can allow them with /delivery."
)


def has_public_figures(analysis: Analysis, launch: int) -> bool:
    return bool(analysis.total_ns or _tables(analysis, launch))


def _tables(analysis: Analysis, launch: int) -> list[Field]:
    return fields_of(*table_sections(analysis.launches[launch], CARD)) if analysis.launches else []


def share_question(run: Run, position: int, launch: int, analysis: Analysis) -> Card:
    post = Button(
        "Post", action(Act.POST, run.number, position, launch), discord.ButtonStyle.primary
    )
    can_post = has_public_figures(analysis, launch)
    what = "the tables and the chart" if _tables(analysis, launch) else "the times"
    public = (
        f"**Post** puts {what} in <#{run.origin.channel_id}>, for everyone. "
        "Your source, machine code, logs, kernel names and the zip stay out."
    )
    with_zip = " and the zip" if run.request.kind == "profile" else ""
    return card(
        content=lines(
            public if can_post else NOTHING_TO_POST,
            "A member whom you pick below gets the **whole** result by DM at once, with your "
            f"source lines{with_zip}.",
        ),
        rows=[
            [post, DISMISS] if can_post else [DISMISS],
            Menu("Send it all to one member", action(Act.FRIEND, run.number)),
        ],
    )


def public_card(
    run: Run, outcome: Outcome, shape: ShapeResult, launch: int, *, names_sizes: bool
) -> Card:
    """Makes the public post.

    Only a public leaderboard's sizes are named. An uploaded zip's reports go by file names.
    """
    analysis = shape.analysis
    assert analysis
    which = shape_name(shape if names_sizes else ShapeResult(index=shape.index))
    parts = run.request.leaderboard, which, device_of(outcome, shape)
    if analysis.timeline:
        text = timeline_headline(analysis, analysis.timeline)
        fields = fields_of(*timeline_sections(analysis, analysis.timeline, CARD, named=False))
    elif fields := _tables(analysis, launch):
        text = _times(shape, analysis, launch)
    else:
        text = f"**{shape_time(shape)}** {NO_BENCHMARK}. The file has none of the tables."
        rows = totals_rows(analysis.kernels, analysis.total_ns, 8, named=False)
        fields = fields_of(Section("Kernels", rows))
    body = embed(
        joined(*(escape(part, 90) for part in parts if part)) or "A profile",
        lines("⚠️ This version gave a wrong result." if shape.wrong else None, text),
        fields,
        footer=joined(
            profiler_name(analysis),
            "from a file that the member uploaded" if run.request.kind == "analyze" else None,
        ),
    )
    return card(body, content=f"<@{run.origin.member_id}> shared a profile.")


def _times(shape: ShapeResult, analysis: Analysis, launch: int) -> str:
    # The tables are of one launch, whose time must not pass for that of the call.
    ns = analysis.launches[launch].duration_ns
    whole = f"**{shape_time(shape)}** {NO_BENCHMARK}" if shape.total_ns else None
    if not ns or ns == shape.total_ns:
        return whole or ""
    launches = counted(analysis.launch_count, "captured launch", "captured launches")
    which = f"one of {launches}" if analysis.launch_count > 1 else "one launch"
    return lines(whole, f"The tables are of {which}, which takes {duration(ns)}.")


def friend_intro(run: Run) -> Card:
    return card(
        content=f"<@{run.origin.member_id}> sent you their run {run.number}. It holds their code, "
        "so keep it to yourself.",
        rows=[[shares_button(takes_shares=True)]],
    )
