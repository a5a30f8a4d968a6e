"""Brev, GPU MODE's separate Nsight Compute service on a B200."""

import contextlib
from pathlib import Path

import httpx

from bot.models.outcomes import Failure, RunFailed
from bot.models.runs import Cause, Request
from bot.popcorn.client import FORM_FIELDS, capture_form, upload_options
from bot.popcorn.errors import Redirected, Refused, Unavailable
from bot.popcorn.models import Lenient, Reply, Text
from bot.popcorn.transport import Transport, route, signed, spool
from bot.wording import phrase

BREV_GPU = "B200"
_MOST_REDIRECTS = 5


class Artifact(Reply):
    name: Text = ""
    url: str


class BrevJob(Lenient):
    status: Text = ""
    queue_position: int | None = None
    error: Text = ""
    artifacts: list[Artifact] | None = None

    @property
    def finished(self) -> bool:
        return self.status in ("succeeded", "failed", "timed_out")


class _Capabilities(Reply):
    request_capture_options: object = None


class _Health(Reply):
    capabilities: _Capabilities | None = None


class _Accepted(Reply):
    job_id: Text


class Brev:
    def __init__(self, transport: Transport) -> None:
        self._api = transport

    async def check_health(self) -> None:
        """Raises Unavailable unless Brev itself answers."""
        with contextlib.suppress(Refused):
            await self._api.call(Reply, "GET", "/health")

    async def check_filters(self, request: Request) -> None:
        """Refuses a filter that the service would ignore, and so profile other kernels."""
        wanted = [name for name in request.capture_options() if name != "shape"]
        if not wanted:
            return
        try:
            capabilities = (await self._api.call(_Health, "GET", "/health")).capabilities
        except Refused:
            capabilities = None
        listed = capabilities.request_capture_options if capabilities else None
        offered = listed if isinstance(listed, list) else []
        if missing := [name for name in wanted if FORM_FIELDS[name] not in offered]:
            raise RunFailed(
                Failure(
                    cause=Cause.OPTION_NOT_OFFERED,
                    title=f"Brev does not offer the filter option {', '.join(missing)}",
                    advice=phrase("Nothing was sent. Leave the option out, or use {hosted}."),
                )
            )

    async def submit(self, cli_id: str, request: Request, source: bytes) -> str:
        form = {"leaderboard": request.leaderboard} | capture_form(request)
        options = upload_options(cli_id, request, source) | {"data": form, "timeout": 60}
        return (await self._api.call(_Accepted, "POST", "/profile", **options)).job_id

    async def job(self, cli_id: str, job_id: str) -> BrevJob:
        return await self._api.call(BrevJob, "GET", route("jobs", job_id), headers=signed(cli_id))

    async def download(self, cli_id: str, artifact: Artifact, to: Path, limit: int) -> None:
        url = artifact.url
        if not url.lower().startswith(("http://", "https://")):
            url = f"{self._api.base_url}/{url.lstrip('/')}"
        # httpx would take the CLI id along to wherever a redirect leads.
        for _ in range(_MOST_REDIRECTS):
            headers = signed(cli_id if _origin(url) == _origin(self._api.base_url) else None)
            try:
                async with self._api.open("GET", url, headers=headers, timeout=120) as response:
                    return await spool(response, to, limit)
            except Redirected as redirect:
                url = redirect.url
        raise Unavailable(self._api.service)


def _origin(address: str) -> tuple[str, str, int | None]:
    url = httpx.URL(address)
    return url.scheme, url.host, url.port
