"""File names, and words about a report zip that does not simply fit in a message."""

from pathlib import PurePosixPath

from bot.models.outcomes import ShapeResult
from bot.models.runs import Run
from bot.popcorn.source import safe_stem
from bot.render.plain.text import code, lines
from bot.units import byte_size, counted

EXPIRED = "The files of this run are no longer kept. Its numbers are kept."
ONLY_OUTLINED = "The files of that run are no longer kept, and of this shape only the time is."
RECOMPRESSED = "The zip is packed with LZMA to fit. Open it with 7-Zip or `python -m zipfile -e`."


def file_name(run: Run, shape: ShapeResult | None, suffix: str, position: int = 0) -> str:
    stem = safe_stem(PurePosixPath(run.request.file_name).stem) or "kernel"
    which = "" if shape is None else f"-shape{position if shape.index is None else shape.index}"
    return f"{stem}-run{run.number}{which}{suffix}"


def source_name(run: Run) -> str:
    return file_name(
        run, None, f".{safe_stem(PurePosixPath(run.request.file_name).suffix[1:12]) or 'txt'}"
    )


def part_name(name: str, number: int) -> str:
    return f"{name}.{number:03}"


def part_text(name: str, number: int, count: int, *, recompressed: bool) -> str:
    text = f"{code(name)}, part {number} of {count}."
    if number > 1:
        return text
    joining = f"Join the parts with `cat {name}.0* > {name}`, or open the first in 7-Zip."
    return lines(f"{text} {joining}", RECOMPRESSED if recompressed else None)


def too_large_text(size: int) -> str:
    return f"The zip ({byte_size(size)}) is too large for Discord, even in parts. Capture less."


def arrived_text(shapes: int) -> str:
    return f"{counted(shapes, 'shape')} arrived whole all the same. See below."


def spares_text(count: int) -> str:
    return f"**Get file** also has {counted(count, 'zip')} that arrived whole, and went unused."
