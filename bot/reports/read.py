"""The way in: a file of any format, recognised by its content, becomes reports."""

from pathlib import Path

from bot.reports.models import Detail, Report
from bot.reports.signatures import HEAD_BYTES, Kind, kind_of, refusal
from bot.reports.unpack import Scratch, open_zip


def read_file(
    path: Path, scratch: Path, detail: Detail = "lead", only: int | None = None
) -> list[Report]:
    """Every report in the file, or just the one at index `only`."""
    from bot.reports.ncu_rep import read_ncu_rep

    folder = Scratch(scratch)
    with path.open("rb") as file:
        kind = kind_of(file.read(HEAD_BYTES))
        file.seek(0)
        if kind is Kind.NCU_REP:
            return [read_ncu_rep(folder.save(file, ".ncu-rep"), detail)]
        if kind is Kind.ZSTD:
            return [read_ncu_rep(folder.save_compressed_report(file), detail)]
    if kind is not Kind.ZIP:
        raise refusal(kind)
    with open_zip(path) as entries:
        found = [entry for entry in entries if entry.kind is Kind.NCU_REP]
        if not found:
            raise refusal(Kind.UNKNOWN)
        found = found if only is None else [found[only]]
        return [read_ncu_rep(folder.save(entry.open(), ".ncu-rep"), detail) for entry in found]
