"""An operator's look at an entry of the standings, and its removal. Each act is audited."""

import asyncio
from functools import partial

from bot.community.announcements import Announcer
from bot.community.links import Links
from bot.community.moderation import Actor
from bot.community.operators import audited
from bot.errors import MemberError
from bot.popcorn.admin import PopcornAdmin
from bot.popcorn.boards import Board
from bot.popcorn.client import Popcorn
from bot.popcorn.models import UNKNOWN_SUBMISSION, StandingsRow
from bot.popcorn.verdicts import figures_of
from bot.render.messages.cards import Card
from bot.render.messages.disputes import entry_card
from bot.render.text import code
from bot.store.rules import Rules


class Disputes:
    def __init__(
        self, api: Popcorn, admin: PopcornAdmin, links: Links, rules: Rules, announcer: Announcer
    ) -> None:
        self._api, self._admin, self._links, self._announcer = api, admin, links, announcer
        self._audited = partial(audited, rules)

    async def entries(
        self, actor: Actor, board: Board, gpu: str | None
    ) -> list[tuple[str, StandingsRow]]:
        """Returns each with its GPU. With no GPU named, it returns those of all."""
        cli_id = await self._links.cli_id(actor.user_id) if board.closed else None
        gpus = board.gpus if board.gpus and gpu is None else [board.gpu_named(gpu)]
        tables = await asyncio.gather(*(self._api.standings(board.name, x, cli_id) for x in gpus))
        return [
            (name, row)
            for name, rows in zip(gpus, tables, strict=True)
            for row in rows
            if row.submission_id != UNKNOWN_SUBMISSION
        ]

    async def entry(self, actor: Actor, board: Board, gpu: str | None, typed: str) -> Card:
        """Shows the entry with this name, or with this number, as the list of names gives it."""
        rows = [row for _, row in await self.entries(actor, board, gpu)]
        wanted = typed.strip().casefold()
        found = [x for x in rows if f"#{x.submission_id}" == wanted]
        found = found or [x for x in rows if x.user_name.casefold() == wanted]
        if len(found) != 1:
            how_many = "Several entries have" if found else "No entry has"
            raise MemberError(
                f"{how_many} that name on this leaderboard.", "Pick one from the option's list."
            )
        (row,) = found
        deed = f"read submission {row.submission_id} to {code(board.name, 70)}"
        async with self._audited(actor, deed):
            submission = await self._admin.submission(row.submission_id)
        return entry_card(row, submission, figures_of(submission))

    async def remove(self, actor: Actor, number: int, reason: str) -> str:
        submission = await self._admin.submission(number)  # deleting one that is gone succeeds too
        where = (
            f"{code(submission.leaderboard_name, 70)}, of the account {code(submission.user_id)}"
        )
        deed = f"removed submission {number} from {where}"
        async with self._audited(actor, deed, reason):
            await self._admin.delete_submission(number)
        self._announcer.round_soon()
        return f"You {deed}."
