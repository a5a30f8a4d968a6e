"""The saved reports of --baseline, and which of them each shape is compared with."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bot.analysis.baseline import counterpart, is_baseline
from bot.analysis.models import Analysis
from bot.errors import MemberError
from bot.models.runs import Request
from bot.reports.stamps import read_stamp
from bot.specs import is_named_wrong, same_spec, shape_in
from bot.store.files import DataFolder
from bot.terminal.progress import tell
from bot.terminal.saving import run_number
from bot.workers.pool import Workers


@dataclass(frozen=True)
class Baseline:
    path: Path
    analysis: Analysis
    is_named: bool  # by its own path, and not by its folder's


async def read_baselines(
    given: Sequence[Path], request: Request, workers: Workers, files: DataFolder
) -> list[Baseline]:
    """Before the upload, so that a bad one costs no run. One in a folder is only passed over."""

    async def read(path: Path) -> list[Baseline]:
        try:
            async with files.scratch() as scratch:
                found = await workers.shapes(path.absolute(), scratch, uploaded=False)
        except OSError as error:
            raise MemberError(f"Cannot read the baseline {path}: {error.strerror}.") from None
        except MemberError as error:
            raise MemberError(f"Cannot read the baseline {path}.", str(error)) from None
        return [Baseline(path, x.analysis, path in given) for x in found if x.analysis]

    paths = [x for path in given for x in (_latest_in(path, request) if path.is_dir() else [path])]
    results = await asyncio.gather(*map(read, paths), return_exceptions=True)
    baselines: list[Baseline] = []
    for path, result in zip(paths, results, strict=True):
        if isinstance(result, MemberError) and path not in given:
            tell(f"{path} cannot be read, so its shape is not compared.")
        elif isinstance(result, BaseException):
            raise result
        else:
            baselines += result
    return baselines


def _latest_in(folder: Path, request: Request) -> list[Path]:
    """Each shape's latest zip that its name and its stamp do not rule out."""
    latest: dict[int, Path] = {}
    by_age = sorted(folder.glob("*.zip"), key=lambda x: (x.stat().st_mtime, run_number(x)))
    for path in by_age:
        stamp = read_stamp(path) if path.is_file() else None
        shape = stamp.shape if stamp else shape_in(path.name)
        if shape is None or request.shape not in (None, shape) or is_named_wrong(path.name):
            continue
        wanted = True, request.leaderboard, request.gpu, request.kernel
        if stamp and (stamp.passed, stamp.work.leaderboard, stamp.work.gpu, stamp.kernel) != wanted:
            continue
        latest[shape] = path
    return list(latest.values())


def baseline_of(later: Analysis, baselines: Sequence[Baseline], *, alone: bool) -> Baseline | None:
    """Where a run has one shape, a named zip is taken whatever it is of, and told to differ."""
    named = [x for x in baselines if x.is_named and (alone or _is_same_shape(x.analysis, later))]
    if named:
        chosen = counterpart(later, 0, [x.analysis for x in named])
        return next(x for x in named if x.analysis is chosen)
    return next((x for x in baselines if not x.is_named and is_baseline(x.analysis, later)), None)


def _is_same_shape(one: Analysis, other: Analysis) -> bool:
    if one.spec and other.spec and same_spec(one.spec, other.spec):
        return True
    return one.shape is not None and one.shape == other.shape
