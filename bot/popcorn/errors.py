"""How a request fails, and the services' refusals in a member's terms."""

import re
import time
from http import HTTPStatus

from bot.errors import MemberError
from bot.logs import without_cli_ids
from bot.models.outcomes import Failure, RunFailed
from bot.models.runs import Cause, Request
from bot.wording import Text, phrase

NOT_LINKED = Failure(
    cause=Cause.NOT_LINKED,
    title="Your Popcorn account is not linked",
    advice="Use /link first. Every run is sent under your own identity.",
)
NO_BREV = Failure(
    cause=Cause.NO_BREV,
    title="Brev is not configured",
    advice=phrase("Leave {provider} out, or {configure} POPCORN_BREV_PROFILER_URL."),
)
STALE_ID = Failure(
    cause=Cause.STALE_ID,
    title="Popcorn no longer accepts your CLI id",
    advice=phrase("Signing in again with popcorn-cli replaces the id. {relink}."),
)
# Pattern in the service's text: cause, title, advice. KernelGuard's reasons can hold any word.
_KNOWN: dict[str, tuple[Cause, str, Text]] = {
    r"kernelguard": (
        Cause.KERNELGUARD,
        "Popcorn's code check, KernelGuard, did not let the file through",
        "Read its reason. If the check itself is down, try again later.",
    ),
    r"rate limit.*\d/0 leaderboard sub": (
        Cause.RATE_LIMIT,
        "The organisers allow no ranked submissions on this leaderboard",
        "Their hourly limit is 0, so waiting will not help. Ask them when it will be raised.",
    ),
    r"rate limit.*\d/0 ": (
        Cause.RATE_LIMIT,
        "The organisers allow no tests, benchmarks or profiles on this leaderboard",
        "Their hourly limit is 0, so waiting will not help. Ranked submissions have a separate "
        "limit.",
    ),
    r"rate limit.* leaderboard sub": (
        Cause.RATE_LIMIT,
        "You have used Popcorn's hourly limit of ranked submissions on this leaderboard",
        "This attempt did not count. Tests and benchmarks have a limit of their own.",
    ),
    r"rate limit": (
        Cause.RATE_LIMIT,
        "You have used Popcorn's hourly limit on this leaderboard",
        "Profiles, tests and benchmarks share that limit. This attempt did not count.",
    ),
    r"you (are|have been) banned": (
        Cause.BANNED,
        "Your Popcorn account is banned from submitting",
        "Ask the competition's organisers if you think that is a mistake.",
    ),
    r"do not have access|closed leaderboard": (
        Cause.CLOSED,
        "This leaderboard is closed, and you have no access",
        phrase("If you have an invite code, {join}."),
    ),
    r"deadline": (
        Cause.DEADLINE,
        "The deadline of this leaderboard has passed",
        phrase("{see_open}. Or profile on your own machine, and use {analyze}."),
    ),
    r"not accepting": (
        Cause.STOPPED,
        "Popcorn is not accepting submissions right now",
        "The organisers have stopped the service. Try again later; this attempt did not count.",
    ),
    r"connect to database": (
        Cause.SERVICE_FAULT,
        "Popcorn cannot reach its own database",
        "Your file is not the cause. Run it again in a few minutes.",
    ),
    r"non-rude": (
        Cause.FILE_NAME,
        "Popcorn rejects the file name",
        "Rename the file, and send it again.",
    ),
    r"leaderboard .* does not exist": (
        Cause.UNKNOWN_LEADERBOARD,
        "That leaderboard does not exist on Popcorn",
        phrase("It may have been removed. {see_open}."),
    ),
    r"benchmark_index": (
        Cause.BAD_SHAPE,
        "The leaderboard has no such shape",
        phrase("{see_shapes}."),
    ),
    r"directive|script header|#!POPCORN|list index out of range": (
        Cause.DIRECTIVE,
        "Popcorn cannot use a #!POPCORN line of the file",
        "Keep one `#!POPCORN leaderboard NAME` and one `#!POPCORN gpu NAME` at the top.",
    ),
}
_WORDS_ADD_NOTHING = (Cause.BANNED, Cause.CLOSED, Cause.STOPPED, Cause.FILE_NAME)


class Unavailable(MemberError):
    """No usable answer. A GET may be repeated; an upload may have started a run."""

    def __init__(self, service: str) -> None:
        super().__init__(f"{service} is not answering right now.", "Try again in a few minutes.")


class NotConnected(Unavailable):
    """The service stored nothing, so even an upload may be repeated.

    The connection never opened, or the service could not reach its own database.
    """


class TurnedAway(Unavailable):
    """A proxy answered in the service's place, as during a deploy, or nothing answered at all."""

    def __init__(self, service: str, status: int | None) -> None:
        super().__init__(service)
        self.status = status


class Refused(RunFailed):
    """The service said no, and would say so again."""

    def __init__(self, failure: Failure, status: int, detail: str) -> None:
        super().__init__(failure)
        self.status, self.detail = status, detail

    @property
    def is_from_proxy(self) -> bool:
        """The service itself gives a reason, so a bare 404 is from a proxy during a deploy."""
        return self.status == HTTPStatus.NOT_FOUND and not self.detail

    @property
    def is_passing(self) -> bool:
        """Whether a GET that was refused like this is worth repeating."""
        is_busy = self.status == HTTPStatus.TOO_MANY_REQUESTS
        return is_busy or self.status >= HTTPStatus.INTERNAL_SERVER_ERROR or self.is_from_proxy

    def __str__(self) -> str:
        said = f' It said: "{self.failure.excerpt}"' if self.failure.excerpt else ""
        return super().__str__() + said


class Redirected(Refused):
    def __init__(self, service: str, status: int, url: str) -> None:
        advice = phrase("{check_address}.")
        title = f"{service} has moved"
        super().__init__(Failure(cause=Cause.MOVED, title=title, advice=advice), status, "")
        self.url = url


def legacy_refusal(request: Request, why: str) -> RunFailed:
    names = " and ".join(f"`{name}`" for name in request.capture_options())
    return RunFailed(
        Failure(
            cause=Cause.OPTION_NOT_OFFERED,
            title=f"{why}, which does not support the option {names}",
            advice="Nothing was run. Leave the option out, and every shape is profiled.",
        )
    )


def refusal(service: str, status: int, detail: str) -> Refused:
    detail = without_cli_ids(detail).strip()[:600]
    return Refused(_failure(service, status, detail), status, detail)


def _failure(service: str, status: int, detail: str) -> Failure:
    for pattern, (cause, title, advice) in _KNOWN.items():
        if re.search(pattern, detail, re.IGNORECASE):
            is_never = cause == Cause.RATE_LIMIT and re.search(r"\d/0 ", detail)
            wait = None if is_never else re.search(r"again in (\d+)\s*s", detail)
            return Failure(
                cause=cause,
                title=title,
                advice=advice,
                excerpt="" if is_never or cause in _WORDS_ADD_NOTHING else detail,
                retry_at=time.time() + int(wait[1]) if wait else None,
            )
    if status == 401:
        return STALE_ID
    advice = phrase("Fix the reported problem and try again, or ask {staff}.")
    if not detail:
        advice = phrase(
            "The service gave no reason (HTTP {n}). Try again later, or ask {staff}.", n=str(status)
        )
    return Failure(
        cause=Cause.REFUSED, title=f"{service} refused the request", advice=advice, excerpt=detail
    )
