"""A worker's own side of its calls. It leaves out asyncio, which would slow every start."""

import importlib
import json
import os
import signal
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, get_type_hints

from pydantic import ConfigDict, TypeAdapter

from bot.errors import MemberError, is_disk_full
from bot.logs import frames
from bot.reports.models import UnreadableFile

_BASE64 = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")


@cache
def adapters_of(task: Callable[..., Any]) -> dict[str, TypeAdapter[Any]]:
    """Returns an adapter for each parameter, and one under "return"."""
    return {
        name: TypeAdapter(hint, config=_BASE64 if hint is bytes else None)
        for name, hint in get_type_hints(task).items()
    }


def perform(request: dict[str, Any]) -> str:
    """Runs a request in the worker, and returns the JSON of its result."""
    task = getattr(importlib.import_module(request["module"]), request["task"])
    adapters, hints = adapters_of(task), get_type_hints(task)
    arguments = {
        name: Path(x) if hints[name] is Path else adapters[name].validate_json(json.dumps(x))
        for name, x in request["arguments"].items()
    }
    return adapters["return"].dump_json(task(**arguments)).decode()


def serve(warm_up: Callable[[], None]) -> None:
    """Runs the child's side, until its parent closes the pipe or dies."""
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding="utf-8", errors="replace")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what libraries print is no answer
    for stopping in (signal.SIGINT, signal.SIGTERM):  # the parent's grace period needs its workers
        signal.signal(stopping, signal.SIG_IGN)
    warm_up()
    # From here on it has members' files, and native code may print what it reads.
    for stream in (sys.stdout, sys.stderr):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    print("ready", file=answers, flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        _die_in(int(request["seconds"]) + 10)  # should the parent be killed while a task hangs
        answer = _answer_to(request)
        _die_in(0)
        print(answer, file=answers, flush=True)


def _die_in(seconds: int) -> None:
    if sys.platform != "win32":
        signal.alarm(seconds)


def _answer_to(request: dict[str, Any]) -> str:
    try:
        return f"ok {perform(request)}"
    except Exception as error:
        if is_disk_full(error):
            return "full"
        if isinstance(error, MemberError):
            status = "unreadable" if isinstance(error, UnreadableFile) else "refused"
            return f"{status} {json.dumps([error.cause, error.advice], default=dict)}"
        return f"fault {[type(error).__name__, *frames(error)]}"  # its text may quote their file
