"""Leaderboards and what their evaluators let a profiler see, without secret seeds or sources."""

import json
import logging
import math
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from bot.errors import MemberError
from bot.popcorn.models import ListedBoard, Moment, Reply, repair_surrogates, spec_text
from bot.probe.insertion import opens_range, without_comment_lines
from bot.specs import same_spec
from bot.wording import phrase

log = logging.getLogger(__name__)


HOSTED_GPUS = ("T4", "L4", "A100", "H100", "B200")
_LISTED, _MOST_SIZES = 25, 20
_SIZE = re.compile(r"(\w{1,40}): (\d{1,12})(?:;|$)")
_RELATIVE_TOLERANCE = re.compile(r"\b(?:rtol|RTOL) ?= ?(\d{0,9}\.?\d{1,12}(?:[eE]-?\d\d?)?)")
_FROM_EPSILON = re.compile(r"finfo\([\w.]{1,30}\)\.eps")
_SINGLE_PRECISION = 1e-5
_NAME_A_GPU = phrase("Set the {gpu} option.")


class Gaps(NamedTuple):
    """What an evaluator lacks. Both are False where its source does not tell."""

    lacks_profile_mode: bool = False
    lacks_nvtx_range: bool = False


def _has_string(source: str, text: str) -> bool:
    return bool(re.search(f"[\"']{text}[\"']", source))


def judge_evaluator(files: Mapping[str, object], main: str | None) -> Gaps:
    sources = {
        name: without_comment_lines(text) for name, text in files.items() if isinstance(text, str)
    }
    evaluator, everything = sources.get(main or "", ""), "\n".join(sources.values())
    if _has_string(evaluator, "benchmark") and not _has_string(everything, "profile"):
        return Gaps(lacks_profile_mode=True, lacks_nvtx_range=not opens_range(everything))
    # The range's name may reach NVTX through a constant or a helper.
    may_open_range = "nvtx" in everything.lower() and _has_string(everything, "custom_kernel")
    has_range = may_open_range or opens_range(everything)
    return Gaps(lacks_nvtx_range="custom_kernel" in evaluator and not has_range)


def tolerance_in(reference: str) -> float | None:
    """Returns the tightest relative tolerance that a task's reference names."""
    code = without_comment_lines(reference)
    if named := _RELATIVE_TOLERANCE.findall(code):
        return min(map(float, named))
    if _FROM_EPSILON.search(code):
        return _SINGLE_PRECISION
    return _SINGLE_PRECISION if "match_reference(" in code else None  # which is its default


def multiples_in(specs: Iterable[str]) -> tuple[tuple[str, int], ...]:
    """Returns each size's name, with the largest power of two that divides it in every shape."""
    common: dict[str, int] = {}
    for name, size in (found for spec in specs for found in _SIZE.findall(spec)):
        common[name.lower()] = math.gcd(common.get(name.lower(), 0), int(size))
    return tuple((name, x & -x) for name, x in common.items() if x and "seed" not in name)[
        :_MOST_SIZES
    ]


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
    tolerance: float | None = None
    multiples: tuple[tuple[str, int], ...] = ()  # as in `Work`

    @property
    def ends_at(self) -> float:
        return self.deadline.timestamp() if self.deadline else math.inf

    @property
    def ended(self) -> bool:
        return self.ends_at <= time.time()

    @property
    def cannot_be_profiled(self) -> bool:
        """Whether none of its GPUs can be profiled. Only rocPROF can follow several at once."""
        return self.lacks_profile_mode or (self.multi_gpu and not any(map(is_amd, self.gpus)))

    def needs_probe(self, gpu: str) -> bool:
        """Whether nothing is captured without the probe. rocPROF needs no NVTX range."""
        return self.lacks_nvtx_range and not is_amd(gpu)

    @property
    def only_scored_shape(self) -> int | None:
        """The one shape that is scored, or None where every shape counts."""
        return len(self.shapes) - 1 if self.ranking_by == "last" and len(self.shapes) > 1 else None

    def shape_number(self, spec: str, reported: int) -> int:
        """Returns the shape's number. Where only the last is benchmarked, the server calls it 0."""
        matches = [n for n, shape in enumerate(self.shapes) if same_spec(shape, spec)]
        if self.only_scored_shape in matches:
            return max(matches)
        return reported if reported in matches or not matches else matches[0]

    def gpu_named(self, typed: str | None) -> str:
        """Returns the leaderboard's spelling of a GPU; with none typed, its only one."""
        if not self.gpus:
            if typed and typed.strip():
                return typed.strip()[:50]  # for Popcorn to judge
            raise MemberError(f"Popcorn lists no GPU for {self.name}.", _NAME_A_GPU)
        offered = ", ".join(self.gpus)
        if typed is None:
            if len(self.gpus) == 1:
                return self.gpus[0]
            raise MemberError(f"Which GPU? {self.name} has {offered}.", _NAME_A_GPU)
        if found := matching(typed, self.gpus):
            return found
        raise MemberError(f"{self.name} has no GPU {typed[:50]}.", f"Choose one of: {offered}.")


def is_hosted(gpu: str) -> bool:
    return gpu.upper() in HOSTED_GPUS


def is_amd(gpu: str) -> bool:
    return gpu.upper().startswith("MI")


def matching(typed: str, names: Sequence[str]) -> str | None:
    """Returns the name that was meant: the exact one, or else one in another letter case."""
    typed = typed.strip()
    if typed in names:
        return typed
    return next((name for name in names if name.casefold() == typed.casefold()), None)


def open_first(boards: Iterable[Board]) -> list[Board]:
    """Returns open ones by nearest deadline, then ended ones by latest."""

    def place(board: Board) -> tuple[bool, float, str]:
        return board.ended, -board.ends_at if board.ended else board.ends_at, board.name

    return sorted(boards, key=place)


def open_names(boards: Iterable[Board]) -> str:
    names = [board.name for board in open_first(boards) if not board.ended]
    if not names:
        return "No leaderboard is open right now."
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return f"Open now: {', '.join(names[:_LISTED])}{more}."


def read_listed(item: bytes) -> ListedBoard | None:
    """Parses one leaderboard. A null or odd field costs that field, and only a name is needed."""
    try:  # pydantic's own parser leaves the process 25 MiB larger after long sources
        return ListedBoard.model_validate(json.loads(repair_surrogates(item)))
    except (ValueError, RecursionError):
        log.warning("A leaderboard was left out: the API describes it in an unknown way")
        return None


def read_board(item: bytes) -> Board | None:
    return board_from(listed) if (listed := read_listed(item)) else None


def board_from(listed: ListedBoard) -> Board:
    task = listed.task
    is_whole = all(isinstance(text, str) for text in task.files.values())
    gaps = judge_evaluator(task.files, task.config.main) if is_whole else Gaps()
    reference = task.files.get("reference.py")
    return Board(
        name=listed.name,
        deadline=listed.deadline,
        gpus=[gpu for gpu in listed.gpu_types if gpu and isinstance(gpu, str)],
        shapes=list(map(spec_text, task.benchmarks)),
        closed=listed.visibility != "public",  # in doubt, nothing is announced
        language=task.lang or "py",
        multi_gpu=task.multi_gpu,
        ranking_by=task.ranking_by or None,
        tolerance=tolerance_in(reference) if isinstance(reference, str) else None,
        multiples=multiples_in(map(spec_text, [*task.tests, *task.benchmarks])),
        lacks_nvtx_range=gaps.lacks_nvtx_range,
        lacks_profile_mode=gaps.lacks_profile_mode,
    )
