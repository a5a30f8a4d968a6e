"""The Popcorn API's routes for members."""

import asyncio
import base64
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, Literal
from urllib.parse import urlencode

import httpx

from bot.models.outcomes import RunFailed
from bot.models.runs import Request
from bot.popcorn.boards import Board, is_hosted
from bot.popcorn.diagnosis import service_fault
from bot.popcorn.errors import Refused
from bot.popcorn.listings import LongLists
from bot.popcorn.models import (
    Lenient,
    Reply,
    RunnerQueue,
    StandingsRow,
    Submission,
    SubmissionEntry,
)
from bot.popcorn.pace import Pace
from bot.popcorn.refusals import legacy_refusal
from bot.popcorn.standings import timed
from bot.popcorn.transport import Transport, chunks_of, route, signed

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
        """The time by Popcorn's clock, to a second."""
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
        """The CLI id that the sign-in will make valid."""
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
        """Newest first."""
        query = {"limit": str(limit)} | ({"leaderboard": board} if board else {})
        options = {"headers": signed(cli_id), "params": query}
        return await self._api.call(list[SubmissionEntry], "GET", "/user/submissions", **options)

    async def submission(self, cli_id: str, submission_id: int) -> Submission:
        path = route("user", "submissions", submission_id)
        return await self._api.call(Submission, "GET", path, headers=signed(cli_id))

    async def hand_in(self, cli_id: str, request: Request, source: bytes) -> Accepted:
        """Uploads by the polling route."""
        mode = "leaderboard" if request.mode == "ranked" else request.mode
        path = route("submission", request.leaderboard, request.gpu, mode)
        options = upload_options(cli_id, request, source) | {"timeout": self._upload_timeout}
        return await self._api.call(Accepted, "POST", path, **options)

    async def profile(self, cli_id: str, request: Request, source: bytes, to: Sink) -> None:
        """By the hosted route where the GPU and the server have it, and else by the legacy one."""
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
                service_fault("It timed out: no result came within the hour.")
            ) from None
