"""Turns a member's file and options into the request and the files that are sent."""

import contextlib
import hashlib
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from bot.errors import MemberError
from bot.models.choices import Mode
from bot.models.outcomes import Failure, RunFailed
from bot.models.runs import Cause, Request, Run
from bot.popcorn.boards import Board, is_amd, is_hosted, matching, open_names
from bot.popcorn.brev import BREV_GPU
from bot.popcorn.catalogue import RECHECK_SECONDS, Catalogue
from bot.popcorn.errors import NO_BREV, legacy_refusal
from bot.popcorn.source import MAX_SOURCE_BYTES, Source, parse_source
from bot.probe.insertion import opens_range, with_probe
from bot.render.text import escape, moment, one_line, prose
from bot.settings import Settings
from bot.store.files import PROBED_SOURCE, SOURCE, write_durably
from bot.wording import DISCORD, Text, phrase, worded
from bot.workers.pool import LARGE_TEXT_BYTES, Workers
from bot.workers.process import Call

FORBIDDEN = "the operator has turned it off, with POPCORN_BOT_PROBE"
_NO_RANGE = (
    "Nsight Compute captures only inside an NVTX range `custom_kernel`, and this leaderboard's "
    "evaluator opens none."
)
_OWN_RANGE = 'open it yourself: put your kernel in `with torch.cuda.nvtx.range("custom_kernel"):`.'
NEEDS_PROBE = Failure(
    cause=Cause.NEEDS_PROBE,
    title="This leaderboard needs the probe",
    advice=phrase(f"Nothing was sent. {_NO_RANGE} {{probe_opens}}. Or {_OWN_RANGE}"),
)


@dataclass(frozen=True)
class Defaults:
    of_channel: str | None
    last_used: str | None


@dataclass(frozen=True)
class Choice:
    request: Request
    text: str
    notes: list[Text]  # on what was chosen for the member
    board: Board


def follow_on(
    earlier: Request, catalogue: Catalogue, mode: Mode | None, shape: int | None
) -> Request:
    """Returns a button's request: a submission, a profile of one shape, or the same again."""
    board, gpu = earlier.leaderboard, earlier.gpu
    if mode:
        known = catalogue.cached(board or "")
        if known and gpu not in known.gpus:  # as Brev's need not be
            raise MemberError(
                f"{board} has no {gpu}. Use /submit, with one of: {', '.join(known.gpus)}."
            )
        return Request(kind="submit", mode=mode, leaderboard=board, gpu=gpu)
    if shape is not None:
        one = shape if is_hosted(gpu or "") else None  # the older route profiles them all
        return Request(kind="profile", leaderboard=board, gpu=gpu, shape=one)
    return again(earlier)


def again(earlier: Request, probe: bool | None = None) -> Request:
    """Returns the same options, but the probe only as the member chooses now."""
    return earlier.model_copy(update={"probe": probe, "trial": None})


async def choose(
    asked: Request, source: Source, defaults: Defaults, catalogue: Catalogue
) -> Choice:
    notes: list[Text] = []
    if source.encoding != "UTF-8":
        notes.append(
            f"⚠️ The file is not UTF-8, so it was converted from {source.encoding}. If that is not "
            "its encoding, characters outside ASCII have changed: save it as UTF-8."
        )
    board = await _board(asked, source, defaults, catalogue, notes)
    gpu = (
        _brev_gpu(asked, source, notes) if asked.provider == "brev" else _gpu(asked, source, board)
    )
    chosen = {"leaderboard": board.name, "gpu": gpu, "file_name": source.file_name(board.language)}
    request = asked.model_copy(update=chosen)
    if request.kind == "profile":
        _check_profile(request, board, gpu, notes)
    return Choice(request, source.text_for(board.name), notes, board)


async def _board(
    asked: Request, source: Source, defaults: Defaults, catalogue: Catalogue, notes: list[Text]
) -> Board:
    candidates = {
        "": asked.leaderboard or source.leaderboard,
        "this channel's default": defaults.of_channel,
        "your last one": defaults.last_used,
    }
    why, typed = next(((why, name) for why, name in candidates.items() if name), ("", None))
    if typed is None:
        raise MemberError(
            "Which leaderboard?",
            phrase(
                "Set the {leaderboard} option, or start the file with "
                "`#!POPCORN leaderboard NAME`. {names}",
                names=open_names(await catalogue.boards()),
            ),
        )
    on_brev = asked.provider == "brev"
    board = await (
        _brev_board(typed, catalogue, notes) if on_brev else _open_board(typed, asked, catalogue)
    )
    if source.leaderboard and not matching(source.leaderboard, [board.name]):
        raise MemberError(
            f"The file's directive names the leaderboard {source.leaderboard[:80]}, but this run "
            f"is for {board.name}.",
            "Change the directive or the leaderboard option.",
        )
    if why:
        notes.append(f"Leaderboard {board.name} is {why}.")
    return board


async def _open_board(typed: str, asked: Request, catalogue: Catalogue) -> Board:
    # A deadline may have been extended, so without a fresh list Popcorn decides.
    board, list_age = await catalogue.look_up(typed)
    is_fresh = list_age <= RECHECK_SECONDS
    if board is None:
        if is_fresh or asked.kind != "submit":
            catalogue.refuse(typed)
        return Board(name=one_line(typed, 80), deadline=None, gpus=[], shapes=[])
    # Popcorn's clock decides too, and its refusal costs nothing.
    is_sure = asked.mode != "ranked" or (list_age <= 0 and board.ends_at < time.time() - 600)
    if board.ended and is_fresh and is_sure:
        raise _ended(board, await catalogue.boards())
    return board


def _ended(board: Board, boards: list[Board]) -> MemberError:
    advice = phrase(
        "Popcorn no longer runs this leaderboard, so profile on your own machine, and use "
        "{analyze}. {names}",
        names=open_names(boards),
    )
    end = datetime.fromtimestamp(board.ends_at, UTC)
    return MemberError(
        f"{board.name} has ended, on {end:%Y-%m-%d, %H:%M} UTC.",
        advice,
        markup=f"{escape(board.name)} has ended, on {moment(board.ends_at, 'f')}. "
        + prose(worded(advice, DISCORD), 1300),
    )


async def _brev_board(typed: str, catalogue: Catalogue, notes: list[Text]) -> Board:
    # Brev has its own tasks, and decides for itself which of them it runs.
    with contextlib.suppress(MemberError):
        return await catalogue.find(typed)
    name = one_line(typed, 80)
    notes.append(f"Popcorn lists no leaderboard {name}, so Brev decides whether it has that task.")
    return Board(name=name, deadline=None, gpus=[], shapes=[])


def _gpu(asked: Request, source: Source, board: Board) -> str:
    if asked.gpu:
        return board.gpu_named(asked.gpu)
    offered = (name for name in source.gpus if matching(name, board.gpus))
    return board.gpu_named(next(offered, next(iter(source.gpus), None)))


def _brev_gpu(asked: Request, source: Source, notes: list[Text]) -> str:
    if asked.gpu and not matching(asked.gpu, [BREV_GPU, f"{BREV_GPU}_Brev"]):
        raise MemberError(
            f"Brev has only a {BREV_GPU}, and no {asked.gpu[:50]}.",
            phrase("Leave {gpu} out, or use {hosted}."),
        )
    if source.gpus:
        notes.append(f"Brev has only a {BREV_GPU}, so the file's GPU directive is ignored.")
    return BREV_GPU


def _check_profile(request: Request, board: Board, gpu: str, notes: list[Text]) -> None:
    if board.lacks_profile_mode and request.provider == "hosted":
        raise MemberError(
            f"{board.name} cannot be profiled: its evaluator has no profile mode, and the probe "
            "cannot add one.",
            phrase("Nothing was sent. Profile on your own machine, and use {analyze}."),
        )
    # A closed leaderboard's shapes are for Popcorn to tell, to those whom it lets in.
    shapes = [] if board.closed else board.shapes
    if request.shape is not None and shapes and not 0 <= request.shape < len(shapes):
        raise MemberError(
            f"{board.name} has no shape {request.shape}.",
            phrase("Its shapes go from 0 to {last}. {see_shapes}.", last=str(len(shapes) - 1)),
        )
    if not is_hosted(gpu) and request.capture_options():
        raise legacy_refusal(request, f"Popcorn profiles {gpu} by its older route")
    if is_amd(gpu):
        return
    if board.multi_gpu:
        raise MemberError(
            f"{board.name} runs on several GPUs, which Nsight Compute cannot profile.",
            phrase("Trace it with Nsight Systems on your own machine, and use {analyze}."),
        )
    if (
        shapes
        and is_hosted(gpu)
        and request.shape != (scored := board.only_scored_shape)
        and scored
    ):
        said = "Only shape {n} is scored here. Set {shape} to {n} to profile just that one."
        notes.append(phrase(said, n=str(scored)))


class ProbeNeeded(RunFailed):
    """The run is stored with its file and never starts, so that a button can take it up."""

    def __init__(self, run: Run) -> None:
        super().__init__(NEEDS_PROBE)
        self.run = run


@dataclass(frozen=True)
class ProbePlan:
    probed: str | None = None  # the file to send, if it is to carry the probe
    possible: bool = False
    must_ask: bool = False  # nothing would be captured without it, and the member has not agreed
    notes: list[str] = field(default_factory=list)


def probed_file(text: str, request: Request) -> str:
    """Raises MemberError with the reason, if the probe cannot go into this file."""
    if not request.file_name.endswith(".py"):
        raise MemberError("it works only in Python files")
    if opens_range(text):
        raise MemberError("the file opens the `custom_kernel` NVTX range itself")
    probed = with_probe(text, launches=request.launches, filtered=bool(request.kernel))
    if len(probed.encode()) > MAX_SOURCE_BYTES:
        raise MemberError(f"with it the file would exceed Popcorn's {MAX_SOURCE_BYTES:,} bytes")
    return probed


def plan_probe(
    request: Request, source: str, board: Board, *, wanted: bool, allowed: bool
) -> ProbePlan:
    gpu = request.gpu or ""
    # Brev has its own evaluators.
    is_needed = board.needs_probe(gpu) and request.provider == "hosted"
    is_needed = is_needed and not opens_range(source)
    try:
        if not allowed:
            raise MemberError(FORBIDDEN)
        if is_amd(gpu):
            raise MemberError("it works only on NVIDIA GPUs")
        if board.language != "py":
            raise MemberError("this leaderboard's language is not Python")
        probed = probed_file(source, request)
    except MemberError as why:
        if is_needed:
            raise MemberError(
                "Nothing was sent.",
                f"{_NO_RANGE} The probe would open it, but {why}. You can {_OWN_RANGE}",
            ) from None
        return ProbePlan(notes=[f"The file runs without the probe: {why}."] if wanted else [])
    return ProbePlan(probed if wanted else None, possible=True, must_ask=is_needed and not wanted)


@dataclass(frozen=True)
class Prepared:
    request: Request
    board: Board
    notes: list[Text]  # on what was chosen for the member
    needs_probe: bool  # nothing would be captured without it, and the member has not agreed


class Preparer:
    def __init__(self, settings: Settings, catalogue: Catalogue, workers: Workers) -> None:
        self._settings, self._catalogue, self._workers = settings, catalogue, workers

    def check_provider(self, asked: Request) -> None:
        if asked.provider == "brev" and not self._settings.brev_url:
            raise RunFailed(NO_BREV)

    async def prepare(
        self, asked: Request, name: str, folder: Path, defaults: Defaults, *, wants_probe: bool
    ) -> Prepared:
        """Refuses what the service would, and leaves the folder's file as it is to be sent."""
        data = (folder / SOURCE).read_bytes()
        parsing, is_large = Call(parse_source, name, data), len(data) > LARGE_TEXT_BYTES
        # A usual file takes a millisecond, and an entry at a deadline then waits for no worker.
        source = await self._workers.text(parsing, heavy=True) if is_large else parsing.run_here()
        choice = await choose(asked, source, defaults, self._catalogue)
        if (sent := choice.text.encode()) != data:
            await write_durably(folder / SOURCE, sent)
        settled: dict[str, object] = {"source_digest": hashlib.sha256(sent).hexdigest()}
        plan = ProbePlan()
        if asked.kind == "profile":
            planning = Call(
                plan_probe,
                choice.request,
                choice.text,
                choice.board,
                wanted=wants_probe,
                allowed=self._settings.probe,
            )
            plan = await self._workers.text(planning, heavy=is_large)
            if plan.probed:
                await write_durably(folder / PROBED_SOURCE, plan.probed.encode())
            settled |= {
                "probe": plan.probed is not None,
                "can_probe": plan.possible,
                "only_scored_shape": choice.board.only_scored_shape,
                "tolerance": choice.board.tolerance,
                "multiples": choice.board.multiples,
            }
        request = choice.request.model_copy(update=settled)
        return Prepared(request, choice.board, [*choice.notes, *plan.notes], plan.must_ask)
