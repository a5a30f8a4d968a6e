"""Plain words about the probe's line times, for Discord and the terminal alike."""

from bot.analysis.models import Analysis, LineTime
from bot.render.plain.text import joined
from bot.units import NOT_MEASURED, counted, duration, percent

TITLE = "Time by line"


def line_figures(line: LineTime) -> str:
    """Such as "446 µs (61%) · 32 runs"."""
    if line.time_ns is None:
        return joined(NOT_MEASURED, "waits for the GPU" if line.waits else None)
    share = "" if line.share is None else f" ({percent(line.share)})"
    return joined(duration(line.time_ns) + share, f"{line.runs} runs" if line.runs > 1 else None)


def without_kernels(line: LineTime) -> str:
    return "no kernel: a memcpy or memset" if line.only_copies else "no launch captured"


def telling_lines(analysis: Analysis, most: int) -> list[LineTime]:
    """The costliest. A line that waits may cost far more than its kernels show, so one is kept."""
    shown = analysis.lines[:most]
    waiting = next((line for line in analysis.lines if line.waits), None)
    return shown if waiting is None or waiting in shown else [*shown[:-1], waiting]


def coverage_text(analysis: Analysis, raise_option: str | None) -> str:
    """How much the lines add up to, and how much of that the capture stands for."""
    probe, lines = analysis.probe, analysis.lines
    if probe and probe.total_ns and probe.coverage is not None:
        said = (
            f"The lines take {duration(probe.total_ns)} on the GPU, and the captured launches "
            f"cover {percent(probe.coverage)} of that."
        )
    else:
        captured = sum(bool(line.kernels) for line in lines)
        said = (
            "Not every line could be timed, so there is no total. The capture has launches of "
            f"{captured} of {counted(len(lines), 'line')}."
        )
    can_raise = raise_option and analysis.hit_launch_limit
    return joined(said, f"Raise `{raise_option}` for more." if can_raise else None, by=" ")


def fallback_warning(analysis: Analysis) -> str | None:
    if not (analysis.probe and analysis.probe.failure):
        return None
    why = analysis.probe.failure
    return f"The probe could not time your lines ({why}), so it made one plain call."
