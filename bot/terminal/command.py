"""Runs the command, and gives each of stdout, stderr and the exit status what belongs there."""

import argparse
import asyncio
import re

from bot.errors import MemberError
from bot.models.outcomes import Outcome
from bot.models.runs import Request
from bot.operations.probe import read_source
from bot.operations.report import report_brief
from bot.popcorn.source import parse_source
from bot.render.plain.text import printable
from bot.settings import Settings
from bot.terminal.as_json import result_json
from bot.terminal.identity import stored_cli_id
from bot.terminal.printing import failure_texts, result_text
from bot.terminal.profile import failure_of, profile
from bot.terminal.progress import tell
from bot.terminal.result import Options, Result
from bot.wording import PROFILE_COMMAND


def _options(flags: argparse.Namespace) -> Options:
    given = {name: value for name, value in vars(flags).items() if name in Request.model_fields}
    return Options(
        file=flags.file,
        asked=Request(kind="profile", **given),
        out=flags.out,
        baselines=flags.baseline,
        patience=flags.wait,
        every_launch=flags.all,
        form="json" if flags.json else "brief" if flags.brief else "text",
    )


def run_profile(settings: Settings, flags: argparse.Namespace) -> int:
    options, cli_id = _options(flags), None
    try:
        source = read_source(options.file)
        parse_source(options.file.name, source)  # a bad file is refused without the network
        cli_id = stored_cli_id()
    except MemberError as error:
        result = Result(options.asked, Outcome(failure=failure_of(error)))
    else:
        result = asyncio.run(profile(settings, options, cli_id, source))

    def censored(text: str) -> str:
        """Only this id, as a folder's name can look like one."""
        return re.sub(cli_id, "[id]", text, flags=re.IGNORECASE) if cli_id else text

    said, printed = _streams(result, options)
    if said:
        tell(censored(said))
    if printed:
        print(printable(censored(printed)), flush=True)
    return result.exit_status


def _streams(result: Result, options: Options) -> tuple[str, str | None]:
    """For stderr, which always names a failure, and for stdout."""
    failures = "\n".join(text.partition("\n")[0] for text in failure_texts(result))
    if options.form == "json":
        return failures, result_json(result)
    text = result_text(result, options)
    if options.form == "brief":
        return text, _brief(result)
    has_profile = any(shape.archive or shape.download_url for shape in result.outcome.shapes)
    return (failures, text) if has_profile else (text, None)


def _brief(result: Result) -> str | None:
    if result.lead is None or not (analysis := result.outcome.shapes[result.lead].analysis):
        return None
    return report_brief(
        analysis,
        result.comparison(result.lead),
        source=result.source,
        task=result.request.leaderboard,
        description=result.description,
        words=PROFILE_COMMAND,
    )
