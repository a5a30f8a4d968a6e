"""The folder of --out. Files are named as in Discord, and none is ever overwritten."""

import contextlib
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from bot.errors import MemberError
from bot.models.outcomes import Outcome, ShapeResult
from bot.models.runs import Request
from bot.runners.reading import stamp_zips
from bot.runners.receiving import judge_replies
from bot.store.files import whole_zips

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


def arrived_shapes(folder: Path, request: Request) -> list[ShapeResult]:
    """The shapes of a run that was cut off, as far as their zips are whole."""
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
