"""Answers in place of the Popcorn API, from recordings. It never invents a result."""

import asyncio
import email.parser
import email.policy
from datetime import UTC, datetime, timedelta
from typing import Any

import httpx

from bot.demo import examples

INVITE_CODE = "demo"
STAGED_BOARD = "staged_demo"
# The time left on the staged leaderboard at each step, from its creation to its podium.
_STAGES = (timedelta(days=7), timedelta(hours=23), timedelta(minutes=50), timedelta(hours=-2))
_RUN_SECONDS = 1.5


def _refusal(status: int, detail: str) -> httpx.Response:
    return httpx.Response(status, json={"detail": detail})


def _not_recorded() -> httpx.Response:
    return _refusal(
        400,
        "This demo only replays recordings, and has none for that file with those options. "
        f"Profile {examples.PROBED} with shape:5 and probe:True, profile another example with "
        "shape:2 and probe:False, or submit tensor.py. For your own files, start it with --live.",
    )


def _form(request: httpx.Request) -> dict[str, bytes]:
    head = f"Content-Type: {request.headers['content-type']}\r\n\r\n".encode()
    message = email.parser.BytesParser(policy=email.policy.HTTP).parsebytes(head + request.content)
    fields = {
        str(part.get_param("name", header="content-disposition")): part.get_payload(decode=True)
        for part in message.iter_parts()
    }
    return {name: value for name, value in fields.items() if isinstance(value, bytes)}


class RecordedApi(httpx.AsyncBaseTransport):
    def __init__(self) -> None:
        self._submissions: list[Any] = []
        self._accepting, self._joined, self._ranked = True, False, False
        self._staged: list[Any] = []
        self._stages = iter(_STAGES)

    def stage_next(self) -> bool:
        """Move an invented leaderboard one step toward its end. False once it is over."""
        if (left := next(self._stages, None)) is None:
            return False
        changes = {"deadline": (datetime.now(UTC) + left).isoformat(), "gpu_types": [examples.GPU]}
        self._staged = [examples.reply("leaderboards")[0] | changes | {"name": STAGED_BOARD}]
        return True

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        await request.aread()
        match request.method, request.url.path.split("/")[1:]:
            case "POST", ["admin", "start" | "stop" as switch]:
                self._accepting = switch == "start"
                return httpx.Response(200, json={})
            case _, ["admin", "stats" | "update-problems" as name]:
                return httpx.Response(200, json=examples.reply(f"admin_{name.replace('-', '_')}"))
            case _, ["admin" | "auth", *_]:
                return _refusal(400, "The demo has no accounts. You are linked already.")
            case "POST", ["user", "join"]:
                return self._join(request)
            case "POST", path:
                return await self._upload(path, _form(request))
            case _, path:
                return self._get(path)

    def _get(self, path: list[str]) -> httpx.Response:
        data: object = {}
        match path:
            case ["leaderboards"]:
                data = examples.reply("leaderboards") + self._staged
            case ["user", "submissions"]:
                data = self._submissions[::-1]
            case ["user", "submissions", number]:
                data = next(x for x in self._submissions if x["id"] == int(number))
            case ["submissions", "closed_demo", _] if not self._joined:
                return _refusal(403, "You do not have access to this leaderboard")
            case ["submissions", examples.BOARD, examples.GPU] if self._ranked:
                data = examples.reply("standings_after")
            case ["submissions", _, gpu]:
                data = examples.reply("standings_before") if gpu == examples.GPU else []
        return httpx.Response(200, json=data)

    def _join(self, request: httpx.Request) -> httpx.Response:
        if f'"{INVITE_CODE}"'.encode() not in request.content:
            return _refusal(400, f"Invalid invite code. The demo's is: {INVITE_CODE}")
        self._joined = True
        return httpx.Response(200, json={"leaderboards": ["closed_demo"]})

    async def _upload(self, path: list[str], form: dict[str, bytes]) -> httpx.Response:
        if not self._accepting:
            return _refusal(400, "The bot is currently not accepting any new submissions")
        source = form.pop("file")
        probed = examples.kernel_named(source, probed=True)
        name = probed or examples.kernel_named(source) or ""
        shape = int(index) if (index := form.pop("benchmark_index", None)) else None
        match path:
            case [_, board, *_] if board != examples.board_of(name):
                pass
            case ["profile", _, examples.GPU] if not form and (name == examples.PROBED) == bool(
                probed
            ):
                if recording := examples.PROFILES.get((name, shape)):
                    await asyncio.sleep(_RUN_SECONDS)
                    return httpx.Response(200, content=examples.content(f"{recording}.body"))
            case ["submission", _, examples.GPU, mode]:
                if recording := examples.SUBMISSIONS.get((name, mode)):
                    await asyncio.sleep(_RUN_SECONDS)
                    return self._accept(examples.reply(recording), ranked=mode == "leaderboard")
        return _not_recorded()

    def _accept(self, submission: Any, *, ranked: bool) -> httpx.Response:
        if ranked:  # under the id that the recorded standings give it
            self._ranked = True
            submission = submission | {"id": examples.reply("standings_after")[0]["submission_id"]}
        self._submissions.append(submission)
        return httpx.Response(202, json={"details": {"id": submission["id"]}})
