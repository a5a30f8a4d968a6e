"""What the files packed beside a report say of it: Brev's log, command and submission."""

import json
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import PurePosixPath

from bot.encoding import decode_text
from bot.reports import limits
from bot.reports.containers.unpack import ZipEntry
from bot.reports.models import Report, SourceFile

_SPEC = re.compile(r"^benchmark\.\d+\.spec: *(\S.{0,199})", re.MULTILINE)
_VERDICT = re.compile(r"^check: *(pass|fail)", re.MULTILINE)
_SUBMISSION = "submission.py"
_DEEPEST_FOLDER = 8


def _text_near(entries: Mapping[str, ZipEntry], report_name: str, name: str) -> str | None:
    """The file of this name in the report's folder, or in the nearest folder above it."""
    for folder in islice(PurePosixPath(report_name).parents, _DEEPEST_FOLDER):
        entry = entries.get(str(folder / name))
        if entry and entry.size <= limits.MAX_NOTE_BYTES:
            with entry.open() as file:
                return decode_text(file.read())
    return None


def _command_words(text: str) -> list[str]:
    """The command is a list or a line, bare or as a value of an object."""
    try:
        command = json.loads(text)
        for value in command.values() if isinstance(command, dict) else [command]:
            words = shlex.split(value) if isinstance(value, str) else value
            if isinstance(words, list) and any(str(word).startswith("--") for word in words):
                return [str(word) for word in words]
    except (ValueError, RecursionError):
        pass  # the report is worth reading without it
    return []


def _option(words: list[str], *names: str) -> str | None:
    for word, following in pairwise([*words, ""]):
        name, equals, value = word.partition("=")
        if name in names:
            return (value if equals else following)[: limits.MAX_NAME_CHARS]
    return None


@dataclass
class Notes:
    spec: str | None = None
    passed: bool | None = None
    launch_limit: int | None = None
    kernel_filter: str | None = None
    submission: SourceFile | None = None

    def add_to(self, report: Report) -> None:
        """What the report itself tells comes first."""
        report.passed, report.submission = self.passed, self.submission
        report.spec = report.spec or self.spec
        report.launch_limit = report.launch_limit or self.launch_limit
        if report.kernel_filter is None:  # empty means that there was none
            report.kernel_filter = self.kernel_filter


def read_notes(entries: Mapping[str, ZipEntry], report_name: str) -> Notes:
    notes = Notes()
    log = _text_near(entries, report_name, "popcorn.log") or ""
    if len(specs := _SPEC.findall(log)) == 1:
        notes.spec = specs[0].strip()
    if verdict := _VERDICT.search(log):
        notes.passed = verdict[1] == "pass"

    words = _command_words(_text_near(entries, report_name, "command.json") or "[]")
    if re.fullmatch(r"[1-9]\d{0,8}", count := _option(words, "--launch-count", "-c") or ""):
        notes.launch_limit = int(count)
    notes.kernel_filter = (_option(words, "--kernel-name", "-k") or "") if words else None

    if source := _text_near(entries, report_name, f"run/{_SUBMISSION}"):
        notes.submission = SourceFile(name=_SUBMISSION, text=source)
    return notes
