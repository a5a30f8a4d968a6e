"""What a file is, by its first bytes."""

from enum import Enum, auto

HEAD_BYTES = 4096
NSYS_EXPORT = "nsys export --type sqlite report.nsys-rep"
NSYS_STATS = "nsys stats --report cuda_gpu_kern_sum report.nsys-rep"
ROCPROF_EXPORT = "rocprofv3 --kernel-trace --output-format csv -- ./app"


class FileKind(Enum):
    EMPTY = auto()
    NCU_REP = auto()
    ZSTD = auto()
    ZIP = auto()
    GZIP = auto()
    OTHER_ARCHIVE = auto()
    SQLITE = auto()
    NSYS_REP = auto()
    PERFETTO = auto()
    PICTURE = auto()
    DOCUMENT = auto()
    TEXT = auto()
    UNKNOWN = auto()


_STARTS = {
    FileKind.NCU_REP: (b"NVR\0",),
    FileKind.ZSTD: (b"\x28\xb5\x2f\xfd",),
    FileKind.ZIP: (b"PK\x03\x04", b"PK\x05\x06", b"PK\x07\x08"),
    FileKind.GZIP: (b"\x1f\x8b\x08",),
    FileKind.OTHER_ARCHIVE: (
        b"7z\xbc\xaf\x27\x1c",
        b"Rar!\x1a\x07",
        b"\xfd7zXZ\0",
        *(b"BZh%d1AY&SY" % level for level in range(1, 10)),
    ),
    FileKind.SQLITE: (b"SQLite format 3\0",),
    FileKind.NSYS_REP: (b"NVIDIA Tegra Profiler Report",),
    FileKind.PICTURE: (b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"%PDF-"),
    FileKind.DOCUMENT: (b"{\\rtf", b"\xd0\xcf\x11\xe0"),
    FileKind.UNKNOWN: (b"\x7fELF",),  # rocPROF packs code objects with its traces
}


def _is_perfetto(head: bytes) -> bool:
    # A trace has no signature, but is a row of protobuf packets: 0x0A, a length, the packet.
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


def kind_of(head: bytes) -> FileKind:
    if not head:
        return FileKind.EMPTY
    for kind, starts in _STARTS.items():
        if head.startswith(starts):
            return kind
    if head[257:263] in (b"ustar\0", b"ustar "):
        return FileKind.OTHER_ARCHIVE
    if head[:4] == b"RIFF" and head[8:12] == b"WEBP":
        return FileKind.PICTURE
    # Anything else is searched for a profiler's lines, which may stand among any other bytes.
    return FileKind.PERFETTO if min(head) < ord("\t") and _is_perfetto(head) else FileKind.TEXT
