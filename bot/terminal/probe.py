"""`popcorn-bot probe`: a file exactly as a probed profile sends it."""

from pathlib import Path

from bot.errors import MemberError
from bot.models.runs import Request
from bot.popcorn.source import MAX_SAVED_BYTES, parse_source, too_big
from bot.runs.preparation import probed_file


def read_source(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_SAVED_BYTES + 1)
    except OSError as error:
        raise MemberError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > MAX_SAVED_BYTES:
        raise too_big(max(len(data), path.stat().st_size))
    return data


def file_with_probe(path: Path, kernel: str | None, launches: int | None) -> bytes:
    if launches is not None and launches < 1:
        raise MemberError("--launches takes a number from 1.")
    source = parse_source(path.name, read_source(path))
    name = source.file_name("py")
    request = Request(kind="profile", file_name=name, kernel=kernel, launches=launches)
    try:
        return probed_file(source.text, request).encode()
    except MemberError as why:
        raise MemberError(f"{path.name} would be sent without the probe: {why}.") from None
