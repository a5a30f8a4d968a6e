"""The command line. Each command imports only what it needs, so that the short ones start fast."""

import argparse
import asyncio
import io
import logging
import os
import sys
from collections.abc import Callable, Sequence
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn

from bot.errors import MemberError, SetupError
from bot.render.plain.text import printable
from bot.settings import Settings, load_settings, warnings_about
from bot.terminal.flags import add_flags, add_forms


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(message))  # it may quote a file's name


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="popcorn-bot",
        description="Profile GPU kernels from Discord. With no command, it runs the bot.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {version('popcorn-bot')}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    demo = commands.add_parser("demo", help="try the bot in a browser, with no accounts")
    demo.add_argument("--live", action="store_true", help="use the real Popcorn API")
    demo.add_argument("--port", type=int, default=0, help="on 127.0.0.1; by default a free one")
    demo.add_argument("--no-browser", action="store_true", help="only print the address")

    add_flags(commands.add_parser("profile", help="profile a kernel, as popcorn-cli's user"))

    report = commands.add_parser("report", help="print a profiler file's tables and findings")
    report.add_argument("file", type=Path)
    add_forms(report)
    report.add_argument("--baseline", type=Path, metavar="OLD", help="compare with an earlier file")
    report.add_argument("--source", type=Path, metavar="FILE", help="give hot lines in this file")
    report.add_argument(
        "--benchmark-us",
        type=float,
        metavar="N",
        help="the call's benchmark time, to find idle time",
    )
    report.add_argument("--baseline-benchmark-us", type=float, metavar="N", help="the same for OLD")

    probe = commands.add_parser("probe", help="print a file as a probed profile would send it")
    probe.add_argument("file", type=Path)
    probe.add_argument("--kernel", metavar="NAME", help="as for `profile`")
    probe.add_argument("--launches", type=int, metavar="N", help="as for `profile`")

    commands.add_parser("doctor", help="check the set-up, and print the invite link")
    backup = commands.add_parser("backup", help="save the database and the stored files")
    backup.add_argument("file", type=Path)
    restore = commands.add_parser("restore", help="unpack a backup into a folder with no database")
    restore.add_argument("file", type=Path)
    return parser


def _serve(settings: Settings, _: argparse.Namespace) -> None:
    settings.token()
    from bot.lifecycle import serve
    from bot.logs import configure_logging

    configure_logging(settings.secrets())
    for warning in warnings_about(settings, os.environ):
        logging.getLogger(__name__).warning(warning)
    asyncio.run(serve(settings))


def _demo(settings: Settings, options: argparse.Namespace) -> None:
    if not all(map(find_spec, ("simcord", "markdown_it", "linkify_it", "regex"))):
        raise SetupError(
            "The demo needs packages that the bot itself does not. In a checkout, run "
            '`scripts/run demo`, which installs them, or `pip install ".[demo]"`.'
        )
    from bot.demo.session import run_demo

    browser = not options.no_browser
    asyncio.run(run_demo(settings, live=options.live, port=options.port, browser=browser))


def _profile(settings: Settings, options: argparse.Namespace) -> int:
    from bot.terminal.command import run_profile

    return run_profile(settings, options)


def _report(settings: Settings, options: argparse.Namespace) -> None:
    from bot.operations.report import report

    files = {"baseline": options.baseline, "source": options.source}
    times = {name: getattr(options, name) for name in ("benchmark_us", "baseline_benchmark_us")}
    forms = {"every_launch": options.all, "as_json": options.json, "as_brief": options.brief}
    work = report(settings, options.file, **files, **times, **forms)
    print(printable(asyncio.run(work)), flush=True)


def _probe(_: Settings, options: argparse.Namespace) -> None:
    from bot.operations.probe import file_with_probe

    sys.stdout.buffer.write(file_with_probe(options.file, options.kernel, options.launches))
    sys.stdout.flush()


def _doctor(settings: Settings, _: argparse.Namespace) -> None:
    from bot.operations.doctor import examine

    if not asyncio.run(examine(settings)):
        raise SetupError("Fix what failed, and run `popcorn-bot doctor` again.")


def _backup(settings: Settings, options: argparse.Namespace) -> None:
    from bot.store.backup import back_up
    from bot.store.files import DataFolder

    files = DataFolder(settings.data_dir)
    runs = back_up(files, options.file)
    key = "POPCORN_BOT_SECRET_KEY" if settings.secret_key else files.key_file
    said = f"Saved {runs:,} runs to {options.file}. The key is not in it: keep {key} as well."
    print(printable(said))


def _restore(settings: Settings, options: argparse.Namespace) -> None:
    from bot.store.backup import restore
    from bot.store.files import DataFolder

    files = DataFolder(settings.data_dir)
    knows_erasures = files.erasures.exists()
    runs, set_aside = restore(files, options.file)
    print(
        f"Restored {runs:,} runs to {files.root}. Any that were unfinished are ended, and /runs "
        "tells their members why. The bot needs its original key, in "
        f"POPCORN_BOT_SECRET_KEY or at {files.key_file}."
    )
    if set_aside:
        print(
            f"The files of {set_aside:,} runs that the backup does not know are now in "
            f"{files.set_aside}, for {settings.keep_days:g} days."
        )
    if not knows_erasures:
        print(
            f"If the old data folder has {files.erasures.name}, copy it here before you start the "
            "bot. What members have erased since the backup is then erased again."
        )


_COMMANDS: dict[str | None, Callable[[Settings, argparse.Namespace], int | None]] = {
    None: _serve,
    "demo": _demo,
    "profile": _profile,
    "report": _report,
    "probe": _probe,
    "doctor": _doctor,
    "backup": _backup,
    "restore": _restore,
}


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal may lack µ and →
    try:
        return _COMMANDS[options.command](load_settings(os.environ), options) or 0
    except (SetupError, MemberError) as error:
        print(" ".join(printable(str(error)).split()), file=sys.stderr)
        return 1
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        return 130
    return 0
