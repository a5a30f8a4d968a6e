"""The two forms of the demo API's replies."""

import httpx


def reply(data: object, status: int = 200) -> httpx.Response:
    return httpx.Response(status, json=data)


def refusal(status: int, detail: str) -> httpx.Response:
    return reply({"detail": detail}, status)
