"""The comment that the bot gives a zip, which would otherwise not say what it is of."""

import contextlib
import zipfile
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from bot.reports.models import Work


class Stamp(BaseModel):
    work: Work
    shape: int | None
    spec: str | None = Field(max_length=2000)
    kernel: str | None  # the filter
    passed: bool


def read_stamp(path: Path) -> Stamp | None:
    try:
        with zipfile.ZipFile(path) as archive:
            return Stamp.model_validate_json(archive.comment)
    except (ValidationError, zipfile.BadZipFile):
        return None


def write_stamp(path: Path, stamp: Stamp) -> None:
    """Sets the zip's comment. Its files stay as they are, and so does a damaged zip."""
    with contextlib.suppress(zipfile.BadZipFile), path.open("r+b") as file:
        zipfile.ZipFile(file).close()  # in mode "a", zipfile would start a new zip behind it
        with zipfile.ZipFile(file, "a") as archive:
            archive.comment = stamp.model_dump_json().encode()
