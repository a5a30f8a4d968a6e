"""A table of standings, read so that an odd field costs neither its row nor the table."""

from collections.abc import Iterable
from typing import NamedTuple

from pydantic import TypeAdapter

from bot.popcorn.models import StandingsRow, repair_surrogates

_ROWS = TypeAdapter(list[StandingsRow])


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
    """The rows come in the order of their ranks."""
    rows: list[AnyRow] = []
    for place, row in enumerate(_ROWS.validate_json(repair_surrogates(body)), 1):
        row.rank = row.rank or place
        if row.submission_score >= 0:
            rows.append(row)
        elif row.model_fields_set - {"rank"}:  # else it was no row at all
            rows.append(UntimedRow(row.rank, row.submission_id, row.user_id, row.user_name))
    return rows
