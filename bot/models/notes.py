"""What a run under way is waiting for. Each front end puts that into its own words."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Note:
    kind: Literal["outage", "no room", "searching", "unsure", "pending", "accepted", "brev queue"]
    count: int | None = None  # of the jobs in the service's queue, or the run's place there


OUTAGE, NO_SPACE = Note("outage"), Note("no room")
SEARCHING = Note("searching")  # for a submission whose reply was lost
UNSURE = Note("unsure")  # that search gets no answer
PENDING = Note("pending")  # Popcorn has the submission, and has not started it
HOLD_UPS = (OUTAGE, NO_SPACE, UNSURE)
