"""Announcements: records, deadlines and podiums."""

from bot.models.news import Item, Move, News, Standing, place_of
from bot.render.messages.cards import WARNING, Card, card, embed
from bot.render.text import escape, joined, lines, moment
from bot.units import duration, factor

_MEDALS = {1: "🥇", 2: "🥈", 3: "🥉"}
_PLACES = {1: "first", 2: "second", 3: "third"}
_DOUBT = "That time is far below what was thought possible, so the organisers should check it."


def news_card(news: News) -> Card:
    if len(news.items) == 1:
        (item,) = news.items
        return card(embed(_headline(item), _story(item), colour=WARNING))
    brief = len(news.items) > 4  # so that all of them fit in one message
    fields = [(_headline(item), _story(item, brief=brief)) for item in news.items]
    return card(embed("Leaderboard news", fields=fields, colour=WARNING))


def _name(entry: Standing) -> str:
    return f"**{escape(entry.name, 32) or '?'}**"


def _time(entry: Standing) -> str:
    return duration(entry.seconds * 1e9)


def _headline(item: Item) -> str:
    board = escape(item.board, 50)
    where = f"{board} ({escape(', '.join(item.gpus), 30)})"
    record = next((move for move in item.moves if move.kind == "record"), None)
    if record and item.kind == "standings":
        return f"{'❓ Unconfirmed' if record.entry.is_doubted else '🏆 New'} first place on {where}"
    return {
        "standings": f"The top three changed on {where}",
        "new": f"🆕 New leaderboard: {where}",
        "day": f"⏰ Less than a day left on {board}",
        "hour": f"⏰ Less than an hour left on {board}",
        "moved": f"📅 The deadline of {board} has moved",
        "correction": f"🏁 Corrected podium of {where}",
        "podium": f"🏁 Final podium of {where}",
    }[item.kind]


def _story(item: Item, *, brief: bool = False) -> str:
    if item.kind in ("new", "day", "hour", "moved"):
        if not item.deadline:
            return "Popcorn gives no deadline for this leaderboard."
        was = f" It was {moment(item.earlier_deadline, 'f')}." if item.earlier_deadline else ""
        return f"The deadline is {moment(item.deadline, 'f')} ({moment(item.deadline)}).{was}"
    top = [
        joined(
            f"{_MEDALS[place_of(x, item.top)]} {_name(x)}",
            _time(x),
            "unconfirmed" if x.is_doubted else None,
        )
        for x in item.top
    ]
    if brief and item.kind == "standings":
        return lines(*map(_move, item.moves[:3]))
    return lines(*map(_move, item.moves), *top)


def _move(move: Move) -> str:
    entry, passed, place = move.entry, move.passed, _PLACES[move.place]
    who, time = _name(entry), _time(entry)
    if move.kind == "removed":
        return f"{who}'s {time}, in {place} place, is no longer listed."
    if move.kind == "restored":
        return f"{who}'s {time} is listed again, in {place} place."
    if entry.is_doubted:
        return f"{who} is listed first, with {time}. {_DOUBT}"
    if move.kind == "climb" and move.place == 1:
        return f"{who} now shares first place, with {time}."
    if passed is None:
        return f"{who} takes {place} place with {time}."
    margin = _margin(passed.seconds, entry.seconds)
    if passed.user_id == entry.user_id:
        return f"{who} improves their own record from {_time(passed)} to {time}, by {margin}."
    beaten = f"{_name(passed)}'s {_time(passed)}"
    return f"{who} takes {place} place with {time}, passing {beaten} by {margin}."


def _margin(old_seconds: float, new_seconds: float) -> str:
    """Returns a text such as "2.10 µs (5.2%)", of the old time."""
    difference = duration((old_seconds - new_seconds) * 1e9)
    if min(old_seconds, new_seconds) <= 0:
        return difference
    part = 1 - new_seconds / old_seconds
    return f"{difference} ({f'{part:.1%}' if part < 0.999 else factor(old_seconds, new_seconds)})"
