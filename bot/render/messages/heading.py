"""How a run is named, where it came from, and the buttons that repeat it."""

import discord

from bot.models.outcomes import Outcome, ShapeResult
from bot.models.runs import Request, Run
from bot.render.messages.actions import Act
from bot.render.messages.cards import Button, action
from bot.render.plain.launch import profiler_name
from bot.render.plain.text import escape, joined, one_line
from bot.units import counted


def kind_of(request: Request) -> str:
    if request.kind == "analyze":
        return "analysis"
    if request.mode == "ranked":
        return "ranked run"
    profile = "Brev profile" if request.provider == "brev" else "profile"
    return request.mode or (f"probed {profile}" if request.probe else profile)


def title(run: Run, *details: str | None) -> str:
    subject = run.request.leaderboard or run.request.file_name
    return joined(f"Run #{run.number}", *(escape(x, 90) for x in (subject, *details) if x))


def device_of(outcome: Outcome, shape: ShapeResult) -> str | None:
    """The one that really ran, which need not be the one that was asked for."""
    in_report = shape.analysis.device if shape.analysis else None
    is_timeline = shape.analysis and shape.analysis.timeline
    return (outcome.device or in_report) if is_timeline else (in_report or outcome.device)


def options_text(request: Request) -> str:
    options = request.capture_options()
    return ", ".join(f"{name}={one_line(value, 120)}" for name, value in options.items())


def provenance(run: Run, outcome: Outcome, shape: ShapeResult) -> str:
    request, analysis = run.request, shape.analysis
    limit = analysis.launch_limit if analysis and request.launches is None else None
    return joined(
        request.file_name,
        profiler_name(analysis) if analysis else None,
        request.gpu and ("on Brev" if request.provider == "brev" else f"asked for {request.gpu}"),
        "with the probe" if request.probe or (analysis and analysis.probe) else None,
        options_text(request),
        f"up to {counted(limit, 'launch', 'launches')}" if limit else None,
        outcome.fingerprint and f"configuration fingerprint {outcome.fingerprint[:12]}",
    )


def repeat_buttons(run: Run) -> list[Button]:
    new = Button("New version", action(Act.NEW_VERSION, run.number), discord.ButtonStyle.primary)
    own_file = Button("Get file", action(Act.SOURCE, run.number))
    if run.request.kind == "analyze":
        return [new, own_file]
    return [new, Button("Run again", action(Act.RUN_AGAIN, run.number)), own_file]
