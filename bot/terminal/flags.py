"""The command's flags. It imports little, as every command builds them."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import get_args

from bot.models.runs import NameBase, Provider

_LONGEST_FILTER = 1024


def _number_from(least: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"takes a whole number from {least}")
        return int(text)

    return number


def _filter(text: str) -> str:
    if not (0 < len(text) <= _LONGEST_FILTER and text.isprintable()):
        raise argparse.ArgumentTypeError(f"takes 1 to {_LONGEST_FILTER:,} characters on one line")
    return text


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, help="the file that you would submit")
    add("--leaderboard", metavar="NAME", help="by default the file's #!POPCORN line")
    add("--gpu", metavar="NAME", help="by default the file's #!POPCORN line, or the only one")
    add("--shape", type=_number_from(0), metavar="N", help="from 0; by default all")
    add(
        "--kernel",
        "--kernel-name",
        type=_filter,
        metavar="NAME",
        help="capture only this one, or regex:PATTERN",
    )
    add(
        "--kernel-name-base",
        choices=get_args(NameBase),
        help="which form of the name --kernel is matched against",
    )
    add("--launches", type=_number_from(1), metavar="N", help="for each shape; 10 by default")
    add("--provider", choices=get_args(Provider), default="hosted", help="Brev has a B200")
    add(
        "--probe",
        action=argparse.BooleanOptionalAction,
        help="add code that times each line. It runs your kernel several times, and Popcorn "
        "stores the file with it. `popcorn-bot probe FILE` shows it",
    )
    add("--out", type=Path, default=Path(), metavar="DIR", help="for the zips; by default here")
    add(
        "--baseline",
        type=Path,
        action="append",
        default=[],
        metavar="OLD",
        help="compare with a saved zip, or with each shape's latest in a folder; may be repeated",
    )
    add(
        "--wait",
        type=_number_from(0),
        default=60,
        metavar="SECONDS",
        help="how long to retry an upload through an outage; 60 by default",
    )
    add_forms(parser)


def add_forms(parser: argparse.ArgumentParser) -> None:
    """Of the output, for `report` too."""
    parser.add_argument("--all", action="store_true", help="print every launch in full")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print everything, as JSON")
    form.add_argument("--brief", action="store_true", help="print Markdown for a coding agent")
