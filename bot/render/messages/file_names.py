"""Names for attachments, from names that others chose."""

from pathlib import PurePosixPath

from bot.popcorn.source import safe_stem


def safe_file_name(name: str) -> str:
    path = PurePosixPath(name)
    stem, suffix = safe_stem(path.stem) or "file", safe_stem(path.suffix[1:10])
    return f"{stem}.{suffix}" if suffix else stem
