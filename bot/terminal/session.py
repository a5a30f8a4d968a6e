"""What commands that speak to Popcorn share: the member's id, signals, and errors as failures."""

import asyncio
import contextlib
import logging
import re
import signal
from collections.abc import Coroutine
from pathlib import Path
from typing import Any, TypeVar

from bot.encoding import decode_text
from bot.errors import MemberError, is_disk_full
from bot.logs import CLI_ID
from bot.models.outcomes import Failure, RunFailed
from bot.models.runs import Cause
from bot.popcorn.errors import Unavailable
from bot.terminal.running import DISK_FULL

log = logging.getLogger(__name__)

# No YAML parser: its errors would quote the id, and a line pasted by hand is not always YAML.
_ENTRY = re.compile(rf"""\bcli_id["']?\s*[:=]\s*["']?({CLI_ID.pattern})\b""", re.IGNORECASE)
_SIGN_IN = (
    "Sign in with `popcorn-cli register discord` (or `github`), or copy that file from a machine "
    "where you are signed in. Nothing was sent."
)

T = TypeVar("T")

_OWN_FAULT = Failure(
    cause=Cause.BOT_FAULT,
    title="popcorn-bot had an internal error",
    advice="Your code is not the cause. Run it again, and report the traceback if it persists.",
)


def stored_cli_id() -> str:
    path = Path.home() / ".popcorn.yaml"
    try:
        text = decode_text(path.read_bytes()) or ""
    except OSError as error:
        raise _not_signed_in(f"Cannot read {path}: {error.strerror}") from None
    if not (found := _ENTRY.findall(re.sub(r"#[^\r\n]*", "", text))):
        raise _not_signed_in(f"{path} has no `cli_id` line with a complete id")
    return str(found[-1]).lower()


def _not_signed_in(title: str) -> RunFailed:
    return RunFailed(Failure(cause=Cause.NOT_LINKED, title=title, advice=_SIGN_IN))


_SIGNALS = [x for x in signal.Signals if x.name in ("SIGINT", "SIGTERM", "SIGHUP")]


class Stopped(Exception):
    pass


class Stopper:
    """Turns a signal into an exception. It holds the signals until the event loop closes."""

    def __init__(self) -> None:
        self.signal: int | None = None
        self._work: asyncio.Task[Any] | None = None
        for number in _SIGNALS:
            if signal.getsignal(number) == signal.SIG_IGN:  # as under nohup
                continue
            # Off the main thread, and on Windows, Ctrl-C comes as a plain cancellation.
            with contextlib.suppress(RuntimeError):
                asyncio.get_running_loop().add_signal_handler(number, self._stop, number)

    async def run(self, work: Coroutine[Any, Any, T]) -> T:
        self._work = task = asyncio.create_task(work)
        if self.signal:
            task.cancel()
        try:
            return await task
        except asyncio.CancelledError:
            self.signal = self.signal or signal.SIGINT
            raise Stopped from None

    def _stop(self, number: int) -> None:
        self.signal = number
        if self._work:
            self._work.cancel()


def censored(text: str, cli_id: str | None) -> str:
    """Hides only this id, as a folder's name can look like one."""
    return re.sub(cli_id, "[id]", text, flags=re.IGNORECASE) if cli_id else text


def failure_of(error: Exception, *, was_sent: bool = False) -> Failure:
    if isinstance(error, Stopped):
        sent = "The file was sent, so the run may count toward your hourly limit."
        advice = sent if was_sent else "Nothing was sent."
        return Failure(cause=Cause.CANCELLED, title="Stopped", advice=advice)
    if is_disk_full(error):
        return DISK_FULL
    if isinstance(error, RunFailed):
        return error.failure
    if isinstance(error, MemberError):
        cause = Cause.UNREACHABLE if isinstance(error, Unavailable) else Cause.ERROR
        return Failure(cause=cause, title=error.cause.removesuffix("."), advice=error.advice)
    log.error("The run failed", exc_info=error)
    return _OWN_FAULT
