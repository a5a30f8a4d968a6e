"""The Popcorn API's routes for a member's own submissions, whichever client made them."""

from http import HTTPStatus
from typing import TypeVar

from bot.errors import MemberError
from bot.popcorn.errors import Refused
from bot.popcorn.models import Lenient, Reply, Submission, SubmissionEntry, Text
from bot.popcorn.transport import Transport, route, signed

T = TypeVar("T")


class Score(Lenient):
    gpu_type: Text = ""
    score: float | None = None  # seconds


class ListedSubmission(SubmissionEntry):
    leaderboard_name: Text = ""
    runs: tuple[Score, ...] = ()  # only of a ranked submission that passed


class OwnSubmission(Submission):
    leaderboard_name: Text = ""


class SubmissionRoutes:
    def __init__(self, transport: Transport) -> None:
        self._api = transport

    async def listed(
        self, cli_id: str, board: str | None, offset: int, limit: int
    ) -> list[ListedSubmission]:
        """Newest first. Popcorn does not say how many there are."""
        query = {"limit": limit, "offset": offset, **({"leaderboard": board} if board else {})}
        options = {"headers": signed(cli_id), "params": query}
        return await self._api.call(list[ListedSubmission], "GET", "/user/submissions", **options)

    async def get(self, cli_id: str, number: int) -> OwnSubmission:
        submission = await self._call(OwnSubmission, "GET", cli_id, number)
        return submission.model_copy(update={"id": number})

    async def delete(self, cli_id: str, number: int) -> None:
        await self._call(Reply, "DELETE", cli_id, number)

    async def _call(self, reply: type[T], method: str, cli_id: str, number: int) -> T:
        path = route("user", "submissions", number)
        try:
            return await self._api.call(reply, method, path, headers=signed(cli_id))
        except Refused as error:
            if error.status == HTTPStatus.NOT_FOUND and not error.is_from_proxy:
                why = "is no longer on Popcorn"
            elif error.status == HTTPStatus.FORBIDDEN and error.detail:
                why = "is not from the Popcorn account that you have linked"
            else:
                raise
        raise MemberError(f"Submission {number} {why}. /submissions lists yours.")
