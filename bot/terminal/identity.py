"""The CLI id that popcorn-cli stored."""

import re
from pathlib import Path

from bot.encoding import decode_text
from bot.logs import CLI_ID
from bot.models.causes import Cause
from bot.models.outcomes import Failure, RunFailed

# No YAML parser: its errors would quote the id, and a line pasted by hand is not always YAML.
_ENTRY = re.compile(rf"""\bcli_id["']?\s*[:=]\s*["']?({CLI_ID.pattern})\b""", re.IGNORECASE)
_SIGN_IN = (
    "Sign in with `popcorn-cli register discord` (or `github`), or copy that file from a machine "
    "where you have. Nothing was sent."
)


def stored_cli_id() -> str:
    path = Path.home() / ".popcorn.yaml"
    try:
        text = decode_text(path.read_bytes()) or ""
    except OSError as error:
        raise _not_signed_in(f"Cannot read {path}: {error.strerror}") from None
    if not (found := _ENTRY.findall(re.sub(r"#[^\r\n]*", "", text))):
        raise _not_signed_in(f"{path} has no `cli_id` line with a whole id")
    return str(found[-1]).lower()


def _not_signed_in(title: str) -> RunFailed:
    return RunFailed(Failure(cause=Cause.NOT_LINKED, title=title, advice=_SIGN_IN))
