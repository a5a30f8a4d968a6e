"""Tasks that misbehave, as native code can."""

import os
import time
from pathlib import Path

from bot.errors import MemberError
from bot.workers.serving import serve

_leaked = []


def environment() -> str:
    return str(dict(os.environ))


def crash() -> None:
    os._exit(1)


def niceness() -> int:
    return os.nice(0)


def hang() -> None:
    time.sleep(600)


def swell() -> None:
    _leaked.append(b"x" * (300 << 20))
    time.sleep(600)


def leak() -> int:
    _leaked.append(b"x" * (30 << 20))
    return os.getpid()


def fail() -> None:
    raise KeyError("the member's source")


def refuse(path: Path) -> None:
    raise MemberError(f"It holds {path.read_text()}.")


if __name__ == "__main__":
    serve(lambda: None)
