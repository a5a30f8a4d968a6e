"""Shows a run to others, which only its owner can do."""

import discord

from bot.community.standings import TaskViewer
from bot.delivery.outbox import Outbox
from bot.delivery.places import Mailbox
from bot.delivery.requests import Undeliverable
from bot.delivery.routes import Routes
from bot.errors import MemberError
from bot.models.outcomes import Outcome
from bot.models.runs import Run
from bot.popcorn.catalogue import Catalogue
from bot.render.charts.plots import analysis_plot
from bot.render.messages.share import (
    NOT_TAKEN,
    NOTHING_TO_POST,
    friend_intro,
    has_public_figures,
    public_card,
)
from bot.runs.admission import ServerRules
from bot.runs.results.delivery import Presenter
from bot.workers.pool import Workers


class Sharing:
    """Shares each thing once with each audience, so that a button cannot flood anyone."""

    def __init__(
        self,
        client: discord.Client,
        rules: ServerRules,
        outbox: Outbox,
        routes: Routes,
        presenter: Presenter,
        workers: Workers,
        catalogue: Catalogue,
        tasks: TaskViewer,
    ) -> None:
        self._catalogue, self._tasks = catalogue, tasks
        self._client, self._rules, self._outbox = client, rules, outbox
        self._routes, self._presenter, self._workers = routes, presenter, workers

    async def post(self, run: Run, outcome: Outcome, position: int, launch: int) -> str:
        """Returns a link to the public message."""
        await self._rules.check_member(run.origin)
        await self._check_may_speak(run)
        shape = outcome.shapes[position]
        assert shape.analysis
        if not has_public_figures(shape.analysis, launch):
            raise MemberError(NOTHING_TO_POST)
        chart = await self._workers.chart(analysis_plot(shape.analysis, launch, named=False))
        board = self._catalogue.cached(run.request.leaderboard or "")
        is_public = board is not None and await self._tasks.is_public(board)
        card = public_card(run, outcome, shape, launch, names_sizes=is_public).with_chart(chart)
        route = self._routes.public(run.origin.channel_id)
        try:
            name = f"share {run.number} {position} {launch}"
            sent = await self._outbox.send(name, route, card, run=run.number)
        except Undeliverable as error:
            raise MemberError(f"Nothing was posted, since {error}. Tell a moderator.") from None
        if await self._outbox.is_deleted(sent):
            raise MemberError("You shared this before, and that post was removed. Ask a moderator.")
        return self._outbox.link_to(sent)

    async def send_to(self, friend_id: int, run: Run, outcome: Outcome) -> None:
        await self._rules.check_member(run.origin)
        route, purpose = await self._routes.for_share(friend_id), f"friend {friend_id}"
        if route is None:
            raise MemberError(NOT_TAKEN)
        mailbox = Mailbox(self._client, self._outbox, route, run=run.number, purpose=purpose)
        try:
            await mailbox.post("intro", friend_intro(run))
            await self._presenter.show_to_friend(mailbox, run, outcome)
        except Undeliverable:
            raise MemberError(
                "The bot cannot send that member a DM. Ask them to allow DMs from this server."
            ) from None

    async def _check_may_speak(self, run: Run) -> None:
        # The bot is no way around a time-out or a read-only channel.
        channel = self._client.get_channel(run.origin.channel_id)
        if not isinstance(channel, discord.abc.GuildChannel):
            raise MemberError("The channel that this run came from is gone.")
        if isinstance(channel, discord.ForumChannel):
            raise MemberError(
                "The bot cannot post in a forum channel. Use /runs in a text channel, and share "
                "there."
            )
        try:
            member = await channel.guild.fetch_member(run.origin.member_id)
        except discord.NotFound:
            raise MemberError("You are no longer in the server that this run came from.") from None
        if not channel.permissions_for(member).send_messages:
            raise MemberError(
                "You may not write in that channel, so the bot will not post for you."
            )
