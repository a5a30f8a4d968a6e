"""A failure with the lines of the log that show it."""

import re
from collections.abc import Sequence

from bot.logs import without_cli_ids
from bot.models.causes import Cause
from bot.models.outcomes import Failure
from bot.units import clip
from bot.wording import Text

_NOISE = re.compile(
    r"==PROF==|==WARNING== (Note|Refer)|NCU did not produce a report|\"\"\"$"
    r"|(WARNING|INFO):[\d-]+ [\d:]+ \d+:\d+ \w+\.cpp:"  # torch.profiler's
    r"|\S+/(profiler|resource_tracker)\.py:\d+: UserWarning| +(_warn_once|warnings\.warn)\("
)
_FOLDERS = re.compile(r"(?<![\w.:/])(?:/[\w.+-]+)+/(?=[\w.+-]+\.\w+)")
_EXCERPT_LINES, _LINE_LENGTH = 12, 400


def tail_of(lines: Sequence[str]) -> list[str]:
    return [line for line in lines if line.strip() and not _NOISE.match(line)][-8:]


def quoting(cause: Cause, title: str, advice: Text, lines: Sequence[str]) -> Failure:
    shown = [clip(_FOLDERS.sub("", line[:1000]), _LINE_LENGTH) for line in lines[:_EXCERPT_LINES]]
    if len(lines) > _EXCERPT_LINES:
        shown.append("… and more in the log")
    excerpt = without_cli_ids("\n".join(shown))
    return Failure(cause=cause, title=title, advice=advice, excerpt=excerpt)
