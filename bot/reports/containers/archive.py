"""A zip of profiler files: which of its entries are reports, and in what order."""

import re
from collections import Counter
from pathlib import Path, PurePosixPath

from bot.reports import limits
from bot.reports.binaries import BINARY_KINDS, formats_of, read_binary
from bot.reports.containers.notes import read_notes
from bot.reports.containers.unpack import PastLimit, Scratch, ZipEntry, open_zip
from bot.reports.exports import read_exports, recognise
from bot.reports.formats import TEXT_FORMATS
from bot.reports.models import Detail, Format, Report, UnreadableFile
from bot.reports.ncu.rep import ReaderMissing
from bot.reports.refusals import ACCEPTED, refusal
from bot.reports.signatures import FileKind
from bot.reports.text_file import Export
from bot.specs import shape_in

_NCU_KINDS = (FileKind.NCU_REP, FileKind.ZSTD)
_LONGEST_LABEL = 100
_FROM_TEXT = (
    "NVIDIA's ncu-report package is not installed here, so this comes from the zip's text export. "
    "The hot lines are missing, and so are any tables and metrics that the export leaves out."
)

# One report's worth of a zip: an entry, and for text the exports that are read together.
_Part = tuple[ZipEntry, list[Export]]


def _natural_order(entry: ZipEntry) -> list[str]:
    """Shape 2 before shape 10."""
    return [piece.zfill(20) for piece in re.split(r"(\d+)", entry.name.lower())]


def _text_parts(entries: list[ZipEntry]) -> list[_Part]:
    by_stem: dict[str, _Part] = {}
    joined: dict[tuple[Format, int | None], _Part] = {}
    for entry in entries:
        if entry.kind is not FileKind.TEXT or not (export := recognise(entry.open)):
            continue
        stem = entry.name.rpartition(".")[0] or entry.name
        if TEXT_FORMATS[export.format].joins_files:
            joined.setdefault((export.format, shape_in(entry.name)), (entry, []))[1].append(export)
        elif PurePosixPath(stem).name != "ncu-details":
            by_stem[entry.name] = entry, [export]
        elif export.format == "ncu-csv" or stem not in by_stem:  # the same page twice
            by_stem[stem] = entry, [export]
    return [*by_stem.values(), *joined.values()]


def _nothing_to_read(entries: list[ZipEntry]) -> UnreadableFile:
    for kind in (FileKind.NSYS_REP, FileKind.PERFETTO):
        if any(entry.kind is kind for entry in entries):
            return refusal(kind)
    return UnreadableFile("The zip holds no profiler output.", ACCEPTED)


def _tell_apart(parts: list[_Part], labels: list[str | None]) -> list[str | None]:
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
        self, name: str, entries: list[ZipEntry], scratch: Scratch, detail: Detail
    ) -> None:
        self._name, self._scratch, self._detail = name, scratch, detail
        self._entries = sorted(entries, key=_natural_order)
        self._by_name = {str(PurePosixPath(entry.name)): entry for entry in entries}

    def parts(self, with_ncu_reports: bool) -> list[_Part]:
        """Text beside an .ncu-rep is taken for an export of it, and is not unpacked."""
        kinds = [kind for kind in BINARY_KINDS if with_ncu_reports or kind not in _NCU_KINDS]
        parts: list[_Part] = [(entry, []) for entry in self._entries if entry.kind in kinds]
        if any(entry.kind in _NCU_KINDS for entry, _ in parts):
            return parts
        texts = _text_parts(self._entries)
        if any(exports[0].format == "rocprof" for _, exports in texts):
            # rocprofv3's own database holds the same run as its CSVs.
            parts = [part for part in parts if not part[0].name.endswith("results.db")]
        return sorted(parts + texts, key=lambda part: _natural_order(part[0]))

    def _read_part(self, entry: ZipEntry, exports: list[Export]) -> Report:
        if exports:
            return read_exports(exports)
        path = self._scratch.save(entry.open(), formats_of(entry.kind)[0].suffix)
        return read_binary(path, entry.kind, self._scratch, self._detail)

    def read(self, parts: list[_Part], only: int | None) -> list[Report]:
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
            if report.shape is None and len(parts) == 1:
                report.shape = shape_in(self._name)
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
        archive = _Archive(path.name, entries, scratch, detail)
        if not (parts := archive.parts(with_ncu_reports=True)):
            raise _nothing_to_read(entries)
        try:
            return archive.read(parts, only)
        except ReaderMissing:
            if not (parts := archive.parts(with_ncu_reports=False)):
                raise
        reports = archive.read(parts, only)
    for report in reports:
        report.warnings.append(_FROM_TEXT)
    return reports
