"""A zip of profiler files: its reports, each with its label and its notes."""

from collections import Counter
from pathlib import Path, PurePosixPath

from bot.reports import limits
from bot.reports.binaries import formats_of, read_binary
from bot.reports.containers.notes import read_notes
from bot.reports.containers.parts import Part, parts_of
from bot.reports.containers.unpack import PastLimit, Scratch, ZipEntry, open_zip
from bot.reports.exports import read_exports
from bot.reports.models import Detail, Format, Report, UnreadableFile
from bot.reports.ncu.rep import ReaderMissing
from bot.reports.refusals import ACCEPTED, refusal
from bot.reports.signatures import FileKind
from bot.reports.stamps import read_stamp
from bot.reports.text_file import Export
from bot.specs import is_named_wrong, shape_in

_LONGEST_LABEL = 100
_FROM_TEXT = (
    "NVIDIA's ncu-report package is not installed here, so this comes from the zip's text export. "
    "The hot lines are missing, and so are any tables and metrics that the export leaves out."
)


def _nothing_to_read(entries: list[ZipEntry]) -> UnreadableFile:
    for kind in (FileKind.NSYS_REP, FileKind.PERFETTO):
        if any(entry.kind is kind for entry in entries):
            return refusal(kind)
    return UnreadableFile("The zip holds no profiler output.", ACCEPTED)


def _tell_apart(parts: list[Part], labels: list[str | None]) -> list[str | None]:
    """A spec where that is enough; otherwise the entry's name, of which the end says most."""
    if len(parts) == 1:
        return labels
    uses = Counter(labels)
    return [
        label if label and uses[label] == 1 else entry.name[-_LONGEST_LABEL:]
        for (entry, _), label in zip(parts, labels, strict=True)
    ]


class _Archive:
    def __init__(
        self, path: Path, entries: list[ZipEntry], scratch: Scratch, detail: Detail
    ) -> None:
        self._path, self._scratch, self._detail = path, scratch, detail
        self._by_name = {str(PurePosixPath(entry.name)): entry for entry in entries}

    def _read_part(self, entry: ZipEntry, exports: list[Export]) -> Report:
        if exports:
            return read_exports(exports)
        path = self._scratch.save(entry.open(), formats_of(entry.kind)[0].suffix)
        return read_binary(path, entry.kind, self._scratch, self._detail)

    def _add_own_facts(self, report: Report) -> None:
        """What the zip's stamp says, or else its name."""
        if stamp := read_stamp(self._path):
            report.work, report.passed = stamp.work, stamp.passed
            report.shape, report.spec = stamp.shape, stamp.spec or report.spec
            report.label = report.spec or report.label
        if report.shape is None:
            report.shape = shape_in(self._path.name)
        if is_named_wrong(self._path.name):
            report.passed = False

    def read(self, parts: list[Part], only: int | None) -> list[Report]:
        kept = parts[: limits.MAX_REPORTS]
        notes = [read_notes(self._by_name, entry.name) for entry, _ in kept]
        labels = _tell_apart(kept, [note.spec for note in notes])
        reports, faults = [], []
        for index in range(len(kept)) if only is None else [only]:
            entry, exports = kept[index]
            try:
                report = self._read_part(entry, exports)
            except (ReaderMissing, PastLimit):
                raise
            except UnreadableFile as fault:  # one bad report should not cost the others
                faults.append(fault)
                report = Report(format=_format_of(entry, exports), warnings=[str(fault)])
            notes[index].add_to(report)
            report.label, report.shape = labels[index], shape_in(entry.name)
            if len(parts) == 1:
                self._add_own_facts(report)
            if len(parts) > len(kept):
                report.warnings.append(
                    f"Only the first {len(kept)} of the zip's {len(parts):,} reports are read."
                )
            reports.append(report)
        if len(faults) == len(reports):
            raise faults[0]
        return reports


def _format_of(entry: ZipEntry, exports: list[Export]) -> Format:
    return exports[0].format if exports else formats_of(entry.kind)[-1].name


def read_archive(path: Path, scratch: Scratch, detail: Detail, only: int | None) -> list[Report]:
    with open_zip(path) as entries:
        archive = _Archive(path, entries, scratch, detail)
        if not (parts := parts_of(entries, with_ncu_reports=True)):
            raise _nothing_to_read(entries)
        try:
            return archive.read(parts, only)
        except ReaderMissing:
            if not (parts := parts_of(entries, with_ncu_reports=False)):
                raise
        reports = archive.read(parts, only)
    for report in reports:
        report.warnings.append(_FROM_TEXT)
    return reports
