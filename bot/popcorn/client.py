"""The Popcorn API's routes for members, and the cap that all polls share."""

import asyncio
import base64
import contextlib
import json
import time
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable
from http import HTTPStatus
from typing import Any, Literal, TypeVar
from urllib.parse import urlencode

import httpx

from bot.errors import MemberError
from bot.models.outcomes import RunFailed
from bot.models.runs import Request
from bot.popcorn.boards import Board, is_hosted, read_board
from bot.popcorn.errors import Refused, Unavailable, legacy_refusal
from bot.popcorn.failures import service_fault
from bot.popcorn.models import (
    AnyRow,
    Lenient,
    Reply,
    RunnerQueue,
    StandingsRow,
    Submission,
    SubmissionEntry,
    Text,
    parse_standings,
    timed,
)
from bot.popcorn.streams import ListSplitter
from bot.popcorn.transport import Transport, chunks_of, route, signed

_POLLS_IN_A_PAUSE = 25  # five a second, by default
_MOST_AT_ONCE = 3  # so that polls slow down when Popcorn does

T = TypeVar("T")
_BLOCK_BYTES = 1 << 18
_TABLES_AT_ONCE = 6
_TABLE_SECONDS = 60  # the wait for a turn included

SignInProvider = Literal["discord", "github"]
Sink = Callable[[AsyncIterator[bytes]], Awaitable[None]]  # of a reply, as it comes
_RUN_SECONDS = 65 * 60  # the server allows a run an hour
FORM_FIELDS = {
    "shape": "benchmark_index",
    "kernel": "ncu_kernel_name",
    "kernel_name_base": "ncu_kernel_name_base",
    "launches": "ncu_launch_count",
}
# The public OAuth applications that popcorn-cli signs in through.
_OAUTH = {
    "discord": (
        "https://discord.com/oauth2/authorize",
        {"client_id": "1361364685491802243", "response_type": "code", "scope": "identify"},
    ),
    "github": ("https://github.com/login/oauth/authorize", {"client_id": "Ov23lieFd2onYk4OnKIR"}),
}


# The cap that all polls share. Popcorn serves ten requests a second, of all its clients together,
# and the rest wait in line. An upload at a deadline is never to stand in that line behind the bot's
# own polls.


class Pace:
    def __init__(self, poll_seconds: float) -> None:
        self._gap, self._next = poll_seconds / _POLLS_IN_A_PAUSE, 0.0
        self._under_way, self._crowd = asyncio.Semaphore(_MOST_AT_ONCE), asyncio.Lock()
        self._members = weakref.WeakValueDictionary[Hashable, asyncio.Lock]()

    @contextlib.asynccontextmanager
    async def slot(self, *, member: Hashable | None = None) -> AsyncIterator[None]:
        """Waits for a place under the cap.

        Routine polls name their `member`, and each member has one of them in line at a time.

        However many of those wait, any other request has at most one of them ahead of it.
        """
        async with contextlib.AsyncExitStack() as held:
            async with contextlib.AsyncExitStack() as line:
                if member is not None:
                    await line.enter_async_context(self._members.setdefault(member, asyncio.Lock()))
                    await line.enter_async_context(self._crowd)
                await held.enter_async_context(self._under_way)
                now = time.perf_counter()  # in the demo, commands see a simulated `monotonic`
                start = max(self._next, now)
                self._next = start + self._gap
                await asyncio.sleep(start - now)
            yield


class LongLists:
    def __init__(self, transport: Transport) -> None:
        self._api = transport
        self._table_slots = asyncio.Semaphore(_TABLES_AT_ONCE)

    async def boards(self) -> list[Board]:
        return await self.from_each_board(read_board)

    async def from_each_board(self, read: Callable[[bytes], T | None]) -> list[T]:
        """Returns what `read` keeps of each one's JSON, which has its files and secret seed."""
        splitter, kept = ListSplitter(), list[T]()

        def take(block: bytes) -> None:
            kept.extend(x for x in map(read, splitter.feed(block)) if x is not None)

        try:
            async with self._api.open("GET", f"{self._api.base_url}/leaderboards") as response:
                async for block in response.aiter_bytes(_BLOCK_BYTES):
                    await asyncio.to_thread(take, block)
            splitter.finish()
        except ValueError:
            raise Unavailable(self._api.service) from None
        return kept

    async def standings(
        self, board: str, gpu: str, cli_id: str | None = None, limit: int | None = None
    ) -> list[AnyRow]:
        """Fetches a table.

        A long one takes megabytes, so keep few of its rows across an `await`.
        """
        url = self._api.base_url + route("submissions", board, gpu)
        options = {"headers": signed(cli_id), "params": {"limit": limit} if limit else {}}
        try:
            async with (
                asyncio.timeout(_TABLE_SECONDS),
                self._table_slots,
                self._api.open("GET", url, **options) as response,
            ):
                # `aread` would leave the body on the response, until the collector finds that.
                body = b"".join([block async for block in response.aiter_bytes()])
            return parse_standings(body)
        except (ValueError, TimeoutError):
            raise Unavailable(self._api.service) from None


class NoHostedRoute(Exception):
    """The server predates the hosted route. It has stored and run nothing."""


class _SignInState(Reply):
    state: str


class _Joined(Reply):
    leaderboards: list[str]


class _Id(Reply):
    id: int


class Accepted(Lenient):
    details: _Id
    runner_queue: RunnerQueue | None = None


def capture_form(request: Request) -> dict[str, str]:
    return {FORM_FIELDS[name]: value for name, value in request.capture_options().items()}


def upload_options(cli_id: str, request: Request, source: bytes) -> dict[str, Any]:
    return {"headers": signed(cli_id), "files": {"file": (request.file_name, source)}}


class Popcorn:
    def __init__(
        self, transport: Transport, silence_seconds: float, poll_seconds: float = 5
    ) -> None:
        self.polls = Pace(poll_seconds)
        self.long_lists = LongLists(transport)
        self._api = transport
        self._upload_timeout = httpx.Timeout(silence_seconds, connect=15)

    def now(self) -> float:
        """Returns the time by Popcorn's clock, to a second."""
        return time.time() + self._api.clock_ahead

    async def check_health(self) -> None:
        await self._api.call(Reply, "GET", "/health", timeout=5)

    async def boards(self) -> list[Board]:
        return await self.long_lists.boards()

    async def standings(
        self, board: str, gpu: str, cli_id: str | None, limit: int | None = None
    ) -> list[StandingsRow]:
        return timed(await self.long_lists.standings(board, gpu, cli_id, limit))

    async def join(self, cli_id: str, code: str) -> list[str]:
        options = {"headers": signed(cli_id), "json": {"code": code}}
        return (await self._api.call(_Joined, "POST", "/user/join", **options)).leaderboards

    async def start_sign_in(self, provider: SignInProvider) -> str:
        """Returns the CLI id that the sign-in will make valid."""
        query = {"provider": provider}
        return (await self._api.call(_SignInState, "GET", "/auth/init", params=query)).state

    def sign_in_link(self, provider: SignInProvider, cli_id: str, *, existing: bool) -> str:
        state = json.dumps({"cli_id": cli_id, "is_reset": existing}).encode()
        address, query = _OAUTH[provider]
        own = {
            "redirect_uri": f"{self._api.base_url}/auth/cli/{provider}",
            "state": base64.urlsafe_b64encode(state).decode().rstrip("="),
        }
        return f"{address}?{urlencode(query | own)}"

    async def submissions(
        self, cli_id: str, limit: int, board: str | None = None
    ) -> list[SubmissionEntry]:
        """Lists the member's submissions, newest first."""
        query = {"limit": str(limit)} | ({"leaderboard": board} if board else {})
        options = {"headers": signed(cli_id), "params": query}
        return await self._api.call(list[SubmissionEntry], "GET", "/user/submissions", **options)

    async def submission(self, cli_id: str, submission_id: int) -> Submission:
        path = route("user", "submissions", submission_id)
        return await self._api.call(Submission, "GET", path, headers=signed(cli_id))

    async def account_of(self, cli_id: str) -> str | None:
        """Returns Popcorn's id for the member, which only one of their submissions can tell."""
        latest = await self.submissions(cli_id, limit=1)
        return (await self.submission(cli_id, latest[0].id)).user_id or None if latest else None

    async def hand_in(self, cli_id: str, request: Request, source: bytes) -> Accepted:
        """Uploads by the polling route."""
        mode = "leaderboard" if request.mode == "ranked" else request.mode
        path = route("submission", request.leaderboard, request.gpu, mode)
        options = upload_options(cli_id, request, source) | {"timeout": self._upload_timeout}
        return await self._api.call(Accepted, "POST", path, **options)

    async def profile(self, cli_id: str, request: Request, source: bytes, to: Sink) -> None:
        """Profiles by the hosted route if the GPU and server have it, or else the legacy one."""
        if is_hosted(request.gpu or ""):
            try:
                return await self.profile_hosted(cli_id, request, source, to)
            except NoHostedRoute:
                if request.capture_options():
                    why = "This Popcorn server has only the older profile route"
                    raise legacy_refusal(request, why) from None
        return await self.profile_legacy(cli_id, request, source, to)

    async def profile_hosted(self, cli_id: str, request: Request, source: bytes, to: Sink) -> None:
        path = route("profile", request.leaderboard, request.gpu)
        options = upload_options(cli_id, request, source) | {"data": capture_form(request)}
        try:
            await self._events(path, options, to)
        except Refused as error:
            # An older server reads this path as leaderboard, GPU and mode.
            if "Invalid submission mode" in error.detail:
                raise NoHostedRoute from None
            raise

    async def profile_legacy(self, cli_id: str, request: Request, source: bytes, to: Sink) -> None:
        path = route(request.leaderboard, request.gpu, "profile")
        await self._events(path, upload_options(cli_id, request, source), to)

    async def _events(self, path: str, options: dict[str, Any], to: Sink) -> None:
        url = self._api.base_url + path
        reply = self._api.open("POST", url, timeout=self._upload_timeout, **options)
        try:
            async with asyncio.timeout(_RUN_SECONDS), reply as response:
                await to(chunks_of(response))
        except TimeoutError:
            raise RunFailed(
                service_fault("The run timed out: no result came within the hour.")
            ) from None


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
        """Lists a page, newest first. Popcorn does not say how many there are."""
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
