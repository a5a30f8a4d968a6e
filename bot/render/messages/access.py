"""Invites and hourly limits, for operators."""

from collections.abc import Mapping, Sequence

from bot.popcorn.admin import Category, Invite
from bot.popcorn.boards import Board
from bot.render.messages.cards import Attachment, Card
from bot.render.messages.embeds import card, embed
from bot.render.plain.text import code, escape, joined, lines, one_line
from bot.units import counted

COUNTED: dict[Category, str] = {
    "test": "tests, benchmarks and profiles",
    "leaderboard": "ranked submissions",
}
NONE_ALLOWED = "⚠️ **Nobody can send any** until you use `/service limit remove`."
_ROWS = 10  # a longer list is attached
_FILE = "invites.txt"


def _listing(title: str, said: str, rows: Sequence[str], plain_rows: Sequence[str]) -> Card:
    if len(rows) <= _ROWS:
        return card(embed(title, lines(said, *rows)))
    whole = Attachment(_FILE, "".join(f"{row}\n" for row in plain_rows).encode())
    return card(embed(title, lines(said, f"They are in {code(_FILE)}."))).with_files(whole)


def new_invites_card(boards: Sequence[Board], codes: Sequence[str]) -> Card:
    public = escape(", ".join(board.name for board in boards if not board.closed), 300)
    said = lines(
        f"A code lets one account into {escape(', '.join(x.name for x in boards), 500)}, "
        "through `/leaderboard join`.",
        public and f"⚠️ Public, so nobody needs an invite: {public}",
    )
    return _listing(counted(len(codes), "new invite"), said, [code(x, 100) for x in codes], codes)


def _use(invite: Invite) -> str:
    if not invite.user_id:
        return "unused"
    return joined("used by", one_line(invite.user_name, 40), f"({invite.user_id[:40]})", by=" ")


def invites_card(board: str, invites: Sequence[Invite]) -> Card:
    used = sum(bool(invite.user_id) for invite in invites)
    said = f"{counted(len(invites), 'invite')}, {used:,} used."
    return _listing(
        f"Invites to {escape(board, 70)}",
        said if invites else "There are none. `/service invite create` makes some.",
        [joined(code(x.code, 100), escape(_use(x))) for x in invites],
        [f"{x.code}\t{_use(x)}" for x in invites],
    )


def _allowance(per_hour: int | None) -> str:
    if per_hour is None:
        return "No limit"
    return f"{per_hour:,} an hour for each member" if per_hour else NONE_ALLOWED


def limits_card(board: str, limits: Mapping[str, int]) -> Card:
    fields = [(what.capitalize(), _allowance(limits.get(key))) for key, what in COUNTED.items()]
    return card(embed(f"Hourly limits of {escape(board, 70)}", "", fields))
