"""How a request fails, sorted by what may be done about it."""

from http import HTTPStatus

from bot.errors import MemberError
from bot.models.causes import Cause
from bot.models.outcomes import Failure, RunFailed
from bot.wording import phrase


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
