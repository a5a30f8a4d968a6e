"""Plain words about a profile's shapes, for Discord and the terminal alike."""

from bot.analysis.models import Analysis
from bot.models.outcomes import ShapeResult
from bot.render.plain.text import one_line
from bot.specs import without_seed
from bot.units import duration


def shape_name(shape: ShapeResult, length: int = 70) -> str:
    spec = one_line(without_seed(shape.spec or ""), length)
    if shape.index is None:
        return spec
    return f"shape {shape.index}" + (f" ({spec})" if spec else "")


def is_cut_off(shape: ShapeResult) -> bool:
    analysis = shape.timed
    return bool(
        analysis and not analysis.call_ns and (analysis.lacks_launches or analysis.is_selection)
    )


def shape_time(shape: ShapeResult) -> str:
    return f"≥ {duration(shape.total_ns)}" if is_cut_off(shape) else duration(shape.total_ns)


def probe_would_help(analysis: Analysis) -> bool:
    """The capture was cut off, is mostly of libraries' kernels, or has no source lines."""
    if analysis.lead is None:
        return False
    library_ns = sum(x.duration_ns or 0 for x in analysis.launches if x.origin == "library")
    is_library = library_ns > (analysis.total_ns or 0) / 2
    has_lines = any(line.file for line in analysis.launches[analysis.lead].hot_lines)
    return analysis.hit_launch_limit or is_library or not has_lines
