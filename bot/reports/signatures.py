"""What a file is, by its first bytes, and what to say of those that cannot be read."""

from enum import Enum, auto

from bot.encoding import detect_encoding
from bot.reports.models import UnreadableFile

HEAD_BYTES = 4096
NSYS_EXPORT = "nsys export --type sqlite report.nsys-rep"
ROCPROF_EXPORT = "rocprofv3 --kernel-trace --output-format csv -- ./app"
ACCEPTED = (
    "Send an .ncu-rep, ncu's text or CSV output, an Nsight Systems SQLite export, "
    "a rocprofv3 CSV, or a zip of these."
)


class Kind(Enum):
    EMPTY = auto()
    NCU_REP = auto()
    ZSTD = auto()
    ZIP = auto()
    OTHER_ARCHIVE = auto()
    SQLITE = auto()
    NSYS_REP = auto()
    PERFETTO = auto()
    PICTURE = auto()
    DOCUMENT = auto()
    TEXT = auto()
    UNKNOWN = auto()


_STARTS = {
    Kind.NCU_REP: (b"NVR\0",),
    Kind.ZSTD: (b"\x28\xb5\x2f\xfd",),
    Kind.ZIP: (b"PK\x03\x04", b"PK\x05\x06", b"PK\x07\x08"),
    Kind.OTHER_ARCHIVE: (
        b"\x1f\x8b\x08",
        b"7z\xbc\xaf\x27\x1c",
        b"Rar!\x1a\x07",
        b"\xfd7zXZ\0",
        *(b"BZh%d1AY&SY" % level for level in range(1, 10)),
    ),
    Kind.SQLITE: (b"SQLite format 3\0",),
    Kind.NSYS_REP: (b"NVIDIA Tegra Profiler Report",),
    Kind.PICTURE: (b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"%PDF-"),
    Kind.DOCUMENT: (b"{\\rtf", b"\xd0\xcf\x11\xe0"),
}

_REFUSALS = {
    Kind.EMPTY: "The file is empty. Check that the profiler finished, and send its output again.",
    Kind.OTHER_ARCHIVE: (
        "This is a tar, gzip, 7z or similar archive, and only zips are opened. "
        "Unpack it and send the report itself, or a zip."
    ),
    Kind.NSYS_REP: (
        "An Nsight Systems report has to be exported first. "
        f"Send the .sqlite file that this makes: {NSYS_EXPORT}"
    ),
    Kind.PERFETTO: (
        "This looks like a Perfetto trace (.pftrace), which opens at ui.perfetto.dev. "
        f"For an analysis here, send the kernel trace CSV that this makes: {ROCPROF_EXPORT}"
    ),
    Kind.PICTURE: f"This is a picture or a PDF, whose figures cannot be read. {ACCEPTED}",
    Kind.DOCUMENT: (
        "This is a spreadsheet's or a word processor's own format. "
        "Save it as CSV or plain text, or send the file that the profiler wrote."
    ),
    Kind.TEXT: f"This text holds no profiler output. {ACCEPTED}",
}


def _is_perfetto(head: bytes) -> bool:
    """A trace has no signature, but is a row of protobuf packets: 0x0A, a length, the packet."""
    position = 0
    while position < len(head):
        if head[position] != 0x0A:
            return False
        length = shift = 0
        for byte in head[position + 1 : position + 5]:
            length |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                break
        position += 1 + shift // 7 + length
    return True


def kind_of(head: bytes) -> Kind:
    if not head:
        return Kind.EMPTY
    for kind, starts in _STARTS.items():
        if head.startswith(starts):
            return kind
    if head[257:263] in (b"ustar\0", b"ustar "):
        return Kind.OTHER_ARCHIVE
    if head[:4] == b"RIFF" and head[8:12] == b"WEBP":
        return Kind.PICTURE
    # One character says too little of its encoding: an empty trace packet reads as UTF-16.
    if head != b"\n\0" and detect_encoding(head):
        return Kind.TEXT
    return Kind.PERFETTO if _is_perfetto(head) else Kind.UNKNOWN


def refusal(kind: Kind) -> UnreadableFile:
    return UnreadableFile(_REFUSALS.get(kind, f"This is not a profiler's file. {ACCEPTED}"))
