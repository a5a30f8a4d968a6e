"""Everything that starts a run: /profile, /submit, /analyze, and the buttons that repeat one."""

from functools import partial

import discord
from discord import app_commands
from discord.app_commands import Choice, Range

from bot.errors import MemberError
from bot.models.choices import Mode, NameBase, Provider
from bot.models.outcomes import Outcome
from bot.models.runs import Origin, Request, Run, Trial
from bot.render.messages.cards import Act
from bot.render.messages.heading import probed_file_card
from bot.render.messages.trial import started_text
from bot.runs.admission import Upload, attached
from bot.runs.preparation import again, follow_on
from cogs.base import (
    Cog,
    Control,
    Form,
    answer,
    defer_ephemeral,
    defer_replacing,
    origin_of,
    picked,
    suggest_boards,
    suggest_gpus,
    suggest_shapes,
    where_pressed,
)

_TARGET = {
    "file": "Your submission: the .py or .cu file",
    "leaderboard": "By default from the file's #!POPCORN line, this channel's leaderboard, or your "
    "last one",
    "gpu": "By default from the file's #!POPCORN line, or the leaderboard's only GPU",
}


class Profile(Cog):
    def controls(self) -> dict[str, Control]:
        return {
            Act.NEW_VERSION: self._new_version,
            Act.RUN_AGAIN: self._reuse,
            Act.TEST: partial(self._reuse, mode="test"),
            Act.BENCHMARK: partial(self._reuse, mode="benchmark"),
            Act.RANKED: partial(self._reuse, mode="ranked"),
            Act.PROFILE_SHAPE: self._reuse,
            Act.PICK_SHAPE: self._profile_picked,
            Act.USE_PROBE: partial(self._switch_probe, probe=True),
            Act.WITHOUT_PROBE: partial(self._switch_probe, probe=False),
            Act.SHOW_PROBE: self._show_probe,
            Act.TRY: self._offer_patch,
            Act.RUN_TRIAL: self._try_patch,
        }

    def message_commands(self) -> list[app_commands.ContextMenu]:
        in_servers = app_commands.AppCommandContext(guild=True)
        return [
            app_commands.ContextMenu(name=name, callback=callback, allowed_contexts=in_servers)
            for name, callback in (
                ("Profile", self._profile_message),
                ("Analyze", self._analyze_message),
            )
        ]

    @app_commands.command(description="Profile a kernel with Nsight Compute, and learn what to fix")
    @app_commands.guild_only()
    @app_commands.describe(
        **_TARGET,
        shape="One benchmark shape, from 0. By default all are profiled",
        kernel="Capture only this kernel: its name, or regex: and a pattern",
        kernel_name_base="Which form of the name `kernel` is matched against",
        launches="How many launches to capture for each shape; 10 by default",
        provider="Where to profile; hosted by default. Brev has a B200",
        probe="Add code that times each line. It runs your kernel several times. Your choice is "
        "saved",
    )
    async def profile(
        self,
        interaction: discord.Interaction,
        file: discord.Attachment,
        leaderboard: str | None = None,
        gpu: str | None = None,
        shape: int | None = None,
        kernel: Range[str, 1, 1024] | None = None,
        kernel_name_base: NameBase | None = None,
        launches: Range[int, 1] | None = None,
        provider: Provider = "hosted",
        probe: bool | None = None,
    ) -> None:
        asked = Request(
            kind="profile",
            leaderboard=leaderboard,
            gpu=gpu,
            shape=shape,
            kernel=kernel,
            kernel_name_base=kernel_name_base,
            launches=launches,
            provider=provider,
            probe=probe,
        )
        await self._start(interaction, origin_of(interaction), asked, file)

    @app_commands.command(description="Test, benchmark or rank a kernel")
    @app_commands.guild_only()
    @app_commands.describe(**_TARGET, mode="Only ranked counts for the standings")
    async def submit(
        self,
        interaction: discord.Interaction,
        file: discord.Attachment,
        mode: Mode,
        leaderboard: str | None = None,
        gpu: str | None = None,
    ) -> None:
        asked = Request(kind="submit", mode=mode, leaderboard=leaderboard, gpu=gpu)
        await self._start(interaction, origin_of(interaction), asked, file)

    @app_commands.command(description="Read a profiler file that you made yourself")
    @app_commands.guild_only()
    @app_commands.describe(file="From ncu, Nsight Systems, torch.profiler or rocprof, or a zip")
    async def analyze(self, interaction: discord.Interaction, file: discord.Attachment) -> None:
        await self._start(interaction, origin_of(interaction), Request(kind="analyze"), file)

    @profile.autocomplete("leaderboard")
    @submit.autocomplete("leaderboard")
    async def _boards(self, _: discord.Interaction, typed: str) -> list[Choice[str]]:
        return await suggest_boards(self.services, typed)

    @profile.autocomplete("gpu")
    @submit.autocomplete("gpu")
    async def _gpus(self, interaction: discord.Interaction, typed: str) -> list[Choice[str]]:
        return await suggest_gpus(self.services, interaction, typed)

    @profile.autocomplete("shape")
    async def _shapes(self, interaction: discord.Interaction, typed: str) -> list[Choice[int]]:
        return await suggest_shapes(self.services, interaction, typed)

    async def _profile_message(
        self, interaction: discord.Interaction, message: discord.Message
    ) -> None:
        if message.author.id != interaction.user.id:
            raise MemberError(
                "Only a file that you posted yourself can be profiled, as it runs under your name.",
                "Use /profile with your own.",
            )
        file = attached(message, "/profile", is_source=True)
        await self._start(interaction, origin_of(interaction), Request(kind="profile"), file)

    async def _analyze_message(
        self, interaction: discord.Interaction, message: discord.Message
    ) -> None:
        file = attached(message, "/analyze", is_source=False)
        await self._start(interaction, origin_of(interaction), Request(kind="analyze"), file)

    async def _new_version(self, interaction: discord.Interaction, number: str) -> None:
        run = await self.services.history.own(interaction.user.id, int(number))
        origin = where_pressed(interaction, run)
        await self.services.rules.check_start(origin)
        files = discord.ui.FileUpload[Form](required=True, max_values=1)

        async def start(submitted: discord.Interaction) -> None:
            await self._start(submitted, origin, again(run.request), files.values[0])

        hint = f"The file runs with the options of run {run.number}"
        field = discord.ui.Label[Form](text="File", description=hint, component=files)
        await interaction.response.send_modal(Form("New version", field, start))

    async def _reuse(
        self,
        interaction: discord.Interaction,
        number: str,
        shape: str | None = None,
        mode: Mode | None = None,
    ) -> None:
        await defer_ephemeral(interaction)
        run = await self.services.history.own(interaction.user.id, int(number))
        asked = follow_on(run.request, self.services.catalogue, mode, int(shape) if shape else None)
        upload = self.services.attachments.stored(run)
        await self._admit(interaction, where_pressed(interaction, run), asked, upload)

    async def _profile_picked(self, interaction: discord.Interaction, number: str) -> None:
        await self._reuse(interaction, number, picked(interaction))

    async def _switch_probe(
        self, interaction: discord.Interaction, number: str, probe: bool
    ) -> None:
        # Agreeing is remembered. Doing without it, after a failure, is for this run alone.
        await defer_ephemeral(interaction)
        run = await self.services.history.own(interaction.user.id, int(number))
        origin, upload = where_pressed(interaction, run), self.services.attachments.stored(run)
        await self._admit(interaction, origin, again(run.request, probe), upload, remember=probe)

    async def _show_probe(self, interaction: discord.Interaction, number: str) -> None:
        await defer_ephemeral(interaction)
        run = await self.services.history.own(interaction.user.id, int(number))
        await answer(
            interaction, probed_file_card(run, await self.services.attachments.probed(run))
        )

    async def _offer_patch(self, interaction: discord.Interaction, *which: str) -> None:
        await defer_ephemeral(interaction)
        offer = await self.services.trials.offer(*await self._trial(interaction, *which))
        await answer(interaction, offer)

    async def _try_patch(self, interaction: discord.Interaction, *which: str) -> None:
        await defer_replacing(interaction, "Starting…")
        run = await self.services.trials.start(*await self._trial(interaction, *which))
        await answer(interaction, started_text(run))

    async def _trial(
        self, interaction: discord.Interaction, number: str, position: str, patch: str
    ) -> tuple[Origin, Run, Outcome, Trial]:
        run, outcome = await self.services.history.ended(interaction.user.id, int(number))
        trial = Trial(profile=run.number, position=int(position), patch=patch)
        return where_pressed(interaction, run), run, outcome, trial

    async def _start(
        self,
        interaction: discord.Interaction,
        origin: Origin,
        asked: Request,
        file: discord.Attachment,
    ) -> None:
        await defer_ephemeral(interaction)
        await self._admit(interaction, origin, asked, self.services.attachments.fresh(file))

    async def _admit(
        self,
        interaction: discord.Interaction,
        origin: Origin,
        asked: Request,
        upload: Upload,
        *,
        remember: bool = True,
    ) -> None:
        admitted = await self.services.admission.admit(origin, asked, upload, remember=remember)
        await self.services.progress.confirm(admitted, partial(answer, interaction))
