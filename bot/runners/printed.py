"""Keeps what a passing run printed."""

from collections.abc import Sequence
from pathlib import Path

from bot.logs import without_cli_ids
from bot.models.outcomes import Printed
from bot.store.files import keep_log

_SHORT_LINES, _SHORT_CHARACTERS = 8, 500


async def keep_printed(folder: Path, name: str, rows: Sequence[str]) -> Printed | None:
    if not rows:
        return None
    text = "\n".join(rows)
    if len(rows) <= _SHORT_LINES and len(text) <= _SHORT_CHARACTERS:
        return Printed(text=without_cli_ids(text), lines=len(rows))
    return Printed(file=await keep_log(folder, name, f"{text}\n"), lines=len(rows))
