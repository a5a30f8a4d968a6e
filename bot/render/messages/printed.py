"""What a passing run printed."""

from bot.models.outcomes import Printed
from bot.render.messages.embeds import Field
from bot.render.plain.text import block
from bot.units import counted


def printed_field(printed: Printed | None) -> Field | None:
    if printed is None:
        return None
    attached = f"{counted(printed.lines, 'line')}, in the attached text file."
    return "Your output", attached if printed.file else block(printed.text.split("\n"))
