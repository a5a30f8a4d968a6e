"""HTTP for the Popcorn API and Brev: foreign errors end here, and large replies go to disk."""

import contextlib
import json
import logging
import os
import re
import time
from collections.abc import AsyncIterator, Callable
from email.utils import parsedate_to_datetime
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, TypeVar, cast
from urllib.parse import quote

import httpx
from pydantic import TypeAdapter, ValidationError

from bot.background import in_thread
from bot.errors import SetupError
from bot.models.outcomes import Failure, RunFailed
from bot.models.runs import Cause
from bot.popcorn.errors import NotConnected, Redirected, TurnedAway, Unavailable, refusal
from bot.popcorn.models import repair_surrogates
from bot.units import byte_size
from bot.wording import phrase

log = logging.getLogger(__name__)
T = TypeVar("T")

MAX_REPLY_BYTES = 1_000_000_000
_WRITE_BYTES = 1 << 20
_PROXY_STATUSES = (502, 503, 504)
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)
# KernelBot says these while it checks a request, which it does before it stores anything.
_NOTHING_STORED = re.compile(
    r"^Database error during validation"
    r"|(failed to prepare|while validating).{0,300}"
    r"(connect\w* to (database|server)|closed the connection)",
    re.IGNORECASE | re.DOTALL,
)
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def new_client(transport: httpx.AsyncBaseTransport | None = None) -> httpx.AsyncClient:
    """Returns a client that reuses no connection: a stale one would look like a lost upload."""
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
    try:
        return httpx.AsyncClient(transport=transport, limits=limits, timeout=30)
    except (ImportError, ValueError, OSError, httpx.InvalidURL) as error:
        raise SetupError(
            f"HTTP cannot be set up ({type(error).__name__}). Check SSL_CERT_FILE, and that "
            "HTTPS_PROXY and ALL_PROXY name an HTTP proxy."
        ) from None


def route(*segments: object) -> str:
    """Returns a path in which each segment stays one segment, whatever it holds."""
    quoted = (quote(str(segment), safe="") for segment in segments)
    return "".join("/" + (x.replace(".", "%2E") if x in (".", "..") else x) for x in quoted)


def signed(cli_id: str | None) -> dict[str, str]:
    return {"X-Popcorn-Cli-Id": cli_id} if cli_id else {}


class Transport:
    def __init__(self, http: httpx.AsyncClient, base_url: str, service: str) -> None:
        self._http = http
        self.base_url, self.service = base_url, service
        self.clock_ahead = 0.0  # the seconds by which the service's clock is ahead of this one

    async def call(self, reply: type[T], method: str, path: str, **options: Any) -> T:
        async with self.open(method, self.base_url + path, **options) as response:
            body = await response.aread()
        try:
            return cast(T, _adapter(reply).validate_json(repair_surrogates(body)))
        except ValidationError as error:
            log.warning("%s sent a reply that is not a %s", self.service, error.title)
            raise Unavailable(self.service) from None

    @contextlib.asynccontextmanager
    async def open(self, method: str, url: str, **options: Any) -> AsyncIterator[httpx.Response]:
        response = None
        try:
            async with self._http.stream(method, url, **options) as response:
                if not response.is_success:
                    await response.aread()
                    raise self._error(response)
                self._note_clock(response)
                yield response
        except httpx.HTTPError as error:
            log.warning("A request to %s failed: %s", self.service, type(error).__name__)
            if isinstance(error, _NEVER_SENT):
                raise NotConnected(self.service) from None
            raise (
                Unavailable(self.service) if response else TurnedAway(self.service, None)
            ) from None

    def _note_clock(self, response: httpx.Response) -> None:
        with contextlib.suppress(ValueError):
            date = parsedate_to_datetime(response.headers.get("date", ""))
            self.clock_ahead = date.timestamp() - time.time()

    def _error(self, response: httpx.Response) -> Exception:
        status, detail = response.status_code, _detail(response.content)
        if response.next_request:
            return Redirected(self.service, status, str(response.next_request.url))
        # The application explains itself in JSON, even under a 500; a proxy does not.
        if status in (408, *_PROXY_STATUSES) or (status >= 500 and not detail):
            log.warning("%s answered %d", self.service, status)
            from_proxy = status in _PROXY_STATUSES
            return TurnedAway(self.service, status) if from_proxy else Unavailable(self.service)
        if _NOTHING_STORED.search(detail):
            log.warning("%s cannot reach its database", self.service)
            return NotConnected(self.service)
        return refusal(self.service, status, detail)


def _detail(body: bytes) -> str:
    try:
        data = json.loads(body)
        detail = data.get("detail") or data.get("message") or ""
        if isinstance(detail, list):
            return "; ".join(f"{problem['loc'][-1]}: {problem['msg']}" for problem in detail)
    except (ValueError, AttributeError, LookupError, TypeError):
        return ""
    return str(detail)


async def chunks_of(response: httpx.Response, limit: int = MAX_REPLY_BYTES) -> AsyncIterator[bytes]:
    _check_size(int(response.headers.get("content-length", 0)), limit)
    size = 0
    async for chunk in response.aiter_bytes():
        _check_size(size := size + len(chunk), limit)
        yield chunk


async def spool(response: httpx.Response, path: Path, limit: int = MAX_REPLY_BYTES) -> None:
    """Writes the body to disk as it comes. What came before a cut is written too."""
    pending = bytearray()
    with path.open("wb") as file:
        try:
            async for chunk in chunks_of(response, limit):
                pending += chunk
                if len(pending) >= _WRITE_BYTES:
                    block, pending = pending, bytearray()
                    await in_thread(file.write, block)
        finally:
            await in_thread(_finish, file, pending)


def _finish(file: BinaryIO, rest: bytearray) -> None:
    file.write(rest)
    file.flush()
    os.fsync(file.fileno())


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise RunFailed(
            Failure(
                cause=Cause.TOO_LARGE,
                title=f"The profile is larger than the limit of {byte_size(MAX_REPLY_BYTES)}",
                advice=phrase(
                    "Capture less: pick one {shape}, filter by {kernel}, or lower {launches}."
                ),
            )
        )
