"""A failure, in the member's terms."""

from collections.abc import Sequence

from bot.models.outcomes import Failure, Outcome, ShapeResult
from bot.models.runs import Cause, Run
from bot.render.emitters import as_discord
from bot.render.layout.call import evaluators_section
from bot.render.layout.run import MAYBE_THE_PROBE, RESENT, failure_section, wrong_result_section
from bot.render.messages.cards import (
    BAD,
    NEUTRAL,
    Act,
    Button,
    Card,
    action,
    card,
    embed,
    fields_of,
    led_by_first,
)
from bot.render.messages.heading import (
    can_offer,
    file_button,
    offer_field,
    repeat_buttons,
    show_button,
    title,
    use_probe_button,
)
from bot.render.phrases import shape_name
from bot.render.sections import CARD, Bold
from bot.render.text import joined, lines
from bot.wording import DISCORD

_CURED_BY_PROBE = (Cause.NEEDS_PROBE, Cause.NO_NVTX)
# The same file may pass next time, so Run again leads.
_MAY_PASS = (
    *(Cause.LOST, Cause.RATE_LIMIT, Cause.SERVICE_FAULT, Cause.PROFILER_FAULT, Cause.NO_RESULT),
    *(Cause.BOT_FAULT, Cause.DISK_FULL),
)


def failure_text(failure: Failure) -> str:
    section = failure_section(failure, DISCORD)
    return as_discord(Bold(section.title), *section.rows)


def wrong_result(shape: ShapeResult) -> str | None:
    if not shape.wrong:
        return None
    section = wrong_result_section(shape.wrong, DISCORD)
    return f"⚠️ **{as_discord(section.title)}:** {as_discord(*section.rows)}"


def download_line(shape: ShapeResult) -> str | None:
    return shape.download_url and f"The service keeps the profile at <{shape.download_url}>"


def failure_card(
    run: Run, outcome: Outcome, failure: Failure, shapes: Sequence[ShapeResult] = ()
) -> Card:
    """Shows a failure of these `shapes`, or with none, of the run as a whole."""
    which = None
    if len(shapes) == 1:
        which = shape_name(shapes[0])
    elif shapes:
        which = f"all {len(shapes)} shapes"
    text = lines(
        failure_text(failure),
        wrong_result(shapes[0]) if shapes else None,
        download_line(shapes[0]) if shapes else None,
        RESENT if outcome.resent and failure.cause != Cause.LOST else None,
    )
    offers_probe = failure.cause in _CURED_BY_PROBE and can_offer(run)
    buttons = [*repeat_buttons(run), file_button(run)]
    if offers_probe:
        buttons = [use_probe_button(run), show_button(run)]
    elif failure.cause in _MAY_PASS and run.request.kind != "analyze":
        buttons.insert(0, buttons.pop(1))
    probe_row = []
    if run.request.probe and failure.cause in MAYBE_THE_PROBE:
        text = lines(
            text, "The probe was added to your file. You can run the file without the probe."
        )
        probe_row = [
            Button("Run without probe", action(Act.WITHOUT_PROBE, run.number)),
            show_button(run),
        ]
        if failure.cause == Cause.KERNELGUARD:  # a refused file is not sent again
            buttons = buttons[:1]
    table = shapes[0].evaluators_table if len(shapes) == 1 else None
    body = embed(
        title(run, which),
        text,
        [
            *fields_of(evaluators_section(table, CARD)),
            offer_field() if offers_probe else None,
        ],
        footer=joined(
            run.request.file_name, run.request.gpu, "with the probe" if run.request.probe else None
        ),
        colour=NEUTRAL if failure.cause in (Cause.CANCELLED, Cause.NEEDS_PROBE) else BAD,
    )
    return card(body, rows=[led_by_first(buttons), probe_row])
