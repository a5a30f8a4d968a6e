"""Two runs side by side."""

from collections.abc import Sequence

from bot.analysis.models import Basis, Comparison, Finding
from bot.models.outcomes import ShapeResult
from bot.models.runs import Run
from bot.render.messages.cards import Card
from bot.render.messages.embeds import BAD, GOOD, NEUTRAL, Field, card, embed
from bot.render.plain.comparison import MIX_TITLE, kernel_change, mix_rows, moved_rows
from bot.render.plain.launch import NO_BENCHMARK, finding_title
from bot.render.plain.shapes import shape_name
from bot.render.plain.text import block, code, escape, joined, lines, prose

_COLOURS = {"faster": GOOD, "slower": BAD}
_ROWS, _KERNELS = 5, 6


def _finding(finding: Finding) -> str:
    where = f" in {code(finding.kernel, 48)}" if finding.kernel else ""
    return f"**{finding_title(finding)}**{where}: {prose(finding.evidence, 250)}"


def _findings(heading: str, findings: Sequence[Finding]) -> Field:
    return heading, lines(*map(_finding, findings))


def compare_card(before: Run, after: Run, pairs: Sequence[tuple[ShapeResult, Comparison]]) -> Card:
    """The first pair is shown in full."""
    shape, comparison = pairs[0]
    kernels = [
        lines(" → ".join(map(code, names)), times)
        for names, times in map(kernel_change, comparison.kernels[:_KERNELS])
    ]
    others = [f"{escape(shape_name(x, 24))}: {prose(each.headline, 90)}" for x, each in pairs[1:]]
    fields = [
        _findings("Findings gone", comparison.findings_gone),
        _findings("New findings", comparison.findings_new),
        *(
            (f"{title}: rows that moved", block(rows))
            for title, rows in moved_rows(comparison, _ROWS)
        ),
        (MIX_TITLE, block(mix_rows(comparison)) if comparison.mix else ""),
        ("Kernels", lines(*kernels)),
        ("Other shapes", lines(*others)),
    ]
    files = " → ".join(run.request.file_name for run in (before, after))
    body = embed(
        joined(f"Run #{before.number} → Run #{after.number}", escape(shape_name(shape))),
        lines(f"**{prose(comparison.headline)}**", *(f"⚠️ {prose(x)}" for x in comparison.caveats)),
        fields,
        footer=joined(
            files,
            f"times are of {comparison.basis}",
            None if comparison.basis == Basis.BENCHMARKS else NO_BENCHMARK,
        ),
        colour=_COLOURS.get(comparison.outcome, NEUTRAL),
    )
    return card(body)
