"""Hands a report or a database to its reader, which needs a plain file with the right name."""

from pathlib import Path

from bot.reports.models import Detail, Report
from bot.reports.ncu_rep import read_ncu_rep
from bot.reports.nsys import read_nsys
from bot.reports.signatures import Kind
from bot.reports.unpack import Scratch

BINARY_KINDS = (Kind.NCU_REP, Kind.ZSTD, Kind.SQLITE)
REPORT_SUFFIX = ".ncu-rep"


def read_binary(path: Path, kind: Kind, scratch: Scratch, detail: Detail) -> Report:
    if kind is Kind.SQLITE:
        return read_nsys(path)
    if kind is Kind.ZSTD:
        path = scratch.save_compressed_report(path, REPORT_SUFFIX)
    elif path.suffix != REPORT_SUFFIX:
        with path.open("rb") as file:
            path = scratch.save(file, REPORT_SUFFIX)
    return read_ncu_rep(path, detail)
