"""Zips, gzip and zstd streams, opened within the limits. No entry's name becomes a path."""

import gzip
import io
import lzma
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import zstandard

from bot.reports import limits
from bot.reports.formats import refusal
from bot.reports.models import UnreadableFile
from bot.reports.signatures import HEAD_BYTES, FileKind, kind_of
from bot.reports.text import Opener

_CHUNK_BYTES = 1 << 20
# zipfile inflates all the LZMA data that it reads at once, up to 7,000 times its size.
_LZMA_CHUNK_BYTES = 4096
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_LZMA)
_ARCHIVES = (FileKind.ZIP, FileKind.OTHER_ARCHIVE)
_ENCRYPTED_FLAG = 1
_OFFICE_MANIFESTS = ("[Content_Types].xml", "META-INF/manifest.xml")
_DIRECTORY_RECORD = b"PK\x01\x02"
_ZIP_FAULTS = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    NotImplementedError,
    OSError,
    OverflowError,
    RuntimeError,
    ValueError,
)


class PastLimit(UnreadableFile):
    """A fault of the whole file's, and not of one report in it."""


def _too_large() -> PastLimit:
    return PastLimit(
        f"The file unpacks to more than {limits.MAX_UNPACKED_BYTES / 1e9:g} GB.",
        "Send one report at a time, or capture fewer launches.",
    )


def _too_many_entries() -> UnreadableFile:
    return UnreadableFile(
        f"The zip has more than {limits.MAX_ENTRIES:,} entries.", "Zip the reports alone."
    )


@contextmanager
def _zip_faults() -> Iterator[None]:
    try:
        yield
    except _ZIP_FAULTS as error:
        raise UnreadableFile(
            "The zip is damaged or cut short.", "Download or make it again."
        ) from error


class Scratch:
    """A folder of temporary files, which together stay under the unpacked limit."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._bytes_left = limits.MAX_UNPACKED_BYTES

    def save(self, stream: IO[bytes], suffix: str) -> Path:
        with tempfile.NamedTemporaryFile(dir=self._folder, suffix=suffix, delete=False) as file:
            while chunk := stream.read(_CHUNK_BYTES):
                self._bytes_left -= len(chunk)
                if self._bytes_left < 0:
                    raise _too_large()
                file.write(chunk)
        return Path(file.name)

    def save_compressed_report(self, path: Path, suffix: str) -> Path:
        """Returns the plain report inside an .ncu-repz."""

        def unpacked() -> IO[bytes]:
            decompressor = zstandard.ZstdDecompressor()
            return decompressor.stream_reader(path.open("rb"), read_across_frames=True)

        try:
            with path.open("rb") as file:
                if zstandard.frame_content_size(file.read(HEAD_BYTES)) > self._bytes_left:
                    raise _too_large()
            with unpacked() as stream:
                kind = kind_of(stream.read(HEAD_BYTES))
            if kind is FileKind.NCU_REP:
                with unpacked() as stream:
                    return self.save(stream, suffix)
        except zstandard.ZstdError:
            kind = FileKind.EMPTY
        if kind is not FileKind.EMPTY:
            raise refusal(FileKind.OTHER_ARCHIVE)
        raise UnreadableFile("The compressed report is damaged or cut short.", "Send it again.")


@contextmanager
def _gzip_faults() -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise UnreadableFile(
            "The gzip file is damaged or cut short.", "Download or make it again."
        ) from error


class Gzipped:
    """A gzip file. It declares no size, so it is unpacked once just to count its bytes."""

    def __init__(self, open_packed: Opener, most_bytes: int) -> None:
        self._open_packed = open_packed
        with _gzip_faults(), self.open() as file:
            head = file.read(HEAD_BYTES)
            self.kind, self.size = kind_of(head), len(head)
            if self.kind in (*_ARCHIVES, FileKind.GZIP):
                self.kind = FileKind.OTHER_ARCHIVE
                return
            while chunk := file.read(_CHUNK_BYTES):
                self.size += len(chunk)
                if self.size > most_bytes:
                    raise _too_large()

    def open(self) -> io.BufferedReader:
        return io.BufferedReader(_GzipStream(self._open_packed()))


class _GzipStream(io.RawIOBase):
    """A GzipFile that also closes the file that it was given."""

    def __init__(self, packed: IO[bytes]) -> None:
        self._packed, self._source = packed, gzip.GzipFile(fileobj=packed)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._source.readinto(buffer)

    def close(self) -> None:
        self._packed.close()
        super().close()


class _EntryStream(io.RawIOBase):
    """An entry's bytes. zipfile stops at the declared size, which so bounds what is read."""

    def __init__(self, source: IO[bytes], info: zipfile.ZipInfo) -> None:
        self._source = source
        is_lzma = info.compress_type == zipfile.ZIP_LZMA
        self._step = _LZMA_CHUNK_BYTES if is_lzma else _CHUNK_BYTES

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _zip_faults():
            data = self._source.read(min(len(buffer), self._step))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._source.close()
        super().close()


class ZipEntry:
    def __init__(self, archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> None:
        def stream() -> _EntryStream:
            with _zip_faults():
                return _EntryStream(archive.open(info), info)

        self._open: Opener = lambda: io.BufferedReader(stream())
        self.name = info.filename.replace("\\", "/")
        self.size = info.file_size
        with stream() as start:
            self.kind = kind_of(start.read(HEAD_BYTES) or b"")

    def open(self) -> io.BufferedReader:
        return self._open()

    def gunzip(self, most_bytes: int) -> None:
        """Makes the entry stand for the file inside. People zip PyTorch's gzipped traces."""
        inside = Gzipped(self._open, most_bytes)
        self._open, self.size, self.kind = inside.open, inside.size, inside.kind


def _refuse_huge_directory(path: Path) -> None:
    # zipfile makes an object of every record before they can be counted, and millions fit.
    records = 0
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            records += chunk.count(_DIRECTORY_RECORD)
            if records > 2 * limits.MAX_ENTRIES:
                raise _too_many_entries()


def _is_content(info: zipfile.ZipInfo) -> bool:
    """Whether it is neither a folder nor the twin that macOS adds to each file."""
    *folders, name = info.filename.split("/")
    return bool(name) and "__MACOSX" not in folders and not name.startswith("._")


def _checked_entries(archive: zipfile.ZipFile) -> list[ZipEntry]:
    infos = archive.infolist()
    if len(infos) > limits.MAX_ENTRIES:
        raise _too_many_entries()
    if sum(info.file_size for info in infos) > limits.MAX_UNPACKED_BYTES:
        raise _too_large()
    if any(info.filename in _OFFICE_MANIFESTS for info in infos):
        raise refusal(FileKind.DOCUMENT)
    infos = list(filter(_is_content, infos))
    if any(info.flag_bits & _ENCRYPTED_FLAG for info in infos):
        raise UnreadableFile("The zip is encrypted.", "Zip the report again without a password.")
    if any(info.compress_type not in _METHODS for info in infos):
        raise UnreadableFile(
            "The zip uses an unusual compression method.", "Zip the report again with Deflate."
        )
    entries = [ZipEntry(archive, info) for info in infos]
    bytes_left = limits.MAX_UNPACKED_BYTES - sum(entry.size for entry in entries)
    for entry in entries:
        if entry.kind is FileKind.GZIP:
            entry.gunzip(bytes_left)
            bytes_left -= entry.size
    if all(entry.kind is FileKind.EMPTY for entry in entries):
        raise UnreadableFile("The zip is empty.", "Check that the profiler captured a kernel.")
    if any(entry.kind in _ARCHIVES for entry in entries):
        raise UnreadableFile(
            "The zip holds another archive, and nested archives are not opened.",
            "Unpack it and send the report itself, or the inner zip.",
        )
    return entries


@contextmanager
def open_zip(path: Path) -> Iterator[list[ZipEntry]]:
    _refuse_huge_directory(path)
    with _zip_faults():
        archive = zipfile.ZipFile(path)
    with archive:
        yield _checked_entries(archive)
