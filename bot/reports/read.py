"""The way in: a file of any format, recognised by its content, becomes reports."""

from pathlib import Path

from bot.reports import limits
from bot.reports.archive import read_archive
from bot.reports.dispatch import BINARY_KINDS, formats_of, read_binary, read_text
from bot.reports.formats import refusal
from bot.reports.models import Detail, Report, UnreadableFile, lead_index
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


def read_kernel(path: Path, scratch: Path, detail: Detail, kernel: str) -> list[Report]:
    """Returns the reports with only the launches whose name holds `kernel`, in any letter case."""
    reports, narrowed = read_file(path, scratch, detail), []
    for position, report in enumerate(reports):
        launches = report.launches
        wanted = [n for n, x in enumerate(launches) if kernel.casefold() in x.name.casefold()]
        if not wanted:
            continue
        lead = wanted[lead_index([launches[n] for n in wanted]) or 0]
        if detail == "lead" and lead != lead_index(launches):  # its instructions are still unread
            launches = read_file(path, scratch, lead, position)[0].launches
        only = {"launches": [launches[n] for n in wanted], "kernel_filter": kernel}
        narrowed.append(report.model_copy(update=only))
    if narrowed:
        return narrowed
    names = dict.fromkeys(x.name.partition("(")[0][:80] for each in reports for x in each.launches)
    if not names:
        raise UnreadableFile(
            "--kernel picks among Nsight Compute's launches, and this file has none."
        )
    raise UnreadableFile(
        f'No kernel\'s name contains "{kernel}". The file has: {"; ".join([*names][:20])}.'
    )
