"""The call's verdict and findings, and the time of each line."""

from bot.analysis.models import Analysis, Finding, LineTime
from bot.models.outcomes import ShapeResult
from bot.models.runs import Run
from bot.render.messages.embeds import Field, spread_fields
from bot.render.plain import line_times
from bot.render.plain.launch import finding_heading, finding_place
from bot.render.plain.text import code, escape, joined, lines, prose
from bot.units import counted, duration


def finding_field(finding: Finding) -> Field:
    place = joined(finding_place(finding), finding.code and code(finding.code, 90), by=": ")
    advice = f"➜ {prose(finding.advice, 400)}"
    return finding_heading(finding), lines(place, prose(finding.evidence, 400), advice)


def benchmark_line(run: Run, shape: ShapeResult, analysis: Analysis) -> str | None:
    """The benchmark that the diagnosis used, or what is unknown without one."""
    request, unknown = run.request, analysis.unknown
    if shape.wrong:
        return None
    if unknown and analysis.needs_benchmark:
        can_ask = request.kind == "profile" and request.provider == "hosted"
        if can_ask and request.only_scored_shape in (None, shape.index):
            return f"{unknown} **Benchmark** finds out."
    known = (
        analysis.benchmark_ns and f"Your benchmark of this file: {duration(analysis.benchmark_ns)}."
    )
    return joined(known or None, unknown, by=" ") or None


def _timed_line(line: LineTime) -> str:
    kernels = ", ".join(escape(name, 32) for name in line.kernels[:3])
    more = f" +{len(line.kernels) - 3}" if len(line.kernels) > 3 else ""
    return lines(
        f"**Line {line.line}** · {line_times.line_figures(line)}",
        code(line.text, 80),
        f"↳ {kernels + more or line_times.without_kernels(line)}",
    )


def line_times_fields(analysis: Analysis, most: int, raise_option: str | None) -> list[Field]:
    if not analysis.lines:
        return []
    rows = list(map(_timed_line, line_times.telling_lines(analysis, most)))
    if more := len(analysis.lines) - len(rows):
        rows.append(f"… and {counted(more, 'more line')}.")
    rows.append(prose(line_times.coverage_text(analysis, raise_option)))
    return spread_fields(line_times.TITLE, rows)
