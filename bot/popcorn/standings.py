"""A table of standings, read so that an odd field costs neither its row nor the table."""

import json
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, NamedTuple

from bot.popcorn.models import StandingsRow
from bot.popcorn.salvage import as_text, salvaged

UNKNOWN_SUBMISSION = 0
_LONGEST_SECONDS = 1e9


class UntimedRow(NamedTuple):
    """A row whose score is missing, or is no time."""

    rank: int
    submission_id: int
    user_id: str
    user_name: str


AnyRow = StandingsRow | UntimedRow


def timed(rows: Iterable[AnyRow]) -> list[StandingsRow]:
    return [row for row in rows if isinstance(row, StandingsRow)]


def parse_standings(body: bytes) -> list[AnyRow]:
    listed = json.loads(body)
    if not isinstance(listed, list):
        raise ValueError("not a list")
    now = datetime.now(UTC)
    return [_row(raw, place, now) for place, raw in enumerate(listed, 1) if isinstance(raw, dict)]


def _row(raw: dict[str, Any], place: int, now: datetime) -> AnyRow:
    """The rows come in the order of their ranks."""
    row = salvaged(
        StandingsRow,
        raw | {name: _label(raw.get(name)) for name in ("user_id", "user_name")},
        submission_id=UNKNOWN_SUBMISSION,
        rank=place,
        submission_time=now,
        submission_score=-1,
    )
    if not 0 < row.rank < 2**31:
        row.rank = place
    if 0 <= row.submission_score < _LONGEST_SECONDS:
        return row
    return UntimedRow(row.rank, row.submission_id, row.user_id, row.user_name)


def _label(value: object) -> str:
    return str(value) if isinstance(value, int) else as_text(value)
