"""The terminal's files: the zips that are saved to --out, and those that --baseline names."""

import asyncio
import contextlib
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from bot.analysis.compare import counterpart, is_baseline
from bot.analysis.models import Analysis
from bot.errors import MemberError
from bot.models.outcomes import Outcome, ShapeResult
from bot.models.runs import Request
from bot.reports.stamps import read_stamp
from bot.runs.runners.popcorn import judge_replies
from bot.runs.runners.reading import stamp_zips
from bot.specs import is_named_wrong, same_spec, shape_in
from bot.store.files import DataFolder, whole_zips
from bot.terminal.running import tell
from bot.workers.pool import Workers

WRONG = "-wrong"  # ends the name of a zip whose kernel gave a wrong result
_RUN_IN_NAME = re.compile(r"-run(\d{1,9})-")


def run_number(path: Path) -> int:
    numbers = _RUN_IN_NAME.findall(path.name)
    return int(numbers[-1]) if numbers else 0


@contextlib.contextmanager
def incoming_folder(out: Path) -> Iterator[Path]:
    """Yields a folder inside `out`, which proves it writable and makes saving a mere rename."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix="popcorn-incoming-", dir=out)).absolute()
    except OSError as error:
        raise MemberError(
            f"Cannot write to {out}: {error.strerror}. Name another folder with --out."
        ) from None
    try:
        yield folder
    except BaseException:
        if not any(folder.glob("runs/*/*.zip")):  # else it is the only copy of a profile
            shutil.rmtree(folder, ignore_errors=True)
        raise
    shutil.rmtree(folder, ignore_errors=True)


def arrived_shapes(folder: Path, request: Request) -> list[ShapeResult]:
    """Returns the shapes of a run that was cut off, as far as their zips are whole."""
    replies = judge_replies(folder, request)
    whole = {path.name for path in whole_zips(folder)}
    shapes = [judged.shape for judged in replies.shapes if judged.shape.archive in whole]
    if request.provider == "hosted":  # a zip of Brev's has its own log, with the verdict
        with contextlib.suppress(OSError):
            stamp_zips(folder, request, [*shapes, *replies.spares])
    return shapes


def save(outcome: Outcome, request: Request, folder: Path, out: Path) -> list[str]:
    """Moves the run's files to `out`, and leaves their paths in the outcome for their names.

    Returns the whole zips that no shape has. Raises MemberError if any has to stay in `folder`.
    """
    stem = PurePosixPath(request.file_name).stem
    number = 1 + max(map(run_number, out.glob("*-run*")), default=0)
    faults = []

    def moved(name: str | None, ending: str) -> str | None:
        nonlocal number
        while name:
            path = out / f"{stem}-run{number}-{ending}"
            try:
                path.touch(exist_ok=False)
                return str((folder / name).replace(path))
            except FileExistsError:  # another run is saving here too
                number += 1
            except OSError as error:
                faults.append(error.strerror)
                return str(folder / name)
        return None

    outcome.log = moved(outcome.log, "log.txt")
    for position, shape in enumerate(outcome.shapes):
        which = f"unnumbered{position}" if shape.index is None else f"shape{shape.index}"
        shape.archive = moved(shape.archive, f"{which}{WRONG if shape.wrong else ''}.zip")
        shape.log = moved(shape.log, f"{which}-log.txt")
        if shape.printed:
            shape.printed.file = moved(shape.printed.file, f"{which}-output.txt")
    spares = [moved(path.name, f"spare{n}.zip") for n, path in enumerate(whole_zips(folder))]
    if faults:
        raise MemberError(f"Cannot save to {out}: {faults[0]}. The files are kept in {folder}.")
    return list(filter(None, spares))


@dataclass(frozen=True)
class Baseline:
    path: Path
    analysis: Analysis
    is_named: bool  # by its own path, and not by its folder's


async def read_baselines(
    given: Sequence[Path], request: Request, workers: Workers, files: DataFolder
) -> list[Baseline]:
    """Reads the baselines.

    Before the upload, so that a bad one costs no run. One in a folder is only passed over.
    """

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
    """Returns each shape's latest zip that its name and its stamp do not rule out."""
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
    """Picks a shape's baseline.

    Where a run has one shape, a named zip is taken whatever it is of, and told to differ.
    """
    named = [x for x in baselines if x.is_named and (alone or _is_same_shape(x.analysis, later))]
    if named:
        chosen = counterpart(later, 0, [x.analysis for x in named])
        return next(x for x in named if x.analysis is chosen)
    return next((x for x in baselines if not x.is_named and is_baseline(x.analysis, later)), None)


def _is_same_shape(one: Analysis, other: Analysis) -> bool:
    if one.spec and other.spec and same_spec(one.spec, other.spec):
        return True
    return one.shape is not None and one.shape == other.shape
