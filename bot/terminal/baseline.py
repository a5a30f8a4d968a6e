"""The saved reports of --baseline, and which of them each shape is compared with."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bot.analysis.compare import counterpart
from bot.analysis.models import Analysis
from bot.errors import MemberError
from bot.specs import same_spec, shape_in
from bot.store.files import DataFolder
from bot.terminal.progress import tell
from bot.terminal.saving import WRONG, run_number
from bot.workers.pool import Workers


@dataclass(frozen=True)
class Baseline:
    path: Path
    analysis: Analysis


async def read_baselines(
    given: Sequence[Path], shape: int | None, workers: Workers, files: DataFolder
) -> list[Baseline]:
    """Before the upload, so that a bad one costs no run. One in a folder is only passed over."""

    async def read(path: Path) -> list[Baseline]:
        try:
            async with files.scratch() as scratch:
                found = await workers.shapes(path.absolute(), scratch, uploaded=False)
        except OSError as error:
            raise MemberError(f"Cannot read the baseline {path}: {error.strerror}.") from None
        except MemberError as error:
            raise MemberError(f"Cannot read the baseline {path}. {error}") from None
        return [Baseline(path, x.analysis) for x in found if x.analysis]

    paths = [x for path in given for x in (_latest_in(path, shape) if path.is_dir() else [path])]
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


def _latest_in(folder: Path, shape: int | None) -> list[Path]:
    """For each shape. A wrong result is never what a later run is held against."""
    correct = (path for path in folder.glob("*.zip") if not path.stem.endswith(WRONG))
    by_age = sorted(correct, key=lambda path: (path.stat().st_mtime, run_number(path)))
    latest = {shape_in(path.name): path for path in by_age}
    return [path for n, path in latest.items() if n is not None and shape in (None, n)]


def baseline_of(later: Analysis, baselines: Sequence[Baseline], *, alone: bool) -> Baseline | None:
    """A run of one shape takes the likeliest, and the comparison says if that is another's."""
    alike = [x for x in baselines if alone or _is_same_shape(x.analysis, later)]
    if not alike:
        return None
    chosen = counterpart(later, 0, [x.analysis for x in alike])
    return next(x for x in alike if x.analysis is chosen)


def _is_same_shape(one: Analysis, other: Analysis) -> bool:
    if one.label and other.label and same_spec(one.label, other.label):
        return True
    return one.shape is not None and one.shape == other.shape
