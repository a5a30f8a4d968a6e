"""A failure, in the member's terms."""

from collections.abc import Sequence

from bot.cards import Button, Card, action
from bot.outcomes import Failure, Outcome, ShapeResult
from bot.render.actions import Act
from bot.render.embeds import BAD, NEUTRAL, card, embed
from bot.render.heading import RESENT, repeat_buttons, shape_name, title
from bot.render.probe import can_offer, offer_buttons, offer_field, show_button
from bot.render.text import block, escape, joined, lines, moment, prose
from bot.runs import Run

_CURED_BY_PROBE = ("needs_probe", "no_nvtx")
_MAYBE_THE_PROBE = (
    *("kernelguard", "refused", "timeout", "crash", "exception", "illegal_access", "cuda_error"),
    *("no_launch", "no_result"),
)


def _quoted(excerpt: str) -> str:
    """A log keeps its columns, and a single sentence wraps."""
    rows = excerpt.splitlines()
    return block(rows, 1800) if len(rows) > 1 else f"> {escape(excerpt, 700)}\n"


def failure_text(failure: Failure) -> str:
    return lines(
        f"**{prose(failure.title, 200)}**",
        _quoted(failure.excerpt) if failure.excerpt else None,
        prose(failure.advice),
        f"Try again {moment(failure.retry_at)}." if failure.retry_at else None,
    )


def wrong_result(shape: ShapeResult) -> str | None:
    return shape.wrong and f"⚠️ **Wrong result:** {prose(shape.wrong, 400)}"


def download_line(shape: ShapeResult) -> str | None:
    return shape.download_url and f"The service keeps the profile at <{shape.download_url}>"


def failure_card(
    run: Run, outcome: Outcome, failure: Failure, shapes: Sequence[ShapeResult] = ()
) -> Card:
    """`shapes` are those that failed in this way; none, if the run failed as a whole."""
    which = None
    if len(shapes) == 1:
        which = shape_name(shapes[0])
    elif shapes:
        which = f"all {len(shapes)} shapes"
    text = lines(
        failure_text(failure),
        wrong_result(shapes[0]) if shapes else None,
        download_line(shapes[0]) if shapes else None,
        RESENT if outcome.resent and failure.cause != "lost" else None,
    )
    offers_probe = failure.cause in _CURED_BY_PROBE and can_offer(run)
    buttons = offer_buttons(run) if offers_probe else repeat_buttons(run)
    probe_row = []
    if run.request.probe and failure.cause in _MAYBE_THE_PROBE:
        text = lines(text, "The file carried the probe. You can run it without the probe.")
        probe_row = [
            Button("Run without probe", action(Act.WITHOUT_PROBE, run.number)),
            show_button(run),
        ]
        if failure.cause == "kernelguard":  # a refused file is not sent again
            buttons = buttons[:1]
    body = embed(
        title(run, which),
        text,
        [offer_field() if offers_probe else None],
        footer=joined(
            run.request.file_name, run.request.gpu, "with the probe" if run.request.probe else None
        ),
        colour=NEUTRAL if failure.cause in ("cancelled", "needs_probe") else BAD,
    )
    return card(body, rows=[buttons, probe_row])
