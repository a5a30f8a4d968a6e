"""The demo's welcome, with buttons that hand the example files to the real commands."""

import uuid
from functools import partial
from pathlib import Path

import discord

from bot.demo import examples
from bot.demo.api import INVITE_CODE, STAGED_BOARD, RecordedApi
from bot.models.runs import Request
from bot.render.messages.cards import Act, Button, Card, Menu, action, card, embed, option
from bot.render.text import code, joined
from bot.runs.admission import Upload
from bot.services import Services
from bot.store.files import write_durably
from cogs.base import Cog, Control, answer, defer_ephemeral, defer_update, origin_of, picked

_TRY, _STAGE, _MENU = "demo-try", "demo-stage", "demo-menu"
_ON_SHAPE = Request(kind="profile", shape=2, probe=False)
_BENCHMARK = Request(kind="submit", mode="benchmark")
STEPS = {
    "first": (
        "Profile a Triton matmul, and try its patch",
        examples.FIRST,
        Request(kind="profile", shape=2, probe=True),
    ),
    "probed": (
        "Profile a PyTorch program, line by line",
        examples.PROBED,
        Request(kind="profile", shape=5, probe=True),
    ),
    "naive": ("Profile a naive matmul", "naive.py", _ON_SHAPE),
    "tiled": ("Profile it tiled, and see the change", "tiled.py", _ON_SHAPE),
    "tensor": (
        "Profile it on tensor cores, on all shapes",
        "tensor.py",
        Request(kind="profile", probe=False),
    ),
    "graph": ("Profile several launches", "graph.py", _ON_SHAPE),
    "compile": ("Profile a file that does not compile", "compile_error.py", _ON_SHAPE),
    "wrong": ("Profile a wrong result", "wrong_result.py", _ON_SHAPE),
    "test": ("Submit a test that fails", "wrong_result.py", Request(kind="submit", mode="test")),
    "score": ("Benchmark the tiled matmul, for its score", "tiled.py", _BENCHMARK),
    "benchmark": ("Benchmark a faster version, then try /progress", "tensor.py", _BENCHMARK),
    "ranked": (
        "Submit ranked, and take the lead",
        "tensor.py",
        Request(kind="submit", mode="ranked"),
    ),
    "pipeline": ("Analyze a warp-specialised kernel", examples.PIPELINE, Request(kind="analyze")),
    "timeline": ("Analyze an Nsight Systems export", examples.TIMELINE, Request(kind="analyze")),
}
_WHERE = (
    "This page is your private thread. Type `/` for the commands; you are also a moderator. "
    "What the bot posts in #competition or by DM is copied here."
)
_SIGNED_IN = (
    "✅ Linked. The real bot gives you a link to sign in with. The demo has no accounts, and so "
    "skips that."
)


def save_examples(folder: Path) -> Path:
    folder.mkdir()
    for name in (*examples.KERNELS, examples.TIMELINE, examples.PIPELINE):
        (folder / name).write_bytes(examples.content(name))
    return folder


def live_welcome(folder: Path) -> Card:
    text = joined(
        "Runs go to the **real Popcorn API**, under your own account, and count toward its limits. "
        "Start with /link, and then /profile. The link is forgotten when the demo ends.",
        _WHERE,
        f"Example files are in {code(str(folder))}.",
        by="\n\n",
    )
    return card(embed("Popcorn bot: live demo", text))


def _examples() -> list[Menu | list[Button]]:
    options = [option(label, key, name) for key, (label, name, _) in STEPS.items()]
    first = Button("Profile an example", action(_TRY, "first"), discord.ButtonStyle.primary)
    return [[first], Menu("More examples", action(_MENU), options)]


def recorded_welcome(folder: Path) -> Card:
    text = (
        "The bot is the real one. **Its results are recordings** of real runs on an H200, and the "
        "members and standings are invented. `/demo` brings this menu back."
    )
    files = (
        f"Attach one from {code(str(folder))} to /profile, /submit or New version. /analyze reads "
        "your own profiler files too."
    )
    fields = [("Where you are", f"{_WHERE} The invite code is `{INVITE_CODE}`."), ("Files", files)]
    rows = [*_examples(), [Button("Stage an announcement", action(_STAGE))]]
    return card(embed("Popcorn bot: demo with recordings", text, fields), rows=rows)


class Tour(Cog):
    def __init__(self, services: Services, api: RecordedApi, folder: Path) -> None:
        super().__init__(services)
        self._api, self._folder = api, folder

    def controls(self) -> dict[str, Control]:
        return {
            _TRY: self._try,
            _MENU: self._pick,
            _STAGE: self._stage,
            Act.SIGN_IN_WITH: self._sign_in,
        }

    @discord.app_commands.command(description="The demo's menu of examples")
    async def demo(self, interaction: discord.Interaction) -> None:
        await defer_ephemeral(interaction)
        await answer(interaction, recorded_welcome(self._folder))

    async def _pick(self, interaction: discord.Interaction) -> None:
        await self._try(interaction, picked(interaction))

    async def _try(self, interaction: discord.Interaction, key: str) -> None:
        await defer_ephemeral(interaction)
        _, name, asked = STEPS[key]
        data = examples.content(name)
        upload = Upload(name, len(data), partial(write_durably, data=data))
        admitted = await self.services.admission.admit(
            origin_of(interaction), asked, upload, remember=False
        )
        await self.services.progress.confirm(admitted, partial(answer, interaction))

    async def _sign_in(self, interaction: discord.Interaction, provider: str) -> None:
        """Signs in, in place of the real one, whose links lead to Discord and GitHub."""
        await defer_update(interaction)
        await self.services.links.link_if_valid(interaction.user.id, str(uuid.uuid4()))
        await answer(interaction, card(content=_SIGNED_IN, rows=_examples()))

    async def _stage(self, interaction: discord.Interaction) -> None:
        await defer_ephemeral(interaction)
        if not self._api.stage_next():
            await answer(interaction, f"`{STAGED_BOARD}` has had its podium.")
            return
        await self.services.catalogue.refresh()
        self.services.announcer.round_soon()
        said = f"The invented `{STAGED_BOARD}` moves a step toward its podium."
        await answer(interaction, card(content=said, rows=[[Button("Next step", action(_STAGE))]]))
