"""Keeps what a passing run printed."""

from collections.abc import Sequence

from bot.logs import without_cli_ids
from bot.models.outcomes import Printed
from bot.models.runs import Run
from bot.store.store import Store

_SHORT_LINES, _SHORT_CHARACTERS = 8, 500


async def keep_printed(store: Store, run: Run, name: str, rows: Sequence[str]) -> Printed | None:
    if not rows:
        return None
    text = "\n".join(rows)
    if len(rows) <= _SHORT_LINES and len(text) <= _SHORT_CHARACTERS:
        return Printed(text=without_cli_ids(text), lines=len(rows))
    return Printed(file=await store.keep_log(run, name, f"{text}\n"), lines=len(rows))
