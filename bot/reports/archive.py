"""A zip of profiler files: which entries are reports, and what the files beside them say."""

import json
import posixpath
import re
import shlex
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path, PurePosixPath

from bot.encoding import decode_text
from bot.reports import limits
from bot.reports.dispatch import BINARY_KINDS, formats_of, read_binary, read_exports, recognise
from bot.reports.formats import ACCEPTED, TEXT_FORMATS, refusal
from bot.reports.models import Detail, Format, Report, SourceFile, UnreadableFile
from bot.reports.ncu.rep import ReaderMissing
from bot.reports.signatures import FileKind
from bot.reports.stamps import read_stamp
from bot.reports.text import Export
from bot.reports.timelines.rocprof import has_dispatches
from bot.reports.timelines.stats import nsys_run
from bot.reports.unpack import PastLimit, Scratch, ZipEntry, open_zip
from bot.specs import is_named_wrong, shape_in

_SPEC = re.compile(r"^benchmark\.\d+\.spec: *(\S.{0,199})", re.MULTILINE)
_VERDICT = re.compile(r"^check: *(pass|fail)", re.MULTILINE)
_SUBMISSION = "submission.py"
_DEEPEST_FOLDER = 8

_NCU_KINDS = (FileKind.NCU_REP, FileKind.ZSTD)
_ROCPROF_DATABASE = "results.db"
_ALL_COUNTERS = "pmc_perf.csv"  # rocprof-compute joins the other CSVs of its folder into this
_TOP_KERNELS = "pmc_kernel_top.csv"
_RANGE_SUMMARY = "marker_api_stats.csv"  # its content cannot be told from a summary of kernels
# One report's worth of a zip: an entry, and for text the exports that are read together.
Part = tuple[ZipEntry, list[Export]]

_LONGEST_LABEL = 100
_FROM_TEXT = (
    "NVIDIA's ncu-report package is not installed here, so this comes from the zip's text export. "
    "The hot lines are missing, and so are any tables and metrics that the export leaves out."
)


def _text_near(entries: Mapping[str, ZipEntry], report_name: str, name: str) -> str | None:
    """Returns the file of this name in the report's folder, or in the nearest folder above it."""
    for folder in islice(PurePosixPath(report_name).parents, _DEEPEST_FOLDER):
        entry = entries.get(str(folder / name))
        if entry and entry.size <= limits.MAX_NOTE_BYTES:
            with entry.open() as file:
                return decode_text(file.read())
    return None


def _command_words(text: str) -> list[str]:
    # The command is a list or a line, bare or as a value of an object.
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
        """Adds to the report what it does not tell itself."""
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


def _natural_order(entry: ZipEntry) -> list[str]:
    """Returns a key that puts shape 2 before shape 10."""
    return [piece.zfill(20) for piece in re.split(r"(\d+)", entry.name.lower())]


def _stem(entry: ZipEntry) -> str:
    return entry.name.rpartition(".")[0] or entry.name


def _folder(entry: ZipEntry) -> str:
    return entry.name.rpartition("/")[0]


def _text_parts(texts: list[tuple[ZipEntry, Export]]) -> list[Part]:
    by_stem: dict[str, Part] = {}
    joined: dict[tuple[Format, object], Part] = {}
    for entry, export in texts:
        row, stem = TEXT_FORMATS[export.format], _stem(entry)
        if row.joins_files:
            joined.setdefault((row.name, row.run_of(entry.name)), (entry, []))[1].append(export)
        elif PurePosixPath(stem).name != "ncu-details":
            by_stem[entry.name] = entry, [export]
        elif export.format == "ncu-csv" or stem not in by_stem:  # the same page twice
            by_stem[stem] = entry, [export]
    return [*by_stem.values(), *joined.values()]


def _is_rocprof(exports: list[Export]) -> bool:
    return bool(exports) and exports[0].format == "rocprof"


def _fullest(binaries: list[ZipEntry], texts: list[tuple[ZipEntry, Export]]) -> list[Part]:
    """Leaves out each file that only repeats the run of a fuller one beside it."""
    names = {entry.name for entry, _ in texts}
    traced = {_folder(entry) for entry, x in texts if x.format == "rocprof" and has_dispatches(x)}
    binaries = [
        entry
        for entry in binaries
        if not (traced and entry.name.endswith(_ROCPROF_DATABASE))
        and f"{_stem(entry)}.stats.csv" not in names  # an older rocprof's working database
    ]
    databases = {_stem(entry) for entry in binaries}
    traced |= {_folder(entry) for entry in binaries if entry.name.endswith(_ROCPROF_DATABASE)}

    def is_repeat(entry: ZipEntry, export: Export) -> bool:
        if export.format == "nsys-stats":
            return bool({nsys_run(entry.name), _stem(entry)} & databases)
        if export.format == "rocprof-stats" and not entry.name.endswith(_TOP_KERNELS):
            return _folder(entry) in traced or entry.name.endswith(_RANGE_SUMMARY)
        workload = posixpath.join(_folder(entry), _ALL_COUNTERS)
        return export.format.startswith("rocprof") and workload in names and workload != entry.name

    parts: list[Part] = [(entry, []) for entry in binaries]
    parts += _text_parts([text for text in texts if not is_repeat(*text)])
    if all(_is_rocprof(exports) for _, exports in parts):
        return parts
    # rocprofv3's list of GPUs, which it always writes, is no report of its own.
    return [part for part in parts if not _is_rocprof(part[1]) or any(map(has_dispatches, part[1]))]


def parts_of(entries: list[ZipEntry], with_ncu_reports: bool) -> list[Part]:
    """Groups entries into reports. Text beside an .ncu-rep is its export, and is not unpacked."""
    entries = sorted(entries, key=_natural_order)
    kinds = [kind for kind in BINARY_KINDS if with_ncu_reports or kind not in _NCU_KINDS]
    binaries = [entry for entry in entries if entry.kind in kinds]
    if any(entry.kind in _NCU_KINDS for entry in binaries):
        return [(entry, []) for entry in binaries]
    texts = [
        (x, found) for x in entries if x.kind is FileKind.TEXT and (found := recognise(x.open))
    ]
    return sorted(_fullest(binaries, texts), key=lambda part: _natural_order(part[0]))


def _nothing_to_read(entries: list[ZipEntry]) -> UnreadableFile:
    for kind in (FileKind.NSYS_REP, FileKind.PERFETTO):
        if any(entry.kind is kind for entry in entries):
            return refusal(kind)
    return UnreadableFile("The zip holds no profiler output.", ACCEPTED)


def _tell_apart(parts: list[Part], labels: list[str | None]) -> list[str | None]:
    """Returns specs where those are enough, or else the entries' names, whose ends say most."""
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
        """Adds what the zip's stamp says, or else its name."""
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
