"""The command line. Each command imports only what it needs, so that it starts quickly."""

import argparse
import asyncio
import gc
import io
import logging
import os
import sys
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING

from bot.render.text import printable
from bot.terminal.flags import parser_of_all
from bot.workers.child import MODULE, spawn

if TYPE_CHECKING:
    from bot.settings import Settings


def _settings() -> "Settings":
    from bot.settings import load_settings

    return load_settings(os.environ)


def _version(_: argparse.Namespace) -> None:
    from importlib.metadata import version

    print(f"popcorn-bot {version('popcorn-bot')}")


def _serve(_: argparse.Namespace) -> None:
    (settings := _settings()).token()
    from bot.app import serve
    from bot.logs import configure_logging
    from bot.settings import warnings_about

    configure_logging(settings.secrets())
    for warning in warnings_about(settings, os.environ):
        logging.getLogger(__name__).warning(warning)
    asyncio.run(serve(settings))


def _demo(options: argparse.Namespace) -> None:
    from bot.errors import SetupError

    if not all(map(find_spec, ("simcord", "markdown_it", "linkify_it", "regex"))):
        raise SetupError(
            "The demo needs packages that the bot itself does not. In a checkout, run "
            '`scripts/run demo`, which installs them, or `pip install ".[demo]"`.'
        )
    from bot.demo.page import run_demo

    browser = not options.no_browser
    asyncio.run(run_demo(_settings(), live=options.live, port=options.port, browser=browser))


def _profile(options: argparse.Namespace) -> int:
    from bot.terminal.profile import run_profile

    return run_profile(_settings(), options)


def _submit(options: argparse.Namespace) -> int:
    if options.mode == "profile":  # as popcorn-cli has it
        defaults = parser_of_all().parse_args(["profile", "--", str(options.file)])
        given = {x: getattr(options, x) for x in ("leaderboard", "gpu", "json", "out", "wait")}
        return _profile(argparse.Namespace(**vars(defaults) | given))
    from bot.terminal.submit import run_submit

    return run_submit(_settings(), options)


def _standings(options: argparse.Namespace) -> int:
    from bot.terminal.standings import run_standings

    return run_standings(_settings(), options)


def _skill(_: argparse.Namespace) -> None:
    from importlib.resources import files

    print(files("bot.terminal").joinpath("SKILL.md").read_text("utf-8"), end="", flush=True)


def _report(options: argparse.Namespace) -> None:
    gc.disable()  # imports leave no garbage to look for
    try:
        asyncio.run(_print_report(options))
        gc.freeze()  # so that Python exits without a last walk through all that it has imported
    finally:
        gc.enable()


async def _print_report(options: argparse.Namespace) -> None:
    # The worker loads its libraries while this process loads its own.
    started = await spawn(MODULE, "uploads")
    try:
        from bot.terminal.report import report, write_exactly

        names = ("baseline", "source", "kernel", "benchmark_us", "baseline_benchmark_us")
        forms = {"every_launch": options.all, "as_json": options.json, "as_brief": options.brief}
        given = {name: getattr(options, name) for name in names} | forms
        text = await report(
            _settings(), options.file, **given, as_patch=options.patch, started=started
        )
    finally:
        if started.returncode is None:  # the command was refused before it was needed
            started.kill()
            await started.communicate()
    if options.patch:
        write_exactly(text)
    else:
        print(printable(text), flush=True)


def _probe(options: argparse.Namespace) -> None:
    from bot.terminal.probe import file_with_probe

    sys.stdout.buffer.write(file_with_probe(options.file, options.kernel, options.launches))
    sys.stdout.flush()


def _doctor(_: argparse.Namespace) -> None:
    from bot.errors import SetupError
    from bot.terminal.doctor import examine

    if not asyncio.run(examine(_settings())):
        raise SetupError("Fix what failed, and run `popcorn-bot doctor` again.")


def _backup(options: argparse.Namespace) -> None:
    from bot.store.backup import back_up
    from bot.store.files import DataFolder

    settings = _settings()
    files = DataFolder(settings.data_dir)
    runs = back_up(files, options.file)
    key = "POPCORN_BOT_SECRET_KEY" if settings.secret_key else files.key_file
    said = f"Saved {runs:,} runs to {options.file}. The key is not in it: keep {key} as well."
    print(printable(said))


def _restore(options: argparse.Namespace) -> None:
    from bot.store.backup import restore
    from bot.store.files import DataFolder

    settings = _settings()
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


_COMMANDS: dict[str | None, Callable[[argparse.Namespace], int | None]] = {
    None: _serve,
    "demo": _demo,
    "profile": _profile,
    "submit": _submit,
    "standings": _standings,
    "skill": _skill,
    "report": _report,
    "probe": _probe,
    "doctor": _doctor,
    "backup": _backup,
    "restore": _restore,
}


def main(arguments: Sequence[str] | None = None) -> int:
    options = parser_of_all().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal may lack µ and →
    try:
        return (_version if options.version else _COMMANDS[options.command])(options) or 0
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        from bot.errors import MemberError, SetupError

        if not isinstance(error, SetupError | MemberError):
            raise
        print(" ".join(printable(str(error)).split()), file=sys.stderr)
        return 1
    return 0
