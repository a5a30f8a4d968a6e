"""What changed at the top between two polls. The API itself keeps no history."""

from collections.abc import Sequence

from pydantic import BaseModel

from bot.models.news import Move, Standing
from bot.popcorn.models import UNKNOWN_SUBMISSION, StandingsRow

DEPTH = 25  # enough to tell a new entry from an old one that moved up
PODIUM = 3
_REMEMBERED = 200


class Top(BaseModel):
    entries: list[Standing]
    seen: list[int] = []  # submissions that have been on the podium

    @classmethod
    def of(cls, entries: Sequence[StandingsRow], earlier: "Top | None" = None) -> "Top":
        rows = [
            Standing(
                submission_id=x.submission_id,
                user_id=x.user_id,
                name=x.user_name,
                seconds=x.submission_score,
            )
            for x in sorted(entries, key=lambda entry: entry.rank)[:DEPTH]
        ]
        seen = [*(earlier.seen if earlier else []), *(x.submission_id for x in rows[:PODIUM])]
        return cls(entries=rows, seen=list(dict.fromkeys(seen))[-_REMEMBERED:])


def moves_between(old: Top, new: Top) -> list[Move]:
    now = {entry.user_id: entry for entry in new.entries}
    pushed_out = new.entries[-1].seconds if len(new.entries) == DEPTH else None

    def is_removed(entry: Standing) -> bool:
        """Its member is gone, or is left with an older and slower submission."""
        if current := now.get(entry.user_id):
            return current.seconds > entry.seconds
        return pushed_out is None or entry.seconds < pushed_out

    removed = [
        Move(kind="removed", entry=entry, place=place)
        for place, entry in enumerate(old.entries[:PODIUM], 1)
        if is_removed(entry)
    ]
    standing = [entry for entry in old.entries if not is_removed(entry)]
    arrivals = (
        _arrival(entry, place, old, standing) for place, entry in enumerate(new.entries[:PODIUM], 1)
    )
    return [*filter(None, arrivals), *removed]


def _arrival(entry: Standing, place: int, old: Top, standing: list[Standing]) -> Move | None:
    own = next((x for x in old.entries if x.user_id == entry.user_id), None)
    was_below_sight = len(old.entries) == DEPTH and entry.seconds >= old.entries[-1].seconds
    if (own and entry.seconds >= own.seconds) or was_below_sight:
        return None  # it only moved up, because another went
    if entry.submission_id != UNKNOWN_SUBMISSION and entry.submission_id in old.seen:
        return Move(kind="restored", entry=entry, place=place)
    leader = next(iter(old.entries), None)
    if place == 1 and (leader is None or entry.seconds < leader.seconds):
        return Move(kind="record", entry=entry, place=1, passed=leader)
    passed = next((x for x in standing if x.seconds > entry.seconds), None)
    if passed and passed is own:
        return None  # a better time that passes nobody
    return Move(kind="climb", entry=entry, place=place, passed=passed)
