"""The way in: a file of any format, recognised by its content, becomes reports."""

from pathlib import Path

from bot.reports import limits
from bot.reports.archive import read_archive
from bot.reports.dispatch import BINARY_KINDS, formats_of, read_binary, read_text
from bot.reports.formats import refusal
from bot.reports.models import Detail, Report, UnreadableFile
from bot.reports.signatures import HEAD_BYTES, FileKind, kind_of
from bot.reports.text import Opener
from bot.reports.unpack import Gzipped, Scratch


def _opener(path: Path) -> Opener:
    return lambda: path.open("rb")


def read_file(
    path: Path, scratch: Path, detail: Detail = "lead", only: int | None = None
) -> list[Report]:
    """Returns every report in the file, or just the one at index `only`.

    `scratch` is an empty folder for temporary files, which the caller deletes. An index past the
    last report raises IndexError.
    """
    if path.stat().st_size > limits.MAX_UPLOAD_BYTES:
        raise UnreadableFile(
            f"The file is larger than {limits.MAX_UPLOAD_BYTES / 1e6:g} MB.",
            "Zip it, or capture fewer launches.",
        )
    with path.open("rb") as file:
        kind = kind_of(file.read(HEAD_BYTES))
    if kind is FileKind.ZIP:
        return read_archive(path, Scratch(scratch), detail, only)
    room, open_file = Scratch(scratch), _opener(path)
    if kind is FileKind.GZIP:
        inside = Gzipped(open_file, limits.MAX_UNPACKED_BYTES)
        kind, open_file = inside.kind, inside.open
        if kind in BINARY_KINDS:
            with open_file() as file:
                path = room.save(file, formats_of(kind)[0].suffix)
    if kind in BINARY_KINDS:
        report = read_binary(path, kind, room, detail)
    elif kind is FileKind.TEXT:
        report = read_text(open_file)
    else:
        raise refusal(kind)
    return [[report][only or 0]]
