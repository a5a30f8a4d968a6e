"""Whether a profile carries the probe, and what happens where it is needed and missing."""

from dataclasses import dataclass, field

from bot.errors import MemberError
from bot.models.causes import Cause
from bot.models.outcomes import Failure, RunFailed
from bot.models.runs import Request, Run
from bot.popcorn.boards import Board, is_amd
from bot.popcorn.source import MAX_SOURCE_BYTES
from bot.probe.insertion import opens_range, with_probe
from bot.wording import phrase

FORBIDDEN = "the operator has turned it off, with POPCORN_BOT_PROBE"
_NO_RANGE = (
    "Nsight Compute captures only inside an NVTX range `custom_kernel`, and this leaderboard's "
    "evaluator opens none."
)
_OWN_RANGE = 'open it yourself: put your kernel in `with torch.cuda.nvtx.range("custom_kernel"):`.'
NEEDS_PROBE = Failure(
    cause=Cause.NEEDS_PROBE,
    title="This leaderboard needs the probe",
    advice=phrase(f"Nothing was sent. {_NO_RANGE} {{probe_opens}}. Or {_OWN_RANGE}"),
)


class ProbeNeeded(RunFailed):
    """The run is stored with its file and never starts, so that a button can take it up."""

    def __init__(self, run: Run) -> None:
        super().__init__(NEEDS_PROBE)
        self.run = run


@dataclass(frozen=True)
class ProbePlan:
    probed: str | None = None  # the file to send, if it is to carry the probe
    possible: bool = False
    must_ask: bool = False  # nothing would be captured without it, and the member has not agreed
    notes: list[str] = field(default_factory=list)


def probed_file(text: str, request: Request) -> str:
    """Raises MemberError with the reason, if the probe cannot go into this file."""
    if not request.file_name.endswith(".py"):
        raise MemberError("it works only in Python files")
    if opens_range(text):
        raise MemberError("the file opens the `custom_kernel` NVTX range itself")
    probed = with_probe(text, launches=request.launches, filtered=bool(request.kernel))
    if len(probed.encode()) > MAX_SOURCE_BYTES:
        raise MemberError(f"with it the file would pass Popcorn's {MAX_SOURCE_BYTES:,} bytes")
    return probed


def plan_probe(
    request: Request, source: str, board: Board, *, wanted: bool, allowed: bool
) -> ProbePlan:
    gpu = request.gpu or ""
    # Brev has its own evaluators.
    is_needed = board.needs_probe(gpu) and request.provider == "hosted"
    is_needed = is_needed and not opens_range(source)
    try:
        if not allowed:
            raise MemberError(FORBIDDEN)
        if is_amd(gpu):
            raise MemberError("it works only on NVIDIA GPUs")
        if board.language != "py":
            raise MemberError("this leaderboard's language is not Python")
        probed = probed_file(source, request)
    except MemberError as why:
        if is_needed:
            raise MemberError(
                "Nothing was sent.",
                f"{_NO_RANGE} The probe would open it, but {why}. You can {_OWN_RANGE}",
            ) from None
        return ProbePlan(notes=[f"It runs without the probe: {why}."] if wanted else [])
    return ProbePlan(probed if wanted else None, possible=True, must_ask=is_needed and not wanted)
