"""Reads a reply so that a null or odd field costs only that field."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

Model = TypeVar("Model", bound=BaseModel)


def salvaged(model: type[Model], fields: Mapping[str, Any], **stand_ins: object) -> Model:
    """An odd field gets its stand-in, or else its default. With neither, it raises ValueError."""
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        odd = {problem["loc"][0] for problem in error.errors()}
    sound = {name: value for name, value in fields.items() if name not in odd}
    return model.model_validate(stand_ins | sound)


def as_dict(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def as_text(value: object) -> str:
    """JSON can hold half of a character, which nothing can store or send."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else ""
