"""A call of a function in a worker. The function's annotations check both ways of the trip."""

import importlib
import inspect
import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar, cast, get_type_hints

from pydantic import ConfigDict, TypeAdapter

P = ParamSpec("P")
T = TypeVar("T")

_BASE64 = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")


@cache
def adapters_of(task: Callable[..., Any]) -> dict[str, TypeAdapter[Any]]:
    """One for each parameter, and one under "return"."""
    return {
        name: TypeAdapter(hint, config=_BASE64 if hint is bytes else None)
        for name, hint in get_type_hints(task).items()
    }


class Call(Generic[T]):
    """`task` has to stand at the top level of its module."""

    def __init__(self, task: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> None:
        self.task: Callable[..., T] = task
        self.arguments = inspect.signature(task).bind(*args, **kwargs).arguments

    def request(self) -> dict[str, Any]:
        adapters = adapters_of(self.task)
        arguments = {
            # A file's name need not be valid Unicode, which pydantic insists on.
            name: str(x) if isinstance(x, Path) else adapters[name].dump_python(x, mode="json")
            for name, x in self.arguments.items()
        }
        return {"module": self.task.__module__, "task": self.task.__name__, "arguments": arguments}

    def result(self, answer: str) -> T:
        return cast(T, adapters_of(self.task)["return"].validate_json(answer))

    def run_here(self) -> T:
        return self.task(**self.arguments)


def perform(request: dict[str, Any]) -> str:
    """Runs a request in the worker, and returns the JSON of its result."""
    task = getattr(importlib.import_module(request["module"]), request["task"])
    adapters, hints = adapters_of(task), get_type_hints(task)
    arguments = {
        name: Path(x) if hints[name] is Path else adapters[name].validate_json(json.dumps(x))
        for name, x in request["arguments"].items()
    }
    return adapters["return"].dump_json(task(**arguments)).decode()
