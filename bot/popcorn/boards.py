"""Leaderboards, without the secret seeds and the task sources that the API sends along."""

import json
import logging
import math
import time
from collections.abc import Iterable, Sequence
from typing import Any

from bot.errors import MemberError
from bot.popcorn.evaluator import Gaps, judge_evaluator
from bot.popcorn.json_list import ListSplitter
from bot.popcorn.models import Moment, Reply, spec_text
from bot.popcorn.salvage import as_dict, as_list, as_text, salvaged
from bot.specs import same_spec

log = logging.getLogger(__name__)

HOSTED_GPUS = ("T4", "L4", "A100", "H100", "B200")
_LISTED = 25


class Board(Reply):
    name: str
    deadline: Moment | None  # None: not given, so it counts as open and Popcorn decides
    gpus: list[str]
    shapes: list[str]
    closed: bool = False
    language: str = "py"
    multi_gpu: bool = False
    lacks_nvtx_range: bool = False
    lacks_profile_mode: bool = False
    ranking_by: str | None = None  # "geom", "mean" or "last"

    @property
    def ends_at(self) -> float:
        return self.deadline.timestamp() if self.deadline else math.inf

    @property
    def ended(self) -> bool:
        return self.ends_at <= time.time()

    @property
    def cannot_be_profiled(self) -> bool:
        """On any of its GPUs. Of the two profilers, only rocPROF can follow several."""
        return self.lacks_profile_mode or (self.multi_gpu and not any(map(is_amd, self.gpus)))

    def needs_probe(self, gpu: str) -> bool:
        """rocPROF traces the whole process, so it needs no NVTX range."""
        return self.lacks_nvtx_range and not is_amd(gpu)

    @property
    def only_scored_shape(self) -> int | None:
        """None where every shape counts."""
        return len(self.shapes) - 1 if self.ranking_by == "last" and len(self.shapes) > 1 else None

    def shape_number(self, spec: str, reported: int) -> int:
        """Where only the last shape is benchmarked, the server calls it 0."""
        matches = [n for n, shape in enumerate(self.shapes) if same_spec(shape, spec)]
        if self.only_scored_shape in matches:
            return max(matches)
        return reported if reported in matches or not matches else matches[0]

    def gpu_named(self, typed: str | None) -> str:
        """The leaderboard's spelling of a GPU; with none typed, its only one."""
        if not self.gpus:
            if typed and typed.strip():
                return typed.strip()[:50]  # for Popcorn to judge
            raise MemberError(f"Popcorn lists no GPU for {self.name}. Set the `gpu` option.")
        offered = ", ".join(self.gpus)
        if typed is None:
            if len(self.gpus) == 1:
                return self.gpus[0]
            raise MemberError(f"Which GPU? {self.name} has {offered}. Set the `gpu` option.")
        if found := matching(typed, self.gpus):
            return found
        raise MemberError(f"{self.name} has no GPU {typed[:50]}. Choose one of: {offered}.")


def is_hosted(gpu: str) -> bool:
    return gpu.upper() in HOSTED_GPUS


def is_amd(gpu: str) -> bool:
    return gpu.upper().startswith("MI")


def matching(typed: str, names: Sequence[str]) -> str | None:
    """The name that was meant: the exact one, or else one in another letter case."""
    typed = typed.strip()
    if typed in names:
        return typed
    return next((name for name in names if name.casefold() == typed.casefold()), None)


def open_first(boards: Iterable[Board]) -> list[Board]:
    """Open ones by nearest deadline, then ended ones by latest."""

    def place(board: Board) -> tuple[bool, float, str]:
        return board.ended, -board.ends_at if board.ended else board.ends_at, board.name

    return sorted(boards, key=place)


def open_names(boards: Iterable[Board]) -> str:
    names = [board.name for board in open_first(boards) if not board.ended]
    if not names:
        return "None is open right now."
    more = " and more in /leaderboard list" if len(names) > _LISTED else ""
    return f"Open now: {', '.join(names[:_LISTED])}{more}."


def parse_boards(body: bytes) -> list[Board]:
    splitter = ListSplitter()
    items = splitter.feed(body)
    splitter.finish()
    return [board for board in map(read_board, items) if board]


def read_board(item: bytes) -> Board | None:
    """A null or odd field costs that field. Only the name cannot be done without."""
    try:
        return board_from(as_dict(json.loads(item.decode(errors="replace"))))
    except (ValueError, RecursionError):
        log.warning("A leaderboard was left out: the API describes it in an unknown way")
        return None


def board_from(raw: dict[str, Any]) -> Board:
    task = as_dict(raw.get("task"))
    files, main = as_dict(task.get("files")), as_text(as_dict(task.get("config")).get("main"))
    is_whole = all(isinstance(text, str) for text in files.values())
    fields = {
        "name": as_text(raw.get("name")) or None,
        "deadline": raw.get("deadline"),
        "gpus": [gpu for gpu in map(as_text, as_list(raw.get("gpu_types"))) if gpu],
        # An odd shape keeps its place, since shapes go by number.
        "shapes": [as_text(spec_text(as_dict(x))) for x in as_list(task.get("benchmarks"))],
        "closed": raw.get("visibility", "public") != "public",  # in doubt, nothing is announced
        "language": as_text(task.get("lang")) or "py",
        "multi_gpu": task.get("multi_gpu"),
        "ranking_by": as_text(task.get("ranking_by")) or None,
        **(judge_evaluator(files, main) if is_whole else Gaps())._asdict(),
    }
    return salvaged(Board, fields, deadline=None)
