"""The folder of --out. Files are named as in Discord, and none is ever overwritten."""

import contextlib
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from bot.errors import MemberError
from bot.models.outcomes import Outcome, ShapeResult
from bot.models.runs import Request
from bot.popcorn.models import ResultEvent
from bot.popcorn.verdicts import profiled_shapes
from bot.runners.receiving import stored_event

WRONG = "-wrong"  # ends the name of a zip whose kernel gave a wrong result
_RUN_IN_NAME = re.compile(r"-run(\d{1,9})-")


def run_number(path: Path) -> int:
    numbers = _RUN_IN_NAME.findall(path.name)
    return int(numbers[-1]) if numbers else 0


@contextlib.contextmanager
def incoming_folder(out: Path) -> Iterator[Path]:
    """Inside `out`, which proves it writable, and makes saving a rename that cannot fill a disk."""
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


async def arrived_shapes(folder: Path, request: Request) -> list[ShapeResult]:
    """The whole zips of a run that was cut off. Only the reply's end says whose each is."""
    event = await stored_event(folder)
    if isinstance(event, ResultEvent) and event.results:
        shapes = [shape for shape, _ in profiled_shapes(event.results[0], request)]
    else:
        paths = sorted(folder.glob("*.zip"), key=lambda path: (len(path.name), path.name))
        shapes = [ShapeResult(index=request.shape, archive=path.name) for path in paths]
    return [x for x in shapes if x.archive and zipfile.is_zipfile(folder / x.archive)]


def save(outcome: Outcome, request: Request, folder: Path, out: Path) -> None:
    """Move the run's files to `out`, and leave their paths in the outcome for their names.

    Raises MemberError if any has to stay in `folder`.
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
    if faults:
        raise MemberError(f"Cannot save to {out}: {faults[0]}. The files are kept in {folder}.")
