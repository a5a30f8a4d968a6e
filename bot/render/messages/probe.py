"""Offering the probe, and showing a member exactly what it adds to their file."""

import discord

from bot.models.runs import Run
from bot.render.messages.actions import Act
from bot.render.messages.archives import file_name
from bot.render.messages.cards import Attachment, Button, Card, action
from bot.render.messages.embeds import Field, card
from bot.render.plain.text import lines

_WHAT = (
    "The probe is Python that the bot adds to your file, for profiles only. It times each of your "
    "lines and aims Nsight Compute at the costliest."
)
_TERMS = (
    "It runs your kernel several times, and Popcorn stores the file with it under your name. Your "
    "choice is remembered; `probe:False` changes it back."
)
PROBE_NOTES = [_WHAT, _TERMS]


def can_offer(run: Run) -> bool:
    return run.request.can_probe and not run.request.probe


def offer_field() -> Field:
    return "Use the probe to see the time of each line", lines(_WHAT, _TERMS)


def offer_buttons(run: Run) -> list[Button]:
    use = Button("Use probe", action(Act.USE_PROBE, run.number), discord.ButtonStyle.success)
    return [use, show_button(run)]


def show_button(run: Run) -> Button:
    return Button("See probed file", action(Act.SHOW_PROBE, run.number))


def probed_file_card(run: Run, content: bytes) -> Card:
    was = "was" if run.request.probe else "would be"
    text = (
        f"This is exactly what {was} sent with the probe. It comes after your last line, and in "
        "front of one import if you use `load_inline`. Tests, benchmarks and ranked runs never "
        "carry it."
    )
    return card(content=text).with_files(Attachment(file_name(run, None, "-probed.py"), content))
