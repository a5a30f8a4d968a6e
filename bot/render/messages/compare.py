"""Two runs side by side."""

from collections.abc import Sequence

from bot.analysis.models import Basis, Comparison
from bot.models.outcomes import ShapeResult
from bot.models.runs import Run
from bot.render.emitters import as_discord
from bot.render.layout.comparison import comparison_rows, comparison_sections
from bot.render.messages.cards import Card
from bot.render.messages.embeds import BAD, GOOD, NEUTRAL, card, embed, fields_of
from bot.render.plain.launch import NO_BENCHMARK
from bot.render.plain.shapes import shape_name
from bot.render.plain.text import escape, joined, lines, prose
from bot.render.sections import CARD

_COLOURS = {"faster": GOOD, "slower": BAD}


def compare_card(before: Run, after: Run, pairs: Sequence[tuple[ShapeResult, Comparison]]) -> Card:
    """The first pair is shown in full."""
    shape, comparison = pairs[0]
    others = [f"{escape(shape_name(x, 24))}: {prose(each.headline, 90)}" for x, each in pairs[1:]]
    fields = [*fields_of(*comparison_sections(comparison, CARD)), ("Other shapes", lines(*others))]
    files = " → ".join(run.request.file_name for run in (before, after))
    body = embed(
        joined(f"Run #{before.number} → Run #{after.number}", escape(shape_name(shape))),
        as_discord(*comparison_rows(comparison)),
        fields,
        footer=joined(
            files,
            f"times are of {comparison.basis}",
            None if comparison.basis == Basis.BENCHMARKS else NO_BENCHMARK,
        ),
        colour=_COLOURS.get(comparison.outcome, NEUTRAL),
    )
    return card(body)
