"""The command line's commands and flags."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn, get_args

from bot.models.choices import Mode, NameBase, Provider
from bot.render.text import printable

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


def _add_target(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, help="the file that you would submit")
    add("--leaderboard", metavar="NAME", help="by default the file's #!POPCORN line")
    add(
        "--gpu",
        metavar="NAME",
        help="by default the file's #!POPCORN line, or the leaderboard's only GPU",
    )
    add(
        "--wait",
        type=_number_from(0),
        default=60,
        metavar="SECONDS",
        help="how long to go on trying through an outage; 60 by default",
    )


def _add_submit_flags(parser: argparse.ArgumentParser) -> None:
    _add_target(parser)
    add = parser.add_argument
    add(
        "--mode",
        required=True,
        type=str.lower,
        choices=(*get_args(Mode), "leaderboard", "profile"),
        help="only ranked, which popcorn-cli calls leaderboard, counts for the standings",
    )
    add("--json", action="store_true", help="print everything, as JSON")
    add("--out", type=Path, default=Path(), metavar="DIR", help="the folder for a failed run's log")
    add("--output", "-o", type=Path, metavar="FILE", help="write the result to this file too")
    add(
        "--no-tui", action="store_true", help="ignored; accepted for compatibility with popcorn-cli"
    )


def add_flags(parser: argparse.ArgumentParser) -> None:
    _add_target(parser)
    add = parser.add_argument
    add(
        "--shape",
        type=_number_from(0),
        metavar="N",
        help="the shape to profile, numbered from 0; by default all",
    )
    add(
        "--kernel",
        "--kernel-name",
        type=_filter,
        metavar="NAME",
        help="capture only this kernel, or regex:PATTERN",
    )
    add(
        "--kernel-name-base",
        choices=get_args(NameBase),
        help="which form of the name --kernel is matched against",
    )
    add(
        "--launches",
        type=_number_from(1),
        metavar="N",
        help="launches to capture for each shape; 10 by default",
    )
    add(
        "--provider",
        choices=get_args(Provider),
        default="hosted",
        help="where to profile; Brev has a B200",
    )
    add(
        "--probe",
        action=argparse.BooleanOptionalAction,
        help="add code that times each line. It runs your kernel several times, and Popcorn "
        "stores the file with it. `popcorn-bot probe FILE` shows it",
    )
    add(
        "--out",
        type=Path,
        default=Path(),
        metavar="DIR",
        help="the folder for the zips; by default the current one",
    )
    add(
        "--baseline",
        type=Path,
        action="append",
        default=[],
        metavar="OLD",
        help="compare with a saved zip, or with each shape's latest in a folder; may be repeated",
    )
    add_forms(parser)


def add_forms(parser: argparse.ArgumentParser) -> None:
    """Adds the flags for the form of the output, which `report` has too."""
    parser.add_argument("--all", action="store_true", help="print every launch in full")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print everything, as JSON")
    form.add_argument("--brief", action="store_true", help="print Markdown for a coding agent")
    form.add_argument("--patch", action="store_true", help="print the first fix as a diff")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(message))  # it may quote a file's name


def parser_of_all() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="popcorn-bot",
        description="Profile GPU kernels from Discord. With no command, it runs the bot.",
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    demo = commands.add_parser("demo", help="try the bot in a browser, with no accounts")
    demo.add_argument("--live", action="store_true", help="use the real Popcorn API")
    demo.add_argument(
        "--port", type=int, default=0, help="the port on 127.0.0.1; by default a free one"
    )
    demo.add_argument("--no-browser", action="store_true", help="only print the address")

    add_flags(commands.add_parser("profile", help="profile a kernel, as popcorn-cli's user"))

    _add_submit_flags(commands.add_parser("submit", help="test, benchmark or rank a kernel"))

    standings = commands.add_parser("standings", help="print a leaderboard's places and times")
    standings.add_argument("leaderboard")
    standings.add_argument(
        "--gpu", metavar="NAME", help="needed only if the leaderboard has several GPUs"
    )
    standings.add_argument("--json", action="store_true", help="print the standings as JSON")
    commands.add_parser("skill", help="print a SKILL.md for a coding agent")

    report = commands.add_parser("report", help="print a profiler file's tables and findings")
    report.add_argument("file", type=Path)
    add_forms(report)
    report.add_argument("--baseline", type=Path, metavar="OLD", help="compare with an earlier file")
    report.add_argument(
        "--kernel", type=_filter, metavar="NAME", help="only kernels with this in their name"
    )
    report.add_argument(
        "--source", type=Path, metavar="FILE", help="show the hot lines in this source file"
    )
    report.add_argument(
        "--benchmark-us",
        type=float,
        metavar="N",
        help="the call's benchmark time, to find idle time",
    )
    report.add_argument(
        "--baseline-benchmark-us", type=float, metavar="N", help="the benchmark time of OLD"
    )

    probe = commands.add_parser(
        "probe", help="print a file with the probe added, as a profile would send it"
    )
    probe.add_argument("file", type=Path)
    probe.add_argument("--kernel", metavar="NAME", help="as for `profile`")
    probe.add_argument("--launches", type=int, metavar="N", help="as for `profile`")

    commands.add_parser("doctor", help="check the set-up, and print the invite link")
    backup = commands.add_parser("backup", help="save the database and the stored files")
    backup.add_argument("file", type=Path)
    restore = commands.add_parser("restore", help="unpack a backup into a folder with no database")
    restore.add_argument("file", type=Path)
    return parser
