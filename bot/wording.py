"""Advice with placeholders, and the words with which each front end fills them in."""

from dataclasses import dataclass, replace

from pydantic import BaseModel


@dataclass(frozen=True)
class Words:
    """How a reader acts on advice. Stored failures name these fields, so none may be renamed."""

    leaderboard: str
    gpu: str
    shape: str
    provider: str
    kernel: str  # empty where the capture has no filter and no limit
    launches: str
    hosted: str
    analyze: str
    test: str
    see_shapes: str
    see_open: str
    standings: str
    submissions: str
    join: str
    relink: str
    staff: str
    configure: str
    check_address: str
    attach: str
    attached: str
    probe_opens: str
    against_autotuning: str
    for_benchmark: str


DISCORD = Words(
    leaderboard="`leaderboard`",
    gpu="`gpu`",
    shape="`shape`",
    provider="`provider`",
    kernel="`kernel`",
    launches="`launches`",
    hosted="provider:hosted",
    analyze="/analyze",
    test="`/submit` with `mode:test`",
    see_shapes="/leaderboard shapes lists them",
    see_open="/leaderboard list shows the open ones",
    standings="/leaderboard show",
    submissions="/submissions",
    join="use /leaderboard join",
    relink="Use /link with the new one",
    staff="a moderator",
    configure="ask the operator to set",
    check_address="Ask the bot's operator to check the configured address",
    attach="Attach",
    attached="attached",
    probe_opens="The probe opens the range for you",
    against_autotuning="Warm up before the capture.",
    for_benchmark="",
)
PROFILE_COMMAND = Words(
    leaderboard="--leaderboard",
    gpu="--gpu",
    shape="--shape",
    provider="--provider",
    kernel="--kernel",
    launches="--launches",
    hosted="--provider hosted",
    analyze="`popcorn-bot report`",
    test="`popcorn-bot submit --mode test`",
    see_shapes="Leave --shape out to profile them all",
    see_open="Choose another with --leaderboard",
    standings="`popcorn-bot standings`",
    submissions="`popcorn-cli submissions list`",
    join="redeem it with popcorn-cli, or on Discord",
    relink="Get a new one with `popcorn-cli reregister discord`",
    staff="the organisers",
    configure="set",
    check_address="Check POPCORN_API_URL, or for Brev POPCORN_BREV_PROFILER_URL",
    attach="Name",
    attached="saved",
    probe_opens="Add --probe, which opens the range for you",
    against_autotuning="Add --probe, which warms up before the capture.",
    for_benchmark="Give the call's time to `popcorn-bot report ZIP --benchmark-us N`.",
)


def for_own_capture(words: Words) -> Words:
    """Returns the words for a reader who ran ncu themselves."""
    return replace(words, kernel="`--kernel-name`", launches="`--launch-count`")


REPORT_COMMAND = replace(
    for_own_capture(PROFILE_COMMAND),
    against_autotuning="Profile with the probe, or warm up before the capture.",
    for_benchmark="Give the call's time with --benchmark-us.",
)


class Phrase(BaseModel):
    """A template of ours. Anyone else's text goes into `values`, and is never rewritten."""

    template: str
    values: dict[str, "str | Phrase"] = {}


Text = str | Phrase  # a string reads the same in every front end


def phrase(template: str, /, **values: Text) -> Phrase:
    return Phrase(template=template, values=values)


def worded(text: Text, words: Words) -> str:
    if isinstance(text, str):
        return text
    values = {name: worded(value, words) for name, value in text.values.items()}
    return text.template.format_map(vars(words) | values)
