"""The Popcorn API's routes for operators."""

from typing import Any, TypeVar

from bot.errors import MemberError
from bot.popcorn.errors import Refused
from bot.popcorn.models import Reply, SyncReport
from bot.popcorn.transport import Transport, route

T = TypeVar("T")
_SYNC_SECONDS = 600  # the service downloads every published task


class _Stats(Reply):
    stats: dict[str, Any]


class PopcornAdmin:
    def __init__(self, transport: Transport, token: str | None) -> None:
        self._api, self._token = transport, token

    async def sync(self, problem_set: str | None, *, force: bool) -> SyncReport:
        body = {"force": force} | ({"problem_set": problem_set} if problem_set else {})
        path = "/admin/update-problems"
        return await self._call(SyncReport, "POST", path, json=body, timeout=_SYNC_SECONDS)

    async def set_accepting(self, accepting: bool) -> None:
        await self._call(Reply, "POST", "/admin/start" if accepting else "/admin/stop")

    async def set_banned(self, account: str, banned: bool) -> None:
        await self._call(Reply, "POST" if banned else "DELETE", route("admin", "ban", account))

    async def stats(self) -> dict[str, Any]:
        return (await self._call(_Stats, "GET", "/admin/stats")).stats

    async def _call(self, reply: type[T], method: str, path: str, **options: Any) -> T:
        if not self._token:
            raise MemberError("POPCORN_ADMIN_TOKEN is not set. Set it, and restart the bot.")
        headers = {"Authorization": f"Bearer {self._token}"}
        try:
            return await self._api.call(reply, method, path, headers=headers, **options)
        except Refused as error:
            if error.status in (401, 403):
                raise MemberError(
                    "Popcorn rejects the admin token. Correct POPCORN_ADMIN_TOKEN, and restart."
                ) from None
            said = error.detail.replace(self._token, "[token]") or f"HTTP {error.status}"
            what = (
                "had an internal error, perhaps halfway through"
                if error.status >= 500
                else "refused"
            )
            raise MemberError(f"Popcorn {what}: {said}") from None
