"""The services' refusals in a member's terms. Only their text tells most of them apart."""

import re
import time

from bot.logs import without_cli_ids
from bot.outcomes import Failure
from bot.popcorn.errors import Refused

NOT_LINKED = Failure(
    cause="not_linked",
    title="Your Popcorn account is not linked",
    advice="Use /link first. Every run is sent under your own identity.",
)
STALE_ID = Failure(
    cause="stale_id",
    title="Popcorn no longer accepts your CLI id",
    advice="Signing in again with popcorn-cli replaces the id. Use /link with the new one.",
)

# Pattern in the service's text: cause, title, advice. KernelGuard's reasons can hold any word.
_KNOWN = {
    r"kernelguard": (
        "kernelguard",
        "Popcorn's code check, KernelGuard, did not let the file through",
        "Read its reason. If the check itself is down, try again later.",
    ),
    r"rate limit": (
        "rate_limit",
        "You have used Popcorn's hourly limit on this leaderboard",
        "Profiles, tests and benchmarks share that limit. This attempt did not count.",
    ),
    r"you (are|have been) banned": (
        "banned",
        "Your Popcorn account is banned from submitting",
        "Ask the competition's organisers if you think that is a mistake.",
    ),
    r"do not have access|closed leaderboard": (
        "closed",
        "This leaderboard is closed, and you have no access",
        "If you have an invite code, use /leaderboard join.",
    ),
    r"deadline": (
        "deadline",
        "The deadline of this leaderboard has passed",
        "/leaderboard list shows the open ones.",
    ),
    r"not accepting": (
        "stopped",
        "Popcorn is not accepting submissions just now",
        "The organisers have stopped the service. Try again later; this attempt did not count.",
    ),
    r"non-rude": (
        "file_name",
        "Popcorn objects to the file name",
        "Rename the file, and send it again.",
    ),
    r"leaderboard .* does not exist": (
        "unknown_leaderboard",
        "That leaderboard does not exist on Popcorn",
        "It may have been removed. /leaderboard list shows the open ones.",
    ),
    r"benchmark_index": (
        "bad_shape",
        "The leaderboard has no such shape",
        "/leaderboard shapes lists them.",
    ),
    r"directive|script header|#!POPCORN|list index out of range": (
        "directive",
        "Popcorn cannot use a #!POPCORN line of the file",
        "Keep one `#!POPCORN leaderboard NAME` and one `#!POPCORN gpu NAME` at the top.",
    ),
}
_WORDS_ADD_NOTHING = ("banned", "closed", "stopped", "file_name")


def refusal(service: str, status: int, detail: str) -> Refused:
    detail = without_cli_ids(detail).strip()[:600]
    return Refused(_failure(service, status, detail), status, detail)


def _failure(service: str, status: int, detail: str) -> Failure:
    for pattern, (cause, title, advice) in _KNOWN.items():
        if re.search(pattern, detail, re.IGNORECASE):
            wait = re.search(r"again in (\d+)\s*s", detail)
            return Failure(
                cause=cause,
                title=title,
                advice=advice,
                excerpt="" if cause in _WORDS_ADD_NOTHING else detail,
                retry_at=time.time() + int(wait[1]) if wait else None,
            )
    if status == 401:
        return STALE_ID
    advice = "Mend what it names and try again, or ask a moderator."
    if not detail:
        advice = f"It gave no reason (HTTP {status}). Try again later, or ask a moderator."
    return Failure(
        cause="refused", title=f"{service} refused the request", advice=advice, excerpt=detail
    )
